from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            "Order", [("id", models.AutoField(primary_key=True, serialize=False)), ("item", models.TextField())]
        ),
    ]

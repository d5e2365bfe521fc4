from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("store", "0002_attach")]
    operations = [migrations.AlterField("order", "id", models.BigAutoField(primary_key=True, serialize=False))]

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("store", "0001_initial")]
    operations = [
        migrations.RunSQL("CREATE EXTENSION IF NOT EXISTS segid", migrations.RunSQL.noop),
        migrations.RunSQL("SELECT segid_attach(identity => true)", "SELECT segid_detach()"),
    ]

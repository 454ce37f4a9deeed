from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = (("tickets", "0001_initial"),)
    operations = (
        migrations.AlterField(
            "Ticket", "body", models.CharField(max_length=1000, db_column="Body text")
        ),
    )

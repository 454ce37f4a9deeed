from django.db import migrations


class Migration(migrations.Migration):
    dependencies = (("routing", "0001_initial"),)
    operations = tuple(
        migrations.CreateModel(name, [], {"proxy": True}, bases=("routing.team",))
        for name in ("InternalTeam", "ArchivedTeam")
    )

from django.db import migrations, models

from pg_bayes.django import Attach, CreateModel, Install, PredictedForeignKey

ID_OPTIONS = {"auto_created": True, "primary_key": True, "serialize": False, "verbose_name": "ID"}


class Migration(migrations.Migration):
    operations = (
        Install(),
        migrations.CreateModel(
            "Team", [("id", models.BigAutoField(**ID_OPTIONS)), ("name", models.TextField())]
        ),
        migrations.CreateModel(
            "Message",
            [
                ("id", models.BigAutoField(**ID_OPTIONS)),
                ("body", models.TextField()),
                ("team", models.ForeignKey("routing.Team", models.SET_NULL, null=True)),
                ("suggested_team", PredictedForeignKey("routing.Team", related_name="suggestions")),
            ],
        ),
        CreateModel("teams"),
        Attach("teams", "routing.Message", "body", "team", predict_into="suggested_team"),
    )

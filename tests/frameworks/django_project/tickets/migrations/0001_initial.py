from django.db import migrations, models

from pg_bayes.django import (
    Attach,
    CreateModel,
    Install,
    PredictedLabelField,
    PredictedProbabilityField,
)


class Migration(migrations.Migration):
    operations = (
        Install(),
        migrations.CreateModel(
            "Ticket",
            [
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("body", models.CharField(max_length=100, db_column="Body text")),
                ("topic", models.TextField(null=True)),
                ("predicted_topic", PredictedLabelField(db_index=True)),
                ("confidence", PredictedProbabilityField()),
                ("details", models.JSONField(default=dict)),
            ],
        ),
        CreateModel("topics", "multinomial", alpha=1),
        Attach(
            "topics",
            "Ticket",
            "body",
            label_column="topic",
            predict_into="predicted_topic",
            probability_into="confidence",
        ),
    )

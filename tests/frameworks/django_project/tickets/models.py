from django.db import models

from pg_bayes.django import PredictedLabelField, PredictedProbabilityField


class Ticket(models.Model):
    body = models.CharField(max_length=1000, db_column="Body text")
    topic = models.TextField(null=True)
    predicted_topic = PredictedLabelField(db_index=True)
    confidence = PredictedProbabilityField()
    details = models.JSONField(default=dict)

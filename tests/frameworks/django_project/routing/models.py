from django.db import models

from pg_bayes.django import PredictedForeignKey


class Team(models.Model):
    name = models.TextField()


class InternalTeam(Team):
    """A proxy that is defined before the foreign key."""

    class Meta:
        proxy = True


class Message(models.Model):
    body = models.TextField()
    team = models.ForeignKey(Team, models.SET_NULL, null=True)
    suggested_team = PredictedForeignKey(Team, related_name="suggestions")


class ArchivedTeam(Team):
    """A proxy that is defined after the foreign key."""

    class Meta:
        proxy = True

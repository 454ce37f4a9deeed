"""Foreign keys as labels and as predictions."""

from django.db import connection
from django.db.models import F
from django.test import TestCase

from pg_bayes.django import Classify, Probability, get_bayes

from .models import ArchivedTeam, InternalTeam, Message, Team


class ForeignKeyTests(TestCase):
    def setUp(self):
        self.billing, self.shipping = (Team.objects.create(name=x) for x in ("billing", "shipping"))
        Message.objects.create(body="refund invoice", team=self.billing)
        Message.objects.create(body="late parcel", team=self.shipping)
        self.message = Message.objects.create(body="refund")
        self.model = get_bayes().model("teams")

    def test_create_and_save_return_related_object(self):
        assert self.message.suggested_team == self.billing
        self.message.body = "parcel"
        self.message.save()
        assert self.message.suggested_team == self.shipping
        self.message.body = "invoice"
        self.message.save(update_fields=["body"])
        assert self.message.suggested_team == self.billing

    def test_relabel_and_query_by_prediction(self):
        assert self.billing.suggestions.get() == self.message
        messages = Message.objects.alias(label=Classify("teams", "body"))
        assert messages.filter(label=self.shipping.pk).get().body == "late parcel"
        self.message.team = self.shipping
        self.message.save()
        assert self.model.labels() == {str(self.billing.pk): 1, str(self.shipping.pk): 2}
        messages = messages.alias(own=Probability("teams", "body", F("team")))
        assert messages.filter(body="late parcel", own__gt=0.5).exists()

    def test_deleted_team_is_never_predicted(self):
        # Manual training keeps the label in the model after its row is deleted.
        self.model.train("refund", self.billing.pk)
        self.billing.delete()
        assert Message.objects.create(body="refund").suggested_team is None
        self.message.refresh_from_db()
        assert self.message.suggested_team is None
        connection.check_constraints()

    def test_deleting_through_proxy_predicts_again(self):
        for proxy, body in (InternalTeam, "invoice"), (ArchivedTeam, "parcel"):
            Message.objects.create(body="lunch", team=Team.objects.create(name="office"))
            message = Message.objects.create(body=body)
            proxy.objects.get(pk=message.suggested_team_id).delete()
            connection.check_constraints()
            message.refresh_from_db()
            assert message.suggested_team is None

"""The project's own tests, which `django-admin test` runs in a test database."""

from django.db.models import F, Value
from django.db.models.fields.json import KT
from django.test import TestCase

from pg_bayes.django import Classify, Probability, get_bayes

from .models import Ticket

EXAMPLES = [("refund invoice", "billing"), ("late parcel", "shipping")]


class TopicTests(TestCase):
    def setUp(self):
        for body, topic in EXAMPLES:
            Ticket.objects.create(body=body, topic=topic)
        self.model = get_bayes().model("topics")

    def test_create_returns_prediction_in_one_query(self):
        with self.assertNumQueries(1):
            ticket = Ticket.objects.create(body="refund")
            assert (ticket.predicted_topic, round(ticket.confidence, 2)) == ("billing", 0.67)
        tickets = Ticket.objects.bulk_create([Ticket(body="parcel"), Ticket(body="zebra")])
        assert [ticket.predicted_topic for ticket in tickets] == ["shipping", None]

    def test_save_returns_new_prediction(self):
        ticket = Ticket.objects.create(body="refund")
        ticket.body = "parcel"
        with self.assertNumQueries(1):
            ticket.save()
            assert ticket.predicted_topic == "shipping"
        ticket.body = "invoice"
        ticket.save(update_fields=["body"])
        with self.assertNumQueries(0):
            assert ticket.predicted_topic == "billing"

    def test_stale_instance_does_not_overwrite_prediction(self):
        ticket = Ticket.objects.create(body="zebra")
        self.model.train("zebra", "zoo")
        Ticket.objects.update(body="zebra zebra")
        ticket.body, ticket.predicted_topic = "zebra zebra", "stale"
        ticket.save()
        assert ticket.predicted_topic == Ticket.objects.get(pk=ticket.pk).predicted_topic != "stale"

    def test_relabelling_and_deleting_update_model(self):
        ticket = Ticket.objects.create(body="refund", topic="billing")
        ticket.topic = "shipping"
        ticket.save()
        assert self.model.labels() == {"billing": 1, "shipping": 2}
        ticket.delete()
        assert self.model.labels() == {"billing": 1, "shipping": 1}
        assert self.model.check_model() == []

    async def test_async_create_save_and_query(self):
        ticket = await Ticket.objects.acreate(body="refund")
        assert ticket.predicted_topic == "billing"
        ticket.body = "parcel"
        await ticket.asave(update_fields=["body"])
        assert ticket.predicted_topic == "shipping"
        tickets = Ticket.objects.alias(label=Classify("topics", "body")).filter(label="shipping")
        assert await tickets.acount() == 2

    def test_expressions_annotate_filter_and_order(self):
        Ticket.objects.create(body="100% 'refund' %s")
        tickets = Ticket.objects.annotate(
            label=Classify("topics", "body"),
            confident=Classify("topics", F("body"), min_probability=0.75),
            forced=Classify("topics", Value("refund"), among=["shipping"]),
            billing=Probability("topics", "body", "billing"),
            own=Probability("topics", "body", F("topic")),
        ).order_by(Probability("topics", "body", "billing").desc())
        rows = tickets.values_list("label", "confident", "forced", "billing", "own")
        assert [[round(x, 2) if isinstance(x, float) else x for x in row] for row in rows] == [
            ["billing", "billing", "shipping", 0.8, 0.8],
            ["billing", None, "shipping", 0.67, None],
            ["shipping", "shipping", "shipping", 0.2, 0.8],
        ]
        assert tickets.filter(label="billing", billing__gt=0.7).count() == 1
        assert Ticket.objects.filter(predicted_topic="billing").count() == 1

    def test_expressions_take_fields_json_and_json_keys(self):
        model = get_bayes().create_model("rows", fields={"note": "text", "size": "number"})
        model.train_many([({"note": "parcel", "size": 1}, True), ({"size": 900}, False)])
        assert model.describe()["fields"] == {"note": "text", "size": "number"}
        ticket = Ticket.objects.create(body="parcel", details={"size": 900, "subject": "refund"})
        row = Ticket.objects.values_list(
            Classify("rows", {"note": "body", "size": Value(1)}),
            Classify("rows", "details"),
            Classify("topics", KT("details__subject")),
            Probability("rows", "details", False),
        ).get(pk=ticket.pk)
        assert row == ("true", "false", "billing", model.probability({"size": 900}, False))

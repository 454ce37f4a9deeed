"""Publishing and unpublishing: atomicity, privileges, refusals, dumps and poolers."""

import asyncio
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from pg_bayes import AsyncBayes, Bayes
from pg_bayes.errors import SetupError
from tests.helpers.database import Database, assert_sqlstate
from tests.helpers.publishing import create_remote_database
from tests.helpers.reference import generate_corpus
from tests.helpers.servers import run_pooler

PROBABILITY = "SELECT bayes.probability('small', 'cash', 'spam')"
SCHEMA_COUNT = "SELECT count(*) FROM pg_namespace WHERE nspname = 'bayes'"


def test_model_is_published_only_after_change(small, remote):
    assert [small.publish(remote.dsn), small.publish(remote.dsn)] == [True, False]
    small.compact()
    assert not small.publish(remote.dsn)
    for change in [
        lambda: small.train("win prize", "spam"),
        lambda: (small.untrain("win prize", "spam"), small.train("now cash", "spam")),
        lambda: small.alter_model(alpha=2),
        lambda: small.decay(0.5),
        lambda: small.prune(3),
    ]:
        change()
        assert small.publish(remote.dsn)
        assert remote.value(PROBABILITY) == pytest.approx(small.probability("cash", "spam"))


def test_view_and_signatures_equal_those_of_engine(db, small, remote):
    small.publish(remote.dsn)
    published, expected = remote.bayes.model("small").describe(), small.describe()
    assert published.pop("published_at") > expected["created_at"]
    assert published.items() >= (expected | {"owner": remote.owner, "pending": 0}).items()
    query = """SELECT proname, pg_get_function_arguments(oid), pg_get_function_result(oid)
               FROM pg_proc
               WHERE pronamespace = 'bayes'::regnamespace AND proname !~ '^_' AND prokind <> 'a'"""
    assert sorted(remote.rows(query)) == sorted(db.rows(query))
    assert remote.rows("SELECT extname FROM pg_extension") == [("plpgsql",)]


def test_readers_see_old_model_and_never_wait_during_publication(small, remote):
    small.publish(remote.dsn)
    small.train("cash", "ham")
    remote.run("SET lock_timeout = '1ms'")
    seen = []
    small.publish(remote.dsn, lambda *_: seen.append(remote.value(PROBABILITY)))
    assert seen == [pytest.approx(0.75)]
    assert remote.value(PROBABILITY) == pytest.approx(small.probability("cash", "spam"))


def test_open_reader_does_not_block_publication_and_keeps_its_snapshot(small, remote):
    small.publish(remote.dsn)
    with remote.connection.transaction():
        remote.run("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        before = remote.value(PROBABILITY), remote.rows("TABLE bayes.models")
        small.train("cash", "ham")
        small.publish(make_conninfo(remote.dsn, options="-c lock_timeout=1s"))
        assert (remote.value(PROBABILITY), remote.rows("TABLE bayes.models")) == before


def test_training_during_publication_is_not_included(db, bayes, remote):
    model = bayes.create_model("m")
    model.train_many([(" ".join(f"w{i}x{j}" for j in range(99)), "ab"[i % 2]) for i in range(900)])
    doc, other = " ".join(f"w1x{j}" for j in range(99)), Bayes(db.session().connection).model("m")
    expected, range_indices = model.explain(doc, "a", "b"), []

    def train_and_compact(_stage, range_index, _total):
        range_indices.append(range_index)
        other.train(doc, "a")
        other.compact()

    model.publish(remote.dsn, train_and_compact)
    assert len(range_indices) > 1
    assert dict(remote.bayes.model("m").explain(doc, "a", "b")) == pytest.approx(dict(expected))


@pytest.mark.parametrize("is_first", [True, False])
def test_killed_publication_changes_nothing(db, small, remote, is_first):
    def kill_publisher(*_):
        query = """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                   WHERE datname = %s AND application_name = 'pg-bayes'"""
        db.session().run(query, remote.name)

    if not is_first:
        small.publish(remote.dsn)
    small.train("cash", "ham")
    with pytest.raises(psycopg.OperationalError):
        small.publish(remote.dsn, kill_publisher)
    if is_first:
        assert remote.value(SCHEMA_COUNT) == 0
    else:
        assert remote.value(PROBABILITY) == pytest.approx(0.75)
    assert small.publish(remote.dsn)


def test_tables_stay_small_after_many_publications(bayes, remote):
    model, sizes = bayes.create_model("m", tokenizer="chars"), []
    model.train_many(generate_corpus(2000, words=20_000))
    query = """SELECT pg_total_relation_size('bayes._published_weights'),
                      sum(pg_total_relation_size(oid))
               FROM pg_class WHERE relnamespace = 'bayes'::regnamespace AND relkind = 'r'"""
    for _ in range(101):
        model.train("w1", "label0")
        assert model.publish(remote.dsn)
        sizes += remote.rows(query)
    assert all(last <= 3 * first for first, last in zip(sizes[0], sizes[-1], strict=True))


def test_concurrent_publications_take_turns(db, small, remote):
    models = [Bayes(db.session().connection).model("small") for _ in range(3)]
    with ThreadPoolExecutor() as executor:
        results = list(executor.map(lambda model: model.publish(remote.dsn), models))
    assert sorted(results) == [False, False, True]
    assert remote.value(PROBABILITY) == pytest.approx(0.75)


def test_only_granted_roles_can_score(db, small, remote):
    small.publish(remote.dsn)
    public_grants = """
        SELECT count(*) FROM (
            SELECT coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
            WHERE pronamespace = 'bayes'::regnamespace
            UNION ALL SELECT relacl FROM pg_class WHERE relnamespace = 'bayes'::regnamespace
            UNION ALL SELECT nspacl FROM pg_namespace WHERE nspname = 'bayes'
        ) AS o (acl), aclexplode(o.acl) AS a WHERE a.grantee = 0"""
    assert remote.value(public_grants) == 0
    role = db.role()
    with Database(db.server, remote.name) as admin:
        reader = admin.session(role)
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.run(PROBABILITY)
        remote.run(f"GRANT USAGE ON SCHEMA bayes TO {role}")
        remote.run(f"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA bayes TO {role}")
        # As if an earlier release had published it.
        remote.run("COMMENT ON SCHEMA bayes IS NULL; DROP FUNCTION bayes._find_label_indices")
        small.publish(remote.dsn)
        assert reader.value(PROBABILITY) == pytest.approx(0.75)
        assert len(reader.rows("SELECT * FROM bayes.explain('small', 'cash')")) == 2
        assert remote.value(public_grants) == 0
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.run("TABLE bayes._published_weights")
        with pytest.raises(SetupError, match=f'belongs to "{remote.owner}"'):
            small.publish(db.server.dsn(remote.name, role))


@pytest.mark.parametrize(
    ("model_settings", "reason"),
    [
        ({"tokenizer": ["words", {"type": "regex", "pattern": "a"}]}, "regex"),
        ({"fields": {"a": "text", "b": "scope"}}, "scope"),
        ({"fields": {"a": "html"}}, "html field"),
        ({"format": "html"}, "format html"),
        ({"format": "email"}, "format email"),
    ],
)
def test_unsupported_model_is_refused_with_reason(bayes, remote, model_settings, reason):
    with assert_sqlstate("22023", reason):
        bayes.create_model("m", **model_settings).publish(remote.dsn)
    assert remote.value(SCHEMA_COUNT) == 0


def test_unsuitable_database_is_refused(db, small, remote):
    with pytest.raises(SetupError, match="has the full pg_bayes"):
        small.publish(db.dsn)
    remote.run("CREATE SCHEMA bayes; CREATE TABLE bayes.own ()")
    with pytest.raises(SetupError, match="another schema"):
        small.publish(remote.dsn)
    with (
        create_remote_database(db, "ENCODING 'LATIN1'") as latin1,
        pytest.raises(SetupError, match="UTF8, not LATIN1"),
    ):
        small.publish(latin1.dsn)


def test_other_calls_say_that_they_need_engine(small, remote):
    small.publish(remote.dsn)
    published = remote.bayes.model("small")
    for call in [
        lambda: published.train("a", "b"),
        lambda: published.train_many([("a", "b")]),
        lambda: published.evaluate([("a", "b")]),
        lambda: published.publish(remote.dsn),
        lambda: list(published.export_model()),
        lambda: remote.bayes.create_model("other"),
        published.tokens,
        published.drop_model,
    ]:
        with assert_sqlstate("0A000", "needs the engine"):
            call()


def test_unpublish_removes_schema_with_last_model(bayes, small, remote):
    small.copy_model("other")
    for name in "small", "other":
        bayes.publish(name, remote.dsn)
    assert not bayes.unpublish("other", remote.dsn)
    assert remote.rows("SELECT model FROM bayes.models") == [("small",)]
    assert remote.value(PROBABILITY) == pytest.approx(0.75)
    with pytest.raises(SetupError, match='no published model "other"'):
        bayes.unpublish("other", remote.dsn)
    assert small.unpublish(remote.dsn)
    assert remote.value(SCHEMA_COUNT) == 0


def test_unpublish_keeps_dependent_view(small, remote):
    small.publish(remote.dsn)
    remote.run(f"CREATE VIEW own AS {PROBABILITY}")
    assert not small.unpublish(remote.dsn)
    assert remote.value("SELECT count(*) FROM bayes._published_weights") == 0
    small.publish(remote.dsn)
    assert remote.value("TABLE own") == pytest.approx(0.75)


def test_owner_can_dump_and_restore(db, small, remote):
    small.publish(remote.dsn)
    programs = db.server.bin_dir
    dump = subprocess.check_output([programs / "pg_dump", "-Fc", "--no-owner", remote.dsn])
    with create_remote_database(db) as target:
        restore = [programs / "pg_restore", "--no-owner", "--exit-on-error", "-d", target.dsn]
        subprocess.run(restore, input=dump, check=True)
        assert target.value(PROBABILITY) == pytest.approx(0.75)
        assert target.value("SELECT bayes.classify('small', 'CÁSH')") == "spam"
        assert not small.publish(target.dsn)


def test_parallel_workers_can_score(small, remote):
    small.publish(remote.dsn)
    remote.run("CREATE TABLE docs WITH (parallel_workers = 2) AS SELECT 'cásh'::text AS body")
    remote.run("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0")
    remote.run("SET parallel_leader_participation = off")
    query = "SELECT bayes.classify('small', body, 0.6) FROM docs"
    assert "Gather" in str(remote.rows(f"EXPLAIN {query}"))
    assert remote.value(query) == "spam"


def test_sync_and_scoring_work_behind_pooler(db, bayes, remote):
    model = bayes.create_model("m")
    remote.run("CREATE TABLE t AS VALUES ('cash', 'spam')")
    with (
        Database(db.server, remote.name) as admin,
        run_pooler(admin) as dsn,
        Bayes.connect(dsn) as pooled,
    ):
        for index in range(7):
            remote.run("INSERT INTO t VALUES (%s, 'ham')", f"w{index}")
            assert model.sync(dsn, "TABLE t")["published"]
            assert pooled.model("m").classify(f"w{index}") == model.classify(f"w{index}")


def test_asynchronous_client_publishes_and_scores(db, remote):
    async def run_calls():
        async with (
            await AsyncBayes.connect(db.dsn) as bayes,
            await AsyncBayes.connect(remote.dsn) as published,
        ):
            model = await bayes.create_model("m")
            await model.sync(remote.dsn, "VALUES ('cash', 'spam'), ('lunch', 'ham')")
            await model.train("menu", "ham")
            return [
                await model.publish(remote.dsn),
                await published.model("m").classify("menu"),
                await model.unpublish(remote.dsn),
            ]

    assert asyncio.run(run_calls()) == [True, "ham", True]

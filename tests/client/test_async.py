"""`AsyncBayes`, and `install` on both kinds of connection."""

import asyncio
import inspect

import psycopg
import pytest

from pg_bayes import AsyncBayes, AsyncModel, BadArgument, Bayes, Model
from pg_bayes.errors import SetupError

PAIRS = [("cash prize", "spam"), ("lunch menu", "ham"), ("cash lunch", "ham")]
HAS_SCHEMA = "SELECT to_regnamespace('bayes') IS NOT NULL AS is_installed"


@pytest.mark.parametrize(("sync_class", "async_class"), [(Bayes, AsyncBayes), (Model, AsyncModel)])
def test_async_class_has_every_method_as_coroutine(sync_class, async_class):
    names = [name for name in dir(sync_class) if name[0] != "_" and name != "connection"]
    assert len(names) > 15
    for name in names:
        sync_method, async_method = getattr(sync_class, name), getattr(async_class, name)
        parameters = [list(inspect.signature(m).parameters) for m in (sync_method, async_method)]
        assert parameters[0] == parameters[1], name
        assert inspect.iscoroutinefunction(async_method) == (name not in ("model", "export_model"))


def test_async_results_equal_sync_results(db, bayes):
    calls = [
        ("classify", "cash"),
        ("classify_many", ["cash", None]),
        ("scores_many", ["cash"]),
        ("explain", "cash"),
        ("evaluate", PAIRS),
        ("labels",),
    ]

    async def run_calls():
        async with await AsyncBayes.connect(db.dsn) as async_bayes:
            model = await async_bayes.create_model("m")
            assert await model.train_many(PAIRS) == 3
            with pytest.raises(BadArgument):
                await model.train_many([("a", "x"), (["b"], "")])
            results = [await getattr(model, name)(*arguments) for name, *arguments in calls]
            lines = [line async for line in async_bayes.export_model("m")]
        assert async_bayes.connection.closed
        return results, lines

    results, lines = asyncio.run(run_calls())
    model = bayes.model("m")
    assert results == [getattr(model, name)(*arguments) for name, *arguments in calls]
    assert (results[-1], lines) == ({"spam": 1, "ham": 2}, list(model.export_model()))


def test_concurrent_tasks_on_one_connection_do_not_share_a_transaction(db, small):
    async def run_tasks():
        async with await AsyncBayes.connect(db.dsn) as bayes:
            model = bayes.model("small")
            return await asyncio.gather(
                model.train_many([("a", "x"), (["b"], "")]),
                model.train_many([("yak", "zoo")]),
                *(model.train("gnu", "zoo") for _ in range(3)),
                model.evaluate(PAIRS),
                model.evaluate(PAIRS[:1]),
                return_exceptions=True,
            )

    error, count, *_, first, second = asyncio.run(run_tasks())
    assert (type(error), count, first["documents"], second["documents"]) == (BadArgument, 1, 3, 1)
    assert small.labels() == {"spam": 2, "ham": 2, "zoo": 4}


def test_install_joins_callers_transaction(db, bayes):
    bayes.uninstall()
    with psycopg.connect(db.dsn) as connection:
        Bayes(connection).install()
        Bayes(connection).create_model("m")
        connection.rollback()
    assert not db.value(HAS_SCHEMA)
    bayes.install()
    assert bayes.models() == []


def test_async_install_joins_callers_transaction(db, bayes):
    async def install():
        async with await psycopg.AsyncConnection.connect(db.dsn) as connection:
            notices, async_bayes = [], AsyncBayes(connection)
            connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
            await async_bayes.install()
            await connection.rollback()
            assert await async_bayes.rows(HAS_SCHEMA) == [{"is_installed": False}]
            await async_bayes.install()
            await async_bayes.create_model("m")
            with pytest.raises(SetupError, match="drop"):
                await async_bayes.uninstall()
            await connection.execute("DO $$BEGIN RAISE NOTICE 'last'; END$$")
            assert notices[-1] == "last"

    bayes.uninstall()
    asyncio.run(install())
    assert [row["model"] for row in bayes.models()] == ["m"]


def test_cancelled_uninstall_leaves_connection_usable(db, bayes):
    async def cancel_uninstall():
        async with await AsyncBayes.connect(db.dsn) as async_bayes:
            task = asyncio.create_task(async_bayes.uninstall())
            while not db.value("SELECT count(*) FROM pg_locks WHERE NOT granted"):
                await asyncio.sleep(0.01)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            return await async_bayes.rows(HAS_SCHEMA)

    db.session().run("BEGIN; LOCK TABLE bayes._models")
    assert asyncio.run(cancel_uninstall()) == [{"is_installed": True}]


def test_install_needs_no_superuser_if_up_to_date(db):
    unprivileged = Bayes(db.session(db.role()).connection)
    unprivileged.install()
    db.run("ALTER TABLE bayes._version ALTER version_num SET DEFAULT 'older'")
    with pytest.raises(SetupError, match="superuser"):
        unprivileged.install()

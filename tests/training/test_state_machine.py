"""Under any interleaving, a connection sees the model trained from scratch on its snapshot."""

import itertools
import json
from contextlib import contextmanager

import psycopg
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

from tests.helpers.reference import ALGORITHMS, ReferenceModel, approximate_value

PROBE_DOCS = ["a", "b c", "c d", "e a a"]
# Being STABLE, it reads with the snapshot of the statement or cursor that calls it.
CREATE_READ_STATE = f"""
CREATE FUNCTION read_state() RETURNS json LANGUAGE sql STABLE AS $$
    SELECT json_build_array(
        ARRAY(SELECT json_build_array(
                  bayes.classify('m', doc),
                  (SELECT json_object_agg(label, probability) FROM bayes.scores('m', doc)))
              FROM unnest(ARRAY{PROBE_DOCS}) AS doc),
        ARRAY(SELECT json_build_array(label, documents) FROM bayes.labels WHERE model = 'm'),
        ARRAY(SELECT json_build_array(token, label, count) FROM bayes.tokens WHERE model = 'm'))
$$
"""
CURSOR = "SELECT read_state() FROM generate_series(1, 1000)"

CLIENT_INDEX = st.sampled_from([0, 1])
EXAMPLES = st.tuples(
    st.sampled_from(["a b", "b c c", "d", "a e", ""]),
    st.sampled_from("xyz"),
    st.sampled_from([1, 1, 0.3, 2]),
)
WRITES = st.tuples(
    st.sampled_from(["train", "train", "train", "untrain", "untrain", "retrain", "compact"]),
    EXAMPLES,
)
END_COMMANDS = st.sampled_from(["COMMIT", "COMMIT", "ROLLBACK"])
SIMPLE_STEPS = WRITES | st.tuples(st.sampled_from(["read_state", "fetch"]), st.none())
STEPS = st.one_of(
    SIMPLE_STEPS,
    st.tuples(END_COMMANDS | st.just("open"), st.none()),
    st.tuples(st.sampled_from(["block", "failing block"]), st.lists(SIMPLE_STEPS, max_size=3)),
)


class ClientState:
    """A connection and its expected state. A training is (number, doc, label, weight)."""

    def __init__(self, session):
        self.session = session
        self.reset()

    def reset(self):
        self.in_transaction, self.snapshot = False, None
        self.added = self.removed = frozenset()
        self.savepoints, self.cursors = [], {}


class TransactionStateMachine(RuleBasedStateMachine):
    def __init__(self, sessions, algorithm):
        super().__init__()
        self.clients = [ClientState(session) for session in sessions]
        self.algorithm = algorithm
        self.committed = frozenset()
        self.sequence = itertools.count()
        sessions[0].run("SELECT bayes.drop_model('m', if_exists => true)")
        sessions[0].run("SELECT bayes.create_model('m', %s)", algorithm)

    def get_visible_trainings(self, client):
        base = self.committed if client.snapshot is None else client.snapshot
        return (base | client.added) - client.removed

    def assert_state_matches(self, observed, trainings):
        expected = ReferenceModel([training[1:] for training in trainings], self.algorithm)
        predictions, labels, tokens = observed
        expected.assert_counts_match(labels, tokens)
        for doc, (label, scores) in zip(PROBE_DOCS, predictions, strict=True):
            assert label in expected.list_acceptable_labels(doc)
            assert (scores or {}) == approximate_value(expected.scores(doc))

    def apply_write(self, client, action, example):
        """Record a write's effect. Return its call, and the SQLSTATE that it must fail with."""
        if action == "compact":
            return "bayes.compact('m')", None
        doc, label, weight = example
        # Training records that the other client is deleting are locked, and are skipped.
        locked = self.clients[client is self.clients[0]].removed
        unlocked = sorted(self.get_visible_trainings(client) - locked, reverse=True)
        if action == "untrain":
            # Select an existing training most of the time.
            if unlocked and weight != 2:
                _, doc, label, _ = unlocked[-1 if weight == 1 else 0]
            call = f"bayes.untrain('m', '{doc}', '{label}')"
            untrained = set([t for t in unlocked if t[1:3] == (doc, label)][:1])
            if not untrained:
                return call, "P0002"
        else:
            call = f"bayes.{action}('m', '{doc}', '{label}', {weight})"
            untrained = {t for t in unlocked if t[1] == doc and action == "retrain"}
        if untrained - self.committed - client.added:
            return call, "40001"
        client.removed |= untrained
        if action != "untrain":
            client.added |= {(next(self.sequence), doc, label, weight)}
        return call, None

    def finish_transaction(self, client, end_command):
        if end_command == "COMMIT":
            self.committed = (self.committed | client.added) - client.removed
        client.reset()

    @rule(
        client_index=CLIENT_INDEX,
        writes=st.lists(WRITES, min_size=1, max_size=3),
        observer_indices=st.sets(CLIENT_INDEX),
    )
    def write(self, client_index, writes, observer_indices):
        client = self.clients[client_index]
        for write in writes:
            call, sqlstate = self.apply_write(client, *write)
            if sqlstate:
                with pytest.raises(psycopg.errors.lookup(sqlstate)):  # noqa: SIM117
                    with client.session.connection.transaction():
                        client.session.run(f"SELECT {call}")
            else:
                client.session.run(f"SELECT {call}")
            if not client.in_transaction:
                self.finish_transaction(client, "COMMIT")
        for observer_index in sorted(observer_indices):
            self.read_state(observer_index)

    @rule(client_index=CLIENT_INDEX)
    def read_state(self, client_index):
        client = self.clients[client_index]
        self.assert_state_matches(
            client.session.value("SELECT read_state()"), self.get_visible_trainings(client)
        )
        for name, trainings in client.cursors.items():
            self.assert_state_matches(client.session.value(f"FETCH {name}"), trainings)

    @rule(client_index=CLIENT_INDEX, repeatable=st.booleans())
    def begin(self, client_index, repeatable):
        client = self.clients[client_index]
        if not client.in_transaction:
            level = "REPEATABLE READ" if repeatable else "READ COMMITTED"
            client.session.run(f"BEGIN ISOLATION LEVEL {level}; SELECT 1")
            client.in_transaction, client.snapshot = True, self.committed if repeatable else None

    @rule(client_index=CLIENT_INDEX, end_command=END_COMMANDS)
    def end(self, client_index, end_command):
        self.clients[client_index].session.run(end_command)
        self.finish_transaction(self.clients[client_index], end_command)

    @rule(client_index=CLIENT_INDEX, repeatable=st.booleans())
    def savepoint(self, client_index, repeatable):
        self.begin(client_index, repeatable)
        client = self.clients[client_index]
        client.session.run("SAVEPOINT s")
        client.savepoints.append((client.added, client.removed, dict(client.cursors)))

    @rule(client_index=CLIENT_INDEX, rollback=st.sampled_from([True, True, False]))
    def leave_savepoint(self, client_index, rollback):
        client = self.clients[client_index]
        if client.savepoints:
            client.session.run("ROLLBACK TO s; RELEASE s" if rollback else "RELEASE s")
            before = client.savepoints.pop()
            if rollback:
                client.added, client.removed, client.cursors = before
            self.read_state(client_index)

    @rule(client_index=CLIENT_INDEX)
    def open_cursor(self, client_index):
        self.begin(client_index, repeatable=False)
        client, name = self.clients[client_index], f"c{next(self.sequence)}"
        if len(client.cursors) < 2:
            client.session.run(f"DECLARE {name} CURSOR FOR {CURSOR}")
            client.cursors[name] = self.get_visible_trainings(client)

    def build_script(self, client, steps, expected):
        """Return PL/pgSQL for `steps`. Append each notice's expected trainings to `expected`."""
        lines = []
        for action, detail in steps:
            if action == "fetch" and self.cursor_trainings is not None:
                lines.append("FETCH rows INTO state; RAISE NOTICE '%', state;")
                expected.append(self.cursor_trainings)
            elif action in ("read_state", "fetch"):
                lines.append("RAISE NOTICE '%', read_state();")
                expected.append(self.get_visible_trainings(client))
            elif action == "open":
                lines.append(f"rows := NULL; OPEN rows FOR {CURSOR};")
                self.cursor_trainings = self.get_visible_trainings(client)
            elif action in ("COMMIT", "ROLLBACK"):
                if not client.in_transaction:
                    lines.append(f"{action};")
                    self.finish_transaction(client, action)
                    self.cursor_trainings = None
            elif action.endswith("block"):
                before = client.added, client.removed
                body = self.build_script(client, [*detail, ("read_state", None)], expected)
                if action == "failing block":
                    body += " RAISE division_by_zero;"
                    client.added, client.removed = before
                lines.append(f"BEGIN {body} EXCEPTION WHEN division_by_zero THEN END;")
            else:
                call, sqlstate = self.apply_write(client, action, detail)
                if not sqlstate:
                    lines.append(f"PERFORM {call};")
        return "\n".join(lines)

    @rule(client_index=CLIENT_INDEX, steps=st.lists(STEPS, min_size=2, max_size=8))
    def run_procedure(self, client_index, steps):
        client, expected = self.clients[client_index], []
        self.cursor_trainings = None
        body = self.build_script(client, [*steps, ("read_state", None), ("fetch", None)], expected)
        for name, trainings in client.cursors.items():
            body += f"rows := '{name}';"
            self.cursor_trainings = trainings
            body += self.build_script(client, [("fetch", None), ("read_state", None)], expected)
        with collect_notices(client.session.connection) as observed:
            client.session.run(f"DO $$ DECLARE rows refcursor; state json; BEGIN {body} END $$")
        if not client.in_transaction:
            self.finish_transaction(client, "COMMIT")
        for notice, trainings in zip(observed, expected, strict=True):
            self.assert_state_matches(json.loads(notice), trainings)

    def teardown(self):
        for client_index in (0, 1):
            self.end(client_index, "COMMIT")
        for client_index in (0, 1):
            self.read_state(client_index)


@contextmanager
def collect_notices(connection):
    observed = []

    def record_notice(notice):
        observed.append(notice.message_primary)

    connection.add_notice_handler(record_notice)
    try:
        yield observed
    finally:
        connection.remove_notice_handler(record_notice)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_snapshot_sees_model_trained_from_scratch(db, algorithm):
    db.run(CREATE_READ_STATE)
    sessions = [db.session(), db.session()]
    for session in sessions:
        # One thread drives both, so a lock wait would never end.
        session.run("SET lock_timeout = '5s'")
    run_state_machine_as_test(
        lambda: TransactionStateMachine(sessions, algorithm),
        settings=settings(max_examples=60, stateful_step_count=40),
    )

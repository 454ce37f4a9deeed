"""The time of each public call, to find slow ones. There is no baseline."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from ..harness.context import Context
from ..harness.results import Part, Row
from ..harness.timing import measure_statement, time_each
from ..harness.workloads import Workload, select_workloads
from ..harness.writers import ATTACH, INSERT_EXAMPLES, load_examples, reset_messages

CALL_COUNT = 100
# In both mappings, later statements depend on the effects of earlier ones.
DOCUMENT_CALLS = {
    "`classify`": "SELECT bayes.classify('default', %(doc)s)",
    "`classify` with `min_probability`": "SELECT bayes.classify('default', %(doc)s, 0.5)",
    "`scores`": "SELECT * FROM bayes.scores('default', %(doc)s, top => 5)",
    "`probability`": "SELECT bayes.probability('default', %(doc)s, %(label)s)",
    "`tags`": "SELECT bayes.tags('tags', %(doc)s)",
    "`recommend`, 10 candidates": """SELECT * FROM bayes.recommend(
        'default', string_to_array('a b c d e f g h i j', ' '), %(doc)s, %(label)s)""",
    "`explain`": "SELECT * FROM bayes.explain('default', %(doc)s)",
    "`explain_formula`": "SELECT bayes.explain_formula('default', %(doc)s)",
    "`tokenize`": "SELECT bayes.tokenize('default', %(doc)s)",
    "`train`": "SELECT bayes.train('default', %(doc)s, %(label)s)",
    "`untrain`": "SELECT bayes.untrain('default', %(doc)s, %(label)s)",
    "`retrain`": "SELECT bayes.retrain('default', %(doc)s, %(label)s)",
    "`INSERT`": "INSERT INTO messages (id, body, label) VALUES (%(id)s, %(doc)s, %(label)s)",
    "`UPDATE` of the label": "UPDATE messages SET label = 'other' WHERE id = %(id)s",
    "`DELETE`": "DELETE FROM messages WHERE id = %(id)s",
    "`INSERT` with `predict_into`": "INSERT INTO inbox (body) VALUES (%(doc)s)",
    "`INSERT`, partitioned and `multinomial`": "INSERT INTO parent VALUES (%(doc)s, %(label)s)",
}
MODEL_CALLS = {
    "View `tokens`": "SELECT count(*) FROM bayes.tokens WHERE model = 'default'",
    "`check_model`": "SELECT * FROM bayes.check_model('default')",
    "`evaluate`": "SELECT * FROM bayes.evaluate('default')",
    "`suspects`": "SELECT * FROM bayes.suspects('default')",
    "`calibrate`": "SELECT * FROM bayes.calibrate('default')",
    "`copy_model`": "SELECT bayes.copy_model('default', 'copy')",
    "`merge_model`": "SELECT bayes.merge_model('copy', 'default')",
    "`export_model`": "CREATE TABLE lines AS SELECT * FROM bayes.export_model('default')",
    "`import_model`": "SELECT bayes.import_model('imported', 'TABLE lines')",
    "`prune`": "SELECT bayes.prune('imported', 2000)",
    "`decay`": "SELECT bayes.decay('copy', 0.9)",
    "`drop_model`": "SELECT bayes.drop_model('copy')",
    "`rebuild`": "SELECT bayes.rebuild('default', force => true)",
    "`TRUNCATE`": "TRUNCATE messages",
}
SETUP = """
    CREATE TABLE inbox (body text, predicted text);
    SELECT bayes.attach('default', 'inbox', 'body', predict_into => 'predicted');
    CREATE TABLE parent (body text, label text) PARTITION BY LIST (label);
    CREATE TABLE child PARTITION OF parent DEFAULT;
    SELECT bayes.create_model('multinomial', 'multinomial');
    SELECT bayes.attach('multinomial', 'parent', 'body', 'label');
    SELECT bayes.create_model('tags', multilabel => true);
    SELECT bayes.train_from('tags', 'SELECT body, ARRAY[label] FROM examples')"""


def measure_calls(context: Context, workload: Workload) -> Iterator[Row]:
    """Each call on a document (a new connection's first, then the median), and on a whole model."""
    examples = workload.sample_split(context, "train")
    load_examples(context, examples)
    reset_messages(context, INSERT_EXAMPLES, ATTACH, SETUP)
    parameters = [
        {"id": -index, "doc": doc, "label": label}
        for index, (doc, label) in enumerate(examples[::37][:CALL_COUNT])
    ]
    for name, statement in DOCUMENT_CALLS.items():
        with context.connect() as connection:
            first, *others = time_each(partial(connection.execute, statement), parameters)
        yield {"Call": name, "First call, ms": first * 1e3, "Warm, ms": median(others) * 1e3}
    for name, statement in MODEL_CALLS.items():
        cost = measure_statement(context, statement)
        yield {"Call": name, "New connection, ms": cost.seconds * 1e3, "MB": cost.megabytes}


CALLS = Part(measure_calls, select_workloads("banking77 20newsgroups 1000_labels"))

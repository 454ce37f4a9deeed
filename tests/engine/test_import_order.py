"""The engine's packages are layered, and its modules have no import cycle."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from pg_bayes.installation.bundle import PACKAGE

LAYERS = """loader errors stored_json arrays storage features algorithms settings training
    scoring cache maintenance evaluation tuning publishing api""".split()  # noqa: SIM905
ENGINE = PACKAGE / "engine"


def read_import_graph(with_type_imports):
    """Return the engine modules that each one imports, by dotted name."""
    paths = {
        ".".join(["engine", *path.relative_to(ENGINE).with_suffix("").parts]): path
        for path in ENGINE.rglob("*.py")
    }
    graph = {}
    for name, path in paths.items():
        tree = ast.parse(path.read_text("utf-8"))
        if not with_type_imports:
            tree.body = [node for node in tree.body if not isinstance(node, ast.If)]
        imported = set()
        for node in ast.walk(tree):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                for alias in node.names:
                    candidates = f"{base}.{alias.name}", base, f"{base}.__init__"
                    imported.add(next(each for each in candidates if each in paths))
        graph[name] = imported
    return graph


def test_package_imports_only_earlier_packages():
    graph = read_import_graph(with_type_imports=True)
    del graph["engine.__init__"]
    assert {name.split(".")[1] for name in graph} == set(LAYERS)
    violations = [
        (name, imported)
        for name, imports in graph.items()
        for imported in imports
        if LAYERS.index(imported.split(".")[1]) > LAYERS.index(name.split(".")[1])
    ]
    assert violations == []


def test_modules_have_no_import_cycle():
    graph = read_import_graph(with_type_imports=True)
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_first_classify_imports_no_slow_module(db, small):
    session = db.session()
    session.run("DO LANGUAGE plpython3u $$ import sys; GD['before'] = set(sys.modules) $$")
    assert session.value("SELECT bayes.classify('small', 'cash')") == "spam"
    session.run("""DO LANGUAGE plpython3u $$
import sys
slow = {"numpy", "json", "re", "typing", "unicodedata"} & sys.modules.keys() - GD["before"]
assert not slow, slow$$""")

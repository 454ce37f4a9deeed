"""Prepares the engine's source for embedding in a SQL function."""

import ast
from pathlib import Path


class AnnotationStripper(ast.NodeTransformer):
    """Removes docstrings, annotations and type-only imports, which every connection would load."""

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        node.names = [alias for alias in node.names if alias.name != "TYPE_CHECKING"]
        return node if node.names and node.module != "__future__" else None

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        return ast.Pass() if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # A dataclass or a NamedTuple takes its fields from the annotations, so those remain.
        for index, statement in enumerate(node.body):
            if isinstance(statement, ast.AnnAssign):
                statement.annotation = ast.Name("object")
            else:
                node.body[index] = self.visit(statement)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        if node.value is None:
            return ast.Pass()
        return ast.copy_location(ast.Assign([node.target], node.value), node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)


def strip_annotations(source: str) -> str:
    return ast.unparse(AnnotationStripper().visit(ast.parse(source)))


def read_engine_sources(engine_directory: Path) -> dict[str, str]:
    """Return each module's stripped source, by its dotted name within the engine."""
    sources = {}
    for path in sorted(engine_directory.rglob("*.py")):
        parts = path.relative_to(engine_directory).with_suffix("").parts
        name = ".".join(part for part in parts if part != "__init__")
        sources[name] = strip_annotations(path.read_text("utf-8"))
    return sources

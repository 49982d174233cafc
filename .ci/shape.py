"""Hold the source to the shape of docs/architecture.md, where import-linter cannot.

Usage: python .ci/shape.py [PACKAGE]. It prints each breach, and exits with 1 if there is one.
"""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Breach = tuple[int, str]

SENTENCE_BUILDERS = {"say", "Sentence", "FeatureName", "LevelName", "RegimeLabel", "Number"}
# Errors and warnings are worded where their cause is known.
MESSAGE_TAKERS = re.compile(r"warn|check_limit|refuse_\w+|\w+Error")
WITHOUT_ENGLISH = {"_stats", "_analysis"}
WITHOUT_RECORDS = {"plot", "_report", "_cli"}
ENGLISH = re.compile(r"(\b[A-Za-z][a-z']* ){3}[a-z]")


def exported(door: Path) -> set[str]:
    """The names that a package's `__init__` or `_internal` lets out."""
    source = door.with_suffix(".pyi" if door.with_suffix(".pyi").exists() else ".py")
    imports = (x for x in ast.parse(source.read_text("utf-8")).body if type(x) is ast.ImportFrom)
    return {alias.name for each in imports for alias in each.names}


def imports_past_a_door(tree: ast.AST, path: Path, root: Path) -> Iterator[Breach]:
    """Another package is imported only through its `__init__`, or a public one's `_internal`."""
    own = path.relative_to(root).parts
    for node in ast.walk(tree):
        if isinstance(node, ast.Import) and any(x.name.startswith(root.name) for x in node.names):
            yield node.lineno, "imports the package by its absolute name"
        if not isinstance(node, ast.ImportFrom) or not node.module:
            continue
        package, _, module = node.module.partition(".")
        if not node.level and package == root.name:
            yield node.lineno, "imports the package by its absolute name"
        if node.level != len(own) or package == own[0] or not (root / package).is_dir():
            continue
        if module not in ("", "_internal"):
            yield node.lineno, f"imports {node.module}, and not through {package}'s __init__"
            continue
        names = exported(root / package / (module or "__init__"))
        for name in {alias.name for alias in node.names} - names:
            yield node.lineno, f"imports {name}, which {node.module} does not export"


def hidden_exports(tree: ast.AST, path: Path) -> Iterator[Breach]:
    """Python binds a module's name in its package on import, over an export of the same name."""
    modules = {each.stem for each in path.parent.iterdir()}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module:
            for name in {alias.name for alias in node.names} & modules:
                yield node.lineno, f"exports {name}, which is also the name of a module"


def sentences(tree: ast.AST) -> Iterator[Breach]:
    """Making a sentence's parts, or setting a name between backticks as a result sentence does."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and _called(node) in SENTENCE_BUILDERS:
            yield node.lineno, f"calls {_called(node)}, but only _words builds sentences"
        if isinstance(node, ast.JoinedStr) and re.search(r"`\{[^}]*\}`", ast.unparse(node)):
            yield node.lineno, "sets a name between backticks, but only _words builds sentences"


def english(node: ast.AST) -> Iterator[Breach]:
    """Text of several words, other than a docstring or the message of an error or a warning."""
    if isinstance(node, ast.Raise) or _is_docstring(node) or _is_part_of_a_message(node):
        return
    if isinstance(node, ast.Constant) and ENGLISH.search(str(node.value)):
        yield node.lineno, "has English, but this package holds only facts"
    for child in ast.iter_child_nodes(node):
        yield from english(child)


def records(tree: ast.AST) -> Iterator[Breach]:
    """Reaching a summary's sums, rather than asking its analysis."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr in ("record", "_record"):
            yield node.lineno, "reaches a record"
        if isinstance(node, ast.alias) and node.name == "Record":
            yield node.lineno, "imports Record"


def _called(call: ast.Call) -> str | None:
    return getattr(call.func, "id", None) or getattr(call.func, "attr", None)


def _is_docstring(node: ast.AST) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_part_of_a_message(node: ast.AST) -> bool:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0]) == "remedy"
    return isinstance(node, ast.Call) and bool(MESSAGE_TAKERS.fullmatch(_called(node) or ""))


def breaches(root: Path) -> Iterator[str]:
    """Each breach in a package's source, as `file:line: what`."""
    for path in sorted([*root.rglob("*.py"), *root.rglob("*.pyi")]):
        tree, package = ast.parse(path.read_text("utf-8")), path.relative_to(root).parts[0]
        found = [*imports_past_a_door(tree, path, root)]
        if path.suffix == ".pyi":
            found += hidden_exports(tree, path)
        if package != "_words":
            found += sentences(tree)
        if package in WITHOUT_ENGLISH:
            found += english(tree)
        if package in WITHOUT_RECORDS:
            found += records(tree)
        yield from (f"{path}:{line}: {what}" for line, what in sorted(found))


if __name__ == "__main__":
    package = Path(sys.argv[1] if sys.argv[1:] else "src/regimelens")
    sys.exit("\n".join(breaches(package)) or 0)

"""The version of each derived thing: a digest of the code and SQL that make it, and of nothing else.

Derived files, MLflow's models and Dagster's `code_version` all use it. Source is read and not imported, so asking
for a model's version loads none of its libraries.
"""

import ast
import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

PACKAGE = Path(__file__).parent
# A wheel carries `sql/` inside the package; a checkout has it beside the package.
SQL = PACKAGE / "sql" if (PACKAGE / "sql").is_dir() else PACKAGE.parent / "sql"

Name = tuple[str, str]  # a module and one of its top-level names, or "" for all of them


def code_version(*makers: Any) -> str:
    """Return a digest of functions, classes or modules, of our code that they use, and of the queries that it names.

    A maker may also be given by name, as "package.module:name".
    """
    return _version(frozenset(map(_name, makers)))


def _name(maker: Any) -> Name:
    if isinstance(maker, str):
        return maker.partition(":")[::2]
    return (
        (maker.__name__, "") if isinstance(maker, ModuleType) else (maker.__module__, maker.__qualname__.split(".")[0])
    )


@cache
def _version(makers: frozenset[Name]) -> str:
    packages = {PACKAGE.name, *(module.split(".")[0] for module, _ in makers)}
    seen, waiting, texts = set(makers), list(makers), set[str]()
    while waiting:
        text, used = _definition(*waiting.pop())
        texts.add(text)
        new = {name for name in used - seen if name[0].split(".")[0] in packages}
        seen |= new
        waiting += new
    return hashlib.sha256("".join(sorted(texts)).encode()).hexdigest()[:10]


@cache
def _definition(module: str, name: str) -> tuple[str, frozenset[Name]]:
    """Return the text that defines a name, with its SQL, and the names that it uses."""
    lines, statements = _parsed(module)
    if not name:
        return "", frozenset((module, each) for each in statements)
    if name not in statements:
        return "", frozenset({(f"{module}.{name}", "")})  # a package's module
    text, used = "", {(module, "*")} if "*" in statements else set()
    for statement in statements[name]:
        if isinstance(statement, ast.ImportFrom):
            used |= {(statement.module or "", a.name) for a in statement.names if name == (a.asname or a.name)}
            continue
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
        text += "".join(lines[first - 1 : statement.end_lineno])
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and node.id in statements:
                used.add((module, node.id))
            elif isinstance(node, ast.ImportFrom):
                used |= {(node.module or "", alias.name) for alias in node.names}
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                text += _sql().get(node.value, "")
    return text, frozenset(used)


@cache
def _parsed(module: str) -> tuple[list[str], dict[str, list[ast.stmt]]]:
    """Return a module's lines, and its statements by the name that they bind. Those that bind none are under "*"."""
    stem = PACKAGE.parent.joinpath(*module.split("."))
    paths = (
        stem.with_suffix(".py"),
        stem / "__init__.py",
        Path(getattr(sys.modules.get(module), "__file__", None) or ""),
    )
    source = next((path.read_text(encoding="utf-8") for path in paths if path.suffix == ".py" and path.exists()), "")
    statements = defaultdict(list)
    for statement in ast.parse(source).body:
        for name in _bound_names(statement):
            statements[name].append(statement)
    return source.splitlines(keepends=True), dict(statements)


def _bound_names(statement: ast.stmt) -> Iterator[str]:
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            yield from (alias.asname or alias.name for alias in aliases)
        case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.AugAssign(target=target):
            yield from (node.id for node in ast.walk(target) if isinstance(node, ast.Name))
        case ast.Expr(value=ast.Constant()) | ast.If(test=ast.Name(id="TYPE_CHECKING")):
            pass
        case _:
            yield "*"


@cache
def _sql() -> dict[str, str]:
    """Return each query by its name, and under "migrations" the scripts that define the views which they read."""
    queries = {path.stem: path.read_text(encoding="utf-8") for path in SQL.glob("queries/*.sql")}
    scripts = (path.read_text(encoding="utf-8") for path in sorted(SQL.glob("migrations/*.sql")))
    return queries | {"migrations": "".join(scripts)}

"""Imports point one way, as docs/architecture.md says. Those inside functions and for type checkers count too."""

import ast
import re

from tests.helpers import ROOT

PACKAGE = ROOT / "i6_hdf_recipes"
LAYERS = [
    "version _sisyphus errors",
    "support",
    "audio",
    "streams",
    "hdf",
    "forward",
    "sources",
    "dump",
    "statistics",
    "inspection",
    "derivation",
    "datasets",
    "caching",
    "config",
    "jobs",
    "cli",
    "__init__ __main__",
]
LAYER_OF = {name: number for number, names in enumerate(LAYERS) for name in names.split()}


def module_at(parts):
    for candidate in (PACKAGE.joinpath(*parts, "__init__.py"), PACKAGE.joinpath(*parts).with_suffix(".py")):
        if candidate.is_file():
            return candidate.relative_to(PACKAGE)
    return None


def imports_of(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            named = node.module.split(".") if node.module else []
            if node.level:
                parts = [*module.parts[: -node.level], *named]
            elif named[0] == PACKAGE.name:
                parts = named[1:]
            else:
                continue
            yield from (module_at([*parts, alias.name]) or module_at(parts) for alias in node.names)
        elif isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
            yield from (module_at(parts[1:]) for parts in names if parts[0] == PACKAGE.name)


def graph():
    modules = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py")]
    return {module: set(imports_of(module)) for module in modules}


def layer_of(module):
    return LAYER_OF[re.sub(r"\.py$", "", module.parts[0])]


def test_no_layer_imports_a_later_one():
    edges = [(module, imported) for module, imports in graph().items() for imported in imports]
    assert len(edges) > 100
    assert [f"{module} imports {other}" for module, other in edges if layer_of(other) > layer_of(module)] == []


def test_there_is_no_circle():
    left = graph()
    # What remains after taking away modules that import nothing, or that nothing imports, lies on a circle.
    while True:
        imported = set().union(*left.values())
        inner = {module for module, imports in left.items() if imports and module in imported}
        if inner == set(left):
            break
        left = {module: left[module] & inner for module in inner}
    assert {str(module): sorted(map(str, imports)) for module, imports in left.items()} == {}

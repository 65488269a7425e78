"""Rules for the source as a whole. The order of the packages is an import contract in pyproject.toml."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import rltui


def test_no_module_imports_another_in_a_circle():
    """Imports inside functions and under TYPE_CHECKING count too. A circle raises `CycleError`."""
    graph = grimp.build_graph("rltui", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("rltui.analysis.pick.picker") < order.index("rltui.tui.app")


def test_no_class_name_is_used_twice():
    """The public `Experiment` and `Checkpoint` wrap the model's, and keep their released names."""
    trees = (ast.parse(path.read_bytes()) for path in Path(rltui.__file__).parent.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert {name for name, count in names.items() if count > 1} == {"Experiment", "Checkpoint"}

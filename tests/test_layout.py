"""The rules of docs/architecture.md that the import rules cannot state."""

import ast
import graphlib
from collections import Counter

import grimp

from tests.helpers import ROOT
from uncttp.engine.providers.table import PROVIDERS
from uncttp.methods import LEARNERS, SELECTORS

SOURCES = sorted((ROOT / "uncttp").rglob("*.py"))
METHODS = LEARNERS | SELECTORS
# They name the yardsticks, the inputs of scorers and the ways to retrieve, of which some are spelt as a method is.
VOCABULARIES = {"uncttp.methods", "uncttp.stats.results", "uncttp.classify.retrieval"}


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts)


def test_no_folder_has_more_than_18_modules():
    assert max(Counter(path.parent for path in SOURCES).values()) <= 18


def test_no_import_closes_a_circle_even_by_way_of_a_table():
    graph = grimp.build_graph("uncttp", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    for table, places in (("uncttp.methods", METHODS), ("uncttp.engine.providers.table", PROVIDERS)):
        imports[table] |= {place.partition(":")[0] for place in places.values()}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_a_methods_name_stands_only_in_its_own_file_and_in_the_table():
    found = [
        (module_of(path), node.value)
        for path in SOURCES
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and node.value in METHODS and module_of(path) not in VOCABULARIES
    ]
    assert found and not [(module, name) for module, name in found if module != METHODS[name].partition(":")[0]]

"""The panel reaches the library only through its public names and `frontend`."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import VirtualChimaeraLib as vc
from VirtualChimaeraLib import frontend

ROOT = Path(__file__).parents[2]
LIBRARY = "VirtualChimaeraLib"
FRONTEND = f"{LIBRARY}.frontend"
PUBLIC_NAMES = {f"{LIBRARY}.{name}" for name in vc.__all__}
FRONTEND_NAMES = {f"{FRONTEND}.{name}" for name in frontend.__all__}
# The library's file tells the panel where a worker finds it.
ALLOWED = {LIBRARY, f"{LIBRARY}.__file__", *PUBLIC_NAMES, *FRONTEND_NAMES}


def library_names_in(source):
    """The full name of all that the source imports from the library, or reads from it as an attribute."""
    nodes = list(ast.walk(ast.parse(source)))
    names = set()
    modules_by_alias = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            for alias in node.names:
                names.add(alias.name)
                modules_by_alias[alias.asname or alias.name] = alias.name
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            module = modules_by_alias.get(node.value.id)
            names.add(f"{module}.{node.attr}")
    return {name for name in names if name.startswith(LIBRARY)}


@pytest.fixture(scope="module")
def used_by_the_panel():
    names = set()
    for file in (ROOT / "VirtualChimaera").rglob("*.py"):
        names |= library_names_in(file.read_text(encoding="utf-8"))
    return names


def test_the_panel_uses_only_public_names_and_those_of_the_frontend(used_by_the_panel):
    assert used_by_the_panel - ALLOWED == set()


def test_the_frontend_states_nothing_that_the_panel_does_not_use(used_by_the_panel):
    assert FRONTEND_NAMES - used_by_the_panel == set()


@pytest.mark.parametrize(
    "line",
    [
        "import VirtualChimaeraLib.store.model",
        "from VirtualChimaeraLib import store",
        "from VirtualChimaeraLib.store.model import Model",
        "from VirtualChimaeraLib.frontend import Scheme",
        "import VirtualChimaeraLib as vc; vc.store.model",
    ],
)
def test_every_way_of_reaching_further_is_noticed(line):
    assert library_names_in(f"def f():\n    {line}") - ALLOWED


def test_the_frontend_brings_in_no_heavy_package():
    script = f"import sys, {FRONTEND}; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    imported = set(result.stdout.split())
    assert not imported & {"scipy", "igl", "torch", "vtkmodules"}

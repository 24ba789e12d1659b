"""What users install, run away from the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter
from importlib import metadata
from importlib.util import resolve_name

import pytest
from packaging.requirements import Requirement

from Utilities.build_extension import MODULES, ROOT, build, listed_files
from Utilities.floors import floors
from Utilities.update_cmake_lists import shipped_files

LAYERS = ["runtime", "geometry", "anatomy", "meshing", "inputs", "registration", "models", "sampling", "export",
          "pictures", "evaluation", "store", "workflows", "api", "frontend", "cli"]  # fmt: skip
BUNDLED_WITH_SLICER = ["numpy", "scipy", "SimpleITK", "pydicom", "pillow", "packaging", "typing_extensions"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "TEST_QT")}


@pytest.mark.parametrize("folder", MODULES)
def test_cmake_lists_every_file(folder):
    assert sorted(listed_files(folder)) == shipped_files(folder), "run: python -m Utilities.update_cmake_lists"


def test_the_macos_archive_has_the_revision_in_its_path(tmp_path):
    names = zipfile.ZipFile(build(tmp_path, "34567")).namelist()
    assert all("/Slicer.app/Contents/Extensions-34567/VirtualChimaera/" in name for name in names)


@pytest.mark.slow
def test_the_wheel_generates_outside_the_checkout(tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(
        ROOT / "VirtualChimaeraLib", source / "VirtualChimaeraLib", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", "CREDITS.md"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index", "--target"]
    subprocess.run([*pip, target, source], check=True, capture_output=True)
    installed = {
        path.relative_to(target / "VirtualChimaeraLib").as_posix() for path in target.glob("VirtualChimaeraLib/**/*")
    }
    assert set(shipped_files("VirtualChimaeraLib")) <= installed
    command = [target / "bin" / "virtual-chimaera", "generate", "-n", "1", "--out", "cohort"]
    subprocess.run(
        command, cwd=tmp_path, env=ENVIRONMENT | {"PYTHONPATH": str(target)}, check=True, capture_output=True
    )
    assert (tmp_path / "cohort" / "preview.png").is_file()


def test_the_panel_installs_exactly_what_slicer_lacks():
    text = (ROOT / "VirtualChimaera/VirtualChimaeraPanel/dependencies.py").read_text()
    wanted = [line for line in metadata.requires("virtual-chimaera") if not re.search("cluster|notebook", line)]
    bundled = {name.lower() for name in (*BUNDLED_WITH_SLICER, "vtk", "highdicom")}
    assert set(re.findall(r'"([\w-]+>=[\d.]+)"', text)) == {
        line.partition(";")[0] for line in wanted if Requirement(line).name.lower() not in bundled
    }


def imported_by(source, package):
    """The full name of all that is imported, anywhere in the source."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def forbidden_in(source, package):
    layer = package.removeprefix("VirtualChimaeraLib.").partition(".")[0]
    above = [f"VirtualChimaeraLib.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]] if layer in LAYERS else []
    names = imported_by(source, package)
    return [name for name in names if any(f"{name}.".startswith(f"{top}.") for top in ("slicer", "qt", "ctk", *above))]


@pytest.mark.parametrize(
    "line",
    ["import qt", "import slicer.util", "from slicer import x", "from .. import api", "from ..cli.main import x"],
)
def test_every_way_of_importing_is_noticed(line):
    assert forbidden_in(f"def f():\n    {line}", "VirtualChimaeraLib.geometry")


def modules_in(top):
    """By full name: each one's package and source."""
    for file in top.rglob("*.py"):
        parts = file.relative_to(top.parent).with_suffix("").parts
        yield ".".join(parts).removesuffix(".__init__"), ".".join(parts[:-1]), file.read_text(encoding="utf-8")


def test_a_sub_package_imports_only_those_before_it_and_never_slicer():
    library = ROOT / "VirtualChimaeraLib"
    assert {file.parent.name for file in library.glob("*/__init__.py")} <= set(LAYERS)
    for name, package, source in modules_in(library):
        assert forbidden_in(source, package) == [], name


@pytest.mark.parametrize("top", ["VirtualChimaeraLib", "VirtualChimaera/VirtualChimaeraPanel"])
def test_no_modules_import_one_another_even_inside_functions(top):
    modules = {name: set(imported_by(source, package)) for name, package, source in modules_in(ROOT / top)}
    graph = {
        name: {other if other in modules else other.rpartition(".")[0] for other in imported} & set(modules) - {name}
        for name, imported in modules.items()
    }
    assert sum(map(len, graph.values())) > len(graph)
    TopologicalSorter(graph).prepare()  # raises CycleError, which names the circle


def test_every_requirement_has_a_floor_for_the_oldest_stack():
    declared = {Requirement(line).name for line in metadata.requires("virtual-chimaera")}
    pinned = [Requirement(text) for text in (*floors([]), *floors(["meshing", "cluster", "notebook"]))]
    assert {own.name for own in pinned if [clause.operator for clause in own.specifier] == ["=="]} == declared

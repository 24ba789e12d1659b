"""What users install, run away from the checkout."""

import ast
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from importlib.util import resolve_name

import pytest
from packaging.requirements import Requirement

from Utilities.build_extension import MODULES, ROOT, build, listed_files
from Utilities.floors import floors
from Utilities.update_cmake_lists import shipped_files

LAYERS = ["runtime", "geometry", "anatomy", "meshing", "inputs", "registration", "models", "sampling", "export",
          "pictures", "evaluation", "store", "workflows", "api", "cli"]  # fmt: skip
BUNDLED_WITH_SLICER = ["numpy", "scipy", "SimpleITK", "pydicom", "pillow", "packaging", "typing_extensions"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "TEST_QT")}


@pytest.mark.parametrize("folder", MODULES)
def test_cmake_lists_every_file(folder):
    assert sorted(listed_files(folder)) == shipped_files(folder), "run: python -m Utilities.update_cmake_lists"


def test_the_macos_archive_has_the_revision_in_its_path(tmp_path):
    names = zipfile.ZipFile(build(tmp_path, "34567")).namelist()
    assert all("/Slicer.app/Contents/Extensions-34567/VirtualChimaera/" in name for name in names)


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
    wanted = [line for line in metadata.requires("virtual-chimaera") if "cluster" not in line]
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


def forbidden_in(source, layer):
    above = [f"VirtualChimaeraLib.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]] if layer else []
    names = imported_by(source, f"VirtualChimaeraLib.{layer}".rstrip("."))
    return [name for name in names if any(f"{name}.".startswith(f"{own}.") for own in ("slicer", "qt", "ctk", *above))]


@pytest.mark.parametrize(
    "line",
    ["import qt", "import slicer.util", "from slicer import x", "from .. import api", "from ..cli.main import x"],
)
def test_every_way_of_importing_is_noticed(line):
    assert forbidden_in(f"def f():\n    {line}", "geometry")


def test_a_sub_package_imports_only_those_before_it_and_never_slicer():
    for layer in ("", *LAYERS):
        for file in (ROOT / "VirtualChimaeraLib" / layer).glob("*.py"):
            assert forbidden_in(file.read_text(encoding="utf-8"), layer) == [], file


def test_every_requirement_has_a_floor_for_the_oldest_stack():
    declared = {Requirement(line).name for line in metadata.requires("virtual-chimaera")}
    pinned = [Requirement(text) for text in (*floors([]), *floors(["meshing", "cluster"]))]
    assert {own.name for own in pinned if [clause.operator for clause in own.specifier] == ["=="]} == declared

"""The extension as the Extensions Manager unpacks it."""

import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from Testing.test_packaging import BUNDLED_WITH_SLICER, ENVIRONMENT
from Utilities.build_extension import ROOT, build
from VirtualChimaeraLib import __version__

THE_HOST = ["slicer-core", "vtk", "PyQt5", "PyQt5-Qt5", "PyQt5-sip"]
FROM_THE_ARCHIVE = """
import sys
from pathlib import Path
import slicer
from Host.application import Application
from linking import link

work, modules = map(Path, sys.argv[1:])
installed = []

def pip_ensure(requirements, **_):
    installed.extend(requirements)
    link([text.partition(">")[0] for text in requirements] + ["cloudpickle", "et_xmlfile"], work / "site")

app = Application(work, modules)
slicer.packaging.pip_ensure = pip_ensure
assert not {"torch", "igl", "scipy"} & set(sys.modules) and not app.questions
app.widget.ui.sizeSpin.value = 2
app.click(app.widget.ui.generateButton)
assert len(app.widget.logic.cohort) == 2, app.widget.ui.statusLabel.text
assert len(app.questions) == 1 and len(installed) == 6, installed
assert app.widget.logic.model.path.is_relative_to(modules)
assert len(app.widget.logic.add_samples()) == 8
print("worked")
"""
LINKING = """
from importlib import metadata
from pathlib import Path

def link(names, site):
    '''Stands in for installing: makes distributions of the development environment visible in `site`.'''
    for name in names:
        (found,) = metadata.distributions(name=name, path=[SOURCE])
        for top in {file.parts[0] for file in found.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(Path(SOURCE, top))
"""


@pytest.mark.slow
@pytest.mark.posix
def test_the_archive_runs_alone_in_an_environment_with_only_what_slicer_bundles(tmp_path):
    zipfile.ZipFile(build(tmp_path)).extractall(tmp_path / "Slicer é")
    (top,) = (tmp_path / "Slicer é").iterdir()
    description = (top / "share/Slicer-5.12/VirtualChimaera.s4ext").read_text()
    assert "depends PyTorch\n" in description
    assert f"scmrevision {__version__}\n" in description
    assert "://" not in description  # the Extensions Manager would request the address
    modules = top / "lib/Slicer-5.12/qt-scripted-modules"
    site = tmp_path / "site"
    assert [file.name for file in modules.glob("*.py")] == ["VirtualChimaera.py"]  # Slicer loads each as a module
    shutil.copytree(ROOT / "Testing" / "Host", site / "Host")
    (site / "linking.py").write_text(f"SOURCE = {sysconfig.get_path('platlib')!r}\n{LINKING}")
    linking = {}
    exec((site / "linking.py").read_text(), linking)
    linking["link"](BUNDLED_WITH_SLICER + THE_HOST, site)
    command = [sys.executable, "-S", "-c", FROM_THE_ARCHIVE, tmp_path, modules]
    result = subprocess.run(
        command, cwd=tmp_path, env=ENVIRONMENT | {"PYTHONPATH": str(site)}, capture_output=True, text=True
    )
    assert "worked" in result.stdout, result.stderr

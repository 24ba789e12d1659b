"""Builds the archive for the Extensions Manager's "Install from file", without a Slicer build tree.

python -m Utilities.build_extension OUT_FOLDER [SLICER_REVISION]

With a revision it has the layout that macOS needs. It ships what the CMake files list, as a real build would.
"""

import json
import re
import sys
import zipfile
from pathlib import Path

from VirtualChimaeraLib import __version__

ROOT = Path(__file__).parents[1]
NAME, SLICER = "VirtualChimaera", "Slicer-5.12"
MODULES = {"VirtualChimaera": "", "VirtualChimaeraLib": "VirtualChimaeraLib"}  # source folder -> installed folder


def cmake_values(file: Path, variable: str) -> str:
    (values,) = re.findall(rf'^set\({variable}\s+("[^"]*"|[^)]*)\)', file.read_text(encoding="utf-8"), re.MULTILINE)
    return str(values).strip('"')


def listed_files(folder: str) -> list[str]:
    lists = ROOT / folder / "CMakeLists.txt"
    return [name for kind in ("SCRIPTS", "RESOURCES") for name in cmake_values(lists, f"MODULE_PYTHON_{kind}").split()]


def _description() -> str:
    entry = json.loads((ROOT / f"{NAME}.json").read_bytes())
    stated = ("homepage", "contributors", "description", "iconurl", "screenshoturls", "depends")
    fields = {
        "scm": "git",
        "scmurl": entry["scm_url"],
        "scmrevision": __version__,  # which the Extensions Manager shows as the version
        "build_subdirectory": entry["build_subdirectory"],
        "category": entry["category"],
        "enabled": "1",
        **{key: cmake_values(ROOT / "CMakeLists.txt", f"EXTENSION_{key.upper()}") for key in stated},
    }
    return "".join(f"{key} {value}\n" for key, value in fields.items() if value)


def build(out: Path, revision: str = "") -> Path:
    top = f"{NAME}-{__version__}-{SLICER}" + (f"-macos-{revision}" if revision else "")
    base = Path(top, "Slicer.app", "Contents", f"Extensions-{revision}", NAME) if revision else Path(top)
    out.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(out / f"{top}.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        archive.writestr((base / "share" / SLICER / f"{NAME}.s4ext").as_posix(), _description())
        for name in ("LICENSE", "CREDITS.md"):
            archive.write(ROOT / name, base / "share" / SLICER / name)
        for source, installed in MODULES.items():
            for name in listed_files(source):
                archive.write(ROOT / source / name, base / "lib" / SLICER / "qt-scripted-modules" / installed / name)
    return out / f"{top}.zip"


if __name__ == "__main__":
    print(build(Path(sys.argv[1]), *sys.argv[2:]))

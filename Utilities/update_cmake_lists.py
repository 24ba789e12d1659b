"""Rewrites the file lists of the modules' CMakeLists.txt from the tree: python -m Utilities.update_cmake_lists"""

import re

from .build_extension import MODULES, ROOT


def shipped_files(folder: str) -> list[str]:
    files = (path.relative_to(ROOT / folder) for path in (ROOT / folder).rglob("*") if path.is_file())
    unshipped = ("__pycache__", "CMakeLists.txt", ".DS_Store")
    return sorted(path.as_posix() for path in files if not set(path.parts) & set(unshipped))


def main() -> None:
    for folder in MODULES:
        lists = ROOT / folder / "CMakeLists.txt"
        text = lists.read_text(encoding="utf-8")
        for kind, is_script in (("SCRIPTS", True), ("RESOURCES", False)):
            names = "".join(f"  {name}\n" for name in shipped_files(folder) if name.endswith(".py") == is_script)
            text = re.sub(rf"(?<=set\(MODULE_PYTHON_{kind}\n)[^)]*", f"{names}  ", text)
        lists.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

"""Print the oldest versions that the package admits, for pip: python -m Utilities.floors [EXTRA...]"""

import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path

PROJECT = Path(__file__).parents[1] / "pyproject.toml"


def floors(extras: Iterable[str]) -> list[str]:
    """Of the named extras; with none, of the package's own requirements."""
    project = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]
    requirements = [text for extra in extras for text in project["optional-dependencies"][extra]]
    return [text.replace(">=", "==") for text in requirements or project["dependencies"]]


if __name__ == "__main__":
    print(*floors(sys.argv[1:]))

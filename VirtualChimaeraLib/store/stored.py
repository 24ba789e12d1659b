"""What studies, models and cohorts share as Python objects."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, Self

from ..runtime.ledger import WORK
from ..runtime.outputs import finish_arrival, result_folder


class Stored:
    """A result that lives in a folder: the user's, or a temporary one that goes when this object does."""

    MARKER: ClassVar[str]  # the file by which a folder is known to hold one

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).absolute()
        self._scratch: TemporaryDirectory[str] | None = None
        finish_arrival(self.path)

    @classmethod
    def files_of(cls, folder: Path) -> list[str]:
        """The files of a result of this kind that has no ledger, beside its description."""
        return []

    @classmethod
    def made(cls, out: str | Path | None, make: Callable[[Path], object]) -> Self:
        """Call `make` on `out`, or on a temporary folder if there is none, and open what it wrote."""
        scratch = None if out else TemporaryDirectory(prefix="virtual-chimaera-")
        folder = Path(scratch.name, cls.__name__.lower().removeprefix("stored")) if scratch else Path(out or "")
        make(folder)
        result = cls(folder)
        result._scratch = scratch
        return result

    @classmethod
    def viewing(cls, other: "Stored") -> Self:
        """The same folder through this class. A temporary one lasts as long as either object."""
        result = cls(other.path)
        result._scratch = other._scratch
        return result

    def save(self, out: str | Path, *, overwrite: bool = False) -> Self:
        """Copy this to a folder, and return the copy. This is how a result that was made without `out` is kept.

        Args:
            out: A new or empty folder.
            overwrite: Whether to replace an earlier result of this kind there.

        Examples:
            >>> kept = cohort.save("kept")
        """
        entries = [entry for entry in self.path.iterdir() if entry.name != WORK]
        # The ledger is copied too, so that what a user added here is the user's there.
        with result_folder(Path(out), self.MARKER, overwrite, self.files_of, ledger=False) as draft:
            for entry in entries:
                copy = shutil.copytree if entry.is_dir() else shutil.copyfile
                copy(entry, draft / entry.name)
        return type(self)(out)

    def __bool__(self) -> bool:
        return True  # even with no members

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

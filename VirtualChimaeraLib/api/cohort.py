"""A folder of hearts, with their measurements and provenance."""

import csv
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ..atlas.atlas import ATLAS_FILE, Atlas, load_atlas
from ..export.formats import EXPORT_MARKER, write_export
from ..geometry.mesh import RegionMesh
from ..geometry.polydata import read_mesh
from ..runtime.archive import read_description
from ..runtime.errors import InputError
from ..runtime.outputs import Stored, file_stem, result_folder
from ..runtime.progress import Meter, Progress, console
from ..runtime.tables import as_written

TABLE = "cohort.csv"


class Cohort(Stored):
    MARKER = "provenance.json"

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self.provenance = read_description(self.path / self.MARKER, "cohort")

    @cached_property
    def atlas(self) -> Atlas:
        return load_atlas(self.path / ATLAS_FILE)

    @cached_property
    def measurements(self) -> dict[str, dict[str, float]]:
        """By id, in the cohort's order."""
        try:
            with (self.path / TABLE).open(encoding="utf-8", newline="") as file:
                rows = list(csv.DictReader(file))
            return {
                as_written(row.pop("id")): {n: float(cell) for n, cell in row.items() if n != "stratum"} for row in rows
            }
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{self.path / TABLE}: it is missing or has been changed. Generate the cohort again."
            ) from error

    @cached_property
    def ids(self) -> list[str]:
        return list(self.measurements)

    def __len__(self) -> int:
        return len(self.ids)

    def file_of(self, heart: int | str) -> Path:
        if heart not in self.measurements and not (isinstance(heart, int) and -len(self) <= heart < len(self)):
            raise InputError(f"{self.path}: has no heart {heart!r}. See its {TABLE}.")
        return heart_file(self.path, self.ids[heart] if isinstance(heart, int) else heart)

    def __getitem__(self, heart: int | str) -> RegionMesh:
        """A heart, by position or by id."""
        return read_mesh(self.file_of(heart))

    def __iter__(self) -> Iterator[RegionMesh]:
        return map(self.__getitem__, self.ids)

    def export(self, out: str | Path, *, format: str, overwrite: bool = False, progress: Progress = console) -> Path:
        """Write every heart in another format, with the table and a manifest that states the units."""
        with result_folder(Path(out), EXPORT_MARKER, overwrite) as draft:
            hearts = ((file_stem(name), self[name]) for name in Meter("Exporting", len(self), progress).over(self.ids))
            write_export(draft, format, hearts)
            (draft / TABLE).write_bytes((self.path / TABLE).read_bytes())
        return Path(out)


def heart_file(folder: Path, heart_id: str) -> Path:
    return folder / "hearts" / f"{file_stem(heart_id)}.vtp"


def load_cohort(path: str | Path | Cohort) -> Cohort:
    return path if isinstance(path, Cohort) else Cohort(path)

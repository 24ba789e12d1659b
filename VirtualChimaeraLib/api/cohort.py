"""A folder of hearts, with their measurements and provenance."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from .. import __version__
from ..atlas.anatomy import Anatomy
from ..atlas.atlas import ATLAS_FILE, Atlas, load_atlas
from ..export.formats import EXPORT_MARKER, write_export
from ..geometry.mesh import RegionMesh
from ..geometry.polydata import read_mesh, write_mesh
from ..metrics.measurements import measure
from ..runtime.archive import read_description, write_description
from ..runtime.errors import InputError
from ..runtime.outputs import Stored, file_stem, result_folder
from ..runtime.progress import Meter, Progress, console
from ..runtime.tables import as_written, write_table

TABLE = "cohort.csv"
_PICTURED = 6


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
            return {as_written(row.pop("id")): {name: float(cell) for name, cell in row.items()} for row in rows}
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


def store_heart(folder: Path, heart_id: str, mesh: RegionMesh, anatomy: Anatomy) -> dict[str, Any]:
    """Write one heart, and return its row of the table."""
    write_mesh(heart_file(folder, heart_id), mesh)
    return {"id": heart_id, **measure(mesh, anatomy)}


@contextmanager
def new_cohort(folder: Path, atlas: Atlas, overwrite: bool) -> Iterator[Path]:
    """Yield a draft to store hearts in, which `finish_cohort` must complete."""
    with result_folder(folder, Cohort.MARKER, overwrite) as draft:
        (draft / "hearts").mkdir()
        atlas.save(draft / ATLAS_FILE)
        yield draft


def finish_cohort(
    draft: Path, anatomy: Anatomy, rows: Iterable[Mapping[str, Any]], provenance: Mapping[str, Any]
) -> None:
    from ..export.pictures import gallery  # reading a cohort, as the panel does, needs no drawing

    table = list(rows)
    write_table(draft / TABLE, table)
    gallery({row["id"]: read_mesh(heart_file(draft, row["id"])) for row in table[:_PICTURED]}, anatomy).save(
        draft / "preview.png"
    )
    write_description(draft / Cohort.MARKER, "cohort", {"version": __version__, "hearts": len(table), **provenance})


def load_cohort(path: str | Path | Cohort) -> Cohort:
    return path if isinstance(path, Cohort) else Cohort(path)

"""Writing a cohort's folder."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__
from ..anatomy.atlas import ATLAS_FILE, Atlas
from ..anatomy.measurements import ruler_of
from ..geometry.mesh import RegionMesh
from ..geometry.vtk_xml import write_mesh
from ..pictures.shaded import gallery
from ..runtime.archive import write_description
from ..runtime.outputs import result_folder
from ..runtime.progress import Progress, silent
from ..runtime.tables import write_table
from ..store.cohort import TABLE, Cohort, heart_file
from ..store.model import Model

PICTURED = 6


@contextmanager
def new_cohort(folder: Path, atlas: Atlas, overwrite: bool, progress: Progress = silent) -> Iterator[Path]:
    """Yield a draft to store hearts in, which `finish_cohort` must complete."""
    with result_folder(folder, Cohort.MARKER, overwrite, Cohort.files_of, progress=progress) as draft:
        (draft / "hearts").mkdir()
        atlas.without_examples().save(draft / ATLAS_FILE)
        yield draft


class Entry(NamedTuple):
    row: dict[str, Any]  # of the table
    mesh: RegionMesh | None  # may be left out once the preview has enough


def store_heart(folder: Path, heart_id: str, mesh: RegionMesh, atlas: Atlas) -> Entry:
    write_mesh(heart_file(folder, heart_id), mesh)
    return Entry({"id": heart_id, **ruler_of(atlas).measure(mesh.points)}, mesh)


def finish_cohort(draft: Path, model: Model, entries: Iterable[Entry], recipe: Mapping[str, Any]) -> None:
    """`entries` are taken one at a time, so that no cohort need fit in memory; `recipe` is read after the last."""
    pictured, count = dict[str, RegionMesh](), 0

    def rows() -> Iterator[Mapping[str, Any]]:
        nonlocal count
        for row, mesh in entries:
            count += 1
            if mesh and count <= PICTURED:
                pictured[row["id"]] = mesh
            yield row

    write_table(draft / TABLE, rows())
    gallery(pictured, model.atlas.anatomy).save(draft / "preview.png")
    facts = {"version": __version__, "atlas": model.atlas.fingerprint, "hearts": count, "assumed": model.assumed}
    write_description(draft / Cohort.MARKER, "cohort", {**facts, **recipe, "model": model.description})

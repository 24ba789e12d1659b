"""Writing a cohort's folder."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .. import __version__
from ..atlas.atlas import ATLAS_FILE, Atlas
from ..export.pictures import gallery
from ..geometry.mesh import RegionMesh
from ..geometry.polydata import read_mesh
from ..geometry.vtk_xml import write_mesh
from ..metrics.measurements import ruler_of
from ..runtime.archive import write_description
from ..runtime.outputs import result_folder
from ..runtime.tables import write_table
from .cohort import TABLE, Cohort, heart_file
from .model import Model

_PICTURED = 6


@contextmanager
def new_cohort(folder: Path, atlas: Atlas, overwrite: bool) -> Iterator[Path]:
    """Yield a draft to store hearts in, which `finish_cohort` must complete."""
    with result_folder(folder, Cohort.MARKER, overwrite) as draft:
        (draft / "hearts").mkdir()
        atlas.save(draft / ATLAS_FILE)
        yield draft


def store_heart(folder: Path, heart_id: str, mesh: RegionMesh, atlas: Atlas) -> dict[str, Any]:
    """Write one heart, and return its row of the table."""
    write_mesh(heart_file(folder, heart_id), mesh)
    return {"id": heart_id, **ruler_of(atlas).measure(mesh.points)}


def finish_cohort(draft: Path, model: Model, rows: Iterable[Mapping[str, Any]], recipe: Mapping[str, Any]) -> None:
    """`rows` are taken one at a time, so that no cohort need fit in memory; `recipe` is read after the last."""
    pictured, count = list[str](), 0

    def counted() -> Iterator[Mapping[str, Any]]:
        nonlocal count
        for row in rows:
            count += 1
            pictured.extend([row["id"]] * (count <= _PICTURED))
            yield row

    write_table(draft / TABLE, counted())
    hearts = {name: read_mesh(heart_file(draft, name)) for name in pictured}
    gallery(hearts, model.atlas.anatomy).save(draft / "preview.png")
    facts = {"version": __version__, "atlas": model.atlas.fingerprint, "hearts": count, "assumed": model.assumed}
    write_description(draft / Cohort.MARKER, "cohort", {**facts, **recipe, "model": model.description})

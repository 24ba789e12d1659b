"""Writing a cohort's folder."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..anatomy.atlas import ATLAS_FILE, Atlas
from ..anatomy.measurements import ruler_of
from ..geometry.mesh import RegionMesh
from ..geometry.vtk_xml import write_mesh
from ..inputs.covariates import Covariates
from ..pictures.shaded import gallery
from ..runtime.archive import write_description
from ..runtime.outputs import result_folder
from ..runtime.progress import Progress, silent
from ..runtime.records import to_json
from ..runtime.tables import write_table
from ..runtime.version import __version__
from ..store.cohort import PREVIEW, TABLE, StoredCohort, heart_file
from ..store.descriptions import Provenance
from ..store.model import StoredModel

PICTURED = 6


@dataclass(frozen=True)
class Entry:
    """One heart of a cohort that is being written. Its fields are in the order of the table's columns."""

    id: str
    described: Covariates = field(default_factory=dict)  # its stratum, its covariates, and what is assumed
    figures: dict[str, float] = field(default_factory=dict)
    indexed: Covariates = field(default_factory=dict)
    mesh: RegionMesh | None = None  # may be left out once the preview has enough

    @property
    def row(self) -> Covariates:
        return {"id": self.id, **self.described, **self.figures, **self.indexed}


@contextmanager
def new_cohort(folder: Path, atlas: Atlas, overwrite: bool, progress: Progress = silent) -> Iterator[Path]:
    """Yield a draft to store hearts in, which `finish_cohort` must complete."""
    with result_folder(folder, StoredCohort.MARKER, overwrite, StoredCohort.files_of, progress=progress) as draft:
        (draft / "hearts").mkdir()
        atlas.without_examples().save(draft / ATLAS_FILE)
        yield draft


def store_heart(folder: Path, heart_id: str, mesh: RegionMesh, atlas: Atlas) -> Entry:
    write_mesh(heart_file(folder, heart_id), mesh)
    return Entry(heart_id, figures=ruler_of(atlas).measure(mesh.points), mesh=mesh)


def write_contents(draft: Path, model: StoredModel, entries: Iterable[Entry]) -> Provenance:
    """Write the table and the preview, and return what any cohort's provenance says.

    `entries` are taken one at a time, so that no cohort need fit in memory.
    """
    pictured: dict[str, RegionMesh] = {}
    count = 0

    def rows() -> Iterator[Covariates]:
        nonlocal count
        for entry in entries:
            count += 1
            if entry.mesh and count <= PICTURED:
                pictured[entry.id] = entry.mesh
            yield entry.row

    write_table(draft / TABLE, rows())
    gallery(pictured, model.atlas.anatomy).save(draft / PREVIEW)
    return Provenance(
        version=__version__, atlas=model.atlas.fingerprint, hearts=count, assumed=model.assumed, model=model.info
    )


def finish_cohort(draft: Path, provenance: Provenance) -> None:
    write_description(draft / StoredCohort.MARKER, StoredCohort.KIND, to_json(provenance))

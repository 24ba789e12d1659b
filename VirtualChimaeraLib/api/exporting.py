"""Writing hearts for other programs."""

import shutil
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .. import __version__
from ..atlas.atlas import ATLAS_FILE, Atlas, load_atlas
from ..export.options import FORMATS, Options
from ..geometry.mesh import RegionMesh
from ..geometry.similarity import radius_of
from ..runtime.archive import write_description
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from ..runtime.outputs import result_folder
from ..runtime.progress import Meter, Progress, Update, console
from ..runtime.workers import Workers
from ..solids.domain import Domain
from .on_atlas import OnAtlas, read_placement

MARKER = "manifest.json"
_TEMPLATE = "template.npz"
_HEARTS_PER_WORKER = {True: 6, False: 60}  # with tetrahedra, and without; fewer do not repay starting a process
_HEARTS_FOR_SIZE = 20

Figures = dict[str, Any]


@dataclass(frozen=True)
class _Order:
    source: Path
    folder: Path
    options: Options
    token: str  # so that a worker which outlives one export does not take the next for it


def export(
    source: OnAtlas,
    files: Mapping[str, Path],
    table: Path | None,
    out: str | Path,
    format: str,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = console,
    **given: Any,
) -> Path:
    """The other options are the fields of `Options`. A heart that fails is named, and the rest are written."""
    options = Options.of(format, given)
    kind, domain = FORMATS[options.format], Domain(source.atlas.anatomy, options.tissue, options.extent)
    if not files:
        raise InputError(f"{source.path}: has nothing usable to export. See its table.")
    if options.grid:
        from ..subjects.images import read_grid

        read_grid(options.grid)
    worthwhile = len(files) // _HEARTS_PER_WORKER[kind.is_solid or "grid" in kind.options]
    with result_folder(Path(out), MARKER, overwrite) as draft, Workers(workers, worthwhile, scheduler) as pool:
        (draft / "hearts").mkdir()
        if options.edge_mm:
            progress(Update(f"Meshing the atlas at {options.edge_mm:g} mm"))
            _make_template(source, files, domain, options.edge_mm, draft / _TEMPLATE)
        work = partial(_export_one, _Order(source.path, draft, options, uuid.uuid4().hex))
        results = pool.map(work, list(files.items()), lambda _: "meshing it stopped the worker. Try a longer edge.")
        outcomes = dict(zip(files, Meter("Exporting", len(files), progress).over(results), strict=True))
        failed = {name: reason for name, reason in outcomes.items() if isinstance(reason, str)}
        written = {name: figures for name, figures in outcomes.items() if not isinstance(figures, str)}
        if not written:
            name, reason = next(iter(failed.items()))
            raise InputError(f"{name}: {reason}" + f" The other {len(failed) - 1} failed too." * (len(failed) > 1))
        (draft / _TEMPLATE).unlink(missing_ok=True)
        if table:
            shutil.copyfile(table, draft / table.name)
        write_description(draft / MARKER, "export", _manifest(options, domain, written) | {"failed": failed})
    for name, reason in failed.items():
        progress(Update(f"failed: {name}: {reason}"))
    if own := [name for name, figures in written.items() if figures.get("means") == "remeshed"]:
        progress(Update(f"Remeshed for quality, so not sharing the connectivity: {', '.join(own)}"))
    return Path(out)


def _make_template(source: OnAtlas, files: Mapping[str, Path], domain: Domain, edge_mm: float, path: Path) -> None:
    from ..solids.template import Template

    radii = []
    for file in list(files.values())[:_HEARTS_FOR_SIZE]:
        with suppress(InputError):  # reported when its turn comes
            radii.append(radius_of(source.read_heart(file).points))
    size = float(np.median(radii)) / source.atlas.radius_mm if radii else 1.0
    Template.at_edge(source.atlas, domain, edge_mm / size).save(path)


def _manifest(options: Options, domain: Domain, written: Mapping[str, Figures]) -> dict[str, Any]:
    kind = FORMATS[options.format]
    surfaces = sorted({name for figures in written.values() for name in figures.pop("surfaces", [])})
    return {
        "version": __version__,
        "export_format": options.format,
        "length_unit": kind.length_unit,
        "coordinate_system": "LPS",
        "options": {name: getattr(options, name) for name in kind.options if name != "grid"},
        "regions": {name: domain.anatomy.regions.index(name) for name in domain.regions},
        **({"surfaces": surfaces, "angle_units": {"helix_deg": "degree", "rotational": "radian"}} if surfaces else {}),
        "hearts": written,
    }


@lru_cache(maxsize=1)
def _prepared(order: _Order) -> tuple[Atlas, Callable[[Path, RegionMesh], Figures]]:
    atlas, options = load_atlas(order.source / ATLAS_FILE), order.options
    kind, domain = FORMATS[options.format], Domain(atlas.anatomy, options.tissue, options.extent)
    module, _, name = kind.writer.partition(".")
    write = getattr(import_module(f"..export.{module}", __package__), name)
    if not kind.is_solid:
        return atlas, lambda place, heart: write(place, heart, domain, options) or {}
    from ..solids.mesher import Mesher
    from ..solids.template import Template

    template = Template.load(atlas, order.folder / _TEMPLATE) if options.edge_mm else Template(atlas)
    mesher = Mesher(template, domain, options.helix_deg, quadratic=options.order == 2)

    def mesh_and_write(place: Path, heart: RegionMesh) -> Figures:
        mesh, figures = mesher(heart)
        write(place, mesh, domain)
        return figures | {"shares_connectivity": figures["means"] != "remeshed", "surfaces": list(mesh.surfaces)}

    return atlas, mesh_and_write


def _export_one(order: _Order, task: tuple[str, Path]) -> Figures | str:
    """Its figures, or why it failed."""
    (atlas, write), (name, file) = _prepared(order), task
    try:
        return write(order.folder / "hearts" / file_stem(name), read_placement(file, atlas))
    except InputError as error:
        return str(error).removeprefix(f"{file}: ")

"""Writing hearts for other programs."""

import shutil
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import __version__
from ..anatomy.atlas import ATLAS_FILE, Atlas, load_atlas
from ..anatomy.measurements import ruler_of
from ..anatomy.untangle import untangler_of
from ..export.options import FORMATS, Options
from ..geometry.mesh import RegionMesh
from ..geometry.similarity import mirror_image, radius_of
from ..geometry.validity import faults
from ..meshing.volume.domain import Domain
from ..runtime.archive import write_description
from ..runtime.arrival import move_into
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from ..runtime.ledger import checksum_of, read_ledger
from ..runtime.outputs import SCRATCH, result_folder
from ..runtime.progress import Meter, Progress, Update, console
from ..runtime.tables import as_given, as_written, read_table, write_table
from ..runtime.workers import Workers
from ..store.format_1 import exported_files
from ..store.on_atlas import OnAtlas, read_placement

MARKER = "manifest.json"
_TEMPLATE = "template.npz"
_HEARTS_PER_WORKER = {True: 6, False: 60}  # with tetrahedra, and without; fewer do not repay starting a process
_HEARTS_FOR_SIZE = 20
_TO_MIRRORED_SCAN = np.diag([*mirror_image(np.ones(3)), 1]).tolist()

Figures = dict[str, Any]


@dataclass(frozen=True)
class _Order:
    source: Path
    scratch: Path
    options: Options
    token: str  # so that a worker which outlives one export does not take the next for it


class _Task(NamedTuple):
    name: str
    file: Path
    checksum: int | None  # of the file as it was written, if that is known
    folder: Path  # for this heart alone, so that one that fails leaves nothing behind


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
        from ..inputs.images import read_grid

        read_grid(options.grid)
    worthwhile = len(files) // _HEARTS_PER_WORKER[kind.is_solid or "grid" in kind.options]
    with (
        result_folder(Path(out), MARKER, overwrite, exported_files, progress=progress) as draft,
        Workers(workers, worthwhile, scheduler, progress) as pool,
    ):
        scratch = draft.with_name(SCRATCH)
        scratch.mkdir()
        if options.edge_mm:
            progress(Update(f"Meshing the atlas at {options.edge_mm:g} mm"))
            _make_template(source, files, domain, options.edge_mm, scratch / _TEMPLATE)
        checksums = read_ledger(source.path)
        tasks = [
            _Task(name, file, checksums.get(file.relative_to(source.path).as_posix()), scratch / str(number))
            for number, (name, file) in enumerate(files.items())
        ]
        work = partial(_export_one, _Order(source.path, scratch, options, uuid.uuid4().hex))
        results = pool.map(work, tasks, lambda _: "meshing it stopped the worker. Try a longer edge.")
        written, failed = _collected(zip(tasks, results, strict=True), draft / "hearts", len(tasks), progress)
        remeasured = {name: own for name, figures in written.items() if (own := figures.pop("measurements", None))}
        if table:
            _write_table(table, draft / table.name, failed, remeasured)
        write_description(draft / MARKER, "export", _manifest(options, domain, written) | {"failed": failed})
    _report(written, failed, progress)
    return Path(out)


def _collected(
    results: Iterable[tuple[_Task, Figures | str]], folder: Path, count: int, progress: Progress
) -> tuple[dict[str, Figures], dict[str, str]]:
    """Move each finished heart's files into `folder`. Returns their figures, and why the others failed."""
    folder.mkdir()
    written, failed = {}, {}
    for task, result in Meter("Exporting", count, progress).over(results):
        if isinstance(result, str):
            failed[task.name] = result
        else:
            move_into(folder, task.folder)
            written[task.name] = result
    if not written:
        name, reason = next(iter(failed.items()))
        raise InputError(f"{name}: {reason}" + f" The other {len(failed) - 1} failed too." * (len(failed) > 1))
    return written, failed


def _write_table(table: Path, copy: Path, failed: Collection[str], remeasured: Mapping[str, Figures]) -> None:
    """The cohort's table, for the hearts as they were exported."""
    if not failed and not remeasured:
        shutil.copyfile(table, copy)
        return
    rows = []
    for row in read_table(table, ["id"]).values():
        if (name := as_written(row["id"])) not in failed:
            cells = {column: as_given(cell) for column, cell in row.items()}
            measured = {column: value for column, value in remeasured.get(name, {}).items() if column in cells}
            rows.append(cells | {"id": name} | measured)
    write_table(copy, rows)


def _report(written: Mapping[str, Figures], failed: Mapping[str, str], progress: Progress) -> None:
    for name, reason in failed.items():
        progress(Update(f"failed: {name}: {reason}"))
    if own := [name for name, figures in written.items() if figures.get("means") == "remeshed"]:
        progress(Update(f"Remeshed for quality, so not sharing the connectivity: {', '.join(own)}"))
    if count := sum(figures["mirrored"] for figures in written.values()):
        progress(Update(f"{count} hearts are mirror images, like the scans that they lie over. Do not simulate these"))
    elif count := sum(figures["scan_mirrored"] for figures in written.values()):
        progress(Update(f"{count} hearts of mirrored scans were turned back. The manifest's to_scan leads to the scan"))


def _make_template(source: OnAtlas, files: Mapping[str, Path], domain: Domain, edge_mm: float, path: Path) -> None:
    from ..meshing.volume.template import Template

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
    from ..meshing.volume.mesher import Mesher
    from ..meshing.volume.template import Template

    template = Template.load(atlas, order.scratch / _TEMPLATE) if options.edge_mm else Template(atlas)
    mesher = Mesher(template, domain, options.helix_deg, quadratic=options.order == 2)

    def mesh_and_write(place: Path, heart: RegionMesh) -> Figures:
        mesh, figures = mesher(heart)
        write(place, mesh, domain)
        return figures | {"shares_connectivity": figures["means"] != "remeshed", "surfaces": list(mesh.surfaces)}

    return atlas, mesh_and_write


def _export_one(order: _Order, task: _Task) -> Figures | str:
    """Its figures, or why it failed."""
    atlas, write = _prepared(order)
    try:
        heart = read_placement(task.file, atlas)
        figures = {} if checksum_of(task.file) == task.checksum else _checked(heart, atlas)
        scan_mirrored = atlas.is_mirrored(heart)
        turned_back = scan_mirrored and FORMATS[order.options.format].is_for_solvers
        if turned_back:
            heart = atlas.placed(atlas.unmirrored(heart))
        task.folder.mkdir(exist_ok=True)
        figures |= write(task.folder / file_stem(task.name), heart)
    except InputError as error:
        return str(error).removeprefix(f"{task.file}: ")
    figures |= {"mirrored": scan_mirrored and not turned_back, "scan_mirrored": scan_mirrored}
    return figures | ({"to_scan": _TO_MIRRORED_SCAN} if turned_back else {})


def _checked(heart: RegionMesh, atlas: Atlas) -> Figures:
    """For a file that may have been edited since it was proved valid and measured."""
    points = atlas.unmirrored(heart)
    if not untangler_of(atlas).is_proved(points) and (found := faults(heart)):
        raise InputError(f"it is not valid: {'; '.join(found)}. Restore it, or make it again.")
    return {"measurements": ruler_of(atlas).measure(heart.points)}

"""Writing hearts for other programs."""

import shutil
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.measurements import ruler_of
from ..anatomy.untangle import untangler_of
from ..export.heart_writer import HeartWriter, WrittenHeart
from ..export.manifest import MANIFEST_FILE, HeartEntry, Manifest
from ..export.options import FORMATS, Format, Options
from ..geometry.mesh import RegionMesh
from ..geometry.similarity import radius_of
from ..geometry.validity import faults
from ..meshing.volume.domain import Domain
from ..runtime.arrival import move_into
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from ..runtime.ledger import checksum_of, read_ledger
from ..runtime.outputs import SCRATCH, result_folder
from ..runtime.progress import Meter, Progress, Update, console
from ..runtime.tables import as_given_by_id, read_table, write_table
from ..runtime.version import __version__
from ..runtime.workers import Workers
from ..store.format_1 import exported_files
from ..store.heart import read_heart
from ..store.on_atlas import OnAtlas
from .prepared import working_atlas

_TEMPLATE_FILE = "template.npz"
_VOLUMES_PER_WORKER = 6  # fewer volume meshes or label maps do not repay starting a process
_SURFACES_PER_WORKER = 60  # likewise, for hearts that are written as surfaces
_HEARTS_FOR_SIZE = 20  # are enough to tell how large a cohort's hearts are
_ANGLE_UNITS = {"helix_deg": "degree", "rotational": "radian"}
_CRASH_REASON = "meshing it stopped the worker. Try a longer edge."


@dataclass(frozen=True)
class _Job:
    """What all the tasks of one export share."""

    source: Path
    template_file: Path
    options: Options
    token: str  # so that a worker which outlives one export does not take the next for it


class _Task(NamedTuple):
    name: str
    file: Path
    checksum: int | None  # of the file as it was written, if that is known
    folder: Path  # for this heart alone, so that one that fails leaves nothing behind


class _Success(NamedTuple):
    written: WrittenHeart
    measurements: dict[str, float]  # empty unless the heart had to be measured again


@dataclass
class _Outcome:
    """What became of the hearts of one export. The dictionaries are by heart."""

    entries: dict[str, HeartEntry] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    remeasured: dict[str, dict[str, float]] = field(default_factory=dict)
    surfaces: set[str] = field(default_factory=set)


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
    """Write the hearts in `files` to the folder `out`, with a manifest and a copy of their `table`.

    The other options are the fields of `Options`. A heart that fails is named, and the rest are written.
    """
    options = Options.of(format, given)
    domain = Domain(source.atlas.anatomy, options.tissue, options.extent)
    if not files:
        raise InputError(f"{source.path}: has nothing usable to export. See its table.")
    if options.grid:
        from ..inputs.images import read_grid

        read_grid(options.grid)  # An unreadable image is refused once, before any work.

    worthwhile_workers = len(files) // _hearts_per_worker(FORMATS[options.format])
    with (
        result_folder(Path(out), MANIFEST_FILE, overwrite, exported_files, progress=progress) as draft,
        Workers(workers, worthwhile_workers, scheduler, progress) as pool,
    ):
        scratch = draft.with_name(SCRATCH)
        scratch.mkdir()
        job = _Job(source.path, scratch / _TEMPLATE_FILE, options, token=uuid.uuid4().hex)
        if options.edge_mm:
            progress(Update(f"Meshing the atlas at {options.edge_mm:g} mm", is_passing=True))
            _make_template(source, files, domain, options.edge_mm, job.template_file)

        tasks = _tasks(source.path, files, scratch)
        results = pool.map(partial(_export_one, job), tasks, lambda _: _CRASH_REASON)
        meter = Meter("Exporting", len(tasks), progress)
        outcome = _collect(meter.over(zip(tasks, results, strict=True)), draft / "hearts")
        _check_that_any_was_written(outcome)
        if table:
            _write_table(table, draft / table.name, outcome)
        _manifest(options, domain, outcome).save(draft)
    _report(outcome, progress)
    return Path(out)


def _hearts_per_worker(format: Format) -> int:
    if format.is_solid or format.is_label_map:
        return _VOLUMES_PER_WORKER
    return _SURFACES_PER_WORKER


def _make_template(source: OnAtlas, files: Mapping[str, Path], domain: Domain, edge_mm: float, path: Path) -> None:
    """Mesh the atlas so that the edges are `edge_mm` long in a heart of the median size."""
    from ..meshing.volume.template import Template

    radii_mm = []
    for file in list(files.values())[:_HEARTS_FOR_SIZE]:
        with suppress(InputError):  # An unreadable heart is reported when its turn comes.
            heart = source.read_heart(file)
            radii_mm.append(radius_of(heart.points))
    relative_size = 1.0
    if radii_mm:
        relative_size = float(np.median(radii_mm)) / source.atlas.radius_mm
    template = Template.at_edge(source.atlas, domain, edge_mm / relative_size)
    template.save(path)


def _tasks(source: Path, files: Mapping[str, Path], scratch: Path) -> list[_Task]:
    checksums = read_ledger(source)
    tasks = []
    for number, (name, file) in enumerate(files.items()):
        checksum = checksums.get(file.relative_to(source).as_posix())
        tasks.append(_Task(name, file, checksum, folder=scratch / str(number)))
    return tasks


@lru_cache(maxsize=1)
def _writer_for(job: _Job) -> HeartWriter:
    """Each worker makes its writer once."""
    atlas = working_atlas(job.source)
    return HeartWriter(atlas, job.options, job.template_file)


def _export_one(job: _Job, task: _Task) -> _Success | str:
    """This runs in a worker. A text says why the heart failed."""
    writer = _writer_for(job)
    try:
        heart = read_heart(task.file, writer.atlas)
        measurements = {}
        may_be_edited = checksum_of(task.file) != task.checksum
        if may_be_edited:
            _check_validity(heart, writer.atlas)
            measurements = ruler_of(writer.atlas).measure(heart.points)
        task.folder.mkdir(exist_ok=True)
        written = writer.write(task.folder / file_stem(task.name), heart)
    except InputError as error:
        return str(error).removeprefix(f"{task.file}: ")
    return _Success(written, measurements)


def _check_validity(heart: RegionMesh, atlas: Atlas) -> None:
    if untangler_of(atlas).is_proved(atlas.unmirrored(heart)):
        return
    found = faults(heart)
    if found:
        raise InputError(f"it is not valid: {'; '.join(found)}. Restore it, or make it again.")


def _collect(results: Iterable[tuple[_Task, _Success | str]], folder: Path) -> _Outcome:
    """Move each finished heart's files into `folder`."""
    folder.mkdir()
    outcome = _Outcome()
    for task, result in results:
        if isinstance(result, str):
            outcome.failed[task.name] = result
            continue
        move_into(folder, task.folder)
        outcome.entries[task.name] = result.written.entry
        outcome.surfaces.update(result.written.surfaces)
        if result.measurements:
            outcome.remeasured[task.name] = result.measurements
    return outcome


def _check_that_any_was_written(outcome: _Outcome) -> None:
    if outcome.entries:
        return
    first, *others = outcome.failed
    message = f"{first}: {outcome.failed[first]}"
    if others:
        message += f" The other {len(others)} failed too."
    raise InputError(message)


def _write_table(table: Path, copy: Path, outcome: _Outcome) -> None:
    """Copy the cohort's table, for the hearts as they were exported."""
    if not outcome.failed and not outcome.remeasured:
        shutil.copyfile(table, copy)
        return
    rows = []
    for name, cells in as_given_by_id(read_table(table, ["id"])).items():
        if name in outcome.failed:
            continue
        for column, value in outcome.remeasured.get(name, {}).items():
            if column in cells:
                cells[column] = value
        rows.append(cells)
    write_table(copy, rows)


def _manifest(options: Options, domain: Domain, outcome: _Outcome) -> Manifest:
    format = FORMATS[options.format]
    return Manifest(
        version=__version__,
        export_format=options.format,
        length_unit=format.length_unit,
        options={name: getattr(options, name) for name in format.options if name != "grid"},
        regions={region: domain.anatomy.regions.index(region) for region in domain.regions},
        surfaces=sorted(outcome.surfaces) or None,
        angle_units=_ANGLE_UNITS if outcome.surfaces else None,
        hearts=outcome.entries,
        failed=outcome.failed,
    )


def _report(outcome: _Outcome, progress: Progress) -> None:
    for name, reason in outcome.failed.items():
        progress(Update(f"failed: {name}: {reason}"))
    remeshed = [name for name, entry in outcome.entries.items() if entry.means == "remeshed"]
    if remeshed:
        progress(Update(f"Remeshed for quality, so not sharing the connectivity: {', '.join(remeshed)}"))

    mirrored = sum(entry.mirrored for entry in outcome.entries.values())
    of_mirrored_scans = sum(entry.scan_mirrored for entry in outcome.entries.values())
    if mirrored:
        note = f"{mirrored} hearts are mirror images, like the scans that they lie over. Do not simulate these"
        progress(Update(note))
    elif of_mirrored_scans:
        note = f"{of_mirrored_scans} hearts of mirrored scans were turned back"
        progress(Update(f"{note}. The manifest's to_scan leads to the scan"))

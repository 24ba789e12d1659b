"""A folder of subjects, each with the atlas fitted to it."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..geometry.grid import Grid
from ..geometry.mesh import RegionMesh
from ..runtime.archive import expect, read_archive, read_description, unpacking, write_archive, write_description
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from ..runtime.outputs import claimed
from ..runtime.tables import write_table
from .on_atlas import OnAtlas

_SEVERITY = {"failed": 0, "review": 1, "ok": 2}
_RECORD = dict.fromkeys(("id", "status", "reason", "source", "fingerprint"), str) | {
    "covariates": {str: float | int | str},
    "arrival": int,
    "parts": [str],
    "figures": {str: float | int},
    "signature": [float],
}


@dataclass(frozen=True)
class Subject:
    """What a study records about one subject. It holds no path, and nothing from a file's header."""

    id: str
    status: str
    reason: str
    source: str
    covariates: dict[str, float | str]
    fingerprint: str  # of its input
    arrival: int  # the order in which subjects joined the study
    parts: list[str] = field(default_factory=list)
    mirrored: bool = False
    figures: dict[str, float] = field(default_factory=dict)
    signature: list[float] = field(default_factory=list)  # empty when there is no fit

    @property
    def has_fit(self) -> bool:
        return bool(self.signature)

    @property
    def remark(self) -> str:
        """Why it is not `ok`, and what was corrected: a moved slice makes a good fit look off."""
        shift_mm = self.figures.get("largest_slice_shift_mm", 0)
        corrections = ["mirrored"] * self.mirrored + [f"slices moved by up to {shift_mm:.0f} mm"] * (shift_mm >= 1)
        return "; ".join(filter(None, [self.reason, *corrections]))


@dataclass(frozen=True, eq=False)
class Outline:
    """A subject's input as the fit saw it, for showing beside the fit: masks on a grid, or contour points."""

    grid: Grid | None
    masks: dict[str, Array]
    points: Array


class Study(OnAtlas):
    MARKER = "study.json"
    SHAPE: ClassVar = {
        "source_names": {str: str},
        "conventions": {str: {"mirrored": bool, "rotation": list | None}},
        "duplicates": {str: str},
        "excluded": [str],
    }

    def file_of(self, subject_id: str, folder: str, suffix: str) -> Path:
        return self.path / folder / (file_stem(subject_id) + suffix)

    def records(self) -> dict[str, Subject]:
        """Every finished subject as its own fit left it, in order of arrival."""
        subjects = map(_read_record, self.path.glob("fits/*.json"))
        return {subject.id: subject for subject in sorted(subjects, key=lambda subject: subject.arrival)}

    def write_record(self, subject: Subject) -> None:
        write_description(self.file_of(subject.id, "fits", ".json"), "subject", {"subject": asdict(subject)})

    def update(self, **entries: Any) -> None:
        self.description |= entries
        write_description(self.path / self.MARKER, "study", self.description)

    @cached_property
    def subjects(self) -> list[Subject]:
        """Worst first."""
        duplicates = self.description["duplicates"]
        subjects = [
            replace(s, status="review", reason=f"it duplicates {duplicates[s.id]}")
            if s.id in duplicates and s.status == "ok"
            else s
            for s in self.records().values()
        ]
        return sorted(
            subjects, key=lambda s: (_SEVERITY[s.status], s.figures.get("dice", 1), -s.figures.get("distance_mm", 0))
        )

    def __len__(self) -> int:
        return len(self.subjects)

    def __getitem__(self, subject_id: str) -> Subject:
        if subject_id not in self._by_id:
            raise InputError(f"{self.path}: has no subject '{subject_id}'. See its subjects.csv.")
        return self._by_id[subject_id]

    @cached_property
    def _by_id(self) -> dict[str, Subject]:
        return {subject.id: subject for subject in self.subjects}

    @property
    def excluded(self) -> set[str]:
        return set(self.description["excluded"])

    def exclude(self, subject_ids: Iterable[str]) -> None:
        """Keep these subjects, and no others, out of training. Their fits stay."""
        chosen = sorted(self[subject_id].id for subject_id in subject_ids)
        with claimed(self.path):
            latest = Study(self.path)  # another run may have added subjects
            latest.update(excluded=chosen)
            latest.write_table()
        self.description["excluded"] = chosen

    def usable(self, *, include_review: bool = False) -> list[Subject]:
        """The subjects that training takes, in order of id."""
        statuses, excluded = ("ok", "review") if include_review else ("ok",), self.excluded
        return sorted((s for s in self.subjects if s.status in statuses and s.id not in excluded), key=lambda s: s.id)

    def heart(self, subject_id: str) -> RegionMesh:
        """The fit, lying where the subject's input does."""
        if not (subject := self[subject_id]).has_fit:
            raise InputError(f"'{subject_id}' has no fit: {subject.reason}")
        return self.read_heart(self.file_of(subject_id, "hearts", ".vtp"))

    def export(self, out: str | Path, *, format: str, **options: Any) -> Path:
        """Write the fits of the subjects that training takes, as `Cohort.export` does."""
        from .exporting import export

        files = {subject.id: self.file_of(subject.id, "hearts", ".vtp") for subject in self.usable()}
        return export(self, files, None, out, format, **options)

    def positions(self, subject: Subject) -> tuple[Array, Array]:
        """The (V, 3) fit with any mirroring undone, and which of its vertices were observed."""
        file, shape = self.file_of(subject.id, "fits", ".npz"), self.atlas.mesh.points.shape
        points, observed = read_archive(file, "fit", "points", "observed")[1].values()
        with unpacking(file, "fit"):
            expect(
                points.shape == shape, observed.shape == shape[:1], observed.dtype == bool, np.isfinite(points).all()
            )
        return points, observed

    def write_fit(self, subject_id: str, points: Array, observed: Array, outline: Outline) -> None:
        arrays = {"points": points.astype(np.float32), "observed": observed, "contours": outline.points}
        if outline.grid:
            arrays |= {"origin": outline.grid.origin, "steps": outline.grid.steps}
            arrays["masks"] = np.packbits(list(outline.masks.values()))
        description = {"masks": list(outline.masks), "shape": outline.grid.shape if outline.grid else ()}
        write_archive(self.file_of(subject_id, "fits", ".npz"), "fit", description, arrays)

    def outline(self, subject_id: str) -> Outline:
        description, arrays = read_archive(file := self.file_of(subject_id, "fits", ".npz"), "fit")
        with unpacking(file, "fit"):
            names, shape = description["masks"], tuple(description["shape"])
            if not names:
                return Outline(None, {}, arrays["contours"])
            masks = np.unpackbits(arrays["masks"])[: len(names) * math.prod(shape)].view(bool).reshape(-1, *shape)
            grid = Grid(shape, arrays["origin"], arrays["steps"])
            return Outline(grid, dict(zip(names, masks, strict=True)), arrays["contours"])

    def write_table(self) -> None:
        rows, excluded = list[dict[str, Any]](), self.excluded
        for subject in self.subjects:
            row: dict[str, Any] = {
                "id": subject.id,
                "status": subject.status,
                "reason": subject.reason,
                "source": subject.source,
            }
            row |= {
                "parts": " ".join(subject.parts),
                "mirrored": _yes(subject.mirrored),
                "excluded": _yes(subject.id in excluded),
            }
            rows.append(row | subject.figures)
        taken = {column for row in rows for column in row}
        for row, subject in zip(rows, self.subjects, strict=True):
            row |= {f"manifest_{name}" if name in taken else name: value for name, value in subject.covariates.items()}
        write_table(self.path / "subjects.csv", rows)


def _read_record(file: Path) -> Subject:
    with unpacking(file, "subject"):
        subject = Subject(**read_description(file, "subject", {"subject": _RECORD})["subject"])
        expect(subject.status in _SEVERITY)
    return subject


def _yes(value: bool) -> str:
    return "yes" if value else "no"


def load_study(path: str | Path | Study) -> Study:
    return path if isinstance(path, Study) else Study(path)

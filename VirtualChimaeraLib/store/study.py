"""A folder of subjects, each with the atlas fitted to it."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar
from unicodedata import normalize

from ..anatomy.atlas import ATLAS_FILE
from ..geometry.mesh import RegionMesh
from ..runtime.archive import write_description
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from ..runtime.outputs import claimed
from ..runtime.progress import Progress, Update, console
from ..runtime.tables import write_table
from .on_atlas import OnAtlas
from .stored_fit import Outline, read_outline, read_positions
from .subject_record import SEVERITY, SubjectRecord, read_record

TABLE, SHEET = "subjects.csv", "contact_sheet.png"
# Each subject's files, as a folder and a suffix.
RECORD, ARRAYS, HEART, PREVIEW = ("fits", ".json"), ("fits", ".npz"), ("hearts", ".vtp"), ("previews", ".png")
SUBJECT_FILES = (RECORD, ARRAYS, HEART, PREVIEW)

UNDECIDED = (
    "it is unclear whether its source is stored as mirror images. "
    "Register more of that source's subjects, or state its handedness"
)
_OUTVOTED = "its source is stored the other way round than its fit assumed. Register it again"
_UNLISTED = "its manifest no longer lists it. Remove it from the study, or put its row back"


def name_in_study(subject_id: str, folder: str, suffix: str) -> str:
    return f"{folder}/{file_stem(subject_id)}{suffix}"


def names_in_study(subject_id: str) -> list[str]:
    return [name_in_study(subject_id, *kind) for kind in SUBJECT_FILES]


def write_record(folder: Path, subject: SubjectRecord) -> None:
    """Into a study, or into a draft of changes to one."""
    file = folder / name_in_study(subject.id, *RECORD)
    file.parent.mkdir(exist_ok=True)
    write_description(file, "subject", {"subject": asdict(subject)})


class Study(OnAtlas):
    MARKER = "study.json"
    SHAPE: ClassVar = {
        "source_names": {str: str},
        "conventions": {str: {"mirrored": bool, "rotation": list | None}},
        "duplicates": {str: str},
        "excluded": [str],
    }

    @classmethod
    def files_of(cls, folder: Path) -> list[str]:
        return [ATLAS_FILE, TABLE, SHEET, *(name for own in cls(folder).records() for name in names_in_study(own))]

    def file_of(self, subject_id: str, folder: str, suffix: str) -> Path:
        return self.path / name_in_study(subject_id, folder, suffix)

    def records(self) -> dict[str, SubjectRecord]:
        """Every finished subject as its own fit left it, in order of arrival."""
        # Other programs leave hidden companions and copies under other names here.
        found = {file: read_record(file) for file in self.path.glob("fits/[!.]*.json")}
        subjects = [own for file, own in found.items() if folded(file.stem) == folded(file_stem(own.id))]
        return {subject.id: subject for subject in sorted(subjects, key=lambda subject: subject.arrival)}

    def write_record(self, subject: SubjectRecord) -> None:
        write_record(self.path, subject)
        self._forget()

    def update(self, **entries: Any) -> None:
        self.description |= entries
        write_description(self.path / self.MARKER, "study", self.description)
        self._forget()

    def reload(self) -> None:
        """Catch up with what has been written to the folder since it was opened."""
        self.description = Study(self.path).description
        self._forget()

    def _forget(self) -> None:
        for name in ("subjects", "_by_id"):
            vars(self).pop(name, None)

    @cached_property
    def subjects(self) -> list[SubjectRecord]:
        """Worst first."""
        subjects = map(self._judged, self.records().values())
        return sorted(
            subjects, key=lambda s: (SEVERITY[s.status], s.figures.get("dice", 1), -s.figures.get("distance_mm", 0))
        )

    def _judged(self, subject: SubjectRecord) -> SubjectRecord:
        """With the doubts that come from the rest of the study."""
        doubts = [_UNLISTED] * subject.unlisted
        if original := self.description["duplicates"].get(subject.id):
            doubts.append(f"it duplicates {original}")
        convention = self.description["conventions"].get(subject.source)
        if convention and subject.source_mirrored is not None:
            if convention.get("basis") == "undecided":
                doubts.append(UNDECIDED)
            elif convention["mirrored"] != subject.source_mirrored:
                doubts.append(_OUTVOTED)
        if not doubts or subject.status == "failed":
            return subject
        return replace(subject, status="review", reason="; ".join(filter(None, [subject.reason, *doubts])))

    def __len__(self) -> int:
        return len(self.subjects)

    def __getitem__(self, subject_id: str) -> SubjectRecord:
        if subject_id not in self._by_id:
            raise InputError(f"{self.path}: has no subject '{subject_id}'. See its {TABLE}.")
        return self._by_id[subject_id]

    @cached_property
    def _by_id(self) -> dict[str, SubjectRecord]:
        return {subject.id: subject for subject in self.subjects}

    @property
    def excluded(self) -> set[str]:
        return set(self.description["excluded"])

    def exclude(self, subject_ids: Iterable[str]) -> None:
        """Keep these subjects, and no others, out of training. Their fits stay."""
        with claimed(self.path):
            self.reload()  # another run may have added subjects
            self.update(excluded=sorted(self[subject_id].id for subject_id in subject_ids))
            self.write_table()

    def edit(
        self,
        *,
        rename: Mapping[str, str] | None = None,
        remove: Iterable[str] = (),
        table: str | Path | None = None,
        drop_columns: Iterable[str] = (),
        progress: Progress = console,
    ) -> None:
        """Rename, describe anew or remove subjects. It needs none of their files, and keeps none of the old values.

        `rename` maps old ids to new ones. `table` has an `id` column, and optionally `new_id` and `source`; its
        other columns set those covariates of the subjects that it lists. All changes are made, or none.
        """
        from ..workflows.editing import edit

        edit(self, rename or {}, remove, table, drop_columns, progress)

    def usable(self, *, include_review: bool = False) -> list[SubjectRecord]:
        """The subjects that training takes, in order of id."""
        statuses, excluded = ("ok", "review") if include_review else ("ok",), self.excluded
        taken = (s for s in self.subjects if s.status in statuses and s.id not in excluded and not s.unlisted)
        return sorted(taken, key=lambda s: s.id)

    def heart(self, subject_id: str) -> RegionMesh:
        """The fit, lying where the subject's input does."""
        return self.read_heart(self._fitted_file(self[subject_id], HEART))

    def export(self, out: str | Path, *, format: str, **options: Any) -> Path:
        """Write the fits of the subjects that training takes, as `Cohort.export` does."""
        from ..workflows.exporting import export

        self.warn_of_old_votes(options.get("progress", console))
        files = {subject.id: self.file_of(subject.id, *HEART) for subject in self.usable()}
        return export(self, files, None, out, format, **options)

    def positions(self, subject: SubjectRecord) -> tuple[Array, Array]:
        """The (V, 3) fit with any mirroring undone, and which of its vertices were observed."""
        return read_positions(self._fitted_file(subject, ARRAYS), len(self.atlas.mesh.points))

    def outline(self, subject_id: str) -> Outline:
        return read_outline(self._fitted_file(self[subject_id], ARRAYS))

    def _fitted_file(self, subject: SubjectRecord, kind: tuple[str, str]) -> Path:
        if not subject.has_fit:
            raise InputError(f"'{subject.id}' has no fit: {subject.reason}")
        if not (file := self.file_of(subject.id, *kind)).is_file():
            raise InputError(f"{file}: it has been deleted. Register '{subject.id}' again, or remove that subject.")
        return file

    def warn_of_old_votes(self, progress: Progress) -> None:
        """Format 1 voted once, perhaps among very few subjects, and kept no ballots."""
        conventions = self.description["conventions"]
        fitted = {subject.source for subject in self.subjects if subject.source_mirrored is not None}
        if any("basis" not in conventions.get(source, {}) for source in fitted):
            progress(Update(f"{self.path}: its handedness was decided by release 0.1.0. Run edit on it to vote again"))

    def holds_fit(self, subject: SubjectRecord) -> bool:
        """Whether it has a fit, and none of that fit's files has been deleted."""
        return subject.has_fit and all((self.path / name).is_file() for name in names_in_study(subject.id))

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
            rows.append(row | subject.figures | subject.indexed_figures)
        taken = {column for row in rows for column in row}
        for row, subject in zip(rows, self.subjects, strict=True):
            row |= {f"manifest_{name}" if name in taken else name: value for name, value in subject.covariates.items()}
        write_table(self.path / TABLE, rows)


def folded(name: str) -> str:
    """As file systems that ignore case, or take accents apart, see it."""
    return normalize("NFC", name).casefold()


def _yes(value: bool) -> str:
    return "yes" if value else "no"


def load_study(path: str | Path | Study) -> Study:
    return path if isinstance(path, Study) else Study(path)


Studies = Study | str | Path | Iterable[Study | str | Path]


def load_studies(studies: Studies) -> list[Study]:
    return [load_study(study) for study in ([studies] if isinstance(studies, Study | str | Path) else studies)]

"""A folder of subjects, each with the atlas fitted to it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ..anatomy.atlas import ATLAS_FILE
from ..runtime.archive import write_description
from ..runtime.arrays import Mask, Points
from ..runtime.errors import InputError
from ..runtime.files import file_stem
from ..runtime.names import suggestion
from ..runtime.outputs import claimed, finish_arrival
from ..runtime.progress import Progress, Update
from ..runtime.records import Json, from_json, to_json
from ..runtime.tables import write_table
from .descriptions import StudyInfo
from .heart import Heart
from .on_atlas import OnAtlas
from .stored_fit import Outline, read_outline, read_positions
from .study_table import Row, as_cells, study_rows
from .subject_record import SEVERITY, SubjectRecord, read_record

TABLE = "subjects.csv"
SHEET = "contact_sheet.png"
# Each subject's files, as a folder and a suffix.
RECORD = ("fits", ".json")
ARRAYS = ("fits", ".npz")
HEART = ("hearts", ".vtp")
PREVIEW = ("previews", ".png")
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
    write_description(file, "subject", {"subject": to_json(subject)})


class StoredStudy(OnAtlas[StudyInfo]):
    KIND = "study"
    MARKER = "study.json"

    def _parse(self, description: dict[str, Json]) -> StudyInfo:
        return from_json(StudyInfo, description)

    @classmethod
    def files_of(cls, folder: Path) -> list[str]:
        files = [ATLAS_FILE, TABLE, SHEET]
        for subject_id in cls(folder).records():
            files += names_in_study(subject_id)
        return files

    def file_of(self, subject_id: str, folder: str, suffix: str) -> Path:
        return self.path / name_in_study(subject_id, folder, suffix)

    def records(self) -> dict[str, SubjectRecord]:
        """Every finished subject as its own fit left it, in order of arrival."""
        # Other programs leave hidden companions and copies under other names here.
        subjects = []
        for file in self.path.glob("fits/[!.]*.json"):
            subject = read_record(file)
            if folded(file.stem) == folded(file_stem(subject.id)):
                subjects.append(subject)
        subjects.sort(key=lambda subject: subject.arrival)
        return {subject.id: subject for subject in subjects}

    def write_record(self, subject: SubjectRecord) -> None:
        write_record(self.path, subject)
        self._forget()

    def update(self, info: StudyInfo) -> None:
        write_description(self.path / self.MARKER, self.KIND, to_json(info))
        self.reload()

    def reload(self) -> None:
        """Catch up with what has been written to the folder since it was opened."""
        finish_arrival(self.path)
        self._read_description()
        self._forget()

    def _forget(self) -> None:
        for name in ("subjects", "_by_id"):
            vars(self).pop(name, None)

    @cached_property
    def subjects(self) -> list[SubjectRecord]:
        """Every subject, the worst fitted first.

        Examples:
            >>> statuses = [subject.status for subject in study.subjects]
        """
        subjects = map(self._judged, self.records().values())
        return sorted(subjects, key=_goodness)

    def _judged(self, subject: SubjectRecord) -> SubjectRecord:
        """With the doubts that come from the rest of the study."""
        doubts = [_UNLISTED] if subject.unlisted else []
        if subject.id in self.info.duplicates:
            doubts.append(f"it duplicates {self.info.duplicates[subject.id]}")
        convention = self.info.conventions.get(subject.source)
        if convention and subject.source_mirrored is not None:
            if convention.basis == "undecided":
                doubts.append(UNDECIDED)
            elif convention.mirrored != subject.source_mirrored:
                doubts.append(_OUTVOTED)
        if not doubts or subject.status == "failed":
            return subject
        return replace(subject, status="review", reason="; ".join(filter(None, [subject.reason, *doubts])))

    def __len__(self) -> int:
        return len(self.subjects)

    @property
    def ids(self) -> list[str]:
        """Its subjects' ids, the worst fitted first."""
        return [subject.id for subject in self.subjects]

    def __contains__(self, subject: object) -> bool:
        """Whether it has a subject of this id."""
        return (subject.id if isinstance(subject, SubjectRecord) else subject) in self.ids

    def subject(self, subject_id: str) -> SubjectRecord:
        if subject_id not in self._by_id:
            hint = suggestion(subject_id, self._by_id)
            raise InputError(f"{self.path}: has no subject '{subject_id}'.{hint} See its {TABLE}.")
        return self._by_id[subject_id]

    def id_of(self, subject: int | str) -> str:
        """Of a subject that is given by position or by id."""
        if isinstance(subject, int | np.integer) and -len(self) <= subject < len(self):
            return self.subjects[subject].id
        if not isinstance(subject, str):
            raise InputError(f"{self.path}: has no subject {subject!r}, as it has {len(self)}. See its {TABLE}.")
        return self.subject(subject).id

    @property
    def tally(self) -> str:
        statuses = Counter(subject.status for subject in self.subjects)
        return f"{statuses['ok']} ok, {statuses['review']} to review and {statuses['failed']} failed"

    def __repr__(self) -> str:
        return f"<Study of {len(self)}: {self.tally}, in {self.path}>"

    @cached_property
    def _by_id(self) -> dict[str, SubjectRecord]:
        return {subject.id: subject for subject in self.subjects}

    @property
    def excluded(self) -> set[str]:
        """The ids of the subjects that are kept out of training."""
        return set(self.info.excluded)

    def exclude(self, subject_ids: Iterable[str]) -> None:
        """Keep these subjects, and no others, out of training. Their fits stay.

        Args:
            subject_ids: Their ids. An empty list takes everyone back.

        Examples:
            >>> study.exclude([study.subjects[0].id])
        """
        with claimed(self.path):
            self.reload()  # another run may have added subjects
            excluded = sorted(self.subject(subject_id).id for subject_id in subject_ids)
            self.update(replace(self.info, excluded=excluded))
            self.write_table()

    def usable(self, *, include_review: bool = False) -> list[SubjectRecord]:
        """The subjects that training takes, in order of id.

        Args:
            include_review: Whether to take those that are marked for review too.

        Examples:
            >>> ids = [subject.id for subject in study.usable()]
        """
        statuses = ("ok", "review") if include_review else ("ok",)
        excluded = self.excluded
        listed = [subject for subject in self.subjects if not subject.unlisted]
        taken = [subject for subject in listed if subject.status in statuses and subject.id not in excluded]
        return sorted(taken, key=lambda subject: subject.id)

    def heart(self, subject_id: str) -> Heart:
        """A subject's fit, lying where its input does.

        Args:
            subject_id: The subject's id.

        Examples:
            >>> fit = study.heart(study.usable()[0].id)
        """
        return self.read_heart(self._fitted_file(self.subject(subject_id), HEART), subject_id)

    def usable_heart_files(self) -> dict[str, Path]:
        return {subject.id: self.file_of(subject.id, *HEART) for subject in self.usable()}

    def positions(self, subject: SubjectRecord) -> tuple[Points, Mask]:
        """The fit with any mirroring undone, and which of its vertices were observed."""
        return read_positions(self._fitted_file(subject, ARRAYS), len(self.atlas.mesh.points))

    def outline(self, subject_id: str) -> Outline:
        return read_outline(self._fitted_file(self.subject(subject_id), ARRAYS))

    def _fitted_file(self, subject: SubjectRecord, kind: tuple[str, str]) -> Path:
        if not subject.has_fit:
            raise InputError(f"'{subject.id}' has no fit: {subject.reason}")
        file = self.file_of(subject.id, *kind)
        if not file.is_file():
            raise InputError(f"{file}: it has been deleted. Register '{subject.id}' again, or remove that subject.")
        return file

    def has_ballots(self, source: str) -> bool:
        """Format 1 voted once, perhaps among very few subjects, and kept no ballots."""
        convention = self.info.conventions.get(source)
        return convention is not None and convention.basis is not None

    def warn_of_old_votes(self, progress: Progress) -> None:
        fitted_sources = {subject.source for subject in self.subjects if subject.source_mirrored is not None}
        if not all(map(self.has_ballots, fitted_sources)):
            progress(Update(f"{self.path}: its handedness was decided by release 0.1.0. Run edit on it to vote again"))

    def holds_fit(self, subject: SubjectRecord) -> bool:
        """Whether it has a fit, and none of that fit's files has been deleted."""
        return subject.has_fit and all((self.path / name).is_file() for name in names_in_study(subject.id))

    def rows(self) -> list[Row]:
        return study_rows(self.subjects, self.excluded, self.atlas.anatomy)

    def write_table(self) -> None:
        write_table(self.path / TABLE, as_cells(self.rows()))


def _goodness(subject: SubjectRecord) -> tuple[float, float, float]:
    return SEVERITY[subject.status], subject.figures.get("dice", 1), -subject.figures.get("distance_mm", 0)


def spare_source_names(taken: Collection[str]) -> Iterator[str]:
    """The names that unnamed sources get, in order, without those that are taken."""
    numbered = (f"source {number}" for number in count(1))
    return (name for name in numbered if name not in taken)


def folded(name: str) -> str:
    """As file systems that ignore case, or take accents apart, see it."""
    return normalize("NFC", name).casefold()


def open_study(path: str | Path | StoredStudy) -> StoredStudy:
    return path if isinstance(path, StoredStudy) else StoredStudy(path)


type Studies = StoredStudy | str | Path | Iterable[StoredStudy | str | Path]


def open_studies(studies: Studies) -> list[StoredStudy]:
    if isinstance(studies, StoredStudy | str | Path):
        return [open_study(studies)]
    return [open_study(study) for study in studies]

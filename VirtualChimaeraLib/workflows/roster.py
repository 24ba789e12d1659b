"""Matching a batch of inputs with the subjects that a study has. It only plans, and changes nothing."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

from ..inputs.kinds import data_files_of
from ..inputs.subject_files import SubjectFiles, token_of
from ..runtime.errors import InputError
from ..store.study import SUBJECT_FILES, StoredStudy, folded, spare_source_names
from ..store.subject_record import SubjectRecord
from .editing import Changes
from .subject_tasks import Task

_MANIFEST = "manifest "


class Roster:
    def __init__(self, study: StoredStudy, batch: list[SubjectFiles], overwrite: bool) -> None:
        self.tasks: list[Task] = []  # the subjects that need a fit
        self.changes: Changes = {}  # of the subjects that the study has
        self.inputs: dict[str, SubjectFiles] = {}  # the whole batch, by id in the study
        self.finished: dict[str, SubjectFiles] = {}  # those of it whose fits stand
        self.sources: set[str] = set()
        self.source_names: dict[str, str] = dict(study.info.source_names)
        self._study = study
        self._records = study.records()
        self._overwrite = overwrite
        self._arrivals = count(1 + max((record.arrival for record in self._records.values()), default=0))
        _check_outside(study, batch)

        fingerprints = [subject.fingerprint() for subject in batch]
        earlier = self._earlier(batch, fingerprints)
        sources = self._sources(batch, earlier)
        for subject, fingerprint, old, source in zip(batch, fingerprints, earlier, sources, strict=True):
            self._enter(subject, fingerprint, old, source)
        self._note_unlisted(batch, earlier)

    def _enter(self, subject: SubjectFiles, fingerprint: str, old: SubjectRecord | None, source: str) -> None:
        """Plan for one subject, whose record in the study is `old`."""
        record = _described(old or self._blank_record(subject.id), subject, source)
        self.inputs[record.id] = subject
        self.sources.add(record.source)
        if old:
            is_same = old.fingerprint == fingerprint
            if fingerprint and not is_same and old.status != "failed" and not self._overwrite:
                raise InputError(
                    f"{subject.place}: {self._study.path} has other data for '{old.id}'. "
                    "Use another id, or ask to overwrite it."
                )
            # Other data bring their description with them, once they are fitted.
            meanwhile = record if is_same else replace(old, id=record.id)
            if meanwhile != old:
                self.changes[old.id] = meanwhile
            if is_same and self._study.holds_fit(old):
                self.finished[record.id] = subject
                return
        self.tasks.append(Task(self._study.path, subject, replace(record, fingerprint=fingerprint, ballot=None)))

    def _blank_record(self, subject_id: str) -> SubjectRecord:
        """It counts as failed until it has a fit."""
        arrival = next(self._arrivals)
        return SubjectRecord(subject_id, "failed", reason="", source="", covariates={}, fingerprint="", arrival=arrival)

    def _earlier(self, batch: list[SubjectFiles], fingerprints: list[str]) -> list[SubjectRecord | None]:
        """Each subject's record: the one with its id, or else one with its data that the batch has no other use for."""
        by_id = {folded(name): record for name, record in self._records.items()}
        found = [by_id.pop(folded(subject.id), None) for subject in batch]
        by_data = defaultdict[str, list[SubjectRecord]](list)
        for record in by_id.values():
            by_data[record.fingerprint].append(record)
        for index, (subject, fingerprint) in enumerate(zip(batch, fingerprints, strict=True)):
            if found[index] or not fingerprint:
                continue
            twins = [record for record in by_data[fingerprint] if _is_renamed(record, subject)]
            if twins:
                found[index] = twins[0]
                by_data[fingerprint].remove(twins[0])
        return found

    def _sources(self, batch: list[SubjectFiles], earlier: list[SubjectRecord | None]) -> list[str]:
        """The name of each subject's source."""
        unnamed = set(self.source_names.values())
        names_by_place = self._names_by_place(batch, earlier, unnamed)
        spellings = {record.source.casefold(): record.source for record in self._records.values()}
        sources = []
        for subject, old in zip(batch, earlier, strict=True):
            if subject.named_source:
                sources.append(spellings.setdefault(subject.source.casefold(), subject.source))
            elif old and old.source not in unnamed and not subject.in_manifest:
                sources.append(old.source)
            else:
                sources.append(names_by_place[subject.source])
        return sources

    def _names_by_place(
        self, batch: list[SubjectFiles], earlier: list[SubjectRecord | None], unnamed: set[str]
    ) -> dict[str, str]:
        """An unnamed source is the one that most of its subjects are in already, so it survives moving its folder."""
        earlier_names = defaultdict[str, Counter[str]](Counter)
        for subject, old in zip(batch, earlier, strict=True):
            # Only a manifest can take back a name that a user gave.
            if old and not subject.named_source and (old.source in unnamed or not subject.in_manifest):
                earlier_names[subject.source][old.source] += 1
        taken = unnamed | {record.source for record in self._records.values()} | {subject.source for subject in batch}
        spare_names = spare_source_names(taken)
        names = {}
        for place in dict.fromkeys(subject.source for subject in batch if not subject.named_source):
            counts = earlier_names[place]
            usual = max(counts, key=counts.__getitem__, default="")
            names[place] = usual or self.source_names.get(token_of(place)) or next(spare_names)
            if not usual or usual in unnamed:
                self.source_names[token_of(place)] = names[place]
        return names

    def _note_unlisted(self, batch: list[SubjectFiles], earlier: list[SubjectRecord | None]) -> None:
        """A manifest succeeds one of whose subjects it lists most, or lists any and has the same path."""
        sizes = Counter(record.listed_by for record in self._records.values() if not record.unlisted)
        kept = Counter(
            (old.listed_by, _listing(subject))
            for subject, old in zip(batch, earlier, strict=True)
            if old and subject.in_manifest and old.listed_by.startswith(_MANIFEST)
        )
        successors = {old: new for (old, new), count in kept.items() if old == new or 2 * count > sizes[old]}
        listed = {old.id for old in earlier if old}
        for record in self._records.values():
            if record.id not in listed and record.listed_by in successors and not record.unlisted:
                self.changes[record.id] = replace(record, unlisted=True) if record.has_fit else None


def _listing(subject: SubjectFiles) -> str:
    """A token of the manifest or the folder that it was found in."""
    if not subject.listed_by:
        return ""
    token = token_of(subject.listed_by.resolve())
    return _MANIFEST + token if subject.in_manifest else token


def _is_renamed(record: SubjectRecord, subject: SubjectFiles) -> bool:
    """Whether the same data under another id are that subject, rather than a second copy of it."""
    return subject.named_id or record.named_id or (record.listed_by == _listing(subject) != "")


def _described(record: SubjectRecord, subject: SubjectFiles, source: str) -> SubjectRecord:
    """A manifest's row is the whole description. A file says less, and undoes nothing that a user has stated."""
    if subject.named_id or not record.named_id:
        record = replace(record, id=subject.id, named_id=subject.named_id)
    if not subject.in_manifest:
        return replace(record, source=source, listed_by=record.listed_by or _listing(subject))
    return replace(
        record,
        source=source,
        covariates=subject.covariates,
        units=subject.units,
        listed_by=_listing(subject),
        unlisted=False,
    )


def _check_outside(study: StoredStudy, batch: list[SubjectFiles]) -> None:
    study_folders = {(study.path / folder).resolve() for folder, _ in SUBJECT_FILES}
    for subject in batch:
        for path in subject.files:
            if any(file.resolve().parent in study_folders for file in (path, *data_files_of(path))):
                raise InputError(
                    f"{path}: it is among the study's own files, which registering replaces. Choose another study."
                )

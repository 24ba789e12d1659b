"""Matching a batch of inputs with the subjects that a study has. It only plans, and changes nothing."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

from ..inputs.kinds import data_files_of
from ..inputs.subject_files import SubjectFiles, token_of
from ..runtime.errors import InputError
from ..store.study import SUBJECT_FILES, Study, folded
from ..store.subject_record import SubjectRecord
from .editing import Changes
from .subject_tasks import Task

_MANIFEST = "manifest "


class Roster:
    def __init__(self, study: Study, batch: list[SubjectFiles], overwrite: bool) -> None:
        self.tasks: list[Task] = []  # the subjects that need a fit
        self.changes: Changes = {}  # of the subjects that the study has
        self.inputs: dict[str, SubjectFiles] = {}  # the whole batch, by id in the study
        self.finished: dict[str, SubjectFiles] = {}  # those of it whose fits stand
        self.sources: set[str] = set()
        self.source_names: dict[str, str] = dict(study.description["source_names"])
        self._study, self._records = study, study.records()
        _check_outside(study, batch)

        fingerprints = [subject.fingerprint() for subject in batch]
        earlier = self._earlier(batch, fingerprints)
        sources = self._sources(batch, earlier)
        arrivals = count(1 + max((record.arrival for record in self._records.values()), default=0))
        for subject, fingerprint, old, source in zip(batch, fingerprints, earlier, sources, strict=True):
            record = _described(old or SubjectRecord(subject.id, "", "", "", {}, "", next(arrivals)), subject, source)
            self.inputs[record.id] = subject
            self.sources.add(record.source)
            is_same = old is not None and old.fingerprint == fingerprint
            if old and fingerprint and not is_same and old.status != "failed" and not overwrite:
                raise InputError(
                    f"{subject.place}: {study.path} has other data for '{old.id}'. "
                    "Use another id, or ask to overwrite it."
                )
            # Other data bring their description with them, once they are fitted.
            if old and (new := record if is_same else replace(old, id=record.id)) != old:
                self.changes[old.id] = new
            if old and is_same and study.holds_fit(old):
                self.finished[record.id] = subject
            else:
                self.tasks.append(Task(study.path, subject, replace(record, fingerprint=fingerprint, ballot=None)))
        self._note_unlisted(batch, earlier)

    def _earlier(self, batch: list[SubjectFiles], fingerprints: list[str]) -> list[SubjectRecord | None]:
        """Each subject's record: the one with its id, or else one with its data that the batch has no other use for."""
        by_id = {folded(name): record for name, record in self._records.items()}
        found = [by_id.pop(folded(subject.id), None) for subject in batch]
        by_data = defaultdict[str, list[SubjectRecord]](list)
        for record in by_id.values():
            by_data[record.fingerprint].append(record)
        for index, (subject, fingerprint) in enumerate(zip(batch, fingerprints, strict=True)):
            twins = by_data[fingerprint] if fingerprint and not found[index] else []
            if twin := next((own for own in twins if _is_renamed(own, subject)), None):
                found[index] = twin
                twins.remove(twin)
        return found

    def _sources(self, batch: list[SubjectFiles], earlier: list[SubjectRecord | None]) -> list[str]:
        """An unnamed source is the one that most of its subjects are in already, so it survives moving its folder."""
        unnamed = set(self.source_names.values())
        known = defaultdict[str, Counter[str]](Counter)
        for subject, old in zip(batch, earlier, strict=True):
            # Only a manifest can take back a name that a user gave.
            if old and not subject.named_source and (old.source in unnamed or not subject.in_manifest):
                known[subject.source][old.source] += 1
        taken = {record.source for record in self._records.values()} | unnamed | {own.source for own in batch}
        free = (name for number in count(1) if (name := f"source {number}") not in taken)
        spellings = {record.source.casefold(): record.source for record in self._records.values()}
        names = {}
        for place in dict.fromkeys(subject.source for subject in batch if not subject.named_source):
            usual = next(iter(known[place].most_common(1)), ("",))[0]
            names[place] = usual or self.source_names.get(token_of(place)) or next(free)
            if not usual or usual in unnamed:
                self.source_names[token_of(place)] = names[place]

        def source_of(subject: SubjectFiles, old: SubjectRecord | None) -> str:
            if subject.named_source:
                return spellings.setdefault(subject.source.casefold(), subject.source)
            keeps_name = old is not None and old.source not in unnamed and not subject.in_manifest
            return old.source if old and keeps_name else names[subject.source]

        return list(map(source_of, batch, earlier))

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
    return _MANIFEST * subject.in_manifest + token_of(subject.listed_by.resolve()) if subject.listed_by else ""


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


def _check_outside(study: Study, batch: list[SubjectFiles]) -> None:
    own = {(study.path / folder).resolve() for folder, _ in SUBJECT_FILES}
    for subject in batch:
        for path in subject.files:
            if any(file.resolve().parent in own for file in (path, *data_files_of(path))):
                raise InputError(
                    f"{path}: it is among the study's own files, which registering replaces. Choose another study."
                )

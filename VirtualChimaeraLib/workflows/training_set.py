"""The subjects that a model learns from. It keeps nothing by which a single one could be known."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..anatomy.duplicates import originals
from ..inputs.fingerprints import digest_of
from ..store.study import StoredStudy, spare_source_names
from ..store.subject_record import SubjectRecord


class Patient(NamedTuple):
    """A subject, and the study that holds its fit."""

    study: StoredStudy
    subject: SubjectRecord


def without_repeats(patients: Sequence[Patient]) -> list[Patient]:
    """One scan may have been registered into several studies."""
    repeats = originals([patient.subject.signature for patient in patients])
    return [patient for index, patient in enumerate(patients) if index not in repeats]


def digest_of_all(patients: Iterable[Patient]) -> str:
    return digest_of(patient.subject.fingerprint for patient in patients)


def training_subjects(choices: Iterable[Sequence[StoredStudy]], digest: str, count: int) -> list[Patient]:
    """From the first choice of studies that holds them all, though others may have joined since; else none."""
    for studies in choices:
        for patients in _possible_training_sets(studies):
            by_arrival = sorted(without_repeats(patients), key=lambda patient: patient.subject.arrival)
            if digest_of_all(by_arrival[:count]) == digest:
                return by_arrival[:count]
    return []


def _possible_training_sets(studies: Sequence[StoredStudy]) -> Iterator[list[Patient]]:
    """Training may have taken subjects under review, and some may have been excluded since."""
    everyone = []
    for study in studies:
        everyone += [Patient(study, subject) for subject in sorted(study.subjects, key=lambda subject: subject.id)]
    for statuses in (("ok",), ("ok", "review")):
        fitted = [patient for patient in everyone if patient.subject.status in statuses]
        yield [patient for patient in fitted if patient.subject.id not in patient.study.excluded]
        yield fitted


def distinct_sources(patients: Sequence[Patient]) -> tuple[list[str], list[str]]:
    """Each patient's source as the model names it, and a note for each name that changes.

    Every study numbers its unnamed sources from 1, so two of one number are one source only if they were one place.
    """
    sources = list(dict.fromkeys((study, subject.source) for study, subject in patients))
    taken = {source for _, source in sources}
    spare_names = spare_source_names(taken)
    names: dict[tuple[StoredStudy, str], str] = {}
    name_by_place: dict[str, str] = {}
    notes = []
    for study, source in sources:
        places = [place for place, name in study.info.source_names.items() if name == source]
        known_names = [name_by_place[place] for place in places if place in name_by_place]
        if known_names:
            name = known_names[0]
        elif places and source in names.values():
            name = next(spare_names)
        else:
            name = source
        if name != source:
            notes.append(f"{source} of {study.path} is {name} in the model")
        names[study, source] = name
        name_by_place |= dict.fromkeys(places, name)
    return [names[study, subject.source] for study, subject in patients], notes

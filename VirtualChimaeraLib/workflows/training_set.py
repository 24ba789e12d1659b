"""Recognising a model's training subjects as a whole. A model keeps nothing by which a single one could be known."""

from collections.abc import Iterable, Sequence

from ..anatomy.duplicates import originals
from ..inputs.fingerprints import digest_of
from ..store.study import Study
from ..store.subject_record import SubjectRecord

Patient = tuple[Study, SubjectRecord]


def without_repeats(patients: Sequence[Patient]) -> list[Patient]:
    """One scan may have been registered into several studies."""
    repeats = originals([subject.signature for _, subject in patients])
    return [patient for index, patient in enumerate(patients) if index not in repeats]


def training_subjects(choices: Iterable[Sequence[Study]], digest: str, count: int) -> list[Patient]:
    """From the first choice of studies that holds them all, though others may have joined since; else none."""
    for studies in choices:
        for statuses in (("ok",), ("ok", "review")):
            fitted = [
                (own, s) for own in studies for s in sorted(own.subjects, key=lambda s: s.id) if s.status in statuses
            ]
            for patients in ([(own, s) for own, s in fitted if s.id not in own.excluded], fitted):
                earliest = sorted(without_repeats(patients), key=lambda patient: patient[1].arrival)[:count]
                if digest_of(subject.fingerprint for _, subject in earliest) == digest:
                    return earliest
    return []

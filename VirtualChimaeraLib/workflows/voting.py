"""Settling which way round each source of a study stores its subjects."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from ..registration.orientation import Ballot, is_conclusive, pooled_convention
from ..registration.verdicts import Convention, StoredBallot
from ..runtime.names import unknown_name
from ..runtime.progress import Progress, Update
from ..runtime.workers import Workers
from ..store.study import StoredStudy
from .subject_tasks import Task, survey

HANDEDNESS = {"vote": None, "as-stored": False, "mirrored": True}
_ROUNDS = (2, 6, 16, 48)  # subjects of a source to ask; the next only if those before leave doubt
_ENOUGH = 16  # unless the vote is still undecided


class Poll:
    """The votes of one run. It asks no subject twice, and the study keeps the ballots for later runs."""

    def __init__(self, study: StoredStudy, pool: Workers, progress: Progress, handedness: str | None = None) -> None:
        """`handedness` is the user's word on every source that is voted on; without it, any earlier word stands."""
        self._study = study
        self._pool = pool
        self._progress = progress
        self._handedness = handedness
        self._ballots: dict[tuple[str, str], StoredBallot | None] = {}

    def held_among(self, members: Iterable[Task], sources: Collection[str]) -> list[Task]:
        """The members of those sources in order of arrival, each with its source's convention and its own ballot."""
        by_source = defaultdict[str, list[Task]](list)
        for task in sorted(members, key=lambda task: task.record.arrival):
            if task.record.source in sources:
                by_source[task.record.source].append(task)
        voted = []
        for source, voters in by_source.items():
            convention = self._convention_of(source, voters)
            for task in voters:
                record = replace(task.record, ballot=self._ballots.get(_key(task), task.record.ballot))
                voted.append(replace(task, record=record, convention=convention))
        return sorted(voted, key=lambda task: task.record.arrival)

    def _convention_of(self, source: str, members: list[Task]) -> Convention | None:
        stated = self._stated_for(source)
        convention = None
        for count in _ROUNDS:
            ballots = self._ballots_of(members[:count], source)
            convention = pooled_convention(ballots, stated) if ballots else None
            is_decided = convention is not None and convention.basis != "undecided"
            if count >= len(members) or is_conclusive(ballots) or (is_decided and count >= _ENOUGH):
                break
        if convention is None and stated is not None:
            return Convention(mirrored=stated, rotation=None, basis="stated")
        return convention

    def _stated_for(self, source: str) -> bool | None:
        if self._handedness:
            return HANDEDNESS[self._handedness]
        earlier = self._study.info.conventions.get(source)
        return earlier.mirrored if earlier and earlier.basis == "stated" else None

    def _ballots_of(self, members: list[Task], source: str) -> list[Ballot]:
        unasked = [task for task in members if not task.record.ballot and _key(task) not in self._ballots]
        if len(unasked) > _ROUNDS[1] and any(self._ballots.values()):
            self._progress(Update(f"Finding the orientation of {source}", is_passing=True))
        answers = self._pool.map(survey, unasked, crashed=lambda _: None)
        self._ballots |= zip(map(_key, unasked), answers, strict=True)
        stored = (task.record.ballot or self._ballots[_key(task)] for task in members)
        return [Ballot.from_stored(ballot) for ballot in stored if ballot]


def _key(task: Task) -> tuple[str, str]:
    return task.record.id, task.record.fingerprint


def check_handedness(handedness: str | None) -> None:
    if handedness is not None and handedness not in HANDEDNESS:
        raise unknown_name(handedness, "a handedness", HANDEDNESS)

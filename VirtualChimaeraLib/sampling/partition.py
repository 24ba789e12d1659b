"""Dividing subjects into the groups of a population, by their categories."""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ..runtime.arrays import Codes, Indices
from .covariate_choice import LEAST_GROUP, SOURCE
from .variables import MISSING

_LEAST_TO_SPLIT_AGAIN = 20  # subjects, in a group that a category other than the source has already split off
_MOST_GROUPS = 40


def partition(codes: Codes, categories: Mapping[str, list[str]]) -> list[Indices]:
    """By source, and then by whichever category explains most of the shapes, for as long as groups are large.

    `categories` gives every subject's level in each category.
    """
    everyone = np.arange(len(codes))
    sources = categories.get(SOURCE, [MISSING] * len(codes))
    waiting = deque((members, LEAST_GROUP) for members in _split(everyone, sources, codes))
    groups: list[Indices] = []
    while waiting:
        members, least_to_split = waiting.popleft()
        parts = _best_split(members, categories, codes)
        groups_after_split = len(groups) + len(waiting) + len(parts)
        if len(parts) == 1 or len(members) < least_to_split or groups_after_split > _MOST_GROUPS:
            groups.append(members)
        else:
            waiting.extend((part, _LEAST_TO_SPLIT_AGAIN) for part in parts)
    return groups


def _best_split(members: Indices, categories: Mapping[str, list[str]], codes: Codes) -> list[Indices]:
    """The members stay in one part if no category divides them."""
    splits = [_split(members, levels, codes) for levels in categories.values()]
    true_splits = [parts for parts in splits if len(parts) > 1]
    return min(true_splits, key=partial(_variance_within, codes), default=[members])


def _split(members: Indices, levels: Sequence[str], codes: Codes) -> list[Indices]:
    """A part for each level. Levels that are too rare share one, or join the most alike if they are still too few."""
    member_levels = np.array(levels)[members]
    parts = [members[member_levels == level] for level in dict.fromkeys(member_levels)]
    large_parts = [part for part in parts if len(part) >= LEAST_GROUP]
    if not large_parts:
        return [np.sort(members)]
    large_parts.sort(key=len, reverse=True)

    rest = np.setdiff1d(members, np.concatenate(large_parts))
    if len(rest) >= LEAST_GROUP:
        return [*large_parts, rest]
    means = np.array([codes[part].mean(axis=0) for part in large_parts])
    distances = np.linalg.norm(codes[rest, None] - means, axis=2)
    nearest = distances.argmin(axis=1)
    return [np.union1d(part, rest[nearest == index]) for index, part in enumerate(large_parts)]


def _variance_within(codes: Codes, parts: list[Indices]) -> float:
    """Each part costs a degree of freedom, so that more parts do not lower the variance by chance."""
    squares = 0
    degrees_of_freedom = 0
    for part in parts:
        deviations = codes[part] - codes[part].mean(axis=0)
        squares += (deviations**2).sum()
        degrees_of_freedom += len(part) - 1
    return float(squares / degrees_of_freedom)

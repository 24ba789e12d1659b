"""Subjects taken apart: each part on its own, in the pose of the atlas's."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..anatomy.layout import Layout
from ..geometry.similarity import Similarity, radius_of, rigid_distance, rigid_moves
from ..geometry.smooth import SmoothFields, farthest_points
from ..runtime.arrays import Array

LEAST_SUBJECTS = 3  # that show a part, for it to be learnt
_FUNCTIONS = 200
_NOISE = 0.005  # of the atlas's radius


@dataclass(frozen=True, eq=False)
class TrainingShapes:
    """Training data on the rows of a layout. Positions that were not observed are never read."""

    layout: Layout
    points: Array  # (S, N, 3) in any pose
    observed: Array  # (S, N) false on all rows of a part that the subject does not show

    @classmethod
    def of(cls, layout: Layout, fits: Iterable[tuple[Array, Array]]) -> "TrainingShapes":
        """From each subject's (V, 3) positions and (V,) observed mask on the whole atlas."""
        points, masks = [], []
        for positions, observed in fits:
            shown = layout.atlas.parts_shown(observed)
            points.append(positions[layout.vertices].astype(np.float32))
            masks.append(
                np.concatenate(
                    [observed[layout.vertices[rows]] & (part in shown) for part, rows in layout.rows.items()]
                )
            )
        count = len(layout.vertices)
        return cls(layout, np.reshape(points, (-1, count, 3)), np.reshape(masks, (-1, count)).astype(bool))

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Array) -> "TrainingShapes":
        return TrainingShapes(self.layout, self.points[index], self.observed[index])

    def joined(self, others: "TrainingShapes") -> "TrainingShapes":
        return TrainingShapes(
            self.layout, np.vstack([self.points, others.points]), np.vstack([self.observed, others.observed])
        )

    def showing(self, part: str) -> Array:
        return self.observed[:, self.layout.rows[part]].sum(axis=1) >= 3  # fewer fix no pose

    @property
    def parts_shown(self) -> Array:
        """(S, parts)."""
        return np.stack([self.showing(part) for part in self.layout.rows], axis=1)

    @property
    def complete(self) -> Array:
        return self.parts_shown.min(axis=1)

    def unseen_couplings(self) -> list[tuple[str, str]]:
        """The pairs of parts that too few subjects show together for their relation to be learnt."""
        together, parts = self.parts_shown.T.astype(int) @ self.parts_shown, list(self.layout.rows)
        return [(parts[a], parts[b]) for a, b in combinations(range(len(parts)), 2) if together[a, b] < LEAST_SUBJECTS]

    def held_out(self, share: float, seed: int) -> Array:
        """A random mask of about `share` of the subjects, which leaves enough of every part."""
        shown, chosen = self.parts_shown, np.zeros(len(self), bool)
        left = shown.sum(axis=0)
        for index in np.random.default_rng(seed).permutation(len(self)):
            if chosen.sum() < round(share * len(self)) and (left[shown[index]] > LEAST_SUBJECTS).all():
                chosen[index], left = True, left - shown[index]
        return chosen


def part_errors_mm(subjects: TrainingShapes, rows: Array) -> Array:
    """(S, parts): the mean distance over what was observed, each part rigidly aligned; not a number if unseen."""
    errors = np.full(subjects.parts_shown.shape, np.nan)
    for column, (part, span) in enumerate(subjects.layout.rows.items()):
        for index in np.flatnonzero(subjects.showing(part)):
            seen = subjects.observed[index, span]
            errors[index, column] = rigid_distance(rows[index, span][seen], subjects.points[index, span][seen])
    return errors


class PartFrame:
    """Converts between one part's positions and its offsets from the atlas."""

    def __init__(self, layout: Layout, part: str) -> None:
        self.rows = layout.rows[part]
        self.points = layout.points[self.rows]
        self.rigid_moves = np.linalg.qr(rigid_moves(self.points).reshape(6, -1).T)[0].T.reshape(6, -1, 3)  # orthonormal
        self._noise_mm = _NOISE * layout.atlas.radius_mm
        self.fields = SmoothFields(self.points, farthest_points(self.points, _FUNCTIONS), layout.atlas.radius_mm)

    def pose(self, points: Array, observed: Array) -> Similarity:
        """The rigid map from a subject to the atlas's part; both arguments cover all rows of the layout."""
        seen = observed[self.rows]
        return Similarity.between(points[self.rows][seen], self.points[seen], rigid=True)

    def offsets(self, points: Array, observed: Array) -> Array:
        """The part's offsets, with those that were not observed continued smoothly from the rest."""
        seen = observed[self.rows]
        offsets = np.zeros(self.points.shape, np.float32)
        offsets[seen] = self.pose(points, observed)(points[self.rows][seen]) - self.points[seen]
        if not seen.all():
            coefficients = self.fields.likeliest(np.flatnonzero(seen), self._noise_mm, offsets[seen])
            offsets[~seen] = self.fields.basis[~seen] @ coefficients
        return offsets

    def size_spread(self, offsets: Array) -> float:
        """The standard deviation of the part's radius over (S, V, 3) offsets."""
        return float(np.std([radius_of(self.points + own) for own in offsets], ddof=1))

    def continuation(self, seen: Array) -> Array:
        """The matrix from the offsets of the `seen` vertices to those of the others."""
        return self.fields.basis[~seen] @ self.fields.regression(np.flatnonzero(seen), self._noise_mm)


@dataclass(frozen=True, eq=False)
class PartExamples:
    """One part, from the subjects that show it."""

    offsets: Array  # (S, V, 3)
    observed: Array  # (S, V)

    @classmethod
    def of(cls, subjects: TrainingShapes, part: str, frame: PartFrame) -> "PartExamples":
        shown = subjects[subjects.showing(part)]
        offsets = np.array([frame.offsets(*subject) for subject in zip(shown.points, shown.observed, strict=True)])
        return cls(offsets.reshape(-1, *frame.points.shape), shown.observed[:, frame.rows])

"""Subjects taken apart: each part on its own, in the pose of the atlas's."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..anatomy.layout import Layout
from ..geometry.similarity import Similarity, radius_of, rigid_distance, rigid_moves
from ..geometry.smooth import SmoothFields, farthest_points
from ..runtime.arrays import Array, Indices, Mask, Matrix, Points, Shapes

LEAST_SUBJECTS = 3  # that show a part, for it to be learnt
LEAST_POINTS_FOR_POSE = 3  # Fewer leave a part free to turn.
POSE_UNKNOWNS = 6  # three turns and three shifts
_SMOOTH_FUNCTIONS = 200  # that continue a part beyond what was observed
_NOISE = 0.005  # of the atlas's radius: how closely that continuation follows what was observed


@dataclass(frozen=True, eq=False)
class TrainingShapes:
    """Training data on the rows of a layout. Positions that were not observed are never read."""

    layout: Layout
    points: Shapes  # (S, N, 3) in any pose
    observed: Array  # (S, N) false on all rows of a part that the subject does not show

    @classmethod
    def of(cls, layout: Layout, fits: Iterable[tuple[Points, Mask]]) -> "TrainingShapes":
        """From each subject's (V, 3) positions and (V,) observed mask on the whole atlas."""
        points = []
        masks = []
        for positions, observed in fits:
            in_shown_part = layout.rows_of(layout.atlas.parts_shown(observed))
            points.append(positions[layout.vertices].astype(np.float32))
            masks.append(observed[layout.vertices] & in_shown_part)
        # Reshaping gives the arrays their axes even when there is no subject.
        row_count = len(layout.vertices)
        all_points = np.reshape(points, (-1, row_count, 3))
        all_masks = np.reshape(masks, (-1, row_count)).astype(bool)
        return cls(layout, all_points, all_masks)

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: Indices | Mask) -> "TrainingShapes":
        return TrainingShapes(self.layout, self.points[index], self.observed[index])

    def joined(self, others: "TrainingShapes") -> "TrainingShapes":
        points = np.vstack([self.points, others.points])
        observed = np.vstack([self.observed, others.observed])
        return TrainingShapes(self.layout, points, observed)

    def showing(self, part: str) -> Mask:
        """Whether each subject shows enough of `part` to fix its pose."""
        rows = self.layout.rows[part]
        return self.observed[:, rows].sum(axis=1) >= LEAST_POINTS_FOR_POSE

    @property
    def parts_shown(self) -> Array:
        """(S, parts): whether each subject shows each part."""
        return np.stack([self.showing(part) for part in self.layout.rows], axis=1)

    @property
    def complete(self) -> Mask:
        """Whether each subject shows every part."""
        return self.parts_shown.min(axis=1)

    def unseen_couplings(self) -> list[tuple[str, str]]:
        """The pairs of parts that too few subjects show together for their relation to be learnt."""
        pairs = []
        for first, second in combinations(self.layout.rows, 2):
            showing_both = self.showing(first) & self.showing(second)
            if showing_both.sum() < LEAST_SUBJECTS:
                pairs.append((first, second))
        return pairs

    def held_out(self, share: float, seed: int) -> Mask:
        """A random mask of about `share` of the subjects, which leaves enough of every part."""
        wanted = round(share * len(self))
        shown = self.parts_shown
        left_by_part = shown.sum(axis=0)
        chosen = np.zeros(len(self), bool)
        for subject in np.random.default_rng(seed).permutation(len(self)):
            if chosen.sum() >= wanted:
                break
            can_be_spared = (left_by_part[shown[subject]] > LEAST_SUBJECTS).all()
            if can_be_spared:
                chosen[subject] = True
                left_by_part -= shown[subject]
        return chosen


def part_errors_mm(subjects: TrainingShapes, rows: Shapes) -> Matrix:
    """(S, parts): the mean distance of `rows` from what was observed, with each part rigidly aligned.

    The error of a part that a subject does not show is not a number.
    """
    errors = np.full(subjects.parts_shown.shape, np.nan)
    for column, (part, span) in enumerate(subjects.layout.rows.items()):
        for subject in np.flatnonzero(subjects.showing(part)):
            seen = subjects.observed[subject, span]
            estimate = rows[subject, span][seen]
            truth = subjects.points[subject, span][seen]
            errors[subject, column] = rigid_distance(estimate, truth)
    return errors


class PartFrame:
    """Converts between one part's positions and its offsets from the atlas."""

    def __init__(self, layout: Layout, part: str) -> None:
        self.rows = layout.rows[part]
        self.points = layout.points[self.rows]
        self.rigid_moves = _orthonormal_rigid_moves(self.points)
        centres = farthest_points(self.points, _SMOOTH_FUNCTIONS)
        self.fields = SmoothFields(self.points, centres, layout.atlas.radius_mm)
        self._noise_mm = _NOISE * layout.atlas.radius_mm

    def pose(self, points: Points, observed: Mask) -> Similarity:
        """The rigid map from a subject to the atlas's part. Both arguments cover all rows of the layout."""
        seen = observed[self.rows]
        return Similarity.between(points[self.rows][seen], self.points[seen], rigid=True)

    def offsets(self, points: Points, observed: Mask) -> Points:
        """The part's offsets, with those that were not observed continued smoothly from the rest."""
        seen = observed[self.rows]
        to_atlas = self.pose(points, observed)
        aligned = to_atlas(points[self.rows][seen])
        offsets = np.zeros(self.points.shape, np.float32)
        offsets[seen] = aligned - self.points[seen]
        if not seen.all():
            coefficients = self.fields.likeliest(np.flatnonzero(seen), self._noise_mm, offsets[seen])
            offsets[~seen] = self.fields.basis[~seen] @ coefficients
        return offsets

    def size_spread(self, offsets: Shapes) -> float:
        """The standard deviation of the part's radius over (S, V, 3) offsets."""
        radii = [radius_of(self.points + shape_offsets) for shape_offsets in offsets]
        return float(np.std(radii, ddof=1))

    def continuation(self, seen: Mask) -> Matrix:
        """The matrix from the offsets of the `seen` vertices to those of the others."""
        to_coefficients = self.fields.regression(np.flatnonzero(seen), self._noise_mm)
        return self.fields.basis[~seen] @ to_coefficients


def frames_of(layout: Layout) -> dict[str, PartFrame]:
    return {part: PartFrame(layout, part) for part in layout.rows}


def _orthonormal_rigid_moves(points: Points) -> Shapes:
    """(6, N, 3): an orthonormal basis of the displacements that only turn or shift `points`."""
    moves = rigid_moves(points).reshape(POSE_UNKNOWNS, -1)
    basis, _ = np.linalg.qr(moves.T)
    return basis.T.reshape(POSE_UNKNOWNS, -1, 3)


@dataclass(frozen=True, eq=False)
class PartExamples:
    """One part, from the subjects that show it."""

    offsets: Shapes  # (S, V, 3)
    observed: Array  # (S, V)

    @classmethod
    def of(cls, subjects: TrainingShapes, part: str, frame: PartFrame) -> "PartExamples":
        showing = subjects[subjects.showing(part)]
        offsets = []
        for points, observed in zip(showing.points, showing.observed, strict=True):
            offsets.append(frame.offsets(points, observed))
        all_offsets = np.reshape(offsets, (-1, *frame.points.shape))
        return cls(all_offsets, showing.observed[:, frame.rows])

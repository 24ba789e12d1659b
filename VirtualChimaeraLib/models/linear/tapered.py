"""Learning a Gaussian from a few subjects that each show only some landmarks.

With n subjects a sample covariance has n − 1 modes, and it ties every place to every other by chance. Mixing in a
copy that is tapered with distance lets distant places vary on their own; a little smooth deformation covers what no
subject happened to show. Landmarks that a subject lacks are treated by expectation-maximisation.

A shape is a vector of D = 3L + 1 numbers (see `Space`). A covariance is often held as a factor F, and is then FᵀF.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from ...geometry.similarity import Similarity, radius_of, rigid_moves
from ...runtime.arrays import Array, Mask, Matrix, Points, Shapes, Values
from ...runtime.progress import Meter, Progress, silent
from ..parts import POSE_UNKNOWNS
from .gaussian import ShapeGaussian

RANK = 200  # the modes that are kept
LATENT_SIZE = 64  # the modes that codes use: as many as the paper's independent generator has
NOISE = 0.03  # of the radius. It also stands for the modes beyond RANK.
_ROUNDS = 3  # of expectation-maximisation, after the first estimate
_TAPER_REACH = 0.65  # of the radius
_TAPER_SUBJECTS = 5  # With this many subjects, half of the covariance is tapered.
_SMOOTH_SUBJECTS = 0.15  # The smooth fields count for this many subjects.
# With as many subjects as a code has entries, their own modes crowd out the local ones that generalise.
_CROWDED_TAPER_SHARE = 0.55  # the least share that is then tapered
_CROWDED_SMOOTH_WEIGHT = 0.02  # the least weight that the smooth fields then have
_PRIOR_FUNCTIONS = RANK // 2  # smooth functions that stand for the population before any subject is seen
_SIZE_SPREAD = 0.3  # of the logarithm of size, before any subject is seen


@dataclass(frozen=True, eq=False)
class Space:
    """Shapes as vectors: the form's coordinates, then the logarithm of size, scaled to weigh as a displacement."""

    reference: Points  # (L, 3) the atlas's landmarks, about the origin
    smooth: Matrix  # (L, M) a basis of smooth fields there

    @property
    def size_weight(self) -> float:
        return float(np.linalg.norm(self.reference))

    @property
    def noise_mm(self) -> float:
        return NOISE * radius_of(self.reference)

    def vector(self, form: Points, size: float | Array) -> Values:
        return np.append(form, np.log(size) * self.size_weight)

    def aligned(self, shape: Points) -> Values:
        """The vector of a whole shape in any pose."""
        to_reference = Similarity.between(shape, self.reference)
        return self.vector(to_reference(shape), 1 / to_reference.scale)

    def gaussian(self, mean: Values, modes: Matrix) -> ShapeGaussian:
        """The Gaussian that has a (D,) mean vector and (K, D) modes."""
        return ShapeGaussian(
            mean=mean[:-1].reshape(-1, 3),
            modes=modes[:, :-1].reshape(len(modes), -1, 3).astype(np.float32),
            log_size=mean[-1] / self.size_weight,
            sizes=modes[:, -1] / self.size_weight,
        )

    def mode_vectors(self, model: ShapeGaussian) -> Matrix:
        """The (K, D) modes of a Gaussian."""
        forms = model.modes.reshape(len(model.modes), -1)
        return np.column_stack([forms, model.sizes * self.size_weight])

    def smooth_gaussian(self) -> ShapeGaussian:
        """What is expected before any subject is seen."""
        functions = self.smooth[:, 1:_PRIOR_FUNCTIONS]  # The first function is a constant, which only shifts a shape.
        along_each_axis = np.kron(functions.T, np.eye(3))
        modes = np.pad(along_each_axis, ((0, 1), (0, 1)))  # Size gets a mode and an entry of its own.
        modes[-1, -1] = _SIZE_SPREAD * self.size_weight
        return self.gaussian(self.vector(self.reference, size=1), modes)

    def completed(self, model: ShapeGaussian, points: Points, seen: Mask) -> tuple[Values, Matrix]:
        """A subject's vector, with expectations where it was not `seen`, and the covariance of its code."""
        mode_count = len(model.modes)
        if seen.all():
            return self.aligned(points), np.zeros((mode_count, mode_count))
        posterior = model.posterior(points, seen, self.noise_mm)
        shape = model.size_of(posterior.code) * model.form_of(posterior.code)
        shape[seen] = posterior.pose(points[seen])
        return self.aligned(shape), posterior.covariance[:mode_count, :mode_count]


def learn_tapered(space: Space, points: Shapes, seen: Array, progress: Progress = silent) -> ShapeGaussian:
    """Learns from (S, L, 3) `points` in any pose, and their (S, L) mask."""
    refinements = 0 if seen.all() else _ROUNDS
    meter = Meter("Learning the shape model", (1 + refinements) * len(points), progress)
    size_is_seen = np.ones(len(seen), bool)
    entries_seen = np.column_stack([np.repeat(seen, 3, axis=1), size_is_seen])  # (S, D)
    typical_subjects = float(np.median(entries_seen.sum(axis=0)))

    # The first estimate uses only what was seen: expectations under the smooth fields would shrink rarely seen parts.
    vectors, _ = _completed_subjects(space, space.smooth_gaussian(), points, seen, meter)
    mean, factor = _seen_moments(vectors, entries_seen)
    model = space.gaussian(mean, _regularised_modes(space, factor, typical_subjects))

    for _ in range(refinements):
        vectors, doubt = _completed_subjects(space, model, points, seen, meter)
        mean, factor = _expected_moments(vectors, doubt, space.mode_vectors(model))
        model = space.gaussian(mean, _regularised_modes(space, factor, typical_subjects))
    return model


def _completed_subjects(
    space: Space, model: ShapeGaussian, points: Shapes, seen: Array, meter: Meter
) -> tuple[Matrix, Matrix]:
    """The subjects' (S, D) vectors under `model`, and the (K, K) sum of their codes' covariances."""
    mode_count = len(model.modes)
    vectors = np.empty((len(points), space.reference.size + 1))
    doubt = np.zeros((mode_count, mode_count))
    for subject in meter.over(range(len(points))):
        vector, covariance = space.completed(model, points[subject], seen[subject])
        vectors[subject] = vector
        doubt += covariance
    return vectors, doubt


def _seen_moments(vectors: Matrix, entries_seen: Array) -> tuple[Values, Matrix]:
    """The mean and a factor of the covariance, with each entry taken only from the subjects that show it."""
    counts = entries_seen.sum(axis=0)
    mean = (vectors * entries_seen).sum(axis=0) / counts
    deviations = (vectors - mean) * entries_seen
    return mean, deviations / np.sqrt(np.maximum(counts - 1, 1))


def _expected_moments(vectors: Matrix, doubt: Matrix, modes: Matrix) -> tuple[Values, Matrix]:
    """The mean m, and a factor of the covariance (Σₛ (xₛ − m)ᵀ(xₛ − m) + modesᵀ · doubt · modes) / (S − 1)."""
    mean = vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(doubt)
    doubt_factor = _factor_of(variances, axes) @ modes
    factor = np.concatenate([vectors - mean, doubt_factor])
    factor /= np.sqrt(len(vectors) - 1)
    return mean, factor


def _factor_of(variances: Values, axes: Matrix) -> Matrix:
    """A covariance's eigenvectors as rows, each times its standard deviation, from what `eigh` gives."""
    spreads = np.sqrt(variances.clip(min=0))
    return (axes * spreads).T


def _regularised_modes(space: Space, factor: Matrix, subjects: float) -> Matrix:
    """The (RANK, D) leading modes of the covariance FᵀF, mixed with its tapered copy and the smooth fields."""
    sample = factor.T @ factor
    taper_share = _TAPER_SUBJECTS / (_TAPER_SUBJECTS + subjects)
    smooth_weight = _SMOOTH_SUBJECTS / subjects
    crowding = min((subjects / LATENT_SIZE) ** 2, 1)
    strong_taper_share = max(taper_share, _CROWDED_TAPER_SHARE * crowding)
    strong_smooth_weight = max(smooth_weight, _CROWDED_SMOOTH_WEIGHT * crowding)

    strongly_mixed = _mixed(space, sample, strong_taper_share, strong_smooth_weight)
    size = len(strongly_mixed)
    strongest = (max(size - RANK, 0), size - 1)
    variances, directions = eigh(strongly_mixed.astype(np.float32), subset_by_index=strongest)
    modes = _factor_of(variances, directions)[::-1]

    if strong_taper_share > taper_share:
        # The strong taper only chooses the code's directions. Kept as their variances, it would narrow the volumes.
        code_directions = directions.T[::-1][:LATENT_SIZE]
        gently_mixed = _mixed(space, sample, taper_share, smooth_weight)
        variances, axes = np.linalg.eigh(code_directions @ gently_mixed @ code_directions.T)
        modes[:LATENT_SIZE] = _factor_of(variances, axes)[::-1] @ code_directions
    return modes


def nearness_of(landmarks: Points, reach: float) -> Matrix:
    """(L, L): exp(−d² / 2r²) for the distance d between two landmarks, where r is `reach` times their radius."""
    reach_mm = reach * radius_of(landmarks)
    squared_distances = cdist(landmarks, landmarks, "sqeuclidean")
    return np.exp(-squared_distances / (2 * reach_mm**2))


def taper_of(landmarks: Points, share: float) -> Matrix:
    """(D, D) weights for a covariance of coordinates and of size, so that `share` of it fades with distance."""
    nearness = nearness_of(landmarks, _TAPER_REACH)
    by_landmark = (1 - share + share * nearness).astype(np.float32)
    by_coordinate = by_landmark.repeat(3, axis=0).repeat(3, axis=1)
    weights = np.pad(by_coordinate, (0, 1), constant_values=1 - share)  # Size counts as far from every landmark.
    weights[-1, -1] = 1
    return weights


def _mixed(space: Space, sample: Matrix, taper_share: float, smooth_weight: float) -> Matrix:
    """The (D, D) covariance sample ∘ taper + smooth_weight · (B Bᵀ ⊗ I₃), for the smooth basis B, without poses."""
    covariance = sample * taper_of(space.reference, taper_share)
    covariance[:-1, :-1] += np.kron(space.smooth @ space.smooth.T, np.eye(3)) * smooth_weight

    # Tapering brings back some rotation, shift and growth, which the pose and the size stand for already.
    poses = _pose_basis(space.reference)
    covariance -= poses @ (poses.T @ covariance)
    return covariance - (covariance @ poses) @ poses.T


def _pose_basis(reference: Points) -> Matrix:
    """(D, 7): orthonormal columns that span the turns, the shifts and the growth of a form."""
    growth = reference
    moves = np.reshape([*rigid_moves(reference), growth], (POSE_UNKNOWNS + 1, -1))
    vectors = np.pad(moves, ((0, 0), (0, 1)))
    basis, _ = np.linalg.qr(vectors.T)
    return basis


def learn_principal(space: Space, points: Shapes, seen: Array, share: float) -> ShapeGaussian:
    """Plain principal components, as many as explain `share` of the variance. `seen` is (S, L)."""
    prior = space.smooth_gaussian()
    completed = []
    for subject_points, subject_seen in zip(points, seen, strict=True):
        vector, _ = space.completed(prior, subject_points, subject_seen)
        completed.append(vector)
    vectors = np.array(completed)

    mean = vectors.mean(axis=0)
    _, singular_values, directions = np.linalg.svd(vectors - mean, full_matrices=False)
    explained = singular_values**2
    count = 1 + np.searchsorted(np.cumsum(explained), share * explained.sum())
    scaled_directions = directions * singular_values[:, None]
    modes = scaled_directions[:count] / np.sqrt(len(points) - 1)
    return space.gaussian(mean, modes)

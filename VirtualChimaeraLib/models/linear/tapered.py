"""Learning a Gaussian from a few subjects that each show only some landmarks.

With n subjects a sample covariance has n − 1 modes, and it ties every place to every other by chance. Mixing in a
copy that is tapered with distance lets distant places vary on their own; a little smooth deformation covers what no
subject happened to show. Landmarks that a subject lacks are treated by expectation-maximisation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from ...geometry.similarity import Similarity, radius_of, rigid_moves
from ...runtime.arrays import Array
from ...runtime.progress import Meter, Progress, silent
from .gaussian import ShapeGaussian

RANK = 200
LATENT_SIZE = 64  # the modes that codes use: as many as the paper's independent generator has
NOISE = 0.03  # of the radius; it also stands for the modes beyond RANK
_ROUNDS = 3
_TAPER_REACH = 0.65  # of the radius
_TAPER_SUBJECTS = 5  # with this many subjects, half of the covariance is tapered
_SMOOTH_SUBJECTS = 0.15  # the smooth fields count for this many subjects
# With as many subjects as a code has entries, their own modes crowd out the local ones that generalise.
_MANY_SHARE, _MANY_SMOOTH = 0.55, 0.02
_SIZE_SPREAD = 0.3  # of the logarithm of size, before any subject is seen


@dataclass(frozen=True, eq=False)
class Space:
    """Shapes as vectors: the form's coordinates, then the logarithm of size, scaled to weigh as a displacement."""

    reference: Array  # (L, 3) the atlas's landmarks, about the origin
    smooth: Array  # (L, M) a basis of smooth fields there

    @property
    def size_weight(self) -> float:
        return float(np.linalg.norm(self.reference))

    @property
    def noise_mm(self) -> float:
        return NOISE * radius_of(self.reference)

    def vector(self, form: Array, size: float | Array) -> Array:
        return np.append(form, np.log(size) * self.size_weight)

    def aligned(self, shape: Array) -> Array:
        """The vector of a whole shape in any pose."""
        pose = Similarity.between(shape, self.reference)
        return self.vector(pose(shape), 1 / pose.scale)

    def gaussian(self, mean: Array, modes: Array) -> ShapeGaussian:
        forms = modes[:, :-1].reshape(len(modes), -1, 3).astype(np.float32)
        return ShapeGaussian(
            mean[:-1].reshape(-1, 3), forms, mean[-1] / self.size_weight, modes[:, -1] / self.size_weight
        )

    def smooth_gaussian(self) -> ShapeGaussian:
        """What is expected before any subject is seen."""
        fields = np.kron(self.smooth[:, 1 : RANK // 2].T, np.eye(3))
        modes = np.pad(fields, ((0, 1), (0, 1)))
        modes[-1, -1] = _SIZE_SPREAD * self.size_weight
        return self.gaussian(self.vector(self.reference, 1), modes)

    def completed(self, model: ShapeGaussian, points: Array, seen: Array) -> tuple[Array, Array]:
        """A subject's vector, with expectations where it was not `seen`, and the covariance of its code."""
        if seen.all():
            return self.aligned(points), np.zeros((len(model.modes),) * 2)
        posterior = model.posterior(points, seen, self.noise_mm)
        shape = model.size_of(posterior.code) * model.form_of(posterior.code)
        shape[seen] = posterior.pose(points[seen])
        return self.aligned(shape), posterior.covariance[:-6, :-6]


def learn_tapered(space: Space, points: Array, seen: Array, progress: Progress = silent) -> ShapeGaussian:
    """From (S, L, 3) `points` in any pose and their (S, L) mask."""
    rounds = 1 if seen.all() else 1 + _ROUNDS
    meter = Meter("Learning the shape model", rounds * len(points), progress)
    shown = np.column_stack([np.repeat(seen, 3, axis=1), np.ones(len(seen), bool)])
    counts = shown.sum(axis=0)
    model = space.smooth_gaussian()
    for attempt in range(rounds):
        vectors, doubt = np.empty(shown.shape), np.zeros((len(model.modes),) * 2)
        for index in meter.over(range(len(points))):
            vectors[index], covariance = space.completed(model, points[index], seen[index])
            doubt += covariance
        if attempt == 0:
            # Start from what was seen alone: expectations under the smooth fields would shrink rarely seen parts.
            mean = (vectors * shown).sum(axis=0) / counts
            factor = (vectors - mean) * shown / np.sqrt(np.maximum(counts - 1, 1))
        else:
            mean, (spreads, axes) = vectors.mean(axis=0), np.linalg.eigh(doubt)
            modes = np.column_stack([model.modes.reshape(len(axes), -1), model.sizes * space.size_weight])
            factor = np.concatenate([vectors - mean, (axes * np.sqrt(spreads.clip(min=0))).T @ modes])
            factor /= np.sqrt(len(points) - 1)
        model = space.gaussian(mean, _regularised_modes(space, factor, float(np.median(counts))))
    return model


def _regularised_modes(space: Space, factor: Array, subjects: float) -> Array:
    """The leading modes of the covariance factorᵀ·factor, mixed with its tapered copy and the smooth fields."""
    sample, many = factor.T @ factor, min((subjects / LATENT_SIZE) ** 2, 1)
    share, smooth = _TAPER_SUBJECTS / (_TAPER_SUBJECTS + subjects), _SMOOTH_SUBJECTS / subjects
    local = _mixed(space, sample, max(share, _MANY_SHARE * many), max(smooth, _MANY_SMOOTH * many))
    size = len(local)
    variances, directions = eigh(local.astype(np.float32), subset_by_index=(max(size - RANK, 0), size - 1))
    modes = (directions * np.sqrt(variances.clip(min=0))).T[::-1]
    if _MANY_SHARE * many > share:
        # The strong taper only chooses the code's directions. Kept as their variances, it would narrow the volumes.
        code = directions.T[::-1][:LATENT_SIZE]
        variances, axes = np.linalg.eigh(code @ _mixed(space, sample, share, smooth) @ code.T)
        modes[:LATENT_SIZE] = (axes * np.sqrt(variances.clip(min=0))).T[::-1] @ code
    return modes


def nearness_of(landmarks: Array, reach: float) -> Array:
    """(L, L): 1 for a landmark with itself, fading over a `reach` that is a share of their radius."""
    reach_mm = reach * radius_of(landmarks)
    return np.exp(-cdist(landmarks, landmarks, "sqeuclidean") / (2 * reach_mm**2))


def taper_of(landmarks: Array, share: float) -> Array:
    """Weights for a covariance of the landmarks' coordinates and of size, so that `share` of it fades with distance."""
    nearness = nearness_of(landmarks, _TAPER_REACH)
    weights = (1 - share + share * nearness).astype(np.float32).repeat(3, axis=0).repeat(3, axis=1)
    weights = np.pad(weights, (0, 1), constant_values=1 - share)
    weights[-1, -1] = 1
    return weights


def _mixed(space: Space, sample: Array, share: float, smooth: float) -> Array:
    reference = space.reference
    covariance = sample * taper_of(reference, share)
    covariance[:-1, :-1] += np.kron(space.smooth @ space.smooth.T, np.eye(3)) * smooth
    # Tapering brings back some rotation, shift and growth, which the pose and the size stand for already.
    moves = [*rigid_moves(reference), reference]
    poses = np.linalg.qr(np.pad(np.reshape(moves, (7, -1)), ((0, 0), (0, 1))).T)[0]
    covariance -= poses @ (poses.T @ covariance)
    return covariance - (covariance @ poses) @ poses.T


def learn_principal(space: Space, points: Array, seen: Array, share: float) -> ShapeGaussian:
    """Plain principal components, as many as explain `share` of the variance."""
    prior = space.smooth_gaussian()
    vectors = np.array([space.completed(prior, *subject)[0] for subject in zip(points, seen, strict=True)])
    _, spreads, directions = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    count = 1 + np.searchsorted(np.cumsum(spreads**2), share * (spreads**2).sum())
    return space.gaussian(vectors.mean(axis=0), (directions * spreads[:, None])[:count] / np.sqrt(len(points) - 1))

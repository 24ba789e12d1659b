"""The whole shape that best explains a subject who is seen in part, and how sure that is.

The shapes are held as (M, shapes, 3) coefficients of the atlas's M smooth fields, in the atlas's frame and at its size.
The first shape is the likeliest, and the others are random draws about it.
"""

from dataclasses import dataclass

import numpy as np

from ...geometry.similarity import Similarity
from ...geometry.smooth import SmoothFields
from ...runtime.arrays import Array, Indices, Mask, Points, Shapes, Values
from .gaussian import Posterior
from .generators import TaperedGenerator
from .tapered import NOISE

_LEAST_DRAWS = 64  # from which the uncertainty is estimated
_RADIUS_90 = 1.444  # the radius that holds 90% of a round Gaussian in space, over its root-mean-square radius
KEEP_NOISE = 0.005  # of the atlas's radius: how closely the observed surfaces are kept
# A model that misses the surfaces it was shown will miss the others by more. This turns that miss, as a share of
# the radius, into a multiple of the atlas's smooth fields.
_UNKNOWN_PER_MISS = 72.0


@dataclass(frozen=True, eq=False)
class Completion:
    """Shapes of the whole atlas, where the subject lies. They are not yet proved valid."""

    likeliest: Points  # (V, 3)
    alternatives: Shapes  # (K, V, 3)
    uncertainty_mm: Values  # (V,) the radius about each vertex that should hold the truth nine times in ten


def complete(
    model: TaperedGenerator, points: Points, observed: Mask, count: int, rng: np.random.Generator
) -> Completion:
    """Completes a subject from (N, 3) rows of the layout and their mask, with `count` alternatives."""
    layout = model.layout
    fields = layout.atlas.fields
    noise_mm = NOISE * fields.radius_mm
    posterior = model.gaussian.posterior(points[model.landmarks], observed[model.landmarks], noise_mm)
    coefficients = _drawn_coefficients(model, posterior, max(count, _LEAST_DRAWS), rng)

    size = float(model.gaussian.size_of(posterior.code))
    centre = layout.points[model.landmarks].mean(axis=0, keepdims=True)
    to_atlas = posterior.pose.then(Similarity(np.eye(3) / size, centre))
    seen_vertices = layout.vertices[observed]
    seen_offsets = to_atlas(points[observed]) - layout.points[observed]
    _add_unknown_variation(coefficients, fields, seen_vertices, seen_offsets, rng)
    _bend_onto_observed(coefficients, fields, seen_vertices, seen_offsets)

    moves = np.tensordot(fields.basis, coefficients, 1).swapaxes(0, 1)
    from_atlas = to_atlas.inverse()
    shapes = from_atlas(layout.atlas.mesh.points + moves)
    likeliest = shapes[0]
    draws = shapes[1:]
    keep_noise_mm = KEEP_NOISE * fields.radius_mm * size
    return Completion(likeliest, draws[:count], _uncertainty_mm(likeliest, draws, keep_noise_mm))


def _drawn_coefficients(model: TaperedGenerator, posterior: Posterior, count: int, rng: np.random.Generator) -> Array:
    """(M, 1 + count, 3): the posterior's likeliest shape, and `count` draws from it."""
    no_change = np.zeros(len(posterior.covariance))
    draws = rng.multivariate_normal(no_change, posterior.covariance, count, method="eigh")
    unknowns = np.vstack([no_change, draws]).astype(np.float32)
    changes = np.tensordot(unknowns, model.gaussian.slopes(posterior.code), 1)

    reference = model.layout.points[model.landmarks]
    forms = model.gaussian.form_of(posterior.code) + changes + reference.mean(axis=0)
    offsets = (forms - reference).astype(np.float32)
    return np.tensordot(model.regression, offsets, (1, 1))


def _add_unknown_variation(
    coefficients: Array, fields: SmoothFields, vertices: Indices, offsets: Points, rng: np.random.Generator
) -> None:
    """Deforms the draws in place, by as much as the likeliest shape misses the `offsets` seen at `vertices`."""
    explained = fields.basis[vertices] @ coefficients[:, 0]
    miss_mm = np.linalg.norm(offsets - explained, axis=1).mean()
    spread = _UNKNOWN_PER_MISS * miss_mm / fields.radius_mm
    bends_of_draws = coefficients[fields.AFFINE :, 1:]
    bends_of_draws += spread * rng.standard_normal(bends_of_draws.shape)


def _bend_onto_observed(coefficients: Array, fields: SmoothFields, vertices: Indices, offsets: Points) -> None:
    """Bends every shape in place, so that it keeps the `offsets` seen at `vertices`."""
    misses = offsets[:, None] - np.tensordot(fields.basis[vertices], coefficients, 1)
    noise_mm = KEEP_NOISE * fields.radius_mm
    corrections = fields.likeliest(vertices, noise_mm, misses.reshape(len(vertices), -1))
    coefficients += corrections.reshape(coefficients.shape)


def _uncertainty_mm(likeliest: Points, draws: Shapes, noise_mm: float) -> Values:
    """Even a vertex that was seen is uncertain by `noise_mm`, along each of the three axes."""
    squared_distances = ((draws - likeliest) ** 2).sum(axis=2)
    mean_squares = squared_distances.mean(axis=0) + 3 * noise_mm**2
    return _RADIUS_90 * np.sqrt(mean_squares)

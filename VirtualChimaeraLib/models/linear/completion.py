"""The whole shape that best explains a subject who is seen in part, and how sure that is."""

from dataclasses import dataclass

import numpy as np

from ...geometry.similarity import Similarity
from ...runtime.arrays import Array
from .generators import TaperedGenerator
from .tapered import NOISE

_DRAWS = 64
_RADIUS_90 = 1.444  # the radius that holds 90% of a round Gaussian in space, over its root-mean-square radius
_KEEP_NOISE = 0.005  # of the atlas's radius: how closely the observed surfaces are kept
# A model that misses the surfaces it was shown will miss the others by more. This turns that miss, as a share of
# the radius, into a multiple of the atlas's smooth fields.
_UNKNOWN = 72.0


@dataclass(frozen=True, eq=False)
class Completion:
    """On the whole atlas, where the subject lies. The shapes are not yet proved valid."""

    likeliest: Array  # (V, 3)
    alternatives: Array  # (K, V, 3)
    uncertainty_mm: Array  # (V,) the radius about each vertex that should hold the truth nine times in ten


def complete(
    model: TaperedGenerator, points: Array, observed: Array, count: int, rng: np.random.Generator
) -> Completion:
    """From (N, 3) rows of the layout and their mask, with `count` alternatives."""
    layout, gaussian, fields = model.layout, model.gaussian, model.layout.atlas.fields
    posterior = gaussian.posterior(points[model.landmarks], observed[model.landmarks], NOISE * fields.radius_mm)
    draws = rng.multivariate_normal(
        np.zeros(len(posterior.covariance)), posterior.covariance, max(count, _DRAWS), method="eigh"
    )
    changes = np.tensordot(np.vstack([0 * draws[:1], draws]).astype(np.float32), gaussian.slopes(posterior.code), 1)

    # Coefficients of the atlas's smooth fields, (M, shapes, 3), in the atlas's frame and at its size.
    reference = layout.points[model.landmarks]
    forms = gaussian.form_of(posterior.code) + changes + reference.mean(axis=0)
    coefficients = np.tensordot(model.regression, (forms - reference).astype(np.float32), (1, 1))
    size = float(gaussian.size_of(posterior.code))
    frame = posterior.pose.then(Similarity(np.eye(3) / size, reference.mean(axis=0, keepdims=True)))

    vertices, seen = layout.vertices[observed], frame(points[observed]) - layout.points[observed]
    unexplained_mm = np.linalg.norm(seen - fields.basis[vertices] @ coefficients[:, 0], axis=1).mean()
    unknown = coefficients[fields.AFFINE :, 1:]
    unknown += _UNKNOWN * unexplained_mm / fields.radius_mm * rng.standard_normal(unknown.shape)
    misses = seen[:, None] - np.tensordot(fields.basis[vertices], coefficients, 1)  # every shape keeps what was seen
    kept = fields.likeliest(vertices, _KEEP_NOISE * fields.radius_mm, misses.reshape(len(vertices), -1))
    coefficients += kept.reshape(coefficients.shape)
    shapes = frame.inverse()(layout.atlas.mesh.points + np.tensordot(fields.basis, coefficients, 1).swapaxes(0, 1))
    spread = ((shapes[1:] - shapes[0]) ** 2).sum(axis=2).mean(axis=0) + 3 * (_KEEP_NOISE * fields.radius_mm * size) ** 2
    return Completion(shapes[0], shapes[1 : count + 1], _RADIUS_90 * np.sqrt(spread))

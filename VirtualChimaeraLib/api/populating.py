"""From a trained generator and its subjects to the population that cohorts are drawn from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..cohorts.calibration import calibrated
from ..cohorts.grouping import Sample, learn_population
from ..cohorts.groups import Population
from ..composition.closing import closer_of
from ..composition.seams import rigidly_aligned
from ..generators.interface import Generator
from ..generators.parts import Subjects
from ..geometry.similarity import rigid_moves
from ..runtime.arrays import Array
from ..subjects.covariates import Covariates
from .format_1 import with_later_measurements
from .subject_record import Subject

_ROWS = 500
_NOISE = 0.02  # of the atlas's radius, at each of those rows


def population_of(
    generator: Generator,
    subjects: Subjects,
    records: Sequence[Subject],
    covariates: Sequence[Covariates],
    borrowed: Sequence[Array],
) -> Population:
    """`borrowed` hearts say how large the parts are that hardly any subject shows."""
    atlas = generator.layout.atlas
    shown = [
        [*own.parts, *with_later_measurements(set(own.figures) & set(atlas.anatomy.measurements()))] for own in records
    ]
    sample = Sample(generator.likely_codes(subjects), covariates, _precisions(generator, subjects), shown)
    units = {name: unit for record in records for name, unit in record.units.items()}
    population, members = learn_population(sample, units)

    gauges = {name: own[1:] for name, own in atlas.anatomy.measurements().items() if own[0] in ("volume", "mass")}
    boundaries = [atlas.mesh.boundary([region]) for region, *_ in gauges.values()]
    densities = np.array([np.prod(rest) for _, *rest in gauges.values()])

    def log_sizes(shapes: Array) -> Array:
        a, b, c = ([shapes[:, triangles[:, corner]] for triangles in boundaries] for corner in range(3))
        volumes_ml = [np.einsum("stj,stj->s", x, np.cross(y, z)) / 6000 for x, y, z in zip(a, b, c, strict=True)]
        return np.log((np.transpose(volumes_ml) * densities).clip(min=1e-3))

    def sizes_of(codes: Array) -> Array:
        parts = generator.decode(codes)
        if not generator.assembled:
            parts = np.array([rigidly_aligned(generator.layout, own) for own in parts])
        return log_sizes(closer_of(generator.layout).of_many(parts))

    real = np.log([[record.figures.get(name, np.nan) for name in gauges] for record in records])
    if len(borrowed):
        real = np.vstack([real, log_sizes(np.array(borrowed))])
    return replace(population, groups=calibrated(population.groups, members, real, sizes_of))


def _precisions(generator: Generator, subjects: Subjects) -> Array:
    """(S, K, K): how firmly the rows that each subject shows fix its code, whatever its pose."""
    layout, size = generator.layout, generator.size
    rows = np.arange(0, len(layout.vertices), max(len(layout.vertices) // _ROWS, 1))
    slopes = (generator.decode(np.eye(size)) - generator.decode(-np.eye(size)))[:, rows] / 2
    slopes = np.concatenate([slopes, rigid_moves(layout.points[rows])]) / (_NOISE * layout.atlas.radius_mm)
    precisions = np.empty((len(subjects), size, size))
    for precision, seen in zip(precisions, subjects.observed[:, rows], strict=True):
        own = slopes[:, seen].reshape(size + 6, -1)
        full = own @ own.T
        precision[:] = full[:size, :size] - full[:size, size:] @ np.linalg.pinv(full[size:, size:]) @ full[size:, :size]
    return precisions

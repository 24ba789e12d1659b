"""From a trained generator and its subjects to the population that cohorts are drawn from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..anatomy.layout import Layout
from ..geometry.similarity import rigid_moves
from ..inputs.covariates import Covariates
from ..models.composition.closing import closer_of
from ..models.composition.seams import rigidly_aligned
from ..models.interface import Generator
from ..models.linear.free import FreeShapes
from ..models.parts import TrainingShapes
from ..runtime.arrays import Array
from ..sampling.calibration import Sizes, calibrated
from ..sampling.grouping import FreeCodes, Sample, learn_population
from ..sampling.groups import Population
from ..store.subject_record import SubjectRecord

_ROWS, _AT_ONCE = 500, 200
_NOISE = 0.02  # of the atlas's radius, at each of those rows


def population_of(
    generator: Generator,
    subjects: TrainingShapes,
    records: Sequence[SubjectRecord],
    covariates: Sequence[Covariates],
    borrowed: Sequence[Array],
    free: FreeShapes | None,
) -> Population:
    """`borrowed` hearts say how large the parts are that hardly any subject shows.

    With `free`, the groups' codes are those of free shapes, and the generator only fills in what subjects lack.
    """
    atlas = generator.layout.atlas
    shown = [[*own.parts, *atlas.anatomy.shown_with(own.figures)] for own in records]
    codes = generator.likely_codes(subjects)
    free_codes = _free_codes(generator, free, subjects, codes) if free else None
    sample = Sample(codes, covariates, _precisions(generator, subjects), shown, free_codes)
    units = {name: unit for record in records for name, unit in record.units.items()}
    population, members = learn_population(sample, units)

    gauges = {name: own[1:] for name, own in atlas.anatomy.recipes.items() if own[0] in ("volume", "mass")}
    boundaries = [atlas.mesh.boundary([region]) for region, *_ in gauges.values()]
    densities = np.array([np.prod(rest) for _, *rest in gauges.values()])

    def log_sizes(shapes: Array) -> Array:
        a, b, c = ([shapes[:, triangles[:, corner]] for triangles in boundaries] for corner in range(3))
        volumes_ml = [np.einsum("stj,stj->s", x, np.cross(y, z)) / 6000 for x, y, z in zip(a, b, c, strict=True)]
        return np.log((np.transpose(volumes_ml) * densities).clip(min=1e-3))

    rows = _probe_rows(generator.layout)

    def sizes_of(codes: Array) -> Sizes:
        shapes = free.whole(codes) if free else _whole_shapes(generator, codes)
        return Sizes(log_sizes(shapes), shapes[:, generator.layout.vertices[rows]])

    real = np.log([[record.figures.get(name, np.nan) for name in gauges] for record in records])
    if len(borrowed):
        real = np.vstack([real, log_sizes(np.array(borrowed))])
    for name, wall in atlas.anatomy.weighed_walls(atlas.anatomy.chambers).items():
        chamber = atlas.anatomy.volume_names[atlas.anatomy.part_of(wall)]
        unweighed = [own for group, own in zip(population.groups, members, strict=True) if group.assumed([name])]
        _guess_masses(real, list(gauges).index(name), list(gauges).index(chamber), unweighed)
    return replace(
        population, groups=calibrated(population.groups, members, real, subjects.observed[:, rows], sizes_of)
    )


def _guess_masses(real: Array, mass: int, volume: int, groups: list[Array]) -> None:
    """Fill in the column `mass` of some groups: as is usual, and less around a small chamber, such as a child's."""
    has_both = np.isfinite(real[:, [mass, volume]]).all(axis=1)
    if not has_both.any():
        return
    usual_mass = np.median(real[has_both, mass])
    usual_ratio = np.median(real[has_both, mass] - real[has_both, volume])
    for members in groups:
        real[members, mass] = np.minimum(real[members, volume] + usual_ratio, usual_mass)


def _probe_rows(layout: Layout) -> Array:
    return np.arange(0, len(layout.vertices), max(len(layout.vertices) // _ROWS, 1))


def _whole_shapes(generator: Generator, codes: Array) -> Array:
    """Without the composition networks, which change sizes little."""
    parts = generator.decode(codes)
    if not generator.assembled:
        parts = np.array([rigidly_aligned(generator.layout, own) for own in parts])
    return closer_of(generator.layout).of_many(parts)


def _free_codes(generator: Generator, free: FreeShapes, subjects: TrainingShapes, codes: Array) -> FreeCodes:
    batches = [slice(start, start + _AT_ONCE) for start in range(0, len(codes), _AT_ONCE)]
    kept = [
        free.codes_keeping(_whole_shapes(generator, codes[batch]), subjects.points[batch], subjects.observed[batch])
        for batch in batches
    ]
    ahead, back = (free.codes_of(_whole_shapes(generator, sign * np.eye(generator.size))) for sign in (1, -1))
    return FreeCodes(np.vstack(kept), (ahead - back) / 2, free.landmarks)


def _precisions(generator: Generator, subjects: TrainingShapes) -> Array:
    """(S, K, K): how firmly the rows that each subject shows fix its code, whatever its pose."""
    layout, size = generator.layout, generator.size
    rows = _probe_rows(layout)
    slopes = (generator.decode(np.eye(size)) - generator.decode(-np.eye(size)))[:, rows] / 2
    slopes = np.concatenate([slopes, rigid_moves(layout.points[rows])]) / (_NOISE * layout.atlas.radius_mm)
    precisions = np.empty((len(subjects), size, size))
    for precision, seen in zip(precisions, subjects.observed[:, rows], strict=True):
        own = slopes[:, seen].reshape(size + 6, -1)
        full = own @ own.T
        precision[:] = full[:size, :size] - full[:size, size:] @ np.linalg.pinv(full[size:, size:]) @ full[size:, :size]
    return precisions

"""From a trained generator and its subjects to the population that cohorts are drawn from."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..anatomy.atlas import Atlas
from ..anatomy.description import Anatomy
from ..anatomy.layout import Layout
from ..geometry.mesh import MM3_PER_ML
from ..geometry.similarity import rigid_moves
from ..inputs.covariates import Covariates
from ..models.composition.closing import closer_of
from ..models.composition.seams import rigidly_aligned
from ..models.interface import Generator
from ..models.linear.free import FreeShapes
from ..models.parts import TrainingShapes
from ..runtime.arrays import Array, Codes, Indices, Matrix, Points, Shapes
from ..sampling.calibration import Sizes, calibrated
from ..sampling.grouping import FreeCodes, Sample, learn_population
from ..sampling.groups import Group, Population
from ..store.subject_record import SubjectRecord

_PROBES = 500  # roughly so many of the layout's rows stand for a whole shape
_PROBE_NOISE = 0.02  # of the atlas's radius, at each of those rows
_SHAPES_AT_ONCE = 200  # bounds the memory that is needed
_LEAST_SIZE = 1e-3  # in ml or g; keeps the logarithm finite for a region that has collapsed


def population_of(
    generator: Generator,
    subjects: TrainingShapes,
    records: Sequence[SubjectRecord],
    covariates: Sequence[Covariates],
    borrowed: Sequence[Points],
    free: FreeShapes | None,
) -> Population:
    """`borrowed` hearts say how large the parts are that hardly any subject shows.

    With `free`, the groups' codes are those of free shapes, and the generator only fills in what subjects lack.
    """
    layout = generator.layout
    anatomy = layout.atlas.anatomy
    codes = generator.likely_codes(subjects)
    sample = Sample(
        codes=codes,
        covariates=covariates,
        free=_free_codes(generator, free, subjects, codes) if free else None,
        precisions=_precisions(generator, subjects),
        shown=[[*record.parts, *anatomy.shown_with(record.figures)] for record in records],
    )
    units: dict[str, str] = {}
    for record in records:
        units.update(record.units)
    population, members = learn_population(sample, units)

    gauge = _SizeGauge(layout.atlas)
    real = gauge.of_records(records)
    if len(borrowed):
        real = np.vstack([real, gauge.of_shapes(np.array(borrowed))])
    _guess_masses(real, gauge.names, anatomy, population.groups, members)

    probe_rows = _probe_rows(layout)

    def sizes_of(codes: Codes) -> Sizes:
        shapes = free.whole(codes) if free else _whole_shapes(generator, codes)
        return Sizes(gauge.of_shapes(shapes), probes=shapes[:, layout.vertices[probe_rows]])

    groups = calibrated(population.groups, members, real, subjects.observed[:, probe_rows], sizes_of)
    return replace(population, groups=groups)


class _SizeGauge:
    """Gives the logarithms of an anatomy's R volumes and masses, for many hearts at once."""

    def __init__(self, atlas: Atlas) -> None:
        self.names: list[str] = []
        self._boundaries = []
        densities = []
        for name, recipe in atlas.anatomy.recipes.items():
            kind, *arguments = recipe
            if kind not in ("volume", "mass"):
                continue
            self.names.append(name)
            self._boundaries.append(atlas.mesh.boundary([arguments[0]]))
            densities.append(arguments[1] if kind == "mass" else 1.0)
        self._densities = np.array(densities, float)

    def of_records(self, records: Sequence[SubjectRecord]) -> Matrix:
        """(S, R); not a number where a subject does not show the region."""
        sizes = []
        for record in records:
            sizes.append([record.figures.get(name, np.nan) for name in self.names])
        return np.log(sizes)

    def of_shapes(self, shapes: Shapes) -> Matrix:
        """(B, R). A region's volume is the sum of a · (b × c) / 6 over the triangles that bound it."""
        volumes_ml = []
        for triangles in self._boundaries:
            a = shapes[:, triangles[:, 0]]
            b = shapes[:, triangles[:, 1]]
            c = shapes[:, triangles[:, 2]]
            triple_products = np.einsum("stj,stj->s", a, np.cross(b, c))
            volumes_ml.append(triple_products / (6 * MM3_PER_ML))
        sizes = np.transpose(volumes_ml) * self._densities
        return np.log(sizes.clip(min=_LEAST_SIZE))


def _guess_masses(
    real: Matrix, names: list[str], anatomy: Anatomy, groups: list[Group], members: list[Indices]
) -> None:
    """Fill in the masses that a group does not show: as is usual, and less around a small chamber, such as a child's.

    `real` holds logarithms, with a column for each of `names`.
    """
    for mass_name, wall in anatomy.weighed_walls(anatomy.chambers).items():
        volume_name = anatomy.volume_names[anatomy.part_of(wall)]
        masses = real[:, names.index(mass_name)]  # a view, through which `real` is changed
        volumes = real[:, names.index(volume_name)]
        has_both = np.isfinite(masses) & np.isfinite(volumes)
        if not has_both.any():
            continue
        usual_mass = np.median(masses[has_both])
        usual_ratio = np.median(masses[has_both] - volumes[has_both])
        for group, indices in zip(groups, members, strict=True):
            if group.assumed([mass_name]):
                masses[indices] = np.minimum(volumes[indices] + usual_ratio, usual_mass)


def _probe_rows(layout: Layout) -> Indices:
    stride = max(len(layout.vertices) // _PROBES, 1)
    return np.arange(0, len(layout.vertices), stride)


def _whole_shapes(generator: Generator, codes: Codes) -> Shapes:
    """Without the composition networks, which change sizes little."""
    decoded = generator.decode(codes)
    if not generator.assembled:
        decoded = np.array([rigidly_aligned(generator.layout, parts) for parts in decoded])
    return closer_of(generator.layout).of_many(decoded)


def _free_codes(generator: Generator, free: FreeShapes, subjects: TrainingShapes, codes: Codes) -> FreeCodes:
    """Each subject keeps what it shows, and takes the rest from the generator."""
    batches = []
    for start in range(0, len(codes), _SHAPES_AT_ONCE):
        batch = slice(start, start + _SHAPES_AT_ONCE)
        filled_in = _whole_shapes(generator, codes[batch])
        batches.append(free.codes_keeping(filled_in, subjects.points[batch], subjects.observed[batch]))

    unit_steps = np.eye(generator.size)
    ahead = free.codes_of(_whole_shapes(generator, unit_steps))
    behind = free.codes_of(_whole_shapes(generator, -unit_steps))
    return FreeCodes(codes=np.vstack(batches), lift=(ahead - behind) / 2, landmarks=free.landmarks)


def _precisions(generator: Generator, subjects: TrainingShapes) -> Array:
    """(S, K, K): how firmly the rows that each subject shows fix its code, whatever its pose.

    The slopes J of the probes that it shows, by code and by rigid move, give the joint precision J Jᵀ = [A B; Bᵀ D].
    With the pose unknown, that of the code is the Schur complement A − B D⁺ Bᵀ.
    """
    layout = generator.layout
    rows = _probe_rows(layout)
    unit_steps = np.eye(generator.size)
    differences = generator.decode(unit_steps) - generator.decode(-unit_steps)
    code_slopes = differences[:, rows] / 2
    noise_mm = _PROBE_NOISE * layout.atlas.radius_mm
    slopes = np.concatenate([code_slopes, rigid_moves(layout.points[rows])]) / noise_mm

    code = slice(None, generator.size)
    pose = slice(generator.size, None)
    precisions = np.empty((len(subjects), generator.size, generator.size))
    for index, is_seen in enumerate(subjects.observed[:, rows]):
        seen_slopes = slopes[:, is_seen].reshape(len(slopes), -1)
        joint = seen_slopes @ seen_slopes.T
        lost_to_pose = joint[code, pose] @ np.linalg.pinv(joint[pose, pose]) @ joint[pose, code]
        precisions[index] = joint[code, code] - lost_to_pose
    return precisions

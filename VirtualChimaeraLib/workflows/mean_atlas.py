"""An unbiased atlas of users' label maps.

One typical subject is meshed and fitted to all. Their labels are then warped to the mean of the fits, and what most
agree on is meshed. After two such rounds little is left of the first subject but its orientation.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator

from ..anatomy.atlas import Atlas
from ..anatomy.describing import heart_anatomy, organ_anatomy, restricted, with_further_parts
from ..anatomy.description import Anatomy
from ..geometry.grid import Grid
from ..geometry.similarity import Similarity, mirror_image, radius_of
from ..inputs.evidence import Evidence
from ..inputs.finding import find_subjects
from ..inputs.part_names import name_of, region_name, structure_named
from ..inputs.reading import read_subject
from ..inputs.schemes import IGNORE, TABLE, Labels, Scheme, names_in_table, pairs_in
from ..inputs.subject_files import SubjectFiles
from ..meshing.labels.mean_labels import Voter, likeliest, votes_on
from ..meshing.labels.to_atlas import atlas_of_labels
from ..models.parts import LEAST_SUBJECTS
from ..registration.prior import example_offsets
from ..runtime.arrays import Array
from ..runtime.errors import InputError, explain
from ..runtime.outputs import claimed
from ..runtime.progress import Meter, Progress, Update
from ..runtime.workers import Workers
from ..store.study import StoredStudy
from ..store.subject_record import SubjectRecord
from .registering import Unused, fit_subjects, new_study

MOST_SUBJECTS = 60  # a mean of more is hardly better
_ROUNDS = 2
_EDGE = 0.048  # of the organ's radius
_VOXEL = 0.02  # likewise
_MARGIN_VOXELS = 8
_BLURS = (1.5, 2.2, 3.2)  # in voxels; the next is tried if the one before leaves the mesh pinched
_WARP_LANDMARKS = 300
_DICE_SLACK = 0.12  # below the median: a subject that fits worse is something else

type Volumes = dict[str, float]  # in millilitres, by region
type Reasons = dict[str, str]  # why each of some subjects is left out, by id


def mean_atlas(
    paths: list[Path], labels: Labels, anatomy: Anatomy, scratch: Path, pool: Workers, progress: Progress
) -> Atlas:
    unused = Unused(scratch.parents[1])
    found = find_subjects(paths, Scheme.parse(labels, anatomy), unused.note)
    unused.report(progress)
    volumes, unreadable = _read_volumes(found, pool, progress)
    anatomy, incomplete = _shared_anatomy(anatomy, volumes)
    left_out = unreadable | incomplete
    _check_enough(len(found) - len(left_out), left_out)
    whole = [replace(subject, scheme=subject.scheme.on(anatomy)) for subject in found if subject.id not in left_out]
    whole.sort(key=lambda subject: subject.id)  # the same subjects whatever order they were given in
    spread_indices = np.unique(np.linspace(0, len(whole) - 1, MOST_SUBJECTS).round().astype(int))
    chosen = [whole[index] for index in spread_indices]

    progress(Update("Meshing a typical subject", is_passing=True))
    atlas = _of_one(anatomy, _most_typical(whole, volumes, anatomy))
    for number in range(_ROUNDS + 1):
        study = new_study(scratch / str(number), atlas)
        with claimed(study.path):
            fit_subjects(study, chosen, pool, overwrite=False, progress=_in_round(number, progress))
        members, misfits = _members(study)
        _check_enough(len(members), left_out | misfits)
        if number < _ROUNDS:
            progress(Update("Meshing the mean", is_passing=True))
            atlas = _of_mean(anatomy, study, members, _mean_volumes(members, volumes, anatomy))

    for subject_id, reason in (left_out | misfits).items():
        progress(Update(f"left out: {subject_id}: {reason}"))
    if not atlas.seams:
        raise InputError("No two parts touch in the mean of these subjects. An atlas needs some that do.")
    for name in atlas.anatomy.unmeasured:
        progress(Update(f"left out: {name}: the regions that it needs do not touch in this atlas"))
    shapes = np.array([study.positions(subject)[0][atlas.landmarks] for subject in members])
    progress(Update(f"The atlas is the mean of {len(members)} subjects, and has {len(atlas.mesh.points):,} vertices"))
    return replace(atlas, examples=example_offsets(atlas.mesh.points[atlas.landmarks], shapes))


def anatomy_for(labels: Labels, name: str | None) -> Anatomy:
    """A heart, if most of the labels are regions of one; its other labels become parts. Else an organ of parts."""
    pairs = pairs_in(labels)
    in_table = names_in_table(pairs.pop(TABLE, None))
    pairs = {str(value): name for value, name in in_table.items()} | pairs
    names = [text for text in dict.fromkeys(map(region_name, pairs.values())) if text != IGNORE]
    heart = heart_anatomy()
    further = [text for text in names if not structure_named(text, heart)]
    if 2 * len(further) >= len(names):
        return organ_anatomy(region_name(name or "organ"), names)
    if further and name:
        heart = replace(heart, name=region_name(name))
    return with_further_parts(heart, further)


def _read_volumes(
    subjects: list[SubjectFiles], pool: Workers, progress: Progress
) -> tuple[dict[str, Volumes], Reasons]:
    results = pool.map(_volumes_ml, subjects, crashed=lambda _: "reading it stopped the worker")
    volumes = {}
    unreadable = {}
    for subject, result in zip(subjects, Meter("Reading", len(subjects), progress).over(results), strict=True):
        if isinstance(result, str):
            unreadable[subject.id] = result
        else:
            volumes[subject.id] = result
    return volumes, unreadable


def _volumes_ml(subject: SubjectFiles) -> Volumes | str:
    """Or why the subject is of no use."""
    try:
        evidence = read_subject(subject, None)
    except (InputError, OSError, MemoryError) as error:
        return explain(error)
    if not isinstance(evidence, Evidence) or evidence.segmentation is None:
        return "it has outlines only, and an atlas needs filled labels"
    masks = evidence.segmentation.masks
    voxel_ml = evidence.segmentation.grid.voxel_ml
    return {name_of(structure): float(mask.sum() * voxel_ml) for structure, mask in masks.items()}


def _shared_anatomy(anatomy: Anatomy, volumes: dict[str, Volumes]) -> tuple[Anatomy, Reasons]:
    """With the regions that the subjects show; and which subjects lack some of those."""
    wanted = list(anatomy.regions[1:])
    if anatomy.is_heart:  # its description names more regions than any data set labels
        counts = Counter(region for shown in volumes.values() for region in shown)
        common = [region for region in wanted if counts[region] >= LEAST_SUBJECTS and region not in anatomy.openings]
        wanted = common or wanted
    incomplete = {}
    for subject_id, shown in volumes.items():
        lacking = [region for region in wanted if region not in shown]
        if lacking:
            incomplete[subject_id] = f"it has no {', '.join(lacking)}"
    if len(volumes) - len(incomplete) < LEAST_SUBJECTS:
        return anatomy, incomplete  # the caller refuses so few
    return restricted(anatomy, wanted), incomplete


def _most_typical(subjects: list[SubjectFiles], volumes: dict[str, Volumes], anatomy: Anatomy) -> SubjectFiles:
    log_volumes = np.log([[volumes[subject.id][region] for region in anatomy.regions[1:]] for subject in subjects])
    oddness = np.abs(log_volumes - np.median(log_volumes, axis=0)).sum(axis=1)
    return subjects[oddness.argmin()]


def _mean_volumes(members: list[SubjectRecord], volumes: dict[str, Volumes], anatomy: Anatomy) -> Volumes:
    return {
        region: float(np.mean([volumes[member.id][region] for member in members])) for region in anatomy.regions[1:]
    }


def _check_enough(count: int, left_out: Reasons) -> None:
    if count >= LEAST_SUBJECTS:
        return
    example = ""
    if left_out:
        subject_id, reason = next(iter(left_out.items()))
        example = f" ({subject_id}: {reason})"
    raise InputError(
        f"An atlas needs {LEAST_SUBJECTS} subjects that show every part, and {count} do{example}. Add more."
    )


def _in_round(number: int, progress: Progress) -> Progress:
    return lambda update: progress(replace(update, text=f"Round {number + 1} of {_ROUNDS + 1}: {update.text.lower()}"))


def _members(study: StoredStudy) -> tuple[list[SubjectRecord], dict[str, str]]:
    """The subjects to average, and why the others are not."""
    usual = np.median([subject.figures.get("dice", 0) for subject in study.subjects])
    misfits = {
        subject.id: subject.reason or "it is unlike the others"
        for subject in study.subjects
        if subject.id in study.info.duplicates or subject.figures.get("dice", -1) < usual - _DICE_SLACK
    }
    members = [subject for subject in study.subjects if subject.id not in misfits]
    return sorted(members, key=lambda subject: subject.id), misfits


def _of_one(anatomy: Anatomy, subject: SubjectFiles) -> Atlas:
    evidence = read_subject(subject, None)
    assert isinstance(evidence, Evidence) and evidence.segmentation
    points = evidence.samples.points
    centre = points.mean(axis=0)
    masks = [evidence.segmentation.masks[(region,)] for region in anatomy.regions[1:]]
    voter: Voter = (masks, evidence.segmentation.grid, lambda places: places + centre)
    return _meshed(anatomy, points - centre, iter([voter]), volumes_ml=None)


def _of_mean(anatomy: Anatomy, study: StoredStudy, members: list[SubjectRecord], volumes_ml: dict[str, float]) -> Atlas:
    atlas = study.atlas
    landmarks = atlas.landmarks[:_WARP_LANDMARKS]
    shapes = np.array([study.positions(subject)[0] for subject in members], float)
    poses = Similarity.between(shapes, atlas.mesh.points)
    aligned = poses(shapes) - atlas.mesh.points.mean(axis=0)
    usual_scale = np.exp(np.log(poses.scale).mean())
    mean = aligned.mean(axis=0) / usual_scale
    if 2 * sum(subject.mirrored for subject in members) > len(members):
        mean = mirror_image(mean)  # the first subject was the odd one

    def voters() -> Iterator[Voter]:
        for subject, shape in zip(members, shapes[:, landmarks], strict=True):
            outline = study.outline(subject.id)
            assert outline.grid
            warp: Callable[[Array], Array] = RBFInterpolator(
                mean[landmarks], mirror_image(shape) if subject.mirrored else shape, kernel="linear", degree=1
            )
            yield [outline.masks[region] for region in atlas.mesh.regions[1:]], outline.grid, warp

    return _meshed(anatomy, mean, voters(), volumes_ml)


def _meshed(anatomy: Anatomy, outline: Array, voters: Iterator[Voter], volumes_ml: dict[str, float] | None) -> Atlas:
    """Without `volumes_ml` it is only a start, and need not be tidy."""
    radius_mm = radius_of(outline)
    grid = Grid.around(outline, _VOXEL * radius_mm, _MARGIN_VOXELS * _VOXEL * radius_mm)
    votes = votes_on(grid, voters, len(anatomy.regions) - 1)
    settings = grid, _EDGE * radius_mm, volumes_ml
    for blur in _BLURS if volumes_ml else ():
        with suppress(InputError):
            return atlas_of_labels(anatomy, likeliest(votes, blur), *settings)
    return atlas_of_labels(anatomy, likeliest(votes, _BLURS[1]), *settings, strict=False)

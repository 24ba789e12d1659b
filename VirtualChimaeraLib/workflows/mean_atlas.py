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
from ..inputs.reading import read_subject
from ..inputs.schemes import IGNORE, Labels, Scheme, name_of, pairs_in, region_name, structure_named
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
from ..store.study import Study
from ..store.subject_record import SubjectRecord
from .registering import Unused, fit_subjects, new_study

MOST_SUBJECTS = 60  # a mean of more is hardly better
_ROUNDS = 2
_EDGE, _VOXEL = 0.048, 0.02  # of the organ's radius
_BLURS = (1.5, 2.2, 3.2)  # in voxels; the next is tried if the one before leaves the mesh pinched
_WARP_LANDMARKS = 300
_DICE_SLACK = 0.12  # below the median: a subject that fits worse is something else


def mean_atlas(
    paths: list[Path], labels: Labels, anatomy: Anatomy, scratch: Path, pool: Workers, progress: Progress
) -> Atlas:
    unused = Unused(scratch.parents[1])
    subjects = find_subjects(paths, Scheme.parse(labels, anatomy), unused.note)
    unused.report(progress)
    results = pool.map(_volumes_ml, subjects, lambda _: "reading it stopped the worker")
    read = dict(zip((s.id for s in subjects), Meter("Reading", len(subjects), progress).over(results), strict=True))
    anatomy, left_out = _shared_anatomy(anatomy, read)
    whole = [subject for subject in subjects if subject.id not in left_out]
    # The same subjects whatever order they were given in.
    whole = sorted(whole, key=lambda subject: subject.id)
    volumes = {subject_id: own for subject_id, own in read.items() if isinstance(own, dict)}
    sizes = np.log([[volumes[subject.id][region] for region in anatomy.regions[1:]] for subject in whole])
    first = whole[np.abs(sizes - np.median(sizes, axis=0)).sum(axis=1).argmin()]
    chosen = [whole[i] for i in np.unique(np.linspace(0, len(whole) - 1, MOST_SUBJECTS).round().astype(int))]
    chosen = [replace(subject, scheme=subject.scheme.on(anatomy)) for subject in chosen]

    progress(Update("Meshing a typical subject"))
    atlas = _of_one(anatomy, replace(first, scheme=first.scheme.on(anatomy)))
    for number in range(_ROUNDS + 1):
        study = new_study(scratch / str(number), atlas)
        with claimed(study.path):
            fit_subjects(study, chosen, pool, False, _in_round(number, progress))
        members, misfits = _members(study)
        _check_enough(len(members), left_out | misfits)
        if number < _ROUNDS:
            progress(Update("Meshing the mean"))
            means_ml = {
                region: float(np.mean([volumes[s.id][region] for s in members])) for region in anatomy.regions[1:]
            }
            atlas = _of_mean(anatomy, study, members, means_ml)
    for subject_id, reason in (left_out | misfits).items():
        progress(Update(f"left out: {subject_id}: {reason}"))
    if not atlas.seams:
        raise InputError("No two parts touch in the mean of these subjects. An atlas needs some that do.")
    shapes = np.array([study.positions(subject)[0][atlas.landmarks] for subject in members])
    progress(Update(f"The atlas is the mean of {len(members)} subjects, and has {len(atlas.mesh.points):,} vertices"))
    return replace(atlas, examples=example_offsets(atlas.mesh.points[atlas.landmarks], shapes))


def anatomy_for(labels: Labels, name: str | None) -> Anatomy:
    """A heart, if most of the labels are regions of one; its other labels become parts. Else an organ of parts."""
    pairs = pairs_in(labels) if isinstance(labels, str) else labels or {}
    names = [text for text in dict.fromkeys(map(region_name, pairs.values())) if text != IGNORE]
    heart = heart_anatomy()
    further = [text for text in names if not structure_named(text, heart)]
    if 2 * len(further) >= len(names):
        return organ_anatomy(region_name(name or "organ"), names)
    if further and name:
        heart = replace(heart, name=region_name(name))
    return with_further_parts(heart, further)


def _volumes_ml(subject: SubjectFiles) -> dict[str, float] | str:
    """By structure; or why the subject is of no use."""
    try:
        evidence = read_subject(subject, None)
    except (InputError, OSError, MemoryError) as error:
        return explain(error)
    if not isinstance(evidence, Evidence) or (segmentation := evidence.segmentation) is None:
        return "it has outlines only, and an atlas needs filled labels"
    return {name_of(own): float(mask.sum() * segmentation.grid.voxel_ml) for own, mask in segmentation.masks.items()}


def _shared_anatomy(anatomy: Anatomy, read: dict[str, dict[str, float] | str]) -> tuple[Anatomy, dict[str, str]]:
    """With the regions that at least three subjects show; and why each subject that lacks one is left out."""
    counts = Counter(region for own in read.values() if isinstance(own, dict) for region in own)
    regions = [
        region for region in anatomy.regions[1:] if counts[region] >= LEAST_SUBJECTS and region not in anatomy.openings
    ]
    wanted = regions if anatomy.is_heart and regions else anatomy.regions[1:]  # a heart's scheme names more
    left_out = {
        subject_id: own if isinstance(own, str) else f"it has no {', '.join(r for r in wanted if r not in own)}"
        for subject_id, own in read.items()
        if isinstance(own, str) or not set(wanted) <= set(own)
    }
    _check_enough(len(read) - len(left_out), left_out)
    return restricted(anatomy, wanted), left_out


def _check_enough(count: int, left_out: dict[str, str]) -> None:
    if count < LEAST_SUBJECTS:
        example = "".join(f" ({name}: {reason})" for name, reason in list(left_out.items())[:1])
        raise InputError(
            f"An atlas needs {LEAST_SUBJECTS} subjects that show every part, and {count} do{example}. Add more."
        )


def _in_round(number: int, progress: Progress) -> Progress:
    return lambda update: progress(replace(update, text=f"Round {number + 1} of {_ROUNDS + 1}: {update.text.lower()}"))


def _members(study: Study) -> tuple[list[SubjectRecord], dict[str, str]]:
    """The subjects to average, and why the others are not."""
    usual = np.median([subject.figures.get("dice", 0) for subject in study.subjects])
    misfits = {
        subject.id: subject.reason or "it is unlike the others"
        for subject in study.subjects
        if subject.id in study.description["duplicates"] or subject.figures.get("dice", -1) < usual - _DICE_SLACK
    }
    return sorted((s for s in study.subjects if s.id not in misfits), key=lambda subject: subject.id), misfits


def _of_one(anatomy: Anatomy, subject: SubjectFiles) -> Atlas:
    evidence = read_subject(subject, None)
    assert isinstance(evidence, Evidence) and evidence.segmentation
    points, segmentation = evidence.samples.points, evidence.segmentation
    masks, centre = [segmentation.masks[(region,)] for region in anatomy.regions[1:]], points.mean(axis=0)
    return _meshed(anatomy, points - centre, iter([(masks, segmentation.grid, lambda at: at + centre)]), None)


def _of_mean(anatomy: Anatomy, study: Study, members: list[SubjectRecord], volumes_ml: dict[str, float]) -> Atlas:
    atlas, landmarks = study.atlas, study.atlas.landmarks[:_WARP_LANDMARKS]
    shapes = np.array([study.positions(subject)[0] for subject in members], float)
    poses = Similarity.between(shapes, atlas.mesh.points)
    mean = (poses(shapes) - atlas.mesh.points.mean(axis=0)).mean(axis=0) / np.exp(np.log(poses.scale).mean())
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
    grid = Grid.around(outline, _VOXEL * radius_mm, 8 * _VOXEL * radius_mm)
    votes = votes_on(grid, voters, len(anatomy.regions) - 1)
    settings = grid, _EDGE * radius_mm, volumes_ml
    for blur in _BLURS if volumes_ml else ():
        with suppress(InputError):
            return atlas_of_labels(anatomy, likeliest(votes, blur), *settings)
    return atlas_of_labels(anatomy, likeliest(votes, _BLURS[1]), *settings, strict=False)

"""Completion, and what partial subjects add, in three folds. All shapes are the final valid ones.

python Testing/Benchmarks/partial_data.py RODERO_STUDY ACDC_STUDY [OTHER_STUDY...]
"""

import sys

import numpy as np
from common import report

from VirtualChimaeraLib.anatomy.untangle import untangler_of
from VirtualChimaeraLib.evaluation.folds import FOLDS, assign_folds
from VirtualChimaeraLib.evaluation.trial import RealShape, generalisation
from VirtualChimaeraLib.geometry.similarity import Similarity
from VirtualChimaeraLib.models.linear.completion import complete
from VirtualChimaeraLib.models.linear.generators import PcaGenerator, TaperedGenerator, space_of
from VirtualChimaeraLib.models.linear.tapered import _regularised_modes
from VirtualChimaeraLib.models.settings import Run
from VirtualChimaeraLib.sampling.shapes import ShapeMaker
from VirtualChimaeraLib.workflows.training import members_of, settings_for, subjects_of


def load(studies):
    members = members_of(studies, include_review=False)
    run = Run(settings_for(members, "default", 0, None, None))
    subjects, sources = subjects_of(members, run.settings), [str(study.path) for study, _ in members]
    truths = np.array([RealShape(subject.id, *study.positions(subject)) for study, subject in members])
    return subjects, truths, assign_folds(subjects, sources, 0), np.array(sources), run


def completion(name, studies):
    """Atria and aorta from the ventricles. The mean shape gets the same chance: it is fitted to them, size included."""
    subjects, truths, folds, _, run = load(studies)
    layout, atlas, rows = subjects.layout, subjects.layout.atlas, []
    ventricles = np.isin(np.arange(len(atlas.mesh.points)), [*atlas.part_vertices["lv"], *atlas.part_vertices["rv"]])
    in_ventricles = np.arange(len(layout.vertices)) < layout.rows["rv"].stop
    for fold in range(FOLDS):
        generator = TaperedGenerator.train(subjects[folds != fold], run)
        mean = ShapeMaker(generator, None).welded(np.zeros(generator.size))
        for index in np.flatnonzero((folds == fold) & subjects.complete):
            truth = truths[index]
            seen, hidden = truth.observed & ventricles, truth.observed & ~ventricles
            found = complete(
                generator, subjects.points[index], subjects.observed[index] & in_ventricles, 0, np.random.default_rng(0)
            )
            errors = np.linalg.norm(untangler_of(atlas)(found.likeliest) - truth.points, axis=1)[hidden]
            baseline = np.linalg.norm(Similarity.between(mean[seen], truth.points[seen])(mean) - truth.points, axis=1)[
                hidden
            ]
            rows.append([errors.mean(), baseline.mean(), (errors < found.uncertainty_mm[hidden]).mean()])
    error, baseline, inside = np.mean(rows, axis=0)
    report(name, subjects=len(rows), error_mm=error, mean_shape_mm=baseline, ratio=error / baseline, inside_90=inside)


def gain_from_partial_subjects(whole, partial):
    subjects, truths, folds, sources, run = load([whole, partial])
    is_partial = sources == sources[-1]

    def errors(generator, chosen):
        found = generalisation(ShapeMaker(generator, None), truths[chosen])
        return [row[0] for part in ("lv", "rv") for row in found[part].values()]

    before = np.mean(errors(TaperedGenerator.train(subjects[~is_partial], run), is_partial))
    unseen = [is_partial & (folds == fold) for fold in range(FOLDS)]
    after = np.mean([error for own in unseen for error in errors(TaperedGenerator.train(subjects[~own], run), own)])
    report(
        "ventricles of unseen ACDC subjects", without_mm=before, with_mm=after, lower_percent=100 * (1 - after / before)
    )


def without_covariance(ours):
    """The control: the same mean, and a code of the same size that holds only a size and smooth fields."""
    space = space_of(ours.layout, ours.landmarks)
    size_alone = space.size_weight * np.linalg.norm(ours.gaussian.sizes) * np.eye(space.reference.size + 1)[-1:]
    mean = space.vector(ours.gaussian.mean, np.exp(ours.gaussian.log_size))
    gaussian = space.gaussian(mean, _regularised_modes(space, size_alone, subjects=1))
    return TaperedGenerator(ours.layout, ours.landmarks, gaussian)


def code_sizes(name, studies):
    subjects, truths, folds, _, run = load(studies)
    errors = {"pca": [], "tapered_at_its_size": [], "tapered": [], "control": []}
    for fold in range(FOLDS):
        pca, ours = (kind.train(subjects[folds != fold], run) for kind in (PcaGenerator, TaperedGenerator))
        cut = TaperedGenerator(ours.layout, ours.landmarks, ours.gaussian, pca.size)
        unseen = truths[(folds == fold) & subjects.complete]
        for own, generator in zip(errors.values(), (pca, cut, ours, without_covariance(ours)), strict=True):
            own += [row[0] for row in generalisation(ShapeMaker(generator, None), unseen, f1=False)["whole"].values()]
    report(
        name,
        pca_mm=np.mean(errors["pca"]),
        **{key: np.mean(own) / np.mean(errors["pca"]) for key, own in errors.items()},
    )


if __name__ == "__main__":
    code_sizes("whole-heart error over pca's, Rodero", sys.argv[1:2])
    code_sizes("whole-heart error over pca's, mixture", sys.argv[1:])
    completion("completion, Rodero", sys.argv[1:2])
    completion("completion, mixture", sys.argv[1:])
    gain_from_partial_subjects(*sys.argv[1:3])

"""Measures of a model that a larger code cannot win, on folds of the real studies."""

import numpy as np
from common import WORK
from real_studies import study_of
from scipy.stats import rankdata

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.geometry.similarity import Similarity
from VirtualChimaeraLib.runtime.progress import silent
from VirtualChimaeraLib.workflows.planning import Plan
from VirtualChimaeraLib.workflows.requesting import make_request

FOLDS, _COMPONENTS, _RIDGE = 3, 10, 30.0


def fold_models(names, generator):
    """Each fold's model, and the (study, subject) pairs that it has not seen. Every group is spread evenly."""
    studies = [study_of(name).save(WORK / f"{name} fold", overwrite=True) for name in names]
    ordered = [sorted(study.usable(), key=lambda s: str(s.covariates.get("group"))) for study in studies]
    for fold in range(FOLDS):
        for study, subjects in zip(studies, ordered, strict=True):
            study.exclude(subject.id for subject in subjects[fold::FOLDS])
        unseen = [
            (study, own) for study, subjects in zip(studies, ordered, strict=True) for own in subjects[fold::FOLDS]
        ]
        yield vc.train(studies, generator=generator, progress=silent), unseen


def drawn_hearts(model, where, count, sampling="space-filling"):
    """As `generate` would write them."""
    (mixture,) = Plan(model, make_request(model, None, hearts=count, where=where)).mixtures
    return [mixture.drawer_for(0, index).draw(0, index, sampling).points for index in range(count)]


def completion_errors(model, unseen):
    """Of the atria and the aorta of each whole heart, completed from its ventricles."""
    atlas = model.atlas
    ventricles = np.isin(np.arange(len(atlas.mesh.points)), [*atlas.part_vertices["lv"], *atlas.part_vertices["rv"]])
    for study in dict.fromkeys(study for study, subject in unseen if len(subject.parts) == 5):
        subjects = [subject for own, subject in unseen if own is study]
        whole = model.complete(study, parts="lv,rv", subjects=[own.id for own in subjects], progress=silent)
        for subject in subjects:
            points, observed = study.positions(subject)
            yield np.linalg.norm(atlas.unmirrored(whole[subject.id]) - points, axis=1)[observed & ~ventricles].mean()


def telling_apart(model, unseen, source, count=100):
    """The AUC of a ridge classifier of drawn against unseen real hearts, each scored by one that has not seen it.

    It reads the measurements that the source shows, the principal components of its observed surfaces, and the
    squares of both, which tell a wrong spread.
    """
    atlas, ruler = model.atlas, ruler_of(model.atlas)
    fits = [study.positions(subject) for study, subject in unseen if subject.source == source]
    seen = np.mean([observed for _, observed in fits], axis=0) > 0.75
    shapes = np.array([*(points for points, _ in fits), *drawn_hearts(model, {"source": source}, count, "population")])
    measured = np.log([list(ruler.measure(points, ruler.shown_by(seen)).values()) for points in shapes])
    probes = atlas.landmarks[seen[atlas.landmarks]]
    forms = Similarity.between(shapes[:, probes], atlas.mesh.points[probes])(shapes[:, probes]).reshape(len(shapes), -1)
    features = _standard(np.hstack([measured, np.linalg.svd(forms - forms.mean(axis=0), False)[0][:, :_COMPONENTS]]))
    features, is_real = _standard(np.hstack([features, features**2])), np.arange(len(shapes)) < len(fits)

    # Pairs are left out together, so that every classifier is trained on the same balance.
    wins, rng = [], np.random.default_rng(0)
    for pair in zip(np.resize(np.flatnonzero(is_real), 400), rng.choice(np.flatnonzero(~is_real), 400), strict=True):
        known = np.setdiff1d(np.arange(len(shapes)), pair)
        own = features[known] - features[known].mean(axis=0)
        weights = np.linalg.solve(own.T @ own + _RIDGE * np.eye(own.shape[1]), own.T @ is_real[known])
        wins.append(rankdata(features[list(pair)] @ weights)[0] - 1)
    return float(np.mean(wins))


def _standard(values):
    return (values - values.mean(axis=0)) / values.std(axis=0)

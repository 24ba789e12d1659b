"""One fold of the paper's experiment: every method trained on the other folds, and measured on this one."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ..models.composition.composer import Composer
from ..models.composition.seams import rigidly_aligned
from ..models.interface import Generator, generator_class
from ..models.linear.generators import TaperedGenerator
from ..models.parts import LEAST_SUBJECTS, TrainingShapes
from ..models.settings import Run
from ..runtime.arrays import Array
from ..runtime.files import replacing
from ..runtime.progress import Update
from ..sampling.shapes import ShapeMaker
from .trial import RealShape, generalisation, sampled, seam_gaps

FOLDS = 3
COMPLETE_SHARE = 122 / 422  # of the paper's training subjects
METHODS = (
    "pca",
    *(f"{name} {data}" for name in ("dependent", "independent", "tapered") for data in ("complete", "partial")),
)
AT_PCA_SIZE = "tapered partial, at pca's size"
SEAMS = "seams"


def assign_folds(subjects: TrainingShapes, sources: Sequence[str], seed: int) -> Array:
    """Each subject's fold, with every source and every set of parts spread evenly."""
    order = np.random.default_rng(seed).permutation(len(subjects))
    kinds = [(source, shown.tobytes()) for source, shown in zip(sources, subjects.parts_shown, strict=True)]
    return np.argsort(sorted(order, key=kinds.__getitem__)) % FOLDS


def with_emulated_gaps(subjects: TrainingShapes, seed: int) -> TrainingShapes:
    """The paper's partial overlap: 29% stay complete, and each of the others keeps one part."""
    order, observed = np.random.default_rng(seed).permutation(len(subjects)), subjects.observed.copy()
    spans = list(subjects.layout.rows.values())
    for rank, index in enumerate(order[max(round(COMPLETE_SHARE * len(subjects)), LEAST_SUBJECTS) :]):
        kept = spans[rank % len(spans)]
        observed[index, : kept.start] = observed[index, kept.stop :] = False
    return TrainingShapes(subjects.layout, subjects.points, observed)


def run_fold(
    known: TrainingShapes, truths: Sequence[RealShape], samples: int, run: Run, folder: Path
) -> dict[str, Any]:
    """Results by method. Each is kept in `folder` as it is finished, and not made again."""
    seed, layout = run.settings.seed, known.layout
    data = {
        "complete": known[known.complete],
        "partial": with_emulated_gaps(known, seed) if known.complete.all() else known,
    }

    @cache
    def generator(method: str) -> Generator:
        name, _, kind = method.partition(" ")
        return generator_class(name).train(data[kind or "complete"], run.within(method))

    @cache
    def composer() -> Composer:
        """As in the paper, one serves all methods, fine-tuned on the independent generator of complete data."""
        return Composer.trained(generator("independent complete"), data["complete"], run.within(SEAMS))

    def maker(of: Generator) -> ShapeMaker:
        return ShapeMaker(of, partial(rigidly_aligned, layout) if of.assembled else composer().compose)

    def trial(method: str) -> dict[str, Any]:
        shapes = maker(generator(method))
        return {
            "size": shapes.generator.size,
            "generalisation": generalisation(shapes, truths),
            **sampled(shapes, truths, samples, seed),
        }

    def at_pca_size() -> dict[str, Any]:
        ours = generator("tapered partial")
        assert isinstance(ours, TaperedGenerator)
        small = TaperedGenerator(layout, ours.landmarks, ours.gaussian, generator("pca").size)
        return {"size": small.size, "generalisation": generalisation(maker(small), truths)}

    def seams() -> dict[str, Any]:
        source, rng = generator("independent complete"), np.random.default_rng(seed)
        unseen = TrainingShapes.of(layout, ((truth.points, truth.observed) for truth in truths))
        codes = {
            "reconstructed": source.encode(unseen[unseen.complete]),
            "drawn": rng.uniform(-2, 2, (samples, source.size)),
        }
        return {kind: seam_gaps(source, composer().stages, own) for kind, own in codes.items()}

    tasks: dict[str, Callable[[], dict[str, Any]]] = {method: partial(trial, method) for method in METHODS}
    results = {}
    folder.mkdir(exist_ok=True)
    for number, (name, task) in enumerate((tasks | {AT_PCA_SIZE: at_pca_size, SEAMS: seams}).items()):
        if not (file := folder / f"{number}.json").is_file():
            run.progress(Update(f"{folder.name}: {name}"))
            text = json.dumps(task())
            with replacing(file) as draft:
                draft.write_text(text, encoding="utf-8")
        results[name] = json.loads(file.read_bytes())
    return results

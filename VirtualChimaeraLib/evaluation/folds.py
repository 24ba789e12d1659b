"""One fold of the paper's experiment: every method trained on the other folds, and measured on this one."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import count
from pathlib import Path

import numpy as np

from ..models.composition.composer import Composer
from ..models.composition.seams import rigidly_aligned
from ..models.interface import Generator, generator_class
from ..models.linear.generators import TaperedGenerator
from ..models.parts import LEAST_SUBJECTS, TrainingShapes
from ..models.settings import Run
from ..runtime.archive import unpacking
from ..runtime.arrays import Indices
from ..runtime.files import replacing
from ..runtime.progress import Update
from ..runtime.records import from_json, to_json
from ..sampling.coordinates import SAMPLINGS
from ..sampling.shapes import ShapeMaker
from .results import FoldResult, MethodResult, SeamResult
from .trial import RealShape, generalisation, on_layout, sampled, seam_gaps

FOLDS = 3
COMPLETE_SHARE = 122 / 422  # of the paper's training subjects

# A method is a generator, and the subjects that it learns from. The order numbers a fold's files.
BASELINE = "pca"
METHODS = (
    BASELINE,
    "dependent complete",
    "dependent partial",
    "independent complete",
    "independent partial",
    "tapered complete",
    "tapered partial",
)
AT_PCA_SIZE = "tapered partial, at pca's size"
_SEAMS = "seams"
_COMPOSED_METHOD = "independent complete"  # on whose parts the composition networks are fine-tuned and measured


def assign_folds(subjects: TrainingShapes, sources: Sequence[str], seed: int) -> Indices:
    """Each subject's fold, with every source and every set of parts spread evenly."""
    shuffled = np.random.default_rng(seed).permutation(len(subjects))
    kinds = [(source, shown.tobytes()) for source, shown in zip(sources, subjects.parts_shown, strict=True)]
    by_kind = sorted(shuffled, key=lambda index: kinds[index])
    ranks = np.argsort(by_kind)
    return ranks % FOLDS


def with_emulated_gaps(subjects: TrainingShapes, seed: int) -> TrainingShapes:
    """The paper's partial overlap: 29% stay complete, and each of the others keeps one part."""
    shuffled = np.random.default_rng(seed).permutation(len(subjects))
    complete_count = max(round(COMPLETE_SHARE * len(subjects)), LEAST_SUBJECTS)
    part_rows = list(subjects.layout.rows.values())
    observed = subjects.observed.copy()
    for rank, index in enumerate(shuffled[complete_count:]):
        kept = part_rows[rank % len(part_rows)]
        observed[index, : kept.start] = False
        observed[index, kept.stop :] = False
    return TrainingShapes(subjects.layout, subjects.points, observed)


def run_fold(known: TrainingShapes, truths: Sequence[RealShape], samples: int, run: Run, folder: Path) -> FoldResult:
    """Train on `known` and measure on `truths`. Each result is kept in `folder` once finished, and not made again."""
    fold = _Fold(known, truths, samples, run)
    file_numbers = count()
    folder.mkdir(exist_ok=True)

    def kept[Result](kind: type[Result], name: str, make: Callable[[], Result]) -> Result:
        file = folder / f"{next(file_numbers)}.json"
        if not file.is_file():
            run.progress(Update(f"{folder.name}: {name}"))
            text = json.dumps(to_json(make()))
            with replacing(file) as draft:
                draft.write_text(text, encoding="utf-8")
        with unpacking(file, "result", ValueError):
            return from_json(kind, json.loads(file.read_bytes()))

    methods = {}
    for method in METHODS:
        methods[method] = kept(MethodResult, method, partial(fold.trial, method))
    methods[AT_PCA_SIZE] = kept(MethodResult, AT_PCA_SIZE, fold.trial_at_pca_size)
    seams = kept(SeamResult, _SEAMS, fold.seams)
    return FoldResult(methods, seams)


class _Fold:
    """It trains each generator when that is first needed, so a resumed experiment trains no more than it must."""

    def __init__(self, known: TrainingShapes, truths: Sequence[RealShape], samples: int, run: Run) -> None:
        self._truths = truths
        self._samples = samples
        self._run = run
        self._seed = run.settings.seed
        self._layout = known.layout
        self._subjects = {
            "complete": known[known.complete],
            "partial": with_emulated_gaps(known, self._seed) if known.complete.all() else known,
        }
        self._generators: dict[str, Generator] = {}

    def trial(self, method: str) -> MethodResult:
        maker = self._maker(self._generator(method))
        draw = partial(sampled, maker, self._truths, count=self._samples, seed=self._seed)
        return MethodResult(
            size=maker.generator.size,
            generalisation=generalisation(maker, self._truths),
            population=draw("population"),
            uniform=draw("uniform"),
        )

    def trial_at_pca_size(self) -> MethodResult:
        """A longer code reconstructs better whatever its modes are, so this is the fair comparison."""
        tapered = self._generator("tapered partial")
        assert isinstance(tapered, TaperedGenerator)
        pca_size = self._generator(BASELINE).size
        shortened = TaperedGenerator(self._layout, tapered.landmarks, tapered.gaussian, pca_size)
        return MethodResult(shortened.size, generalisation(self._maker(shortened), self._truths))

    def seams(self) -> SeamResult:
        generator = self._generator(_COMPOSED_METHOD)
        unseen = on_layout(self._layout, self._truths)
        subject_codes = generator.encode(unseen[unseen.complete])
        rng = np.random.default_rng(self._seed)
        draw_code = SAMPLINGS["uniform"]
        drawn_codes = np.array([draw_code(self._seed, index, rng, generator.size) for index in range(self._samples)])
        return SeamResult(
            reconstructed=seam_gaps(generator, self._composer.stages, subject_codes),
            drawn=seam_gaps(generator, self._composer.stages, drawn_codes),
        )

    def _generator(self, method: str) -> Generator:
        if method not in self._generators:
            name, _, data = method.partition(" ")
            subjects = self._subjects[data or "complete"]
            self._generators[method] = generator_class(name).train(subjects, self._run.within(method))
        return self._generators[method]

    @cached_property
    def _composer(self) -> Composer:
        """As in the paper, one serves all methods."""
        generator = self._generator(_COMPOSED_METHOD)
        return Composer.trained(generator, self._subjects["complete"], self._run.within(_SEAMS))

    def _maker(self, generator: Generator) -> ShapeMaker[Generator]:
        if generator.assembled:
            return ShapeMaker(generator, partial(rigidly_aligned, self._layout))
        return ShapeMaker(generator, self._composer.compose)

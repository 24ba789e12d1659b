"""`auto`: choosing a generator on held-out subjects."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from ..runtime.progress import Update
from .interface import generator_class
from .parts import LEAST_SUBJECTS, TrainingShapes, part_errors_mm
from .settings import Run

NETWORK_SUBJECTS = 100  # With fewer, the networks are too far behind to be worth minutes of trial.
_HELD_OUT_SHARE = 0.25  # of the subjects
_MOST_HELD_OUT = 40  # subjects
_TRIAL_STEPS = 0.3  # of the full schedule


def choose_generator(subjects: TrainingShapes, run: Run) -> tuple[str, str]:
    """The name of the generator that best reconstructs subjects it has not seen, and a sentence that says why."""
    held_out_share = min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(subjects))
    held_out = subjects.held_out(held_out_share, run.settings.seed)
    known = subjects[~held_out]
    unseen = subjects[held_out]

    names, exclusions = _contenders(subjects, known)
    if len(names) == 1 or len(unseen) == 0:
        return "tapered", f"Chose tapered without a trial: {'; '.join(exclusions)}."

    errors_mm = _trial_errors_mm(names, known, unseen, run)
    ranking = sorted(names, key=lambda name: errors_mm[name])
    winner = ranking[0]
    scores = ", ".join(f"{name} {errors_mm[name]:.2f} mm" for name in ranking)
    details = "; ".join([scores, *exclusions])
    return winner, f"Chose {winner}, which best reconstructs {len(unseen)} held-out subjects: {details}."


def _contenders(subjects: TrainingShapes, known: TrainingShapes) -> tuple[list[str], list[str]]:
    """The generators that are worth a trial, and why the others are not."""
    names = ["tapered"]
    exclusions = []
    if known.complete.sum() >= LEAST_SUBJECTS:
        names.append("pca")
    else:
        exclusions.append("pca needs more complete subjects")

    subjects_by_part = subjects.parts_shown.sum(axis=0)
    if len(subjects) < NETWORK_SUBJECTS:
        exclusions.append(f"the networks compete from {NETWORK_SUBJECTS} subjects on")
    elif subjects_by_part.min() < LEAST_SUBJECTS:
        exclusions.append("the networks compete only if every part is shown")
    elif find_spec("torch") is None:
        exclusions.append("the networks need PyTorch")
    else:
        names += ["independent", "dependent"]
    return names, exclusions


def _trial_errors_mm(names: list[str], known: TrainingShapes, unseen: TrainingShapes, run: Run) -> dict[str, float]:
    """How well each generator reconstructs the `unseen` subjects, after a short training on the `known` ones."""
    steps = max(round(_TRIAL_STEPS * run.settings.generator.steps), 1)
    trial = replace(run.within("trial"), settings=run.settings.with_steps(steps))
    errors_mm = {}
    for name in names:
        run.progress(Update(f"Trying {name}", is_passing=True))
        generator = generator_class(name).train(known, trial)
        reconstructed = generator.decode(generator.encode(unseen))
        errors_mm[name] = float(np.nanmean(part_errors_mm(unseen, reconstructed)))
    return errors_mm

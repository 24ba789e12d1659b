"""`auto`: choosing a generator on held-out subjects."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from ..runtime.progress import Update
from .interface import Generator, generator_class
from .parts import LEAST_SUBJECTS, TrainingShapes, part_errors_mm
from .settings import Run

NETWORK_SUBJECTS = 100  # with fewer, the networks are too far behind to be worth minutes of trial
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.25, 40
_TRIAL_STEPS = 0.3  # of the full schedule


def choose_generator(subjects: TrainingShapes, run: Run) -> tuple[str, str]:
    """The name of the generator that best reconstructs subjects it has not seen, and a sentence that says why."""
    held_out = subjects.held_out(min(_HELD_OUT_SHARE, _MOST_HELD_OUT / len(subjects)), run.settings.seed)
    known, unseen = subjects[~held_out], subjects[held_out]
    names, left_out = ["tapered"], []
    if known.complete.sum() >= LEAST_SUBJECTS:
        names.append("pca")
    else:
        left_out.append("pca needs more complete subjects")
    if len(subjects) < NETWORK_SUBJECTS:
        left_out.append(f"the networks compete from {NETWORK_SUBJECTS} subjects on")
    elif subjects.parts_shown.sum(axis=0).min() < LEAST_SUBJECTS:
        left_out.append("the networks compete only if every part is shown")
    elif find_spec("torch") is None:
        left_out.append("the networks need PyTorch")
    else:
        names += ["independent", "dependent"]
    if len(names) == 1 or not len(unseen):
        return "tapered", f"Chose tapered without a trial: {'; '.join(left_out)}."

    steps = max(round(_TRIAL_STEPS * run.settings.generator.steps), 1)
    trial, errors = replace(run.within("trial"), settings=run.settings.with_steps(steps)), {}
    for name in names:
        run.progress(Update(f"Trying {name}"))
        errors[name] = _error_mm(generator_class(name).train(known, trial), unseen)
    ranking = sorted(errors, key=errors.__getitem__)
    scores = ", ".join(f"{name} {errors[name]:.2f} mm" for name in ranking)
    notes = "".join(f"; {note}" for note in left_out)
    return ranking[0], f"Chose {ranking[0]}, which best reconstructs {len(unseen)} held-out subjects: {scores}{notes}."


def _error_mm(generator: Generator, subjects: TrainingShapes) -> float:
    return float(np.nanmean(part_errors_mm(subjects, generator.decode(generator.encode(subjects)))))

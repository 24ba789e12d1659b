"""How soon the independent generator is as good as the paper's schedule: python Testing/Benchmarks/time_to_error.py

The paper's schedule runs on our convolution, which takes about an hour; an argument gives its error in mm from an
earlier run instead. Its cost on stock ChebConv is its steps times a measured step. Errors are of the encoders' codes,
unrefined, on a fifth of the subjects that neither has seen.
"""

import sys
import time

import numpy as np
import torch
from common import WORK, mixed_study, report
from training_step import compare

from VirtualChimaeraLib.models.networks.autoencoders import IndependentGenerator
from VirtualChimaeraLib.models.parts import PartExamples, PartFrame, TrainingShapes, part_errors_mm
from VirtualChimaeraLib.models.settings import Run
from VirtualChimaeraLib.workflows.training import members_of, settings_for, subjects_of


def error_mm(rows, unseen, coarse):
    """Over the rows that the `coarse` layout has, so that both resolutions are judged on the same vertices."""
    shared = np.concatenate(
        [np.isin(unseen.layout.vertices[own], coarse.vertices[coarse.rows[p]]) for p, own in unseen.layout.rows.items()]
    )
    return np.nanmean(part_errors_mm(TrainingShapes(unseen.layout, unseen.points, unseen.observed & shared), rows))


def reconstructed(generator, unseen):
    plain = IndependentGenerator.from_arrays(generator.layout, generator.arrays() | {"refine": np.array(False)})
    return plain.decode(plain.encode(unseen))


def main(target=None):
    members = members_of(mixed_study(), include_review=False)
    default = settings_for(members, "default", 0, None, None)
    coarse = subjects_of(members, default)
    held_out = coarse.held_out(0.2, 0)
    known = [member for member, unseen in zip(members, held_out, strict=True) if not unseen]
    paper = settings_for(known, "paper", 0, None, None)
    if target is None:
        fine = subjects_of(members, paper)
        trained = IndependentGenerator.train(fine[~held_out], Run(paper, "cpu", checkpoints=WORK / "paper preset"))
        target = error_mm(reconstructed(trained, fine[held_out]), fine[held_out], coarse.layout)
    frames = {part: PartFrame(coarse.layout, part) for part in coarse.layout.rows}
    mean = np.concatenate(
        [f.points + PartExamples.of(coarse[~held_out], p, f).offsets.mean(0) for p, f in frames.items()]
    )
    mean_mm = error_mm(np.broadcast_to(mean, coarse.points[held_out].shape), coarse[held_out], coarse.layout)
    report("paper preset", subjects=len(known), steps=paper.generator.steps, error_mm=target, mean_shape_mm=mean_mm)

    torch.set_num_threads(1)
    stock_s = paper.generator.steps * compare("independent", "cpu", rounds=3, resolution=paper.resolution)["stock"]
    for steps in (200, 400, 800, 1500):
        started = time.perf_counter()
        ours = IndependentGenerator.train(coarse[~held_out], Run(default.with_steps(steps), "cpu"))
        took = time.perf_counter() - started
        error = error_mm(reconstructed(ours, coarse[held_out]), coarse[held_out], coarse.layout)
        report("default preset", steps=steps, error_mm=error, seconds=took, stock_s=stock_s, ratio=stock_s / took)
        if error <= target:
            break


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

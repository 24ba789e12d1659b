"""One training step of the shipped independent generator, against the same networks on stock ChebConv.

python Testing/Benchmarks/training_step.py [--threads N] [--device cuda] [--generator dependent]
"""

import argparse
import copy
import json
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[2]))
import VirtualChimaeraLib as vc
from Testing.stock_network import on_stock_layers
from VirtualChimaeraLib.generators.batches import Batches
from VirtualChimaeraLib.generators.interface import generator_class
from VirtualChimaeraLib.generators.parts import PartExamples, PartFrame, Subjects
from VirtualChimaeraLib.networks.training import make_optimiser, take_step

BATCH, SUBJECTS, ROUNDS = 16, 19, 7


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="training uses one")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--generator", default="independent", choices=["independent", "dependent"])
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    source = vc.load_model().generator
    layout, points = source.layout, source.decode(np.random.default_rng(0).standard_normal((SUBJECTS, source.size)))
    subjects, batches = Subjects(layout, points, np.ones(points.shape[:2], bool)), {}
    for part in layout.rows:
        frame = PartFrame(layout, part)
        batches[part] = Batches(PartExamples.of(subjects, part, frame), subjects.showing(part), frame, options.device)
    usable = torch.ones(SUBJECTS, dtype=torch.bool, device=options.device)
    tuned = generator_class(options.generator).NETWORKS(layout)
    networks = {"stock": on_stock_layers(copy.deepcopy(tuned)).to(options.device), "tuned": tuned.to(options.device)}
    optimisers = {name: make_optimiser(network, 1e-4) for name, network in networks.items()}

    seconds, first_losses = {name: [] for name in networks}, {}
    for step in range(1 + ROUNDS):  # in turns, so that a busy machine slows both alike
        for name, network in networks.items():
            torch.manual_seed(step)
            started = time.perf_counter()
            loss = take_step(optimisers[name], network.losses(batches, usable, BATCH, True, 1.0)).item()
            seconds[name].append(time.perf_counter() - started)
            first_losses.setdefault(name, loss)
    assert abs(first_losses["stock"] / first_losses["tuned"] - 1) < 1e-3, first_losses
    medians = {f"{name}_s": round(statistics.median(times[1:]), 4) for name, times in seconds.items()}
    ratio = round(medians["stock_s"] / medians["tuned_s"], 2)
    print(json.dumps({**vars(options), "batch": BATCH, "rows": len(layout.vertices), **medians, "ratio": ratio}))


if __name__ == "__main__":
    main()

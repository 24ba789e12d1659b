"""One training step of each shipped network, against the same network on stock ChebConv.

python Testing/Benchmarks/training_step.py [--threads N] [--device cuda]

On a GPU it also tries TF32 products and a captured CUDA graph, neither of which training uses.
"""

import argparse
import copy
from contextlib import nullcontext

import numpy as np
import torch
from common import report, seconds

from Testing.stock_network import on_stock_layers
from Testing.training_cases import NETWORKS, training_case
from VirtualChimaeraLib.models.networks.optimising import make_optimiser, take_step
from VirtualChimaeraLib.models.networks.side_by_side import parts_at_once

BATCH, ROUNDS = 16, 5


def compare(name, device, rounds=ROUNDS, **options):
    """Median seconds of a step. The two take turns, so that a busy machine slows both alike."""
    tuned, loss = training_case(name, device, **options)
    networks = {"stock": on_stock_layers(copy.deepcopy(tuned)).to(device), "ours": tuned}
    optimisers = {kind: make_optimiser(network, 1e-4) for kind, network in networks.items()}
    times, losses = ({kind: [] for kind in networks} for _ in range(2))

    def step(kind):
        losses[kind].append(take_step(optimisers[kind], lambda: loss(networks[kind], BATCH)).item())

    for number in range(1 + rounds):
        for kind in networks:
            torch.manual_seed(number)
            with parts_at_once(stack=device == "cuda") if kind == "ours" else nullcontext():
                times[kind].append(seconds(step, kind))
    np.testing.assert_allclose(losses["ours"][:2], losses["stock"][:2], rtol=2e-3)
    return {kind: float(np.median(own[1:])) for kind, own in times.items()}


@parts_at_once(stack=True)
def gpu_variants(name):
    network, loss = training_case(name, "cuda")
    optimiser = torch.optim.Adam(network.parameters(), 1e-4, fused=True, capturable=True)

    def step():
        take_step(optimiser, lambda: loss(network, BATCH))

    def timed(action):
        return np.median([seconds(lambda: (action(), torch.cuda.synchronize())) for _ in range(20)])

    with torch.cuda.stream(torch.cuda.Stream()):  # capturing needs a warm-up on a stream of its own
        plain = timed(step)
        torch.backends.cuda.matmul.allow_tf32 = True
        mixed = timed(step)
        torch.backends.cuda.matmul.allow_tf32 = False
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        step()
    report(f"{name}, variants", plain_s=plain, tf32_s=mixed, graph_s=timed(graph.replay))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    for name in NETWORKS:
        took = compare(name, options.device)
        report(name, **vars(options), stock_s=took["stock"], ours_s=took["ours"], ratio=took["stock"] / took["ours"])
    for name in NETWORKS * (options.device == "cuda"):
        gpu_variants(name)

"""The optimisation loop that every network shares."""

import math
from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from ..runtime.progress import Meter, Progress

_WARM_UP = 0.03  # of the steps
_REPORT_EVERY = 10  # reading the loss makes the host wait for a GPU

# Given the share of training done, yields losses whose graphs are separate.
Losses = Callable[[float], Iterable[Tensor]]


def make_optimiser(network: nn.Module, rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), rate, betas=(0.9, 0.99), foreach=True)


def take_step(optimiser: torch.optim.Optimizer, losses: Iterable[Tensor]) -> Tensor:
    """One update. Each loss goes backward at once, while its activations are still in the cache."""
    optimiser.zero_grad()
    values = []
    for loss in losses:
        loss.backward()
        values.append(loss.detach())
    optimiser.step()
    return torch.stack(values).mean()


def optimise(network: nn.Module, losses: Losses, steps: int, rate: float, title: str, progress: Progress) -> None:
    """Adam, with a short warm-up and then a cosine decay of the learning rate."""
    optimiser = make_optimiser(network, rate)
    meter = Meter(title, steps, progress)
    shown = 0.0
    for step in range(steps):
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = rate * min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
        loss = take_step(optimiser, losses(done))
        if step % _REPORT_EVERY == 0 or step == steps - 1:
            shown = loss.item()
        meter.advance(loss=shown)

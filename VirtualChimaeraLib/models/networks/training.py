"""The optimisation loop that every network shares."""

import math
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from ...runtime.archive import read_archive, write_archive
from ...runtime.arrays import Array
from ...runtime.errors import InputError
from ...runtime.progress import Meter, Progress, Update
from .side_by_side import parts_at_once
from .weights import seeded

_WARM_UP = 0.03  # of the steps
_REPORT_EVERY = 10  # reading the loss makes the host wait for a GPU
_CHECKS, _PATIENCE = 20, 6
CHECKPOINT_EVERY_S = 20.0

Loss = Callable[[float, int], Tensor]  # given the share of training done, and the size of a batch


def make_optimiser(network: nn.Module, rate: float) -> torch.optim.Optimizer:
    fused = next(network.parameters()).is_cuda or torch.__version__ >= "2.4"  # which brought it to the CPU
    return torch.optim.Adam(network.parameters(), rate, betas=(0.9, 0.99), fused=fused, foreach=not fused)


def take_step(optimiser: torch.optim.Optimizer, loss: Callable[[], Tensor]) -> Tensor:
    """One update. Nothing in it makes the host wait for a GPU."""
    optimiser.zero_grad()
    (value := loss()).backward()
    optimiser.step()
    return value.detach()


@dataclass(frozen=True)
class Training:
    title: str
    steps: int
    batch: int
    rate: float
    anneal: bool  # a short warm-up and a cosine decay, instead of a constant rate
    seed: int
    progress: Progress
    checkpoint: Path | None

    def run(self, network: nn.Module, loss: Loss, validation: Callable[[], float] | None = None) -> None:
        """With `validation`, stop once it no longer improves, and leave the network at its best."""
        state, shown, saved_at = _State(network, self.rate, self.batch), 0.0, time.monotonic()
        if self.checkpoint and self.checkpoint.is_file():
            state.load(self.checkpoint)
            self.progress(Update(f"{self.title}: resuming after step {state.step}"))
        meter = Meter(self.title, self.steps, self.progress, done=state.step)
        with seeded(0), parts_at_once(stack=state.device.type == "cuda"):
            while state.step < self.steps and state.stale_checks < _PATIENCE:
                # Each step has its own seed, so a resumed run repeats an unbroken one.
                torch.manual_seed(zlib.crc32(f"{self.seed} {self.title} {state.step}".encode()))
                done = (state.step + 0.5) / self.steps
                if self.anneal:
                    share = min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2
                    state.optimiser.param_groups[0]["lr"] = self.rate * share
                try:
                    value = take_step(state.optimiser, partial(loss, done, state.batch))
                except torch.cuda.OutOfMemoryError:
                    self._shrink(state)
                    continue
                state.step += 1
                state.losses += value
                if validation and (self.steps - state.step) % math.ceil(self.steps / _CHECKS) == 0:
                    with torch.no_grad():
                        state.note(validation())
                if self.checkpoint and time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                    self._check(state)
                    state.save(self.checkpoint)
                    saved_at = time.monotonic()
                if not shown or state.step % _REPORT_EVERY == 0:
                    shown = value.item()
                    if not math.isfinite(state.losses.item()):
                        self._check(state)
                meter.advance(loss=shown)
        self._check(state)
        if state.step < self.steps:
            self.progress(Update(f"{self.title}: stopped after step {state.step}, as held-out subjects gained no more"))
        if self.checkpoint:
            state.save(self.checkpoint)
        if math.isfinite(state.least_error):
            network.load_state_dict(state.best)

    def _check(self, state: "_State") -> None:
        if not state.is_finite():
            raise InputError(
                f"{self.title}: the loss or the weights were no longer finite by step {state.step}, so training "
                "stopped. Try another seed, or the tapered generator."
            )

    def _shrink(self, state: "_State") -> None:
        if state.batch == 1:
            raise InputError("The GPU cannot hold even one subject. Lower the resolution, or train on the CPU.")
        state.batch //= 2
        self.progress(Update(f"{self.title}: the GPU's memory is full, so batches shrink to {state.batch}"))


class _State:
    """All that a checkpoint must hold."""

    _MOMENTS = ("exp_avg", "exp_avg_sq")
    _COUNTERS = ("step", "batch", "stale_checks", "least_error")

    def __init__(self, network: nn.Module, rate: float, batch: int) -> None:
        self.parameters, self.optimiser = dict(network.named_parameters()), make_optimiser(network, rate)
        self.step, self.batch, self.stale_checks, self.least_error = 0, batch, 0, math.inf
        self.best = self._snapshot()
        self.device = next(network.parameters()).device
        # One loss that is not finite spoils this sum for good, so a GPU need not be asked after every step.
        self.losses = torch.zeros((), device=self.device)

    def _snapshot(self) -> dict[str, Tensor]:
        return {name: parameter.detach().clone() for name, parameter in self.parameters.items()}

    def note(self, error: float) -> None:
        self.stale_checks += 1
        if error < self.least_error:
            self.stale_checks, self.least_error, self.best = 0, error, self._snapshot()

    def is_finite(self) -> bool:
        """Whether every loss so far was, and every weight is in the half precision of a model's file."""
        largest = nn.utils.parameters_to_vector(self.parameters.values()).detach().abs().max()
        return bool(self.losses.isfinite() & (largest <= torch.finfo(torch.float16).max))

    def save(self, path: Path) -> None:
        arrays: dict[str, Array] = {}
        for name, parameter in self.parameters.items():
            tensors = {moment: self.optimiser.state[parameter][moment] for moment in self._MOMENTS}
            tensors |= {"value": parameter.detach(), "best": self.best[name]}
            arrays |= {f"{kind}/{name}": tensor.cpu().numpy() for kind, tensor in tensors.items()}
        counters = {name: getattr(self, name) for name in self._COUNTERS}
        path.parent.mkdir(parents=True, exist_ok=True)
        write_archive(path, "checkpoint", counters, arrays, compress=False)

    def load(self, path: Path) -> None:
        counters, arrays = read_archive(path, "checkpoint")
        vars(self).update({name: counters[name] for name in self._COUNTERS})
        tensors = {key: torch.tensor(array, device=self.device) for key, array in arrays.items()}
        for name, parameter in self.parameters.items():
            parameter.data.copy_(tensors[f"value/{name}"])
            self.best[name] = tensors[f"best/{name}"]
            moments = {moment: tensors[f"{moment}/{name}"] for moment in self._MOMENTS}
            self.optimiser.state[parameter] = {"step": torch.tensor(float(self.step), device=self.device), **moments}

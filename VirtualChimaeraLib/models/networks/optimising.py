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
from ..settings import Run, Schedule
from .side_by_side import parts_at_once
from .weights import seeded

CHECKPOINT_EVERY_S = 20.0
_WARM_UP = 0.03  # of the steps
_REPORT_EVERY = 10  # steps. Reading the loss makes the host wait for a GPU.
_VALIDATIONS = 20  # in a whole training
_PATIENCE = 6  # validations in a row without a gain, after which training stops
_ADAM_BETAS = (0.9, 0.99)

Loss = Callable[[float, int], Tensor]  # It is given the share of training that is done, and the size of a batch.


def make_optimiser(network: nn.Module, rate: float) -> torch.optim.Optimizer:
    on_gpu = next(network.parameters()).is_cuda
    fused = on_gpu or torch.__version__ >= "2.4"  # That version brought the fused kernel to the CPU.
    return torch.optim.Adam(network.parameters(), rate, betas=_ADAM_BETAS, fused=fused, foreach=not fused)


def take_step(optimiser: torch.optim.Optimizer, loss: Callable[[], Tensor]) -> Tensor:
    """Makes one update and returns its loss. Nothing in it makes the host wait for a GPU."""
    optimiser.zero_grad()
    value = loss()
    value.backward()
    optimiser.step()
    return value.detach()


@dataclass(frozen=True)
class Training:
    """How one network is optimised."""

    title: str
    steps: int
    batch: int
    rate: float
    anneal: bool  # a short warm-up and a cosine decay, instead of a constant rate
    seed: int
    progress: Progress
    checkpoint: Path | None

    def run(self, network: nn.Module, loss: Loss, validation: Callable[[], float] | None = None) -> None:
        """With `validation`, this stops once that error no longer falls, and leaves the network at its best."""
        state = _State(network, self.rate, self.batch)
        if self.checkpoint and self.checkpoint.is_file():
            state.load(self.checkpoint)
            self._say(f"resuming after step {state.step}")

        with seeded(0), parts_at_once(stack=state.device.type == "cuda"):
            self._descend(state, loss, validation)

        self._require_finite(state)
        if state.step < self.steps:
            self._say(f"stopped after step {state.step}, as held-out subjects gained no more")
        if self.checkpoint:
            state.save(self.checkpoint)
        if math.isfinite(state.least_error):
            network.load_state_dict(state.best)

    def _descend(self, state: "_State", loss: Loss, validation: Callable[[], float] | None) -> None:
        meter = Meter(self.title, self.steps, self.progress, done=state.step)
        reported_loss = 0.0
        while state.step < self.steps and state.stale_checks < _PATIENCE:
            try:
                step_loss = self._step(state, loss)
            except torch.cuda.OutOfMemoryError:
                self._halve_batch(state)
                continue

            if validation and self._is_validation_due(state.step):
                with torch.no_grad():
                    state.note_validation(validation())
            if self.checkpoint and time.monotonic() - state.saved_at > CHECKPOINT_EVERY_S:
                self._require_finite(state)
                state.save(self.checkpoint)
            if not reported_loss or state.step % _REPORT_EVERY == 0:
                reported_loss = step_loss.item()
                if not math.isfinite(state.loss_sum.item()):
                    self._require_finite(state)
            meter.advance(loss=reported_loss)

    def _step(self, state: "_State", loss: Loss) -> Tensor:
        # Each step has its own seed, so a resumed run repeats an unbroken one.
        step_name = f"{self.seed} {self.title} {state.step}"
        torch.manual_seed(zlib.crc32(step_name.encode()))
        done = (state.step + 0.5) / self.steps
        if self.anneal:
            state.optimiser.param_groups[0]["lr"] = self.rate * _annealed_share(done)
        step_loss = take_step(state.optimiser, partial(loss, done, state.batch))
        state.step += 1
        state.loss_sum += step_loss
        return step_loss

    def _is_validation_due(self, step: int) -> bool:
        """Validations are counted from the end, so that the last step has one."""
        interval = math.ceil(self.steps / _VALIDATIONS)
        return (self.steps - step) % interval == 0

    def _require_finite(self, state: "_State") -> None:
        if not state.is_finite():
            raise InputError(
                f"{self.title}: the loss or the weights were no longer finite by step {state.step}, so training "
                "stopped. Try another seed, or the tapered generator."
            )

    def _halve_batch(self, state: "_State") -> None:
        if state.batch == 1:
            raise InputError("The GPU cannot hold even one subject. Lower the resolution, or train on the CPU.")
        state.batch //= 2
        self._say(f"the GPU's memory is full, so batches shrink to {state.batch}")

    def _say(self, news: str) -> None:
        self.progress(Update(f"{self.title}: {news}"))


def training_of(run: Run, schedule: Schedule, title: str, trained: type) -> Training:
    """The training of one of a run's networks. Its checkpoint is named after the class that is `trained`."""
    checkpoint = None
    if run.checkpoints:
        checkpoint = run.checkpoints / f"{trained.__name__}.npz"
    return Training(
        title=title,
        steps=schedule.steps,
        batch=schedule.batch,
        rate=schedule.rate,
        anneal=not run.settings.published,
        seed=run.settings.seed,
        progress=run.progress,
        checkpoint=checkpoint,
    )


def _annealed_share(done: float) -> float:
    """The share of the full learning rate to use, when the share `done` of training is over."""
    warm_up = min(done / _WARM_UP, 1)
    decay = (1 + math.cos(math.pi * done)) / 2
    return warm_up * decay


class _State:
    """All that changes during training, and how a checkpoint holds it."""

    _MOMENTS = ("exp_avg", "exp_avg_sq")  # Adam's names for its running means
    _COUNTERS = ("step", "batch", "stale_checks", "least_error")

    def __init__(self, network: nn.Module, rate: float, batch: int) -> None:
        self.parameters = dict(network.named_parameters())
        self.optimiser = make_optimiser(network, rate)
        self.device = next(network.parameters()).device
        self.step = 0
        self.batch = batch
        self.stale_checks = 0  # validations since the best one
        self.least_error = math.inf
        self.best = self._snapshot()
        # One loss that is not finite spoils this sum for good, so a GPU need not be asked after every step.
        self.loss_sum = torch.zeros((), device=self.device)
        self.saved_at = time.monotonic()

    def _snapshot(self) -> dict[str, Tensor]:
        return {name: parameter.detach().clone() for name, parameter in self.parameters.items()}

    def note_validation(self, error: float) -> None:
        if error < self.least_error:
            self.stale_checks = 0
            self.least_error = error
            self.best = self._snapshot()
        else:
            self.stale_checks += 1

    def is_finite(self) -> bool:
        """Whether every loss so far was finite, and every weight fits the half precision of a model's file."""
        weights = nn.utils.parameters_to_vector(self.parameters.values()).detach()
        weights_fit = weights.abs().max() <= torch.finfo(torch.float16).max
        return bool(self.loss_sum.isfinite() & weights_fit)

    def save(self, path: Path) -> None:
        arrays: dict[str, Array] = {}
        for name, parameter in self.parameters.items():
            tensors = {moment: self.optimiser.state[parameter][moment] for moment in self._MOMENTS}
            tensors["value"] = parameter.detach()
            tensors["best"] = self.best[name]
            for kind, tensor in tensors.items():
                arrays[f"{kind}/{name}"] = tensor.cpu().numpy()
        counters = {name: getattr(self, name) for name in self._COUNTERS}
        path.parent.mkdir(parents=True, exist_ok=True)
        write_archive(path, "checkpoint", counters, arrays, compress=False)
        self.saved_at = time.monotonic()

    def load(self, path: Path) -> None:
        counters, arrays = read_archive(path, "checkpoint")
        for name in self._COUNTERS:
            setattr(self, name, counters[name])
        tensors = {key: torch.tensor(array, device=self.device) for key, array in arrays.items()}
        for name, parameter in self.parameters.items():
            parameter.data.copy_(tensors[f"value/{name}"])
            self.best[name] = tensors[f"best/{name}"]
            step = torch.tensor(float(self.step), device=self.device)
            moments = {moment: tensors[f"{moment}/{name}"] for moment in self._MOMENTS}
            self.optimiser.state[parameter] = {"step": step, **moments}

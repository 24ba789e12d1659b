"""Training batches for the autoencoders, with augmentation. Everything stays on the training device."""

import numpy as np
import torch
from torch import Tensor

from ...runtime.arrays import Mask
from ..parts import PartExamples, PartFrame
from .weights import vertex_major

_SMOOTH_FUNCTIONS = 24  # that vary a blend across a part, and that deform it
_BLEND_SWING = 0.45  # radians
_DEFORMATION = 0.25  # of the smooth fields' own spread
_PLAIN_EVERY = 4  # One shape in this many is a real subject as it is.


class Picks:
    """Which subjects a batch blends: cos θ·first + sin θ·second about the mean, which keeps their covariance."""

    def __init__(self, pairs: Tensor, augment: bool) -> None:
        """`pairs` is (2, B) indices of subjects."""
        first, second = pairs
        places = torch.arange(len(first), device=first.device)
        may_blend = places % _PLAIN_EVERY > 0
        self.augment = augment
        self.blended = may_blend & (first != second) & augment
        self.first = first
        self.second = torch.where(self.blended, second, first)
        self.angles = 2 * torch.pi * torch.rand(len(first), device=first.device)


class Batches:
    """One part of every subject. A subject that lacks the part has the mean there, and no weight."""

    def __init__(self, examples: PartExamples, shown: Mask, frame: PartFrame, device: torch.device | str) -> None:
        mean = examples.offsets.mean(axis=0)
        offsets = np.tile(mean, (len(shown), 1, 1))
        offsets[shown] = examples.offsets
        observed = np.zeros((len(shown), len(mean), 1))
        observed[shown, :, 0] = examples.observed
        self.offsets = vertex_major(offsets, device)  # (V, S, 3)
        self.observed = vertex_major(observed, device)  # (V, S, 1)
        self.shown = torch.tensor(shown, device=device)  # (S,)
        self._mean = vertex_major(mean[None], device)

        functions = frame.fields.basis[:, 1:_SMOOTH_FUNCTIONS]  # The first function is a constant.
        self._fields = torch.tensor(functions - functions.mean(axis=0), device=device)
        typical_size = self._fields.square().sum(dim=1).mean().sqrt()
        self._unit_fields = self._fields / typical_size
        self._rigid_moves = torch.tensor(frame.rigid_moves, dtype=torch.float32, device=device)

    def take(self, picks: Picks) -> tuple[Tensor, Tensor]:
        """A batch's (V, B, 3) offsets, and their (V, B, 1) weights."""
        observed = self.observed[:, picks.first] * self.observed[:, picks.second]
        if picks.augment:
            return self._augmented(picks), observed
        return self.offsets[:, picks.first], observed

    def _augmented(self, picks: Picks) -> Tensor:
        first = self.offsets[:, picks.first] - self._mean
        second = self.offsets[:, picks.second] - self._mean
        is_plain = ~picks.blended

        # Each function of each shape gets one number for the angle, and three for the deformation.
        noise = torch.randn(self._fields.shape[1], len(picks.first), 4, device=first.device)
        noise = noise.masked_fill(is_plain[:, None], 0)
        angle_noise = noise[:, :, 0]
        deformation_noise = noise[:, :, 1:]

        # The blend drifts across the part, so that one end can resemble one subject and the other end another.
        drift = _BLEND_SWING * self._unit_fields @ angle_noise
        mean_angles = picks.angles.masked_fill(is_plain, 0)
        angles = (mean_angles + drift)[:, :, None]
        blend = angles.cos() * first + angles.sin() * second
        deformation = _DEFORMATION * torch.tensordot(self._fields, deformation_noise, 1)

        change = blend + deformation - first
        change -= self._rigid_share(change)
        return self._mean + first + change

    def _rigid_share(self, change: Tensor) -> Tensor:
        """What only turns or shifts the part, which real examples never do because they are aligned."""
        amounts = torch.einsum("kvi,vbi->kb", self._rigid_moves, change)
        return torch.einsum("kvi,kb->vbi", self._rigid_moves, amounts)

"""Training batches for the autoencoders, with augmentation. Everything stays on the training device."""

import numpy as np
import torch
from torch import Tensor

from ..parts import PartExamples, PartFrame
from .weights import vertex_major

_BENDS = 24  # smooth functions that vary a blend across a part, and that deform it
_BLEND_SWING = 0.45  # radians
_DEFORMATION = 0.25  # of the smooth fields' own spread


class Picks:
    """Which subjects a batch blends: cos θ·first + sin θ·second about the mean, which keeps their covariance."""

    def __init__(self, pairs: Tensor, augment: bool) -> None:
        first, second = pairs
        self.first, self.augment = first, augment
        self.blended = (torch.arange(len(first), device=first.device) % 4 > 0) & (first != second) & augment
        self.second = torch.where(self.blended, second, first)
        self.angles = 2 * torch.pi * torch.rand(len(first), device=first.device)


class Batches:
    """One part of every subject; a subject that lacks it has the mean there, and no weight."""

    def __init__(self, examples: PartExamples, shown: np.ndarray, frame: PartFrame, device: torch.device | str) -> None:
        offsets = np.tile(examples.offsets.mean(axis=0), (len(shown), 1, 1))
        observed = np.zeros((*offsets.shape[:2], 1))
        offsets[shown], observed[shown, :, 0] = examples.offsets, examples.observed
        self.offsets, self.observed = vertex_major(offsets, device), vertex_major(observed, device)
        self.shown = torch.tensor(shown, device=device)
        self._mean = vertex_major(examples.offsets.mean(axis=0)[None], device)
        fields = frame.fields.basis[:, 1:_BENDS] - frame.fields.basis[:, 1:_BENDS].mean(axis=0)
        self._fields = torch.tensor(fields, device=device)
        self._bends = self._fields / self._fields.square().sum(dim=1).mean().sqrt()
        self._rigid = torch.tensor(frame.rigid_moves, dtype=torch.float32, device=device)

    def take(self, picks: Picks) -> tuple[Tensor, Tensor]:
        """(V, B, 3) offsets and (V, B, 1) weights."""
        observed = self.observed[:, picks.first] * self.observed[:, picks.second]
        if not picks.augment:
            return self.offsets[:, picks.first], observed
        a, b = (self.offsets[:, chosen] - self._mean for chosen in (picks.first, picks.second))
        noise = torch.randn(self._bends.shape[1], len(picks.first), 4, device=a.device) * picks.blended[:, None]
        # The blend drifts across the part, so that one end can resemble one subject and the other end another.
        angles = (picks.angles * picks.blended + _BLEND_SWING * self._bends @ noise[:, :, 0])[:, :, None]
        change = (
            angles.cos() * a + angles.sin() * b + _DEFORMATION * torch.tensordot(self._fields, noise[:, :, 1:], 1) - a
        )
        change -= torch.einsum("kvi,kb->vbi", self._rigid, torch.einsum("kvi,vbi->kb", self._rigid, change))
        return self._mean + a + change, observed

"""The loss of equations 1 to 6, and the batches that it is taken on."""

import torch
from torch import Tensor

from ..networks.pyramid import Pyramid
from ..networks.weights import vertex_major
from .parts import PartExamples

LAPLACIAN_WEIGHT, EDGE_WEIGHT = 8.0, 1.0
_EPOCHS = 600


def kl_weight(done: float) -> float:
    """The paper's warm-up: nothing for half the epochs, then 1e-6, growing by a quarter an epoch to 1e-4."""
    epochs_past_half = int(done * _EPOCHS) - _EPOCHS // 2
    return 0.0 if epochs_past_half < 0 else min(1e-6 * 1.25**epochs_past_half, 1e-4)


def shape_loss(pyramid: Pyramid, decoded: Tensor, truth: Tensor, observed: Tensor) -> Tensor:
    """L1 error over the observed vertices, and the two regularisers.

    Taken literally, the regularisers shrink a mesh and flatten real variation. Here they act on the error,
    so they ask for a surface as smooth as the subject's own.
    """
    error = decoded - truth
    reconstruction = (error.abs() * observed).sum() / observed.sum().clamp(min=1)
    return reconstruction + LAPLACIAN_WEIGHT * pyramid.laplacian_loss(error) + EDGE_WEIGHT * pyramid.edge_loss(error)


class Batches:
    """Random batches of one part, kept on the training device.

    Half of each batch are blends cos θ·a + sin θ·b of two subjects about the mean. Blends have the
    subjects' covariance, and teach the decoder what lies between few examples.
    """

    def __init__(self, examples: PartExamples, device: torch.device | str) -> None:
        self._offsets = vertex_major(examples.offsets, device)
        self._observed = vertex_major(examples.observed[:, :, None], device)
        self._mean = self._offsets.mean(dim=1, keepdim=True)

    def draw(self, size: int) -> tuple[Tensor, Tensor]:
        """(V, B, 3) offsets and (V, B, 1) weights."""
        device = self._offsets.device
        first, second = torch.randint(self._offsets.shape[1], (2, size), device=device)
        blended = (torch.arange(size, device=device) % 2 == 1) & (first != second)
        second = torch.where(blended, second, first)
        angles = (2 * torch.pi * torch.rand(size, device=device) * blended)[:, None]
        a, b = (self._offsets[:, chosen] - self._mean for chosen in (first, second))
        return self._mean + angles.cos() * a + angles.sin() * b, self._observed[:, first] * self._observed[:, second]

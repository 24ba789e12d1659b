"""Parameters as plain arrays, and arrays as network input."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ..runtime.arrays import Array


def weights_of(network: nn.Module) -> dict[str, Array]:
    """All parameters in half precision, as a row of low bytes and a row of high bytes, which compress better."""
    vector = nn.utils.parameters_to_vector(network.parameters()).detach().cpu().numpy()
    return {"weights": np.ascontiguousarray(vector.astype("<f2").view(np.uint8).reshape(-1, 2).T)}


def load_weights(network: nn.Module, arrays: Mapping[str, Array]) -> None:
    vector = np.ascontiguousarray(arrays["weights"].T).view("<f2").ravel()
    nn.utils.vector_to_parameters(torch.tensor(vector.astype(np.float32)), network.parameters())


def vertex_major(shapes: Array, device: torch.device | str = "cpu") -> Tensor:
    """(B, V, C) to (V, B, C)."""
    return torch.tensor(np.ascontiguousarray(shapes.swapaxes(0, 1)), dtype=torch.float32, device=device)


def shape_major(features: Tensor) -> Array:
    return features.detach().transpose(0, 1).cpu().numpy()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed PyTorch without disturbing the caller's own random numbers."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
        torch.manual_seed(seed)
        yield

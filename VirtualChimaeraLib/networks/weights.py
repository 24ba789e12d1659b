"""Parameters as plain arrays, and arrays as network input."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ..runtime.arrays import Array


def weights_of(network: nn.Module) -> dict[str, Array]:
    """All parameters in one half-precision array, which keeps models small."""
    return {"weights": nn.utils.parameters_to_vector(network.parameters()).detach().cpu().numpy().astype(np.float16)}


def load_weights(network: nn.Module, arrays: Mapping[str, Array]) -> None:
    nn.utils.vector_to_parameters(torch.tensor(arrays["weights"], dtype=torch.float32), network.parameters())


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


@contextmanager
def repeatable_inference() -> Iterator[None]:
    """One thread, so that sums round alike on every number of cores."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(threads)

"""Parameters as plain arrays, and arrays as network input."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ...runtime.arrays import Array

_PREFIX = "weights/"
# Format 1 held one nameless vector. Wherever two parameters' names first differ, it followed this order.
_FORMAT_1_ORDER = """similarity non_rigid registered encoders encoder posterior expand decoder blocks hidden head
    first second first_norm second_norm residual_norm weight bias"""


def weights_of(network: nn.Module) -> dict[str, Array]:
    """Each parameter by name, in half precision: its low bytes and then its high bytes, which compress better."""
    arrays = {}
    for name, parameter in network.named_parameters():
        halves = parameter.detach().cpu().numpy().astype("<f2")
        arrays[_PREFIX + name] = np.ascontiguousarray(np.moveaxis(halves[..., None].view(np.uint8), -1, 0))
    return arrays


def load_weights(network: nn.Module, arrays: Mapping[str, Array]) -> None:
    """Refuses weights whose names or shapes are not the network's."""
    if "weights" in arrays:
        arrays = _named(arrays["weights"], network)
    stored = {key.removeprefix(_PREFIX): array for key, array in arrays.items() if key.startswith(_PREFIX)}
    halves = {name: np.ascontiguousarray(np.moveaxis(own, 0, -1)).view("<f2")[..., 0] for name, own in stored.items()}
    network.load_state_dict({name: torch.tensor(own.astype(np.float32)) for name, own in halves.items()})


def _named(vector: Array, network: nn.Module) -> dict[str, Array]:
    """Format 1's (2, N) bytes, cut up in the order that its networks had, whatever the order is now."""
    order, shapes = _FORMAT_1_ORDER.split(), {name: own.shape for name, own in network.named_parameters()}
    names = sorted(shapes, key=lambda name: [int(s) if s.isdigit() else order.index(s) for s in name.split(".")])
    pieces = np.split(vector, np.cumsum([shapes[name].numel() for name in names])[:-1], axis=1)
    return {_PREFIX + name: piece.reshape(2, *shapes[name]) for name, piece in zip(names, pieces, strict=True)}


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

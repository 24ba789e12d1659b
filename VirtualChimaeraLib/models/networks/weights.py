"""Parameters as plain arrays, and arrays as network input."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from ...runtime.arrays import Array

_PREFIX = "weights/"
_HALF_PRECISION = "<f2"  # The byte order is fixed, so that a file means the same on every machine.
# Format 1 held one nameless vector. Wherever two parameters' names first differ, it followed this order.
_FORMAT_1_ORDER = """similarity non_rigid registered encoders encoder posterior expand decoder blocks hidden head
    first second first_norm second_norm residual_norm weight bias"""


def weights_of(network: nn.Module) -> dict[str, Array]:
    """Each parameter by name, in half precision."""
    arrays = {}
    for name, parameter in network.named_parameters():
        values = parameter.detach().cpu().numpy()
        arrays[_PREFIX + name] = _to_byte_planes(values)
    return arrays


def load_weights(network: nn.Module, arrays: Mapping[str, Array]) -> None:
    """Refuses weights whose names or shapes are not the network's."""
    if "weights" in arrays:
        arrays = _from_format_1(arrays["weights"], network)
    state = {}
    for key, planes in arrays.items():
        if key.startswith(_PREFIX):
            state[key.removeprefix(_PREFIX)] = torch.tensor(_from_byte_planes(planes))
    network.load_state_dict(state)


def _to_byte_planes(values: Array) -> Array:
    """(2, ...): the low bytes of the half-precision values and then their high bytes, which compress better apart."""
    halves = values.astype(_HALF_PRECISION)
    byte_pairs = halves[..., None].view(np.uint8)
    return np.ascontiguousarray(np.moveaxis(byte_pairs, -1, 0))


def _from_byte_planes(planes: Array) -> Array:
    byte_pairs = np.ascontiguousarray(np.moveaxis(planes, 0, -1))
    halves = byte_pairs.view(_HALF_PRECISION)[..., 0]
    return halves.astype(np.float32)


def _from_format_1(planes: Array, network: nn.Module) -> dict[str, Array]:
    """Cuts up format 1's (2, N) bytes in the order that its networks had, whatever the order is now."""
    shapes = {name: parameter.shape for name, parameter in network.named_parameters()}
    names = sorted(shapes, key=_format_1_rank)
    ends = np.cumsum([shapes[name].numel() for name in names])
    pieces = np.split(planes, ends[:-1], axis=1)
    arrays = {}
    for name, piece in zip(names, pieces, strict=True):
        arrays[_PREFIX + name] = piece.reshape(2, *shapes[name])
    return arrays


def _format_1_rank(name: str) -> list[int]:
    order = _FORMAT_1_ORDER.split()
    return [int(word) if word.isdigit() else order.index(word) for word in name.split(".")]


def vertex_major(shapes: Array, device: torch.device | str = "cpu") -> Tensor:
    """From a (B, V, C) array to the (V, B, C) tensor that networks read."""
    by_vertex = np.ascontiguousarray(shapes.swapaxes(0, 1))
    return torch.tensor(by_vertex, dtype=torch.float32, device=device)


def shape_major(features: Tensor) -> Array:
    """From a (V, B, C) tensor to a (B, V, C) array."""
    return features.detach().transpose(0, 1).cpu().numpy()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds PyTorch without disturbing the caller's own random numbers."""
    gpus_in_use = torch.cuda.device_count() if torch.cuda.is_initialized() else 0
    with torch.random.fork_rng(devices=range(gpus_in_use)):
        torch.manual_seed(seed)
        yield

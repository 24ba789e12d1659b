"""Choosing where networks run."""

import torch

from ...runtime.errors import InputError
from ...runtime.names import suggestion

_DEVICES = ("auto", "cpu", "cuda")


def choose_device(wish: str = "auto") -> tuple[torch.device, str]:
    """The device, and a sentence that says which it is."""
    if wish not in _DEVICES:
        raise InputError(f"'{wish}' is not a device.{suggestion(wish, _DEVICES)} Use auto, cpu or cuda.")
    if wish == "cpu":
        return torch.device("cpu"), "Running on the CPU"

    obstacle = _cuda_obstacle()
    if obstacle is None:
        return torch.device("cuda"), f"Running on CUDA ({torch.cuda.get_device_name()})"
    if wish == "cuda":
        raise InputError(f"CUDA cannot be used: {obstacle}. Install a PyTorch build for this GPU, or use the CPU.")
    return torch.device("cpu"), f"Running on the CPU ({obstacle})"


def _cuda_obstacle() -> str | None:
    """Why CUDA cannot be used, if it cannot."""
    if not torch.cuda.is_available():
        return "PyTorch sees no GPU"
    try:  # PyTorch also lists cards that it has no kernels for.
        probe = torch.ones(2, 2, device="cuda")
        (probe @ probe).sum().item()
    except RuntimeError as error:
        first_line = str(error).splitlines()[0]
        return f"a test kernel failed on the GPU: {first_line}"
    return None

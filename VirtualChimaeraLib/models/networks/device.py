"""Choosing where networks run."""

import torch

from ...runtime.errors import InputError


def choose_device(wish: str = "auto") -> tuple[torch.device, str]:
    """The device, and a sentence that says which it is."""
    if wish not in ("auto", "cpu", "cuda"):
        raise InputError(f"'{wish}' is not a device. Use auto, cpu or cuda.")
    obstacle = "" if wish == "cpu" else _cuda_obstacle()
    if wish != "cpu" and not obstacle:
        return torch.device("cuda"), f"Running on CUDA ({torch.cuda.get_device_name()})"
    if wish == "cuda":
        raise InputError(f"CUDA cannot be used: {obstacle}. Install a PyTorch build for this GPU, or use the CPU.")
    return torch.device("cpu"), f"Running on the CPU ({obstacle})" if obstacle else "Running on the CPU"


def _cuda_obstacle() -> str:
    if not torch.cuda.is_available():
        return "PyTorch sees no GPU"
    try:  # PyTorch also lists cards that it has no kernels for
        probe = torch.ones(2, 2, device="cuda")
        (probe @ probe).sum().item()
    except RuntimeError as error:
        return f"a test kernel failed on the GPU: {str(error).splitlines()[0]}"
    return ""

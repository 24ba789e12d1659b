"""Training the parts' networks side by side on a CPU.

Their tensors are too small for several threads to share one operation, but whole networks can run at once. Each still
adds its own numbers in one order, so the result does not depend on the number of threads.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor

from .weights import one_thread

Network = Callable[[Tensor], Tensor]
_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)


@contextmanager
def a_thread_a_part() -> Iterator[None]:
    """Within this, `side_by_side` has as many threads as PyTorch had."""
    threads = torch.get_num_threads()
    with one_thread(), ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        token = _pool.set(pool if threads > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def side_by_side(networks: Sequence[Network], inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """Each network on its input. They must share no parameter, and draw no random numbers."""
    if (pool := _pool.get()) is None or inputs[0].is_cuda or not torch.is_grad_enabled():
        return [network(own) for network, own in zip(networks, inputs, strict=True)]
    # The parameters are hidden from this graph, so an empty tensor asks for the backward pass.
    outputs: Sequence[Tensor] = _SideBySide.apply(pool, networks, torch.empty(0, requires_grad=True), *inputs)
    return outputs


def mean_loss(losses: Sequence[Network], inputs: Sequence[Tensor]) -> Tensor:
    """Likewise for losses. Each goes backward at once, while its activations are still in the cache, so the result
    must enter the final loss with a weight of 1."""

    def descend(loss: Network, own: Tensor) -> tuple[Tensor, Tensor | None]:
        leaf = own.detach().requires_grad_(own.requires_grad)
        (value := loss(leaf) / len(losses)).backward()
        return value.detach(), leaf.grad

    pool = None if inputs[0].is_cuda else _pool.get()
    values, slopes = zip(*(pool.map if pool else map)(descend, losses, inputs), strict=True)
    # Zeros, whose slopes by the inputs are the losses'.
    links = [
        ((own - own.detach()) * slope).sum() for own, slope in zip(inputs, slopes, strict=True) if slope is not None
    ]
    return torch.stack([*values, *links]).sum().requires_grad_()


class _SideBySide(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pool: ThreadPoolExecutor, networks: Sequence[Network], _: Tensor, *inputs: Tensor) -> Any:
        ctx.pool = pool
        ctx.inputs = [own.detach().requires_grad_(own.requires_grad) for own in inputs]
        ctx.outputs = list(pool.map(lambda network, own: network(own), networks, ctx.inputs))
        return tuple(output.detach() for output in ctx.outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        list(ctx.pool.map(torch.autograd.backward, ctx.outputs, gradients))
        return None, None, None, *(own.grad for own in ctx.inputs)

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

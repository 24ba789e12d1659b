"""Running the parts' networks at once: stacked on a GPU, and with a thread each on a CPU.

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

# From some parts' inputs to their outputs.
type OfParts[Part] = Callable[[Sequence[Part], Sequence[Tensor]], Sequence[Tensor]]
_way: ContextVar[tuple[bool, ThreadPoolExecutor | None]] = ContextVar("way", default=(False, None))


@contextmanager
def parts_at_once(*, stack: bool) -> Iterator[None]:
    """Within this, parts are stacked, or else share as many threads as PyTorch had. Outside it they take turns."""
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        token = _way.set((stack, pool if threads > 1 else None))
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            _way.reset(token)


@contextmanager
def repeatable_inference(shapes: int) -> Iterator[None]:
    """Rounds alike on any number of cores. For a single shape, stacking pays on a CPU too."""
    with parts_at_once(stack=shapes == 1), torch.inference_mode():
        yield


def side_by_side[Part](function: OfParts[Part], parts: Sequence[Part], inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """`function(parts, inputs)`. The parts must share no parameter, and draw no random numbers."""
    stack, pool = _way.get()
    if stack:
        return function(parts, inputs)

    def alone(part: Part, own: Tensor) -> Tensor:
        return function([part], [own])[0]

    if pool is None or not torch.is_grad_enabled():
        return list(map(alone, parts, inputs))
    # The parameters are hidden from this graph, so an empty tensor asks for the backward pass.
    outputs: Sequence[Tensor] = _Threaded.apply(pool, alone, parts, torch.empty(0, requires_grad=True), *inputs)
    return outputs


def mean_loss[Part](losses: OfParts[Part], parts: Sequence[Part], inputs: Sequence[Tensor]) -> Tensor:
    """Likewise for losses. Unless stacked, each goes backward at once, while its activations are still in the cache,
    so the result must enter the final loss with a weight of 1."""
    stack, pool = _way.get()
    if stack:
        return torch.stack(list(losses(parts, inputs))).mean()

    def descend(part: Part, own: Tensor) -> tuple[Tensor, Tensor | None]:
        leaf = own.detach().requires_grad_(own.requires_grad)
        (value := losses([part], [leaf])[0] / len(parts)).backward()
        return value.detach(), leaf.grad

    values, slopes = zip(*(pool.map if pool else map)(descend, parts, inputs), strict=True)
    # Zeros, whose slopes by the inputs are the losses'.
    links = [
        ((own - own.detach()) * slope).sum() for own, slope in zip(inputs, slopes, strict=True) if slope is not None
    ]
    return torch.stack([*values, *links]).sum().requires_grad_()


class _Threaded(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, pool: ThreadPoolExecutor, alone: Any, parts: Sequence[Any], _: Tensor, *inputs: Tensor
    ) -> Any:
        ctx.pool = pool
        ctx.inputs = [own.detach().requires_grad_(own.requires_grad) for own in inputs]
        ctx.outputs = list(pool.map(alone, parts, ctx.inputs))
        return tuple(output.detach() for output in ctx.outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        list(ctx.pool.map(torch.autograd.backward, ctx.outputs, gradients))
        return None, None, None, None, *(own.grad for own in ctx.inputs)

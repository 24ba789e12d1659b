"""Running the parts' networks at once: stacked on a GPU, and with a thread each on a CPU.

Their tensors are too small for several threads to share one operation, but whole networks can run at once. Each still
adds its own numbers in one order, so the result does not depend on the number of threads.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

# A function that takes some parts and an input for each, and gives an output for each.
type OfParts[Part] = Callable[[Sequence[Part], Sequence[Tensor]], Sequence[Tensor]]


class _Arrangement(NamedTuple):
    """How the parts run."""

    stacked: bool
    pool: ThreadPoolExecutor | None  # Without one, parts that are not stacked take turns.


class _Descent(NamedTuple):
    """What is left of one part's loss once it has gone backward."""

    loss: Tensor
    slope: Tensor | None  # by the part's input, if that needs a gradient


_IN_TURN = _Arrangement(stacked=False, pool=None)
_arrangement = ContextVar("arrangement", default=_IN_TURN)


@contextmanager
def parts_at_once(*, stack: bool) -> Iterator[None]:
    """Within this, parts are stacked, or else share as many threads as PyTorch had. Outside it they take turns."""
    threads = torch.get_num_threads()
    with ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        arrangement = _Arrangement(stacked=stack, pool=pool if threads > 1 else None)
        token = _arrangement.set(arrangement)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
            _arrangement.reset(token)


@contextmanager
def repeatable_inference(shapes: int) -> Iterator[None]:
    """Within this, results round alike on any number of cores. For a single shape, stacking pays on a CPU too."""
    with parts_at_once(stack=shapes == 1), torch.inference_mode():
        yield


def side_by_side[Part](function: OfParts[Part], parts: Sequence[Part], inputs: Sequence[Tensor]) -> Sequence[Tensor]:
    """The result of `function(parts, inputs)`. The parts must share no parameter, and draw no random numbers."""
    stacked, pool = _arrangement.get()
    if stacked:
        return function(parts, inputs)

    run_one = partial(_run_alone, function)
    if pool is None or not torch.is_grad_enabled():
        return list(map(run_one, parts, inputs))

    # The parameters are hidden from this graph, so an empty tensor asks for the backward pass.
    backward_request = torch.empty(0, requires_grad=True)
    outputs: Sequence[Tensor] = _Threaded.apply(pool, run_one, parts, backward_request, *inputs)
    return outputs


def mean_loss[Part](losses: OfParts[Part], parts: Sequence[Part], inputs: Sequence[Tensor]) -> Tensor:
    """The mean of `losses(parts, inputs)`, on the same conditions as `side_by_side`.

    Unless the parts are stacked, each loss goes backward at once, while its activations are still in the cache.
    The result must therefore enter the final loss with a weight of 1.
    """
    stacked, pool = _arrangement.get()
    if stacked:
        part_losses = list(losses(parts, inputs))
        return torch.stack(part_losses).mean()

    def descend(part: Part, part_input: Tensor) -> _Descent:
        leaf = _as_leaf(part_input)
        loss = _run_alone(losses, part, leaf) / len(parts)
        loss.backward()
        return _Descent(loss.detach(), leaf.grad)

    map_parts = map if pool is None else pool.map
    descents = list(map_parts(descend, parts, inputs))
    terms = [descent.loss for descent in descents]
    for part_input, descent in zip(inputs, descents, strict=True):
        if descent.slope is not None:
            terms.append(_zero_with_slope(part_input, descent.slope))
    return torch.stack(terms).sum().requires_grad_()


def _run_alone[Part](function: OfParts[Part], part: Part, part_input: Tensor) -> Tensor:
    return function([part], [part_input])[0]


def _as_leaf(tensor: Tensor) -> Tensor:
    """The same values at the start of a new graph, where a backward pass stops and leaves its gradient."""
    return tensor.detach().requires_grad_(tensor.requires_grad)


def _zero_with_slope(tensor: Tensor, slope: Tensor) -> Tensor:
    """A zero whose gradient by `tensor` is `slope`. It hands a finished backward pass on to what made `tensor`."""
    zeros = tensor - tensor.detach()
    return (zeros * slope).sum()


class _Threaded(torch.autograd.Function):
    """Gives each part a graph of its own, so that its backward pass can run on a thread as its forward pass does."""

    @staticmethod
    def forward(
        ctx: Any,
        pool: ThreadPoolExecutor,
        run_one: Callable[[Any, Tensor], Tensor],
        parts: Sequence[Any],
        _backward_request: Tensor,
        *inputs: Tensor,
    ) -> Any:
        ctx.pool = pool
        ctx.leaves = [_as_leaf(part_input) for part_input in inputs]
        # Gradients are off in this thread, but on in the pool's.
        ctx.outputs = list(pool.map(run_one, parts, ctx.leaves))
        return tuple(output.detach() for output in ctx.outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Any:
        passes = ctx.pool.map(torch.autograd.backward, ctx.outputs, gradients)
        list(passes)  # This waits for every pass, and raises its error if it had one.
        by_inputs = [leaf.grad for leaf in ctx.leaves]
        return None, None, None, None, *by_inputs

"""Chebyshev graph convolution on a fixed graph."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np
import torch
from numpy.polynomial.chebyshev import cheb2poly
from scipy.sparse import coo_array, diags_array, sparray
from torch import Tensor, nn

from ...runtime.arrays import Array
from .sparse import LinearMap, SparseMatrix

ORDER = 6
_FEW_CHANNELS = 16  # only a network's input has fewer: its powers are joined, and cheap to keep
# On AMD's processors the BLAS leaves AVX-512 idle, and oneDNN does not. Without it, the BLAS is the faster.
_USE_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def adjacency(edges: Array, count: int) -> sparray:
    both = np.concatenate([edges, edges[:, ::-1]])
    return coo_array((np.ones(len(both)), tuple(both.T)), shape=(count, count)).tocsr()


class ScaledLaplacian(SparseMatrix):
    """L̂ = 2L/λ − I = −D^-½ A D^-½, for the normalised Laplacian L and its bound λ = 2."""

    def __init__(self, edges: Array, count: int) -> None:
        links = adjacency(edges, count)
        scale = diags_array(np.maximum(links.sum(axis=1), 1) ** -0.5)
        super().__init__(-scale @ links @ scale)


class ChebyshevConv(nn.Module):
    """Y = Σₖ Tₖ(L̂) X Wₖ, from (V, B, in) to (V, B, out).

    `weight[k]` is the transpose of `lins[k].weight` in torch-geometric's `ChebConv`. There is no bias,
    since a normalisation follows. The sum is evaluated as Σⱼ L̂ʲ X W'ⱼ, the same polynomial in powers,
    which takes one sparse product a term.
    """

    to_powers: Tensor

    def __init__(self, laplacian: ScaledLaplacian, inputs: int, outputs: int, order: int = ORDER) -> None:
        super().__init__()
        self.laplacian = laplacian
        bound = (6 / (inputs + outputs) / order) ** 0.5
        self.weight = nn.Parameter(torch.empty(order, inputs, outputs).uniform_(-bound, bound))
        powers = np.stack([np.pad(cheb2poly(np.eye(order)[k]), (0, order))[:order] for k in range(order)], axis=1)
        self.register_buffer("to_powers", torch.tensor(powers, dtype=torch.float32), persistent=False)

    def forward(self, features: Tensor, up: LinearMap | None = None) -> Tensor:
        """With `up`, of `up(features)`. The dense products are then done before it, on the fewer vertices."""
        return convolve(features, self.weight, self.to_powers, self.laplacian, up)


def convolve(
    features: Tensor, weight: Tensor, to_powers: Tensor, laplacian: SparseMatrix, up: LinearMap | None
) -> Tensor:
    """`weight` is (order, in, out), or (parts, order, in, out) for parts of one size that follow each other."""
    return _Polynomial.apply(features.contiguous(), weight, to_powers, laplacian, up)


def _powers(
    laplacian: SparseMatrix, features: Tensor, weights: Tensor, then: SparseMatrix | None = None
) -> Iterator[Tensor]:
    """X, L̂X, L̂²X and so on, as rows. Each is multiplied by `then`, if that is given."""
    power, shape = features.flatten(1), (*weights.shape[:-3], -1, features.shape[2])
    for index in range(weights.shape[-3]):
        power = laplacian.times(power) if index else power
        yield (power if then is None else then.times(power)).view(shape)


def _terms(powers: Iterator[Tensor], weights: Tensor, *, join: bool = False) -> Iterable[tuple[Tensor, Tensor]]:
    """Pairs whose products add up to the polynomial.

    The BLAS is given each power while that is still in the cache. Anything else does better with one wide product.
    """
    if join or _USE_ONEDNN or weights.is_cuda or weights.dim() > 3:
        return [(torch.cat(list(powers), dim=-1), weights.flatten(-3, -2))]
    return zip(powers, weights.unbind(), strict=True)


def _product(left: Tensor, right: Tensor, onto: Tensor | None = None) -> Tensor:
    if onto is not None:
        return onto.addmm_(left, right)
    if _USE_ONEDNN and not left.is_cuda and left.dim() == 2:
        return torch.ops.mkldnn._linear_pointwise.default(left, right.T, None, "none", [], "")
    return left @ right


def _rows(features: Tensor, weights: Tensor) -> Tensor:
    """(V·B, C), or one such matrix for each part."""
    return features.view(*weights.shape[:-3], -1, features.shape[-1])


class _Polynomial(torch.autograd.Function):
    """L̂ is symmetric, so the powers of the output's gradient give both gradients, and only X is kept."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, to_powers: Tensor, laplacian: SparseMatrix, up: LinearMap | None
    ) -> Tensor:
        weights = (to_powers @ weight.flatten(-2)).view_as(weight)
        ctx.save_for_backward(features, weights, to_powers)
        ctx.laplacian, ctx.up, ctx.powers = laplacian, up, None
        total: Any = None
        if up is None:
            is_input = features.shape[2] < _FEW_CHANNELS
            for power, own in _terms(_powers(laplacian, features, weights), weights, join=is_input):
                total = _product(power, own, total)
                ctx.powers = power if is_input and not ctx.needs_input_grad[0] else None
        else:
            rows = _rows(features, weights)
            terms = (up.matrix.times(_product(rows, own).view(len(features), -1)) for own in weights.unbind(-3)[::-1])
            total = reduce(lambda higher, term: term.add_(laplacian.times(higher)), terms)  # Horner's rule
        result: Tensor = total.view(-1, features.shape[1], weights.shape[-1])
        return result

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, None, None, None]:
        features, weights, to_powers = ctx.saved_tensors
        gradient, by_features = gradients[0].contiguous(), None
        if ctx.powers is not None:
            by_weights = _product(_rows(gradient, weights).mT, ctx.powers).mT
        else:
            columns, products = _rows(features, weights).mT, []
            powers = _powers(ctx.laplacian, gradient, weights, ctx.up and ctx.up.transpose)
            for power, own in _terms(powers, weights.mT):
                products.append(_product(columns, power))
                by_features = _product(power, own, by_features)
            by_weights = torch.cat(products if len(products) > 1 else products[0].chunk(len(to_powers), -1), dim=-2)
        by_weight = (to_powers.T @ by_weights.reshape(*weights.shape[:-2], -1)).view_as(weights)
        return None if by_features is None else by_features.view_as(features), by_weight, None, None, None

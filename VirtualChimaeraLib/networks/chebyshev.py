"""Chebyshev graph convolution on a fixed graph."""

from functools import reduce
from typing import Any

import numpy as np
import torch
from numpy.polynomial.chebyshev import cheb2poly
from scipy.sparse import coo_array, diags_array, sparray
from torch import Tensor, nn

from ..runtime.arrays import Array
from .sparse import LinearMap, SparseMatrix

ORDER = 6
_HAS_ONEDNN = torch.backends.mkldnn.is_available()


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
    which takes one sparse product a term and a single dense one.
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
    return _Polynomial.apply(features.contiguous(), (to_powers @ weight.flatten(-2)).view_as(weight), laplacian, up)


def _powers(laplacian: SparseMatrix, features: Tensor, count: int, then: SparseMatrix | None = None) -> Tensor:
    """X, L̂X, L̂²X and so on, side by side: (V·B, count·C). Each is multiplied by `then`, if that is given."""
    power, columns = features.flatten(1), []
    for index in range(count):
        power = laplacian.times(power) if index else power
        columns.append((power if then is None else then.times(power)).view(-1, features.shape[2]))
    return torch.cat(columns, dim=1)


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Of matrices. On a CPU oneDNN is asked, since it uses vector units that the BLAS may leave idle."""
    if _HAS_ONEDNN and not left.is_cuda and left.dim() == 2:
        return torch.ops.mkldnn._linear_pointwise.default(left, right.T, None, "none", [], "")
    return left @ right


def _rows(features: Tensor, weights: Tensor) -> Tensor:
    """(V·B, C), or one such matrix for each part."""
    return features.view(*weights.shape[:-3], -1, features.shape[-1])


class _Polynomial(torch.autograd.Function):
    """L̂ is symmetric, so the powers of the output's gradient give both gradients, and only X is kept."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weights: Tensor, laplacian: SparseMatrix, up: LinearMap | None) -> Tensor:
        ctx.save_for_backward(features, weights)
        ctx.laplacian, ctx.up = laplacian, up
        if up is None:
            powers = _rows(_powers(laplacian, features, weights.shape[-3]), weights)
            total = _product(powers, weights.flatten(-3, -2))
            ctx.powers = None if ctx.needs_input_grad[0] else powers  # a network's input has few channels
        else:
            rows = _rows(features, weights)
            terms = (up.matrix.times(_product(rows, own).view(len(features), -1)) for own in weights.unbind(-3)[::-1])
            total = reduce(lambda higher, term: term.add_(laplacian.times(higher)), terms)  # Horner's rule
        return total.view(-1, features.shape[1], weights.shape[-1])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, None, None]:
        features, weights = ctx.saved_tensors
        gradient, order = gradients[0].contiguous(), weights.shape[-3]
        if not ctx.needs_input_grad[0] and ctx.up is None:
            return None, _product(_rows(gradient, weights).mT, ctx.powers).mT.reshape(weights.shape), None, None
        powers = _rows(_powers(ctx.laplacian, gradient, order, ctx.up and ctx.up.transpose), weights)
        by_weights = _product(_rows(features, weights).mT, powers).unflatten(-1, (order, -1)).transpose(-3, -2)
        return _product(powers, weights.mT.flatten(-3, -2)).view_as(features), by_weights, None, None

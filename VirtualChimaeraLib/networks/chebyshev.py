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
        weights = (self.to_powers @ self.weight.flatten(1)).view_as(self.weight)
        return _Polynomial.apply(features.contiguous(), weights, self.laplacian, up)


def _powers(laplacian: SparseMatrix, features: Tensor, count: int, then: SparseMatrix | None = None) -> Tensor:
    """X, L̂X, L̂²X and so on, side by side: (V·B, count·C). Each is multiplied by `then`, if that is given."""
    power, columns = features.flatten(1), []
    for index in range(count):
        power = laplacian.times(power) if index else power
        columns.append((power if then is None else then.times(power)).view(-1, features.shape[2]))
    return torch.cat(columns, dim=1)


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Of two matrices. On a CPU oneDNN is asked, since it uses vector units that the BLAS may leave idle."""
    if _HAS_ONEDNN and not left.is_cuda:
        return torch.ops.mkldnn._linear_pointwise.default(left, right.T, None, "none", [], "")
    return left @ right


class _Polynomial(torch.autograd.Function):
    """L̂ is symmetric, so the powers of the output's gradient give both gradients, and only X is kept."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weights: Tensor, laplacian: SparseMatrix, up: LinearMap | None) -> Tensor:
        ctx.save_for_backward(features, weights)
        ctx.laplacian, ctx.up = laplacian, up
        if up is None:
            powers = _powers(laplacian, features, len(weights))
            total = _product(powers, weights.flatten(0, 1))
            ctx.powers = None if ctx.needs_input_grad[0] else powers  # a network's input has few channels
        else:
            flat = features.flatten(0, 1)
            terms = (
                up.matrix.times(_product(flat, weight).view(len(features), -1)) for weight in weights.unbind()[::-1]
            )
            total = reduce(lambda higher, term: term.add_(laplacian.times(higher)), terms)  # Horner's rule
        return total.view(-1, features.shape[1], weights.shape[2])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, None, None]:
        features, weights = ctx.saved_tensors
        gradient, (order, inputs, outputs) = gradients[0].contiguous(), weights.shape
        if not ctx.needs_input_grad[0] and ctx.up is None:
            by_weights = _product(gradient.flatten(0, 1).T, ctx.powers)
            return None, by_weights.T.reshape(weights.shape), None, None
        powers = _powers(ctx.laplacian, gradient, order, ctx.up and ctx.up.transpose)
        by_weights = _product(features.flatten(0, 1).T, powers).view(inputs, order, outputs).transpose(0, 1)
        return _product(powers, weights.transpose(1, 2).flatten(0, 1)).view_as(features), by_weights, None, None

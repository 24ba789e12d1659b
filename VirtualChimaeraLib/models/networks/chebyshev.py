"""Chebyshev graph convolution on a fixed graph.

Features are (V, B, C): vertices, the shapes of a batch, and channels. With the vertices first, one sparse product
serves every shape and channel. Weights are (order, in, out). When several parts run as one network (see stack.py),
the weights and every dense matrix below have one more axis in front, for the parts.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.polynomial.chebyshev import cheb2poly
from scipy.sparse import coo_array, diags_array, sparray
from torch import Tensor, nn

from ...runtime.arrays import Array, Matrix
from .sparse import LinearMap, SparseMatrix

ORDER = 6  # the number of terms in the polynomial, as in the paper
_FEW_CHANNELS = 16  # Only a network's input has fewer, so that its powers are cheap to keep for the backward pass.
_ORDER_AXIS = -3  # of the weights
# On AMD's processors the BLAS leaves AVX-512 idle, and oneDNN does not. Without AVX-512, the BLAS is the faster.
_USE_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def adjacency(edges: Array, count: int) -> sparray:
    """The symmetric (count, count) matrix that has a 1 for each of the (E, 2) edges."""
    both_ways = np.concatenate([edges, edges[:, ::-1]])
    starts, ends = both_ways.T
    ones = np.ones(len(both_ways))
    return coo_array((ones, (starts, ends)), shape=(count, count)).tocsr()


class ScaledLaplacian(SparseMatrix):
    """L̂ = 2L/λ − I = −D^-½ A D^-½, for the normalised Laplacian L and its bound λ = 2."""

    def __init__(self, edges: Array, count: int) -> None:
        links = adjacency(edges, count)
        degrees = np.maximum(links.sum(axis=1), 1)  # A vertex may have no neighbours.
        scale = diags_array(degrees**-0.5)
        super().__init__(-scale @ links @ scale)


class ChebyshevConv(nn.Module):
    """Y = Σₖ Tₖ(L̂) X Wₖ, from (V, B, in) to (V, B, out).

    `weight[k]` is the transpose of `lins[k].weight` in torch-geometric's `ChebConv`. There is no bias,
    since a normalisation follows. The sum is evaluated as Σⱼ L̂ʲ X W'ⱼ, the same polynomial in powers,
    which takes one sparse product a term. Below, W is called `weight` and W' `power_weights`.
    """

    to_powers: Tensor  # (order, order), from W to W'

    def __init__(self, laplacian: ScaledLaplacian, inputs: int, outputs: int, order: int = ORDER) -> None:
        super().__init__()
        self.laplacian = laplacian
        bound = (6 / (inputs + outputs) / order) ** 0.5  # Glorot's bound, with the variance shared among the terms
        self.weight = nn.Parameter(torch.empty(order, inputs, outputs).uniform_(-bound, bound))
        to_powers = torch.tensor(_chebyshev_coefficients(order), dtype=torch.float32)
        self.register_buffer("to_powers", to_powers, persistent=False)

    def forward(self, features: Tensor, up: LinearMap | None = None) -> Tensor:
        """With `up`, this convolves `up(features)`. The dense products are then done first, on the fewer vertices."""
        return convolve(features, self.weight, self.to_powers, self.laplacian, up)


def _chebyshev_coefficients(order: int) -> Matrix:
    """Entry (j, k) is the coefficient of xʲ in Tₖ(x)."""
    coefficients = np.zeros((order, order))
    for degree, polynomial in enumerate(np.eye(order)):
        coefficients[: degree + 1, degree] = cheb2poly(polynomial)
    return coefficients


def convolve(
    features: Tensor, weight: Tensor, to_powers: Tensor, laplacian: SparseMatrix, up: LinearMap | None
) -> Tensor:
    """`weight` is (order, in, out), or (parts, order, in, out) for parts of one size that follow each other."""
    return _Polynomial.apply(features.contiguous(), weight, to_powers, laplacian, up)


class _Polynomial(torch.autograd.Function):
    """Y = Σⱼ L̂ʲ X W'ⱼ, with a backward pass that needs only X where autograd would keep every power of it."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, to_powers: Tensor, laplacian: SparseMatrix, up: LinearMap | None
    ) -> Tensor:
        power_weights = (to_powers @ weight.flatten(-2)).view_as(weight)
        ctx.save_for_backward(features, power_weights, to_powers)
        ctx.laplacian = laplacian
        ctx.up = up
        ctx.joined_powers = None

        _, batch, inputs = features.shape
        if up is not None:
            total = _sum_after_unpooling(features, power_weights, laplacian, up)
        elif inputs < _FEW_CHANNELS:
            powers = _powers(laplacian, features, power_weights)
            joined_powers, joined_weights = _joined(powers, power_weights)
            total = _product(joined_powers, joined_weights)
            if not ctx.needs_input_grad[0]:
                ctx.joined_powers = joined_powers
        else:
            total = _sum_of_powers(features, power_weights, laplacian)
        outputs = weight.shape[-1]
        return total.view(-1, batch, outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, None, None, None]:
        features, power_weights, to_powers = ctx.saved_tensors
        by_output = gradients[0].contiguous()
        if ctx.joined_powers is None:
            by_features, by_power_weights = _gradients(by_output, features, power_weights, ctx.laplacian, ctx.up)
        else:
            by_features = None
            output_columns = _as_rows(by_output, power_weights).mT
            by_power_weights = _product(output_columns, ctx.joined_powers).mT
        one_row_a_power = by_power_weights.reshape(*power_weights.shape[:-2], -1)
        by_weight = (to_powers.T @ one_row_a_power).view_as(power_weights)
        return by_features, by_weight, None, None, None


def _sum_of_powers(features: Tensor, power_weights: Tensor, laplacian: SparseMatrix) -> Tensor:
    """Σⱼ L̂ʲ X W'ⱼ, as (V·B, out)."""
    powers = _powers(laplacian, features, power_weights)
    total: Any = None
    for power, power_weight in _factor_pairs(powers, power_weights):
        total = _product(power, power_weight, add_to=total)
    return total


def _sum_after_unpooling(features: Tensor, power_weights: Tensor, laplacian: SparseMatrix, up: LinearMap) -> Tensor:
    """Σⱼ L̂ʲ U X W'ⱼ for the unpooling U, as (V, B·out). Horner's rule starts from the highest power."""
    rows = _as_rows(features, power_weights)
    coarse_vertices = len(features)
    total: Any = None
    for power_weight in reversed(power_weights.unbind(_ORDER_AXIS)):
        coarse_term = _product(rows, power_weight).view(coarse_vertices, -1)
        term = up.matrix.times(coarse_term)
        if total is not None:
            term.add_(laplacian.times(total))
        total = term
    return total


def _gradients(
    by_output: Tensor, features: Tensor, power_weights: Tensor, laplacian: SparseMatrix, up: LinearMap | None
) -> tuple[Tensor, Tensor]:
    """The gradients by X, as (V, B, in), and by W', as (order·in, out).

    L̂ is symmetric, so both come from the powers Pⱼ = Uᵀ L̂ʲ G of the output's gradient G:
    ∂X = Σⱼ Pⱼ W'ⱼᵀ and ∂W'ⱼ = Xᵀ Pⱼ. Without unpooling, U is the identity.
    """
    feature_columns = _as_rows(features, power_weights).mT
    down = None if up is None else up.transpose
    powers = _powers(laplacian, by_output, power_weights, then=down)

    by_features: Any = None
    by_each_weight = []
    for power, transposed_weight in _factor_pairs(powers, power_weights.mT):
        by_each_weight.append(_product(feature_columns, power))
        by_features = _product(power, transposed_weight, add_to=by_features)

    were_joined = len(by_each_weight) == 1
    if were_joined:
        order = power_weights.shape[_ORDER_AXIS]
        by_each_weight = list(by_each_weight[0].chunk(order, dim=-1))
    return by_features.view_as(features), torch.cat(by_each_weight, dim=-2)


def _powers(
    laplacian: SparseMatrix, features: Tensor, weights: Tensor, then: SparseMatrix | None = None
) -> Iterator[Tensor]:
    """X, L̂X, L̂²X and so on, each as (V·B, C). Each is multiplied by `then`, if that is given."""
    parts_shape = weights.shape[:_ORDER_AXIS]
    rows_shape = (*parts_shape, -1, features.shape[2])
    power = features.flatten(1)
    for exponent in range(weights.shape[_ORDER_AXIS]):
        if exponent > 0:
            power = laplacian.times(power)
        if then is None:
            yield power.view(rows_shape)
        else:
            yield then.times(power).view(rows_shape)


def _factor_pairs(powers: Iterator[Tensor], weights: Tensor) -> Iterable[tuple[Tensor, Tensor]]:
    """Pairs of matrices whose products add up to the polynomial.

    The BLAS is given each power while that is still in the cache. Anything else does better with one wide product.
    """
    has_several_parts = weights.dim() > 3
    if _USE_ONEDNN or weights.is_cuda or has_several_parts:
        return [_joined(powers, weights)]
    return zip(powers, weights.unbind(), strict=True)


def _joined(powers: Iterator[Tensor], weights: Tensor) -> tuple[Tensor, Tensor]:
    """The (V·B, order·in) powers and (order·in, out) weights, whose one product is the whole polynomial."""
    joined_powers = torch.cat(list(powers), dim=-1)
    joined_weights = weights.flatten(_ORDER_AXIS, -2)
    return joined_powers, joined_weights


def _product(left: Tensor, right: Tensor, add_to: Tensor | None = None) -> Tensor:
    """`left @ right` by the faster library. With `add_to`, the product is added to that tensor in place."""
    if add_to is not None:
        return add_to.addmm_(left, right)
    if _USE_ONEDNN and not left.is_cuda and left.dim() == 2:
        # This is a linear layer with no bias and no activation.
        return torch.ops.mkldnn._linear_pointwise.default(left, right.T, None, "none", [], "")
    return left @ right


def _as_rows(features: Tensor, weights: Tensor) -> Tensor:
    """(V·B, C), or one such matrix for each part that `weights` has."""
    parts_shape = weights.shape[:_ORDER_AXIS]
    return features.view(*parts_shape, -1, features.shape[-1])

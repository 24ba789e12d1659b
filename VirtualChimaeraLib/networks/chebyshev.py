"""Chebyshev graph convolution on a fixed graph."""

from typing import Any

import numpy as np
import torch
from numpy.polynomial.chebyshev import cheb2poly
from scipy.sparse import coo_array, diags_array, sparray
from torch import Tensor, nn

from ..runtime.arrays import Array
from .sparse import SparseMatrix

ORDER = 6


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
    where a term is one sparse and one dense product, with no other pass over the features.
    """

    to_powers: Tensor

    def __init__(self, laplacian: ScaledLaplacian, inputs: int, outputs: int, order: int = ORDER) -> None:
        super().__init__()
        self.laplacian = laplacian
        bound = (6 / (inputs + outputs) / order) ** 0.5
        self.weight = nn.Parameter(torch.empty(order, inputs, outputs).uniform_(-bound, bound))
        powers = np.stack([np.pad(cheb2poly(np.eye(order)[k]), (0, order))[:order] for k in range(order)], axis=1)
        self.register_buffer("to_powers", torch.tensor(powers, dtype=torch.float32), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        weights = (self.to_powers @ self.weight.flatten(1)).view_as(self.weight)
        return _Polynomial.apply(features.contiguous(), weights, self.laplacian)


def _powers(laplacian: SparseMatrix, features: Tensor, count: int) -> Tensor:
    """X, L̂X, L̂²X and so on, side by side: (V, B, count·C)."""
    powers = [features]
    while len(powers) < count:
        powers.append(laplacian.times(powers[-1].flatten(1)).view_as(features))
    return torch.cat(powers, dim=2)


def _linear_gradients(features: Tensor, weight: Tensor, gradient: Tensor) -> tuple[Tensor, Tensor]:
    """Of `features @ weight.T` for (V, B, C) features, by them and by the weight."""
    if features.is_cuda:
        return gradient @ weight, gradient.flatten(0, 1).T @ features.flatten(0, 1)
    # Posed as a 1 × 1 convolution, the products run in oneDNN, which uses vector units that the BLAS leaves idle.
    images = (values.unsqueeze(2).permute(0, 3, 1, 2) for values in (gradient, features))
    plain = (None, (1, 1), (0, 0), (1, 1), False, (0, 0), 1, (True, True, False))
    by_features, by_weight, _ = torch.ops.aten.convolution_backward(*images, weight[:, :, None, None], *plain)
    return by_features.permute(0, 2, 3, 1).squeeze(2), by_weight.flatten(1)


class _Polynomial(torch.autograd.Function):
    """L̂ is symmetric, so the powers of the output's gradient give both gradients, and only X is kept."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weights: Tensor, laplacian: SparseMatrix) -> Tensor:
        ctx.save_for_backward(features, weights)
        ctx.laplacian = laplacian
        order, inputs, outputs = weights.shape
        if inputs < outputs:  # the sparse products go on the narrower side
            return _powers(laplacian, features, order) @ weights.flatten(0, 1)
        flat, (last, *lower) = features.flatten(0, 1), weights.unbind()[::-1]
        total = flat @ last
        for weight in lower:  # Horner's rule
            total = laplacian.times(total.view(len(features), -1)).view_as(total).addmm_(flat, weight)
        return total.view(*features.shape[:2], outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, None]:
        features, weights = ctx.saved_tensors
        gradient, (order, inputs, outputs) = gradients[0].contiguous(), weights.shape
        if not ctx.needs_input_grad[0]:
            powers = _powers(ctx.laplacian, features, order).flatten(0, 1)
            return None, (powers.T @ gradient.flatten(0, 1)).view_as(weights), None
        powers = _powers(ctx.laplacian, gradient, order)
        by_features, by_weights = _linear_gradients(features, weights.transpose(1, 2).flatten(0, 1), powers)
        return by_features, by_weights.reshape(order, outputs, inputs).transpose(1, 2), None

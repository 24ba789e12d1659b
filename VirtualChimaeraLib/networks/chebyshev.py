"""Chebyshev graph convolution on a fixed graph."""

from collections.abc import Iterator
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
    where each term is one sparse and one dense product and needs no other pass over the features.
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


def _powers(laplacian: SparseMatrix, features: Tensor, count: int) -> Iterator[Tensor]:
    """X, L̂X, L̂²X and so on, each as (V·B, C)."""
    rows = features.flatten(1)
    for power in range(count):
        rows = laplacian.times(rows) if power else rows
        yield rows.view(-1, features.shape[2])


def _horner(laplacian: SparseMatrix, features: Tensor, weights: Tensor) -> Tensor:
    """Σⱼ L̂ʲ X Wⱼ with the sparse products on the output's channels."""
    flat, (last, *others) = features.flatten(0, 1), weights.unbind()[::-1]
    total = flat @ last
    for weight in others:
        total = laplacian.times(total.view(len(features), -1)).view_as(total).addmm_(flat, weight)
    return total


def _sum_of_products(terms: Iterator[Tensor], weights: Tensor) -> Tensor:
    first, *others = weights.unbind()
    total = next(terms) @ first
    for term, weight in zip(terms, others, strict=True):
        total.addmm_(term, weight)
    return total


class _Polynomial(torch.autograd.Function):
    """L̂ is symmetric, so the powers of the output's gradient give both gradients, and only X is kept."""

    @staticmethod
    def forward(ctx: Any, features: Tensor, weights: Tensor, laplacian: SparseMatrix) -> Tensor:
        ctx.save_for_backward(features, weights)
        ctx.laplacian = laplacian
        order, inputs, outputs = weights.shape
        if outputs <= inputs:
            total = _horner(laplacian, features, weights)
        else:
            total = _sum_of_products(_powers(laplacian, features, order), weights)
        return total.view(*features.shape[:2], outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor, None]:
        features, weights = ctx.saved_tensors
        gradient, by_weights = gradients[0].contiguous(), torch.empty_like(weights)
        if not ctx.needs_input_grad[0]:
            for term, slot in zip(_powers(ctx.laplacian, features, len(weights)), by_weights, strict=True):
                torch.mm(term.T, gradient.flatten(0, 1), out=slot)
            return None, by_weights, None

        def terms() -> Iterator[Tensor]:
            columns = features.flatten(0, 1).T
            for term, slot in zip(_powers(ctx.laplacian, gradient, len(weights)), by_weights, strict=True):
                torch.mm(columns, term, out=slot)
                yield term

        return _sum_of_products(terms(), weights.transpose(1, 2)).view_as(features), by_weights, None

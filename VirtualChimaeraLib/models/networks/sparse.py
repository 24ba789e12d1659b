"""Prepared sparse matrices that act on vertex-major features."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, eye_array, sparray
from torch import Tensor, nn

from ...runtime.arrays import Array

_weighted_rows = torch._embedding_bag_forward_only  # This is `embedding_bag`, without preparing for a backward pass.
_SUM_MODE = 0


class SparseMatrix(nn.Module):
    """A fixed (M, N) matrix whose products are outside autograd.

    `embedding_bag` is a weighted sum of rows. It is the fastest such kernel in PyTorch on the CPU, and
    every build and device has it.
    """

    def __init__(self, matrix: sparray) -> None:
        super().__init__()
        rows = csr_array(matrix)
        self.register_buffer("columns", torch.from_numpy(rows.indices.astype(np.int32)), persistent=False)
        self.register_buffer("starts", torch.from_numpy(rows.indptr.astype(np.int32)), persistent=False)
        self.register_buffer("values", torch.from_numpy(rows.data.astype(np.float32)), persistent=False)

    def times(self, rows: Tensor) -> Tensor:
        """From (N, K) to (M, K)."""
        buffers: Any = self._buffers  # A step makes a thousand such calls, and a module's attributes are slow to find.
        results = _weighted_rows(
            rows,
            buffers["columns"],
            buffers["starts"],
            mode=_SUM_MODE,
            per_sample_weights=buffers["values"],
            include_last_offset=True,
        )
        return results[0]


class LinearMap(nn.Module):
    """A differentiable product with a fixed sparse matrix, from (N, B, C) to (M, B, C)."""

    def __init__(self, matrix: sparray) -> None:
        super().__init__()
        self.matrix = SparseMatrix(matrix)
        self.transpose = SparseMatrix(matrix.T)

    def forward(self, features: Tensor) -> Tensor:
        product = _Product.apply(features.flatten(1), self)
        return product.unflatten(1, features.shape[1:])


def differences_of(pairs: Array, count: int) -> LinearMap:
    """The map from `count` vertices to the first minus the second of each of the (P, 2) `pairs`."""
    identity = eye_array(count).tocsr()
    return LinearMap(identity[pairs[:, 0]] - identity[pairs[:, 1]])


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, linear_map: LinearMap) -> Tensor:
        ctx.linear_map = linear_map
        return linear_map.matrix.times(rows.contiguous())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        by_output = gradients[0].contiguous()
        return ctx.linear_map.transpose.times(by_output), None

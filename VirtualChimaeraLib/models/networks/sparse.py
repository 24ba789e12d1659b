"""Prepared sparse matrices that act on vertex-major features."""

from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array, sparray
from torch import Tensor, nn

_weighted_rows = torch._embedding_bag_forward_only  # `embedding_bag`, without preparing for a backward pass


class SparseMatrix(nn.Module):
    """Multiplies (N, B, C) features, outside autograd.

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
        """(N, K) to (M, K)."""
        own: Any = self._buffers  # a step makes a thousand such calls, and a module's attributes are slow to find
        product: Tensor = _weighted_rows(rows, own["columns"], own["starts"], False, 0, False, own["values"], True)[0]
        return product


class LinearMap(nn.Module):
    """A differentiable product with a fixed sparse matrix: (N, B, C) to (M, B, C)."""

    def __init__(self, matrix: sparray) -> None:
        super().__init__()
        self.matrix, self.transpose = SparseMatrix(matrix), SparseMatrix(matrix.T)

    def forward(self, features: Tensor) -> Tensor:
        return _Product.apply(features.flatten(1), self).unflatten(1, features.shape[1:])


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, linear_map: LinearMap) -> Tensor:
        ctx.linear_map = linear_map
        return linear_map.matrix.times(rows.contiguous())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.linear_map.transpose.times(gradients[0].contiguous()), None

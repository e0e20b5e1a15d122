"""The matrix products that take most of the time, shared among threads, with backward passes that do no sorting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from polilean_cli.matrices import with_entries
from polilean_cli.timme.device import Device

_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Rows:
    """A matrix in CSR form. No row's result depends on another's, so threads may split the rows in any way."""

    starts: Tensor
    columns: Tensor
    values: Tensor
    device: Device

    @classmethod
    def of(cls, matrix: csr_array, device: Device) -> Self:
        starts, columns = (device.tensor(part).int() for part in (matrix.indptr, matrix.indices))
        return cls(starts, columns, device.tensor(matrix.data), device)

    def with_values(self, values: Tensor) -> Self:
        return replace(self, values=values.detach())

    def times(self, dense: Tensor) -> Tensor:
        dense = dense.detach()

        def multiply(rows: slice) -> Tensor:
            starts, columns, values = self._part(rows)
            # More than twice as fast on a CPU as the product of a sparse tensor.
            return torch.nn.functional.embedding_bag(
                columns, dense, starts, mode="sum", per_sample_weights=values, include_last_offset=True
            )

        return self._by_rows(multiply)

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """left[s] . right[o] for each entry (s, o)."""

        def multiply(rows: slice) -> Tensor:
            starts, columns, _ = self._part(rows)
            shape = len(starts) - 1, len(right)
            entries = torch.sparse_csr_tensor(
                starts, columns, left.new_zeros(len(columns)), shape, check_invariants=False
            )
            dots: Tensor = torch.sparse.sampled_addmm(entries, left[rows], right.T).values().clone()
            return dots

        return self._by_rows(multiply)

    def _part(self, rows: slice) -> tuple[Tensor, Tensor, Tensor]:
        starts = self.starts[rows.start : rows.stop + 1]
        if len(starts) == len(self.starts):
            return starts, self.columns, self.values
        entries = slice(int(starts[0]), int(starts[-1]))
        return starts - entries.start, self.columns[entries], self.values[entries]

    def _by_rows(self, multiply: Callable[[slice], Tensor]) -> Tensor:
        numbers = 4 * len(self.columns)
        threads, rows = self.device.threads(numbers), len(self.starts) - 1
        if threads == 1:
            return multiply(slice(0, rows))
        equal_work = torch.searchsorted(self.starts, torch.arange(1, threads) * len(self.columns) // threads)
        parts = [slice(*ends) for ends in pairwise(sorted({0, *equal_work.tolist(), rows}))]
        return torch.cat(self.device.map(multiply, parts, numbers=numbers))


@dataclass(frozen=True)
class SparseOperator:
    """A matrix and its transpose. `order` takes values from the one to the other."""

    rows: Rows
    transpose: Rows
    order: Tensor

    @classmethod
    def of(cls, matrix: csr_array, device: Device) -> Self:
        numbered = with_entries(matrix, np.arange(matrix.nnz, dtype=np.int32))
        rows, transpose = Rows.of(matrix, device), Rows.of(numbered.T.tocsr(), device)
        return cls(rows, transpose, transpose.values).with_values(rows.values)

    def with_values(self, values: Tensor) -> Self:
        transposed = values.detach().index_select(0, self.order)
        return replace(self, rows=self.rows.with_values(values), transpose=self.transpose.with_values(transposed))

    def times(self, dense: Tensor, values: Tensor | None = None) -> Tensor:
        """The product, with `values`, which may be learned, in place of the matrix's own."""
        matrix = self if values is None else self.with_values(values)
        result: Tensor = _Product.apply(dense, values, matrix)  # type: ignore[no-untyped-call]
        return result

    def dots(self, left: Tensor, right: Tensor) -> Tensor:
        """left[s] . right[o] for each entry (s, o)."""
        result: Tensor = _Dots.apply(left, right, self)  # type: ignore[no-untyped-call]
        return result


def project(rows: Tensor, weights: Tensor, device: Device) -> Tensor:
    """The stack of rows @ weights[k]."""
    result: Tensor = _Projection.apply(rows, weights, device)  # type: ignore[no-untyped-call]
    return result


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, values: Tensor | None, matrix: SparseOperator) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(None if values is None else dense)
        return matrix.rows.times(dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (dense,), grad = ctx.saved_tensors, grad.contiguous()
        return ctx.matrix.transpose.times(grad), None if dense is None else ctx.matrix.rows.dots(grad, dense), None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, pairs: SparseOperator) -> Tensor:
        ctx.pairs = pairs
        ctx.save_for_backward(left, right)
        return pairs.rows.dots(left, right)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        left, right = ctx.saved_tensors
        grads = ctx.pairs.with_values(grad.contiguous())
        return grads.rows.times(right), grads.transpose.times(left), None


def _cut(rows: Tensor) -> tuple[Tensor, ...]:
    return torch.split(rows, _ROWS_AT_ONCE, dim=-2)


class _Projection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weights: Tensor, device: Device) -> Tensor:
        ctx.device = device
        ctx.save_for_backward(rows, weights)
        stack = rows.new_empty(len(weights), len(rows), weights.shape[2])
        parts = _cut(rows), _cut(stack)

        def multiply(part: Tensor, outs: Tensor) -> None:
            for weight, out in zip(weights, outs, strict=True):
                torch.mm(part, weight, out=out)

        device.map(multiply, *parts, numbers=stack.numel())
        return stack

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        rows, weights = ctx.saved_tensors
        by_rows = torch.empty_like(rows)

        def multiply(part: Tensor, grads: Tensor, out: Tensor) -> Tensor:
            if ctx.needs_input_grad[0]:
                out.addbmm_(grads, weights.mT, beta=0)
            return torch.bmm(part.T.expand(len(grads), -1, -1), grads)

        parts = _cut(rows), _cut(grad), _cut(by_rows)
        first, *others = ctx.device.map(multiply, *parts, numbers=grad.numel())
        return by_rows if ctx.needs_input_grad[0] else None, sum(others, first), None

"""Attention over relations."""

import math
from typing import Any

import torch
from torch import Tensor

from polilean_cli.timme.machine import Machine


def attention(means: Tensor, accounts: int) -> Tensor:
    """A weight for each relation, from the relations x width means of their outputs over the accounts."""
    return torch.softmax((means @ means.T).sum(0) / math.sqrt(means.shape[1] * accounts), 0)


def attend(messages: Tensor, column_means: Tensor, machine: Machine) -> Tensor:
    """Scale each relation's messages H W_r by its attention a_r.

    The mean of A_r H W_r over the accounts is column_means[r] @ messages[r], so it is known before the product.
    """
    scaled: Tensor = _Attend.apply(messages, column_means, machine)  # type: ignore[no-untyped-call]
    return scaled


class _Attend(torch.autograd.Function):
    """Autograd would pass over the messages, the largest arrays there are, twice as often and on one thread."""

    @staticmethod
    def forward(ctx: Any, messages: Tensor, column_means: Tensor, machine: Machine) -> Tensor:
        means = torch.cat(machine.by_relation(torch.bmm, column_means[:, None], messages))[:, 0]
        ctx.machine = machine
        ctx.save_for_backward(messages, column_means, means)
        scaled, weights = torch.empty_like(messages), attention(means, messages.shape[1])[:, None, None]
        machine.by_relation(lambda some, weight, out: torch.mul(some, weight, out=out), messages, weights, scaled)
        return scaled

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        messages, column_means, means = ctx.saved_tensors
        by_weight = torch.stack(
            ctx.machine.map(torch.dot, slope.flatten(1), messages.flatten(1), numbers=slope.numel())
        )
        with torch.enable_grad():
            means = means.detach().requires_grad_()
            weights = attention(means, messages.shape[1])
            (by_mean,) = torch.autograd.grad(weights @ by_weight, means)

        def add_both_paths(some: Tensor, weight: Tensor, shares: Tensor, through_mean: Tensor) -> None:
            # In place: the slope comes from the sparse product, and goes nowhere else.
            some.mul_(weight[:, None, None]).addcmul_(shares[:, :, None], through_mean[:, None])

        ctx.machine.by_relation(add_both_paths, slope, weights.detach(), column_means, by_mean)
        return slope, None, None

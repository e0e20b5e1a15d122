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
    scaled: Tensor = _Attend.apply(messages, column_means, machine)
    return scaled


class _Attend(torch.autograd.Function):
    """Autograd would pass over the messages, the largest arrays there are, twice as often and on one thread."""

    @staticmethod
    def forward(ctx: Any, messages: Tensor, column_means: Tensor, machine: Machine) -> Tensor:
        numbers = messages.numel()
        means = torch.stack(machine.map(torch.matmul, column_means, messages, numbers=numbers))
        ctx.machine = machine
        ctx.save_for_backward(messages, column_means, means)
        scaled, weights = torch.empty_like(messages), attention(means, messages.shape[1])
        machine.map(
            lambda one, weight, out: torch.mul(one, weight, out=out), messages, weights, scaled, numbers=numbers
        )
        return scaled

    @staticmethod
    def backward(ctx: Any, slope: Tensor) -> tuple[Tensor, None, None]:
        messages, column_means, means = ctx.saved_tensors
        numbers = messages.numel()
        by_weight = ctx.machine.map(torch.dot, slope.flatten(1), messages.flatten(1), numbers=numbers)
        with torch.enable_grad():
            means = means.detach().requires_grad_()
            weights = attention(means, messages.shape[1])
            (by_mean,) = torch.autograd.grad(weights @ torch.stack(by_weight), means)

        def add_both_paths(one: Tensor, weight: float, shares: Tensor, through_mean: Tensor) -> None:
            # In place: the slope comes from the sparse product, and goes nowhere else.
            one.addmm_(shares[:, None], through_mean[None], beta=weight)

        ctx.machine.map(add_both_paths, slope, weights.tolist(), column_means, by_mean, numbers=numbers)
        return slope, None, None

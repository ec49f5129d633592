"""PyTorch's fused AdamW, without `torch.optim.Optimizer`.

That class imports PyTorch's compiler, which takes half as long as learning to win at Snake does.
`torch.optim.AdamW` takes the same arguments, saves the same state and can stand in for this.
"""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor

STATE = ("exp_avg", "exp_avg_sq", "step")


class AdamW:
    def __init__(
        self,
        parameters: Iterable[Tensor],
        lr: float = 1e-3,
        *,
        betas: tuple[float, float],
        weight_decay: float,
        fused: Literal[True],
    ) -> None:
        self.param_groups = [{"lr": lr}]
        self._options = {"beta1": betas[0], "beta2": betas[1], "weight_decay": weight_decay}
        self._options |= {"eps": 1e-8, "amsgrad": False, "maximize": False}
        self._weights = list(parameters)
        self._state = [
            dict(
                zip(STATE, (torch.zeros_like(w), torch.zeros_like(w), w.new_zeros(())), strict=True)
            )
            for w in self._weights
        ]

    def zero_grad(self) -> None:
        for weights in self._weights:
            weights.grad = None

    def step(self) -> None:
        used = [
            (weights, gradient, *state.values())
            for weights, state in zip(self._weights, self._state, strict=True)
            if (gradient := weights.grad) is not None
        ]
        weights, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        options: dict[str, Any] = self._options | self.param_groups[0]
        with torch.no_grad():
            torch._foreach_add_(steps, 1)
            torch._fused_adamw_(weights, gradients, means, squares, [], steps, **options)

    def state_dict(self) -> dict[str, Any]:
        return {"state": dict(enumerate(self._state))}

    def load_state_dict(self, saved: dict[str, Any]) -> None:
        for index, state in saved["state"].items():
            for name in STATE:
                self._state[index][name].copy_(state[name])


Optimizer = AdamW | torch.optim.Optimizer

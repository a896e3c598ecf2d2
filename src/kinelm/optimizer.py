"""AdamW, with orthogonalised updates (Muon) for chosen weight matrices.

`torch.optim.Muon` works in bf16, which most processors emulate slowly, and it takes matrices alone, so a
LightningModule would need a second optimiser and manual optimisation.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.95
#: Coefficients of the odd polynomial that drives singular values towards one (Jordan et al., 2024).
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_ROUNDS = 4


class MuonAdamW(torch.optim.AdamW):
    """Parameter groups with `muon: True` take orthogonalised steps of about AdamW's size."""

    def __init__(self, groups: Iterable[dict[str, Any]], **options: Any) -> None:
        super().__init__([{"muon": False} | group for group in groups], **options)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:  # type: ignore[override]
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        groups = self.param_groups
        self.param_groups = [group for group in groups if not group["muon"]]
        try:
            super().step()
        finally:
            self.param_groups = groups
        for group in groups:
            for weight in group["params"] if group["muon"] else ():
                if weight.grad is not None:
                    self._turn(weight, group["lr"], group["weight_decay"])
        return loss

    @torch.no_grad()
    def _turn(self, weight: Tensor, rate: float, decay: float) -> None:
        assert weight.grad is not None
        state = self.state[weight]
        if not state:
            # AdamW expects a step count in every state that it loads.
            state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
        direction = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
        size = 0.2 * max(weight.shape) ** 0.5
        weight.mul_(1 - rate * decay).add_(orthogonalised(direction), alpha=-rate * size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with the same singular vectors, and singular values near one."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC), x, beta=_LINEAR)
    return x

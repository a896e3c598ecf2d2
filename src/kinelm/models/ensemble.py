"""Several refiners that answer as one."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from kinelm.component import LossComponent
from kinelm.errors import KineLMError
from kinelm.geometry.rotations import from_6d, to_6d
from kinelm.models.refiner import Refiner
from kinelm.records.windows import Batch
from kinelm.registry import register


@register("models")
class RefinerEnsemble(LossComponent):
    """Averages the bodies of its members, and goes wherever a `Refiner` does.

    Each member learns from its own error alone, so members of different designs make different mistakes.
    The optimiser's settings are the ones given here, not the members'.
    """

    def __init__(
        self,
        members: list[Refiner],
        learning_rate: float = 3e-3,
        weight_decay: float = 0.2,
        warmup_steps: int = 20,
        muon: bool = True,
    ) -> None:
        super().__init__()
        if len({member.causal for member in members}) != 1:
            raise KineLMError("RefinerEnsemble needs `members` that are all causal, or all not.")
        self.learning_rate, self.weight_decay, self.warmup_steps = learning_rate, weight_decay, warmup_steps
        self.causal, self.muon = members[0].causal, muon
        self.members = cast(Sequence[Refiner], nn.ModuleList(members))
        for member in members:
            self.trained_on += [data for data in member.trained_on if data not in self.trained_on]

    def hidden_matrices(self) -> list[Tensor]:
        return [weight for member in self.members for weight in member.hidden_matrices()]

    def forward(self, tracking: Tensor, mask: Tensor, draft: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Rotations and offsets, as `Refiner` gives them."""
        answers = [member(tracking, mask, draft) for member in self.members]
        rotations, offsets = map(torch.stack, zip(*answers, strict=True))
        return from_6d(to_6d(rotations).mean(0)), offsets.mean(0)

    def losses(self, batch: Batch, draft: Tensor | None = None) -> dict[str, Tensor]:
        """The means of the members' own figures. The error of their averaged body is usually lower."""
        each = [member.losses(batch, draft) for member in self.members]
        return {name: torch.stack([losses[name] for losses in each]).mean() for name in each[0]}

    def step(self, batch: Batch, stage: str) -> Tensor:
        losses = self.losses(batch)
        self.report(stage, losses, len(batch))
        return losses["loss"]

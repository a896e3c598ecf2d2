"""Trains a composite's refiner, while the rest of it stays as it is."""

from typing import Self

import torch
from torch import Tensor

from kinelm.component import LossComponent
from kinelm.data.inputs import SPATIAL_FIELDS
from kinelm.errors import KineLMError
from kinelm.language.decoding import Sampling, decode
from kinelm.models import readout
from kinelm.models.composite import MotionLM
from kinelm.models.stances import Stances
from kinelm.records.windows import Batch, Outputs
from kinelm.registry import register


@register("trainers")
class RefinerTrainer(LossComponent):
    """Teaches the refiner on pasts that the model itself decodes, so that it learns how far to trust them.

    Args:
        model: A trained composite with a `refiner`.
        drafted: Share of each training batch that gets a decoded past. Decoding is the slow part, and the
            other windows teach the refiner to do without.
    """

    def __init__(
        self,
        model: MotionLM,
        drafted: float = 0.5,
        learning_rate: float = 1e-4,
        weight_decay: float = 0.05,
        warmup_steps: int = 20,
    ) -> None:
        super().__init__()
        if model.refiner is None or readout.PAST not in model.tasks[0].names:
            raise KineLMError(
                "RefinerTrainer needs a model with a `refiner`, whose first task has past_motion."
            )
        self.model, self.drafted = model.requires_grad_(False), drafted
        for part in model.refiner.modules():
            # Stances would take up what is particular to a new wearer, and prediction leaves them out.
            part.requires_grad_(not isinstance(part, Stances))
        self.learning_rate, self.weight_decay, self.warmup_steps = learning_rate, weight_decay, warmup_steps
        self.train()

    def product(self) -> MotionLM:
        return self.model

    def train(self, mode: bool = True) -> Self:
        super().train(False)
        self.training = self.model.get_submodule("refiner").train(mode).training
        return self

    def forward(self, batch: Batch, drafted: float) -> dict[str, Tensor]:
        assert self.model.refiner is not None
        return self.model.refiner.losses(batch, self._drafts(batch, drafted))

    def step(self, batch: Batch, stage: str) -> Tensor:
        losses = self(batch, self.drafted if stage == "train" else 1.0)
        self.report(stage, losses, len(batch))
        return losses["loss"]

    def predict_step(self, batch: Batch) -> Outputs:
        return self.model.outputs(batch)

    @torch.no_grad()
    def _drafts(self, batch: Batch, share: float) -> Tensor:
        drafts = batch.inputs["tracking"]["features"].new_zeros(
            *batch.inputs["tracking"]["mask"].shape, 23, 3
        )
        if count := round(share * len(batch)):
            some = Batch(
                {
                    name: {key: value[:count] for key, value in given.items()}
                    for name, given in batch.inputs.items()
                }
            )
            task = self.model.tasks[0]
            spatial = {
                name: values[:count] for name, values in batch.values.items() if name in SPATIAL_FIELDS
            }
            skip = task.names - {readout.PAST, *spatial}
            codes = decode(self.model.prompts(some), task, range(count), Sampling(), spatial, skip).values[
                readout.PAST
            ]
            drafts[:count] = readout.past_of(
                self.model, codes, some.inputs["tracking"], refine=False
            ).joints()
        return drafts

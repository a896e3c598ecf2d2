"""One pose for everything."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from kinelm.baselines import frames
from kinelm.baselines.base import Baseline
from kinelm.geometry.skeleton import JOINTS
from kinelm.geometry.timing import PADDED_SPAN
from kinelm.inference.decoded import Decoded
from kinelm.records.windows import Batch
from kinelm.registry import register


@register("baselines")
class MeanPose(Baseline):
    """The one pose and body that are nearest to all training frames, at the measured head's place and heading."""

    def __init__(self, learning_rate: float = 0.05, warmup_steps: int = 0) -> None:
        super().__init__()
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.pose, self.sizes = nn.Parameter(torch.zeros(frames.PAST_SIZE)), nn.Parameter(torch.zeros(JOINTS))

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return frames.past_losses(*self._each(len(batch)), frames.true_past(batch), batch)

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        return Decoded(frames.past_body(*self._each(len(batch)), batch.inputs["tracking"]))

    def _each(self, rows: int) -> tuple[Tensor, Tensor]:
        return self.pose.expand(rows, PADDED_SPAN, -1), frames.offsets_of(self.sizes.expand(rows, -1))

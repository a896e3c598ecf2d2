"""A recurrent network from head and wrists to the body."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from kinelm.baselines import frames
from kinelm.baselines.base import Baseline
from kinelm.geometry.skeleton import JOINTS
from kinelm.inference.decoded import Decoded
from kinelm.masking import mean_along
from kinelm.records.windows import Batch
from kinelm.registry import register


@register("baselines")
class RecurrentRegressor(Baseline):
    """A bidirectional GRU that gives each frame's rotations, and the bone lengths. It has no future or text.

    Args:
        width: Channels of both directions together.
    """

    def __init__(
        self,
        width: int = 192,
        layers: int = 1,
        dropout: float = 0.1,
        learning_rate: float = 5e-3,
        weight_decay: float = 0.1,
        warmup_steps: int = 20,
        muon: bool = True,
    ) -> None:
        super().__init__()
        self.learning_rate, self.weight_decay = learning_rate, weight_decay
        self.warmup_steps, self.muon = warmup_steps, muon
        self.first = nn.Sequential(nn.Linear(frames.OBSERVED_SIZE, width), nn.GELU())
        self.recurrent = nn.GRU(width, width // 2, layers, batch_first=True, bidirectional=True)
        self.last = nn.Sequential(
            nn.Linear(width + width // 2 * 2, width), nn.GELU(), nn.Dropout(dropout), nn.LayerNorm(width)
        )
        self.poses, self.sizes = frames.FrameHead(width, frames.PAST_SIZE), frames.FrameHead(width, JOINTS)

    def hidden_matrices(self) -> list[Tensor]:
        parts = (self.first, self.recurrent, self.last)
        return [weight for part in parts for weight in part.parameters() if weight.ndim == 2]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return frames.past_losses(*self._regress(**batch.inputs["tracking"]), frames.true_past(batch), batch)

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        tracking = batch.inputs["tracking"]
        return Decoded(frames.past_body(*self._regress(**tracking), tracking))

    def _regress(self, features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        first = self.first(frames.observed(features, mask))
        hidden = self.last(torch.cat([first, self.recurrent(first)[0]], -1))
        mean = mean_along(hidden, mask, 1)[:, None]
        return self.poses(hidden), frames.offsets_of(self.sizes(mean)[:, 0])

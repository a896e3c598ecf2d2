"""The people near a walker as one prompt embedding."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.encoders.base import Encoder
from kinelm.errors import KineLMError
from kinelm.records.paths import NEIGHBOUR_STEPS
from kinelm.registry import register


@register("encoders")
class NeighbourEncoder(Encoder):
    """An MLP over each neighbour's place and pace, pooled by attention. Their order does not matter.

    Args:
        out_dim: Width of the embedding.
        hidden_dim: Width of the MLP. None is `out_dim`.
    """

    def __init__(self, out_dim: int, hidden_dim: int | None = None) -> None:
        super().__init__(out_dim)
        width = hidden_dim or out_dim
        self.layers = nn.Sequential(
            nn.Linear(4 * NEIGHBOUR_STEPS, width), nn.GELU(), nn.Linear(width, width), nn.GELU()
        )
        self.attention, self.output = nn.Linear(width, 1), nn.Linear(width, out_dim)

    def forward(
        self,
        points: Float[Tensor, "batch people 3 2"],
        own: Float[Tensor, "batch 3 2"],
        mask: Bool[Tensor, "batch people"] | None = None,
    ) -> tuple[Float[Tensor, "batch 1 out_dim"], Bool[Tensor, "batch 1"]]:
        """Embed the last three positions of the neighbours and of the walker, in metres in one frame."""
        if points.shape[2:] != (NEIGHBOUR_STEPS, 2) or own.shape[1:] != points.shape[2:]:
            raise KineLMError(
                f"NeighbourEncoder takes (batch, people, {NEIGHBOUR_STEPS}, 2) points and (batch, "
                f"{NEIGHBOUR_STEPS}, 2) of its own, not {tuple(points.shape)} and {tuple(own.shape)}."
            )
        if mask is None:
            mask = points.new_ones(points.shape[:2], dtype=torch.bool)
        apart = (points - own[:, None]).masked_fill(~mask[..., None, None], 0)
        place = apart[:, :, -1:]
        features = [
            torch.asinh(place),
            place / (0.25 + place.square().sum(-1, keepdim=True)),
            torch.asinh(8 * apart.diff(dim=2)) / 2,
            2 * own.diff(dim=1)[:, None].expand(-1, points.shape[1], -1, -1),
        ]
        hidden = self.layers(torch.cat(features, 2).flatten(2).to(self.output.weight.dtype))
        weights = self.attention(hidden).masked_fill(~mask[..., None], -1e4).softmax(1)
        return self.output((weights * hidden).sum(1, keepdim=True)), mask.any(1, keepdim=True)

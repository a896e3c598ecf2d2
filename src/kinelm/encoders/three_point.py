"""Head and wrist tracking as prompt embeddings."""

import torch
from einops import rearrange
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import pad

from kinelm.encoders.base import Encoder
from kinelm.errors import KineLMError
from kinelm.geometry import three_point
from kinelm.registry import register


@register("encoders")
class ThreePointMLP(Encoder):
    """A two-layer MLP over three-point features.

    Args:
        out_dim: Width of the embeddings.
        hidden_dim: Width of the hidden layer. None is `out_dim`.
        stride: Frames per token, counted back from the last frame.
        egocentric: Also show the MLP each frame as seen from its own head position and heading.
    """

    def __init__(
        self, out_dim: int, hidden_dim: int | None = None, stride: int = 1, egocentric: bool = True
    ) -> None:
        super().__init__(out_dim)
        self.stride, self.egocentric = stride, egocentric
        width = stride * (three_point.SIZE + egocentric * three_point.EGOCENTRIC_SIZE)
        hidden_dim = hidden_dim or out_dim
        self.layers = nn.Sequential(nn.Linear(width, hidden_dim), nn.GELU(), nn.Linear(hidden_dim, out_dim))

    def forward(
        self, features: Float[Tensor, "batch time 54"], mask: Bool[Tensor, "batch time"] | None = None
    ) -> tuple[Float[Tensor, "batch tokens out_dim"], Bool[Tensor, "batch tokens"]]:
        """Embed features from `kinelm.geometry.three_point.encode`. `mask` is False on padding."""
        if features.ndim != 3 or features.shape[-1] != three_point.SIZE:
            raise KineLMError(f"ThreePointMLP takes (batch, time, 54) features, not {tuple(features.shape)}.")
        if mask is None:
            mask = features.new_ones(features.shape[:2], dtype=torch.bool)
        features = features.masked_fill(~mask[..., None], 0)
        if self.egocentric:
            features = torch.cat([features / 4, three_point.egocentric(features) * mask[..., None]], -1)
        spare = -features.shape[1] % self.stride
        patches = rearrange(pad(features, (0, 0, spare, 0)), "b (t s) c -> b t (s c)", s=self.stride)
        return self.layers(patches), pad(mask, (spare, 0)).unflatten(1, (-1, self.stride)).any(-1)

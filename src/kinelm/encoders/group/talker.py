"""TSTalker: the temporal and the social stream become one."""

from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.encoders.base import Encoder
from kinelm.encoders.group.attention import CrossAttention
from kinelm.registry import register


@register("encoders")
class TSTalker(Encoder):
    """Cross-attention both ways. The temporal stream reads along time, and the social one across people."""

    def __init__(self, out_dim: int, heads: int = 4) -> None:
        super().__init__(out_dim)
        self.along_time, self.across_people = CrossAttention(out_dim, heads), CrossAttention(out_dim, heads)
        self.merge = nn.Linear(out_dim, out_dim)

    def forward(
        self,
        temporal: Float[Tensor, "batch people time width"],
        social: Float[Tensor, "batch people time width"],
        mask: Bool[Tensor, "batch people time"],
    ) -> Float[Tensor, "batch people time width"]:
        across = self.across_people(social.transpose(1, 2), temporal.transpose(1, 2), mask.mT)
        return across.transpose(1, 2) + self.merge(self.along_time(temporal, social, mask))

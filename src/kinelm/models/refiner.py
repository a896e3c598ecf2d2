"""Corrects the decoded past from the measurements, and fits the body to the wearer."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from kinelm.component import Component
from kinelm.geometry import skeleton, three_point
from kinelm.geometry.rotations import from_6d, turn, yaw
from kinelm.registry import register


class _Block(nn.Module):
    """A residual convolution over three frames `dilation` apart, written as matrix products for speed."""

    def __init__(self, width: int, dilation: int, dropout: float) -> None:
        super().__init__()
        self.dilation, self.norm, self.dropout = dilation, nn.LayerNorm(width), nn.Dropout1d(dropout)
        self.mix, self.out = nn.Linear(3 * width, width), nn.Linear(width, width)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        padded = pad(self.norm(x) * mask[..., None], (0, 0, self.dilation, self.dilation))
        taps = torch.cat([padded.narrow(1, tap * self.dilation, x.shape[1]) for tap in range(3)], -1)
        return x + self.out(self.dropout(gelu(self.mix(taps)).mT).mT)


@register("models")
class Refiner(Component):
    """A temporal network from tracking and a draft of the past to segment rotations and bone lengths.

    Codes can only name a few hundred postures, so a decoded past is coarse. This network is not bound to them.

    Args:
        width: Channels.
        dilations: One residual block for each.
    """

    def __init__(
        self, width: int = 192, dilations: tuple[int, ...] = (1, 2, 4, 8, 1), dropout: float = 0.1
    ) -> None:
        super().__init__()
        inputs, outputs = three_point.EGOCENTRIC_SIZE + 3 * skeleton.JOINTS, 6 * skeleton.JOINTS
        self.first = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(_Block(width, dilation, dropout) for dilation in dilations)
        self.context, self.norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.rotations, self.lengths = nn.Linear(width, outputs), nn.Linear(width, skeleton.JOINTS + 1)
        for layer in (self.rotations, self.lengths):
            nn.init.normal_(layer.weight, std=1e-3)
            nn.init.zeros_(layer.bias)

    def forward(
        self,
        tracking: Float[Tensor, "batch time 54"],
        mask: Bool[Tensor, "batch time"],
        draft: Float[Tensor, "batch time 23 3"],
    ) -> tuple[Float[Tensor, "batch time 23 3 3"], Float[Tensor, "batch 23 3"]]:
        """Segment-to-world rotations and the body's offsets. `draft` is joints in metres; all zero for none."""
        angle = three_point.headings(tracking)[..., None]
        draft = turn(draft - draft[:, :, skeleton.HEAD, None], -angle)
        x = self.first(torch.cat([three_point.egocentric(tracking), draft.flatten(2)], -1))
        share = (mask / mask.sum(1, keepdim=True).clamp_min(1))[..., None]
        for index, block in enumerate(self.blocks):
            x = block(x, mask)
            if index == len(self.blocks) // 2:
                x = x + self.context((x * share).sum(1, keepdim=True))
        x = self.norm(x)
        six, sizes = self.rotations(x).float(), self.lengths((x * share).sum(1)).float() / 4
        with torch.autocast(x.device.type, enabled=False):
            world = yaw(angle) @ from_6d(six.unflatten(-1, (-1, 6)) + six.new_tensor([1, 0, 0, 0, 1, 0]))
        scale = (sizes[:, -1:] + (sizes[:, :-1] + sizes[:, skeleton.MIRRORED]) / 2).exp()
        return world, torch.from_numpy(skeleton.OFFSETS).to(scale) * scale[..., None]

"""Corrects the decoded past from the measurements, and fits the body to the wearer."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn
from torch.nn.functional import gelu, pad

from kinelm.component import LossComponent
from kinelm.geometry import kinematics, skeleton, three_point
from kinelm.geometry.rotations import from_6d, turn, yaw
from kinelm.geometry.timing import SPAN
from kinelm.records.windows import Batch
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
class Refiner(LossComponent):
    """A temporal network from tracking and a draft of the past to segment rotations and bone lengths.

    Codes can only name a few hundred postures, so a decoded past is coarse. This network is not bound to them.
    Alone, `fit` trains it on measurements only. `RefinerTrainer` then adds a model's drafts.

    Args:
        width: Channels.
        dilations: One residual block for each.
    """

    def __init__(
        self,
        width: int = 192,
        dilations: tuple[int, ...] = (1, 2, 4, 8, 1),
        dropout: float = 0.1,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.1,
        warmup_steps: int = 50,
    ) -> None:
        super().__init__()
        self.learning_rate, self.weight_decay, self.warmup_steps = learning_rate, weight_decay, warmup_steps
        inputs, outputs = three_point.EGOCENTRIC_SIZE + 3 * skeleton.JOINTS, 6 * skeleton.JOINTS
        self.first = nn.Linear(inputs, width)
        self.blocks = nn.ModuleList(_Block(width, dilation, dropout) for dilation in dilations)
        self.context, self.norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.rotations, self.lengths = nn.Linear(width, outputs), nn.Linear(width, skeleton.JOINTS + 1)
        # A draft starts with no say, so that training without one leaves nothing to unlearn.
        nn.init.zeros_(self.first.weight[:, three_point.EGOCENTRIC_SIZE :])
        for layer in (self.rotations, self.lengths):
            nn.init.normal_(layer.weight, std=1e-3)
            nn.init.zeros_(layer.bias)

    def forward(
        self,
        tracking: Float[Tensor, "batch time 54"],
        mask: Bool[Tensor, "batch time"],
        draft: Float[Tensor, "batch time 23 3"] | None = None,
    ) -> tuple[Float[Tensor, "batch time 23 3 3"], Float[Tensor, "batch 23 3"]]:
        """Segment-to-world rotations and the body's offsets. `draft` is joints in metres, zero in rows without."""
        angle = three_point.headings(tracking)[..., None]
        draft = tracking.new_zeros(*mask.shape, skeleton.JOINTS, 3) if draft is None else draft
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

    def losses(self, batch: Batch, draft: Tensor | None = None) -> dict[str, Tensor]:
        """The `loss`, and the error in mm over the joints that every rig has, with the head aligned."""
        assert batch.truth is not None and batch.offsets is not None
        tracking, truth = batch.inputs["tracking"], batch.truth
        world, offsets = self(tracking["features"], tracking["mask"], draft)
        world = world[:, -SPAN:]
        miss = kinematics.positions(world, offsets[:, None]) - truth.past_joints
        miss = miss - miss[:, :, skeleton.HEAD, None]
        distance, slip = miss.norm(dim=-1), miss.diff(dim=1).norm(dim=-1)
        twist = (world - kinematics.to_world(truth.past_rotations)).abs().mean((-3, -2, -1))
        real = truth.past_mask & tracking["mask"][:, -SPAN:]
        loss = (
            _mean(distance.mean(-1) + 0.2 * twist, real)
            + _mean(slip.mean(-1) + 0.5 * slip[..., skeleton.FEET].mean(-1), real[:, :-1])
            + (offsets - batch.offsets).norm(dim=-1).mean()
        )
        return {
            "loss": loss,
            "error_mm": 1000 * _mean(distance[..., skeleton.COMMON].mean(-1).detach(), real),
        }

    def step(self, batch: Batch, stage: str) -> Tensor:
        losses = self.losses(batch)
        self.report(stage, losses, len(batch))
        return losses["loss"]


def _mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp_min(1)

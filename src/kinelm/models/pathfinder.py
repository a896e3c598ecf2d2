"""Where the wearer may go, as a few paths with probabilities."""

from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn.functional import pad

from kinelm.component import LossComponent
from kinelm.geometry import three_point
from kinelm.geometry.skeleton import COMMON
from kinelm.geometry.timing import SPAN
from kinelm.records.windows import Batch
from kinelm.registry import register

#: The past is averaged between these frames before now, finely where it is recent.
_AGES = (0, 1, 3, 6, 10, 15, 22, 30, 40, 52)
_FEATURES = 18
#: Frames for which a path keeps one velocity.
_LEG = 5


@register("models")
class Pathfinder(LossComponent):
    """A small network from tracking to paths of the body's centre over the next five seconds.

    A language model trained on a few hours samples fine gaits, but their paths wander. Trained on
    distance itself, these paths are better placed. Only the path nearest to what happened learns from it.

    Args:
        paths: How many it proposes. Outside training, the mirror image gives as many again.
        width: Channels.
        sharing_steps: Over these first steps all paths learn, less and less, so that none is left unused.
    """

    def __init__(
        self,
        paths: int = 12,
        width: int = 128,
        dropout: float = 0.2,
        sharing_steps: int = 400,
        learning_rate: float = 4e-3,
        weight_decay: float = 0.3,
        warmup_steps: int = 20,
    ) -> None:
        super().__init__()
        self.learning_rate, self.weight_decay, self.warmup_steps = learning_rate, weight_decay, warmup_steps
        self.sharing_steps = sharing_steps
        self.layers = nn.Sequential(
            nn.Dropout(dropout / 4),
            *(nn.Linear((len(_AGES) - 1) * _FEATURES, width), nn.GELU(), nn.Dropout(dropout)),
            *(nn.Linear(width, width), nn.GELU(), nn.Dropout(dropout)),
        )
        self.velocities, self.logits = nn.Linear(width, paths * SPAN // _LEG * 2), nn.Linear(width, paths)

    def forward(
        self, tracking: Float[Tensor, "batch 52 54"]
    ) -> tuple[Float[Tensor, "batch paths 50 2"], Float[Tensor, "batch paths"]]:
        """Metres from the present place, in the window's frame, and each path's probability."""
        paths, logits = self._both_ways(tracking)
        return torch.cat(paths.unbind(), 1), torch.cat(logits.softmax(-1).unbind(), 1) / 2

    def step(self, batch: Batch, stage: str) -> Tensor:
        truth = batch.truth
        assert truth is not None
        paths, logits = self._both_ways(batch.inputs["tracking"]["features"])
        travel = (truth.future_joints - truth.past_joints[:, -1:])[:, None, :, COMMON, :2].mean(3)
        real = truth.future_mask.float()
        distance = ((paths - travel).square().sum(-1).add(0.02).sqrt() * real[:, None]).mean(-1)
        sharing = 0.3 * max(1 - self.global_step / max(self.sharing_steps, 1), 0) * self.training
        nearest, known = (-distance.detach() / (sharing + 1e-3)).softmax(-1), real.mean(1)
        surprise = -((-distance.detach() / 0.05).softmax(-1) * logits.log_softmax(-1)).sum(-1)
        loss = ((nearest * distance).sum(-1) + 0.05 * surprise * known).mean()
        self.report(stage, {"loss": loss}, len(batch))
        return loss

    def _both_ways(self, tracking: Tensor) -> tuple[Tensor, Tensor]:
        """Paths (2, batch, paths, 50, 2) and logits (2, batch, paths): as seen, and by way of the mirror image."""
        hidden = self.layers(_summary(torch.cat([tracking, three_point.mirrored(tracking)])))
        legs = self.velocities(hidden).float().view(2, len(tracking), -1, SPAN // _LEG, 2) / (3 * _LEG)
        flip = legs.new_tensor([[1, 1], [1, -1]])[:, None, None, None]
        paths = (legs * flip).repeat_interleave(_LEG, 3).cumsum(3)
        return paths, self.logits(hidden).float().unflatten(0, (2, -1))


def _summary(tracking: Tensor) -> Tensor:
    """Place, pace, facing and arms, averaged over each stretch of the past and scaled to about one."""
    vectors, placed = tracking.unflatten(-1, (3, 6, 3)), three_point.presence(tracking)[0][..., None]
    head, facing, velocity = (vectors[:, :, 0, part] for part in (0, 1, 3))
    wrists = (vectors[:, :, 1:, 0] - head[:, :, None]) * placed[:, :, 1:]
    swing = ((vectors[:, :, 1:, 3] - velocity[:, :, None]) * placed[:, :, 1:]).norm(dim=-1)
    values = [
        head[..., :2].asinh(),
        2 * (head[..., 2:] - 1.4),
        1.5 * velocity,
        1.5 * velocity[..., :2].norm(dim=-1, keepdim=True),
        2 * velocity[..., 2:].abs(),
        facing[..., :2],
        2 * wrists.diff(dim=2)[:, :, 0, :2],
        wrists.sum(2),
        swing.mean(-1, keepdim=True),
        placed[:, :, 1:].all(2),
    ]
    frames = (pad(torch.cat(values, -1), (0, 1), value=1) * placed[:, :, 0]).flip(1)
    sums = torch.stack([frames[:, young:old].sum(1) for young, old in pairwise(_AGES)], 1)
    return (sums / sums[..., -1:].clamp_min(1)).flatten(1)

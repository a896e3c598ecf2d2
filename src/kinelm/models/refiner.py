"""Corrects the decoded past from the measurements, and fits the body to the wearer."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.component import LossComponent
from kinelm.errors import KineLMError
from kinelm.geometry import kinematics, skeleton, three_point
from kinelm.geometry.rotations import turn
from kinelm.geometry.timing import SPAN
from kinelm.masking import masked_mean, mean_along
from kinelm.models.first_guess import GUESSED, FirstGuess
from kinelm.models.refiner_blocks import HEADS, Attention, Block, GatedBlock
from kinelm.models.stances import Stances
from kinelm.records.windows import Batch
from kinelm.registry import register

#: How much a joint that not every rig has counts in the loss.
_MINOR_JOINT = 0.4


@register("models")
class Refiner(LossComponent):
    """A temporal network from tracking and a draft of the past to segment rotations and bone lengths.

    Codes can only name a few hundred postures, so a decoded past is coarse. This network is not bound to them.
    Alone, `fit` trains it on measurements only. `RefinerTrainer` then adds a model's drafts.

    Args:
        width: Channels.
        dilations: One residual block for each.
        causal: No frame with a tracked head depends on a later one. A composite streams with such a refiner.
        symmetric: Outside training, average with the answer for the mirror image. It takes twice as long.
        guess_after: After this many blocks, guess the limbs and see how they would meet the floor and the wrists.
        other_rigs: Data sets, as "source" or "source/variant", whose skeletons put the joints elsewhere in the
            body. Training says which one a window is from, so their movement is learned and their build is not.
        gated: Blocks with a gate and a filter for each channel, in place of full convolutions.
        attention: Halfway, each frame also attends to the others.
        stances: Learn each training performer's constant stance apart, and answer with their mean.
        detail: What twists and frame-to-frame slips count in the loss, beside the joints' places.
    """

    def __init__(
        self,
        width: int = 192,
        dilations: tuple[int, ...] = (1, 2, 4, 8, 1),
        dropout: float = 0.1,
        causal: bool = False,
        symmetric: bool = True,
        learning_rate: float = 3e-3,
        weight_decay: float = 0.2,
        warmup_steps: int = 20,
        muon: bool = True,
        guess_after: int | None = None,
        other_rigs: tuple[str, ...] = (),
        gated: bool = False,
        attention: bool = False,
        stances: bool = False,
        detail: float = 1.0,
    ) -> None:
        super().__init__()
        if guess_after is not None and not 0 < guess_after < len(dilations):
            raise KineLMError(
                f"guess_after must be from 1 to {len(dilations) - 1}, to leave a block on each side."
            )
        if attention and width % HEADS:
            raise KineLMError(f"With attention, width must be a multiple of {HEADS}, not {width}.")
        if isinstance(other_rigs, str):
            raise KineLMError(f"other_rigs is a list of names, such as [{other_rigs!r}].")
        self.learning_rate, self.weight_decay, self.warmup_steps = learning_rate, weight_decay, warmup_steps
        self.causal, self.symmetric, self.muon, self.detail = causal, symmetric, muon, detail
        self.first = nn.Linear(three_point.OBSERVED_SIZE, width)
        self.draft = nn.Linear(3 * skeleton.JOINTS, width, bias=False)
        block = GatedBlock if gated else Block
        self.blocks = nn.ModuleList(block(width, dilation, dropout, causal) for dilation in dilations)
        self.attention = Attention(width, causal) if attention else None
        self.stances = Stances() if stances else None
        self.context, self.norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.rotations = nn.Linear(width, 6 * skeleton.JOINTS)
        self.lengths = nn.Linear(width, skeleton.JOINTS + 1)
        self.guess_after, self.guess = guess_after, FirstGuess(width) if guess_after else None
        self.other_rigs = tuple(other_rigs)
        self.rigs = nn.Parameter(torch.zeros(len(other_rigs), width)) if other_rigs else None
        # A draft starts with no say, so that training without one leaves nothing to unlearn.
        nn.init.zeros_(self.draft.weight)
        for layer in (self.rotations, self.lengths):
            nn.init.normal_(layer.weight, std=1e-3)
            nn.init.zeros_(layer.bias)

    def hidden_matrices(self) -> list[Tensor]:
        inner = [layer for layer in self.blocks.modules() if isinstance(layer, nn.Linear)]
        inner += [self.guess.back] if self.guess else []
        inner += [self.attention.mix, self.attention.out] if self.attention else []
        return [layer.weight for layer in (self.first, self.context, *inner)]

    def forward(
        self,
        tracking: Float[Tensor, "batch time 54"],
        mask: Bool[Tensor, "batch time"],
        draft: Float[Tensor, "batch time 23 3"] | None = None,
    ) -> tuple[Float[Tensor, "batch time 23 3 3"], Float[Tensor, "batch 23 3"]]:
        """Segment-to-world rotations in the window's frame, and the body's offsets in metres.

        `draft` is joints in metres in that frame, and zero in rows without one.
        """
        axes, offsets, _ = self._body(tracking, mask, draft)
        return axes.permute(3, 4, 2, 1, 0), offsets

    def losses(self, batch: Batch, draft: Tensor | None = None) -> dict[str, Tensor]:
        """The `loss`, and the error in mm over the joints that every rig has, with the head aligned."""
        assert batch.truth is not None and batch.offsets is not None
        tracking, truth = batch.inputs["tracking"], batch.truth
        known = self._known(batch) if self.training else ()
        axes, offsets, guess = self._body(tracking["features"], tracking["mask"], draft, *known)
        axes, real = axes[..., -SPAN:], truth.past_mask & tracking["mask"][:, -SPAN:]
        true_joints = (truth.past_joints - truth.past_joints[:, :, skeleton.HEAD, None]).permute(3, 2, 0, 1)
        with torch.autocast(axes.device.type, enabled=False):
            miss = _from_head(axes, offsets) - true_joints
        distance, slip = _length(miss), _length(miss.diff(dim=-1))
        true_axes = kinematics.to_world(truth.past_rotations).permute(4, 3, 2, 0, 1)
        twist = (axes[:2] - true_axes[:2]).abs().mean((0, 1, 2))
        common = distance[skeleton.COMMON].sum(0)
        weighted = torch.lerp(common, distance.sum(0), _MINOR_JOINT)
        weights = len(skeleton.COMMON) + _MINOR_JOINT * (skeleton.JOINTS - len(skeleton.COMMON))
        loss = (
            masked_mean(weighted / weights + 0.2 * self.detail * twist, real)
            + self.detail * masked_mean(slip.mean(0) + 0.5 * slip[skeleton.FEET].mean(0), real[:, :-1])
            + (offsets - batch.offsets).norm(dim=-1).mean()
        )
        if guess is not None:
            guessed = guess[: len(batch), -SPAN:].permute(3, 2, 0, 1)
            loss = loss + 0.5 * masked_mean(_length(guessed - true_joints[:, GUESSED]).mean(0), real)
        return {"loss": loss, "error_mm": 1000 * masked_mean(common.detach(), real) / len(skeleton.COMMON)}

    def step(self, batch: Batch, stage: str) -> Tensor:
        losses = self.losses(batch)
        self.report(stage, losses, len(batch))
        return losses["loss"]

    def _known(self, batch: Batch) -> tuple[Tensor | None, Tensor | None]:
        """What only training is told: each window's rig as features, and its performer's stance."""
        sources = batch.rigs or [""] * len(batch)
        named = [[f"{rig}/".startswith(f"{name}/") for name in self.other_rigs] for rig in sources]
        rigs = None if self.rigs is None else 4 * self.rigs.new_tensor(named) @ self.rigs
        if self.stances is None or not self.stances.table.requires_grad:
            return rigs, None
        return rigs, self.stances(batch.performers or sources, list(map(any, named)))

    def _body(
        self,
        tracking: Tensor,
        mask: Tensor,
        draft: Tensor | None,
        rigs: Tensor | None = None,
        stances: Tensor | None = None,
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Rotations, offsets and the first guess.

        Rotations are (column, xyz, joint, batch, time), where sums and products run along long rows.
        """
        flip = tracking.new_tensor([1, -1, 1])
        if both := self.symmetric and not self.training:
            tracking, mask = torch.cat([tracking, three_point.mirrored(tracking)]), mask.repeat(2, 1)
            draft = None if draft is None else torch.cat([draft, draft[:, :, skeleton.MIRRORED] * flip])
        angle = three_point.headings(tracking)
        x, sizes, guess = self._features(tracking, mask, draft, angle, rigs)
        with torch.autocast(x.device.type, enabled=False):
            six = self.rotations(x.float()) + (0 if stances is None else stances[:, None])
            six = six.permute(2, 0, 1).contiguous().view(2, 3, -1, *mask.shape)
            six = six + torch.eye(2, 3).to(six)[..., None, None, None]
            cos, sin, (forward, left, up) = angle.cos(), angle.sin(), six.unbind(1)
            six = torch.stack([cos * forward - sin * left, sin * forward + cos * left, up], 1)
        if both:
            own, other = six.chunk(2, 3)
            six = own + other[:, :, skeleton.MIRRORED] * (flip[:2, None] * flip)[..., None, None, None]
            sizes = torch.add(*sizes.chunk(2)) / 2
        first = six[0] / _length(six[0])
        second = six[1] - first * (first * six[1]).sum(0)
        second = second / _length(second)
        third = first.roll(-1, 0) * second.roll(1, 0) - first.roll(1, 0) * second.roll(-1, 0)
        scale = (sizes[:, -1:] + (sizes[:, :-1] + sizes[:, skeleton.MIRRORED]) / 2).exp()
        offsets = torch.from_numpy(skeleton.OFFSETS).to(scale) * scale[..., None]
        return torch.stack([first, second, third]), offsets, guess

    def _features(
        self, tracking: Tensor, mask: Tensor, draft: Tensor | None, angle: Tensor, rigs: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor | None]:
        """Each frame's features, the logarithms of the body's sizes, and the first guess."""
        x, guess = self.first(three_point.observed(tracking)), None
        if rigs is not None:
            x = x + rigs[:, None]
        if draft is None:
            x = x + 0 * self.draft.weight.sum()
        else:
            x = x + self.draft(turn(draft - draft[:, :, skeleton.HEAD, None], -angle[..., None]).flatten(2))
        for index, block in enumerate(self.blocks):
            x = block(x, mask)
            if index == len(self.blocks) // 2:
                x = x + self.context(_so_far(x, mask) if self.causal else mean_along(x, mask, 1)[:, None])
                x = self.attention(x, mask) if self.attention else x
            if self.guess is not None and index + 1 == self.guess_after:
                x, guess = self.guess(x, tracking, angle)
        x = self.norm(x)
        return x, self.lengths(mean_along(x, mask, 1)).float() / 4, guess


def _so_far(values: Tensor, mask: Tensor) -> Tensor:
    """At each frame, the mean of the real ones up to it."""
    return (values * mask[..., None]).cumsum(1) / mask[..., None].cumsum(1).clamp_min(1)


def _from_head(axes: Tensor, offsets: Tensor) -> Tensor:
    """(xyz, joint, batch, time) positions relative to the head."""
    parents = axes.index_select(2, torch.tensor([0, *skeleton.PARENTS[1:]], device=axes.device))
    bones = (parents * offsets.permute(2, 1, 0)[:, None, ..., None]).sum(0)
    return (torch.from_numpy(skeleton.CHAINS_FROM_HEAD).to(bones) @ bones.flatten(2)).view_as(bones)


def _length(vectors: Tensor) -> Tensor:
    return (vectors * vectors).sum(0).add(1e-12).sqrt()

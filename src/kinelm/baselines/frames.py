"""Motion as plain numbers for a network to regress, their losses, and the way back to a body.

A frame is its segments' rotations in 6D, less the identity, seen from a heading. In the past that is the
measured head's heading. In the future it is the pelvis's, and four more values follow: the pelvis's place on
the floor from where it was last, its height less a metre, and that heading, all in the window's frame.
"""

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from kinelm.geometry import kinematics, pose_features, skeleton, three_point
from kinelm.geometry.placement import Body, hang, join
from kinelm.geometry.rotations import from_6d, heading, to_6d, turn, yaw
from kinelm.geometry.timing import FPS, PADDED_SPAN
from kinelm.masking import masked_mean
from kinelm.records.windows import Batch

OBSERVED_SIZE = three_point.OBSERVED_SIZE
PAST_SIZE = 6 * skeleton.JOINTS
FUTURE_SIZE = PAST_SIZE + 4
POSE, PLACE, HEIGHT, HEADING = slice(0, PAST_SIZE), slice(PAST_SIZE, -2), -2, -1
_IDENTITY = (1, 0, 0, 0, 1, 0)

Past = Float[Tensor, "batch 52 138"]
Future = Float[Tensor, "batch 52 142"]
Offsets = Float[Tensor, "batch 23 3"]


class FrameHead(nn.Linear):
    """From tokens to `stride` frames each. A future's place and heading are summed from their rates."""

    def __init__(self, width: int, size: int, stride: int = 1) -> None:
        super().__init__(width, size * stride)
        self.size = size
        nn.init.normal_(self.weight, std=1e-3)
        nn.init.zeros_(self.bias)

    def forward(self, input: Tensor) -> Tensor:
        frames = super().forward(input).float().reshape(len(input), -1, self.size)
        if self.size != FUTURE_SIZE:
            return frames
        summed = frames[..., PAST_SIZE:].cumsum(1) / FPS
        return torch.cat([frames[..., POSE], summed[..., :2], frames[..., HEIGHT, None], summed[..., 3:]], -1)


def observed(features: Float[Tensor, "batch time 54"], mask: Bool[Tensor, "batch time"]) -> Tensor:
    """(batch, time, OBSERVED_SIZE): the same view of the tracking that the composite's refiner has."""
    return three_point.observed(features) * mask[..., None]


def offsets_of(sizes: Float[Tensor, "batch 23"]) -> Offsets:
    """A symmetric body, from four times the logarithm of each bone's length over the standard one."""
    scale = ((sizes + sizes[:, skeleton.MIRRORED]).float() / 8).exp()
    return torch.from_numpy(skeleton.OFFSETS).to(scale) * scale[..., None]


def true_past(batch: Batch) -> Past:
    assert batch.truth is not None
    features = batch.values["past_motion"]["features"]
    angle = pose_features.turns(features).cumsum(1)
    angle = angle - angle[:, -1:] + heading(batch.truth.past_rotations[:, -1:, 0])
    seen = angle - three_point.headings(batch.inputs["tracking"]["features"])
    world = kinematics.to_world(pose_features.posture(features))
    return _numbers(turn(world.mT, seen[..., None, None]).mT)


def true_future(batch: Batch) -> Future:
    truth = batch.truth
    assert truth is not None
    features, start = batch.values["future_motion"]["features"], heading(truth.past_rotations[:, -1:, 0])
    path, angle = pose_features.travel(features)
    path = turn(path, start)
    height = path[..., 2:] + truth.past_joints[:, -1:, skeleton.PELVIS, 2:] - 1
    pose = _numbers(kinematics.to_world(pose_features.posture(features)))
    return torch.cat([pose, path[..., :2], height, (angle + start)[..., None]], -1)


def past_losses(past: Past, offsets: Offsets, true: Past, batch: Batch) -> dict[str, Tensor]:
    """The `loss`, in about metres, and the `past_mm` between joints once the heads are together."""
    assert batch.offsets is not None
    real = batch.values["past_motion"]["mask"] & batch.inputs["tracking"]["mask"]
    loss, distance = _pose_loss(past, offsets, true, batch.offsets, real, skeleton.HEAD)
    return {"loss": loss + (offsets - batch.offsets).norm(dim=-1).mean(), "past_mm": 1000 * distance.detach()}


def future_losses(future: Future, true: Future, batch: Batch) -> dict[str, Tensor]:
    """The `loss`, in about metres, and the pelvis's `path_mm`."""
    body = batch.offsets
    assert body is not None
    real, miss = batch.values["future_motion"]["mask"], future - true
    loss, _ = _pose_loss(future[..., POSE], body, true[..., POSE], body, real, skeleton.PELVIS)
    path = masked_mean(miss[..., PLACE].norm(dim=-1), real)
    rest = masked_mean(miss[..., HEIGHT].abs() + 0.15 * miss[..., HEADING].abs(), real)
    return {"loss": loss + 0.5 * path + rest, "path_mm": 1000 * path.detach()}


def past_body(past: Past, offsets: Offsets, tracking: dict[str, Tensor]) -> Body:
    """Hung from the measured head. Frames before the recording began hold its first pose."""
    measured, first = tracking["features"], three_point.nearest(tracking["mask"])
    world = yaw(three_point.headings(measured))[:, :, None] @ _rotations(past)
    world = world.take_along_dim(first[..., None, None, None], 1)
    return hang(world, offsets, three_point.measurements(measured)[0][:, :, 0])


def futures_after(
    past: Body, futures: Float[Tensor, "batch modes 52 142"]
) -> Float[Tensor, "batch modes 53 279"]:
    """Pose features of futures, faded in from the past's last pose."""
    local = kinematics.to_local(yaw(futures[..., HEADING])[..., None, :, :] @ _rotations(futures[..., POSE]))
    since = torch.arange(PADDED_SPAN + 1, device=futures.device) / FPS
    local = join(past.local[:, None, -1], torch.cat([local[:, :, :1], local], 2), since)[:, :, 1:]
    rise = futures[..., HEIGHT, None] - futures[:, :, :1, HEIGHT, None]
    return continuing(past, torch.cat([futures[..., PLACE], rise], -1), local)


def continuing(
    past: Body, path: Float[Tensor, "batch modes 52 3"], local: Float[Tensor, "batch modes 52 23 3 3"]
) -> Float[Tensor, "batch modes 53 279"]:
    """Pose features of futures, given the pelvis's path from its last place and parent-relative rotations."""
    before = (past.root[:, None, -2:] - past.root[:, None, -1:]).expand(-1, path.shape[1], -1, -1)
    poses = past.local[:, None, -2:].expand(-1, path.shape[1], -1, -1, -1, -1)
    return pose_features.encode(torch.cat([before, path], 2), torch.cat([poses, local], 2))[:, :, 1:]


def _pose_loss(
    pose: Tensor,
    offsets: Tensor,
    true: Tensor,
    true_offsets: Tensor,
    real: Bool[Tensor, "batch 52"],
    anchor: int,
) -> tuple[Tensor, Tensor]:
    """Distance between joints, their slip from frame to frame, and the rotations' own error; and the first alone."""
    miss = _joints(pose, offsets) - _joints(true, true_offsets)
    miss = miss - miss[:, :, anchor, None]
    distance = masked_mean(miss.norm(dim=-1).mean(-1), real)
    slip = masked_mean(miss.diff(dim=1).norm(dim=-1).mean(-1), real[:, 1:] & real[:, :-1])
    return distance + slip + 0.3 * masked_mean((pose - true).abs().mean(-1), real), distance


def _joints(pose: Tensor, offsets: Tensor) -> Tensor:
    return kinematics.positions(_rotations(pose), offsets[:, None])


def _numbers(world: Tensor) -> Tensor:
    return (to_6d(world) - world.new_tensor(_IDENTITY)).flatten(-2)


def _rotations(pose: Tensor) -> Tensor:
    return from_6d(pose.unflatten(-1, (-1, 6)) + pose.new_tensor(_IDENTITY))

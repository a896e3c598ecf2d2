"""Answers with what the most similar training examples did and were called."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from kinelm.baselines.base import Baseline
from kinelm.baselines.memory import Memory
from kinelm.errors import KineLMError
from kinelm.geometry import kinematics, pose_features, three_point
from kinelm.geometry.placement import Body, hang
from kinelm.geometry.rotations import from_6d, from_quaternions, to_6d, to_quaternions, turn, yaw
from kinelm.geometry.skeleton import COMMON, HEAD, JOINTS, TRACKED
from kinelm.geometry.timing import PADDED_SPAN, SPAN
from kinelm.inference.decoded import Decoded, future_joints
from kinelm.inference.modes import choose
from kinelm.metrics.functional.text import agreement
from kinelm.records.windows import Batch
from kinelm.registry import register

#: Values per frame: position, rotation and velocity of each point, and the rate of turn.
_SIGNALS = 37
#: The frames of a training window whose poses are kept, and those that a forecast is matched on.
_KEPT, _RECENT = [-1, -12, -23, -34], [-1, -3, -6, -11]
_CAPTION_BYTES = 512


@register("baselines")
class NearestNeighbour(Baseline):
    """Looks up poses, futures and captions by head and wrist motion. `fit` fills its tables.

    All that it learns by gradient is how much each feature counts in each table's distance.

    Args:
        capacity: Windows per table.
        poses: A frame's pose is the mean of this many nearest frames.
        candidates: The modes are the futures that best cover those of this many nearest windows.
        voters: Of this many nearest windows' captions, the one that shares most words with the others is
            taken. With 1 it is the nearest window's.
    """

    def __init__(
        self,
        capacity: int = 8192,
        poses: int = 12,
        candidates: int = 32,
        voters: int = 48,
        learning_rate: float = 0.05,
        warmup_steps: int = 0,
    ) -> None:
        super().__init__()
        if min(capacity, poses, candidates, voters) < 1:
            raise KineLMError("NearestNeighbour needs capacity, poses, candidates and voters of at least 1.")
        self.poses, self.candidates, self.voters = poses, candidates, voters
        self.learning_rate, self.warmup_steps = learning_rate, warmup_steps
        self.frames = Memory(capacity * len(_KEPT), 3 * _SIGNALS + 1, JOINTS * 9, torch.float16)
        self.futures = Memory(capacity, 6 * _SIGNALS, (SPAN + 1) * (3 + JOINTS * 4), torch.float16)
        self.past_captions = Memory(capacity, 5 * _SIGNALS + 1, _CAPTION_BYTES, torch.uint8)
        self.future_captions = Memory(capacity, 6 * _SIGNALS, _CAPTION_BYTES, torch.uint8)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The cost of answering each window from the batch's others. In training, the batch is also stored."""
        with torch.autocast(self.device.type, enabled=False):
            losses = {}
            for name, (keys, values, cost, keep) in _examples(batch).items():
                memory = getattr(self, name)
                losses[name] = memory.loss(keys, cost, keep)
                if self.training:
                    memory.add(keys, values, keep)
            return losses | {"loss": torch.stack(list(losses.values())).sum()}

    def decode(self, batch: Batch, seeds: Sequence[int], modes: int) -> Decoded:
        if not self.frames.size:
            raise KineLMError("This NearestNeighbour has stored nothing. Run `kinelm fit` first.")
        measured = batch.inputs["tracking"]["features"]
        by_frame, whole, recent = _keys(measured)
        found = Decoded(self._past(by_frame, measured), past_text=self._captions(self.past_captions, whole))
        if modes and self.futures.size:
            found.futures, found.probabilities = self._futures(recent, found.past, modes)  # type: ignore[arg-type]
            if texts := self._captions(self.future_captions, recent):
                found.future_text = [[text] * found.futures.shape[1] for text in texts]
        return found

    def _past(self, keys: Tensor, measured: Tensor) -> Body:
        near = self.frames.nearest(keys.flatten(0, 1), self.poses)
        mean = self.frames.values[near].float().mean(1).view(*keys.shape[:2], JOINTS, 9)
        six = torch.cat([mean[:, :1], mean, mean[:, -1:]], 1)[..., :6]
        world = yaw(three_point.headings(measured))[:, :, None] @ from_6d(
            six[:, :-2] + 2 * six[:, 1:-1] + six[:, 2:]
        )
        return hang(world, mean[..., 6:].mean(1), three_point.measurements(measured)[0][:, :, 0])

    def _futures(self, keys: Tensor, past: Body, modes: int) -> tuple[Tensor, Tensor]:
        near = self.futures.nearest(keys, max(self.candidates, modes))
        futures, shares = [], []
        for row, places in enumerate(near):
            stored = self.futures.values[places].float().unflatten(1, (SPAN + 1, -1))
            features = pose_features.encode(
                stored[..., :3], from_quaternions(stored[..., 3:].unflatten(-1, (JOINTS, 4)))
            )
            # The first frame has no predecessor here, and the last two are cropped from every result.
            features[:, 0, pose_features.VELOCITY] = features[:, 1, pose_features.VELOCITY]
            features = features[:, torch.arange(PADDED_SPAN + 1).clamp_max(SPAN)]
            joints = future_joints(past.rows(slice(row, row + 1)), features[None])[0]
            chosen, share = choose(joints, joints.new_zeros(len(joints)), min(modes, len(joints)))
            futures.append(features[chosen])
            shares.append(share)
        return torch.stack(futures), torch.stack(shares)

    def _captions(self, memory: Memory, keys: Tensor) -> list[str] | None:
        if not memory.size:
            return None
        chosen = []
        for rows in memory.values[memory.nearest(keys, self.voters)].cpu().numpy():
            texts = [row.tobytes().rstrip(b"\0").decode() for row in rows]
            chosen.append(texts[int(agreement(texts).sum(1).argmax())])
        return chosen


def _keys(measured: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Keys of each frame, of the whole past, and of its end. NaN where a tracker is missing throughout."""
    seen, (placed, oriented) = three_point.egocentric(measured), three_point.presence(measured)
    signals = torch.cat([seen[..., :54].unflatten(-1, (3, 18))[..., :12].flatten(2), seen[..., 60:61]], -1)
    known = torch.stack([placed, oriented, oriented, placed], -1).flatten(2).repeat_interleave(3, -1)
    known = torch.cat([known, placed[..., :1]], -1)
    nearest = three_point.nearest(known.mT.flatten(0, 1)).view(known.mT.shape).mT
    signals = signals.masked_fill(~known, torch.nan).gather(1, nearest)

    real = placed[..., :1].float()
    share = real / real.sum(1, keepdim=True).clamp_min(1)
    mean = (signals * share).sum(1)
    spread = ((signals - mean[:, None]).square() * share).sum(1).sqrt()
    pace = (signals.diff(dim=1).abs() * share[:, 1:]).sum(1)
    frames, highest = torch.arange(signals.shape[1], device=signals.device), signals.amax(1)
    around = [signals[:, (frames + shift).clamp(0, len(frames) - 1)] for shift in (-3, 0, 3)]
    return (
        torch.cat([*around, highest[:, None, 2:3].expand_as(real)], -1),
        torch.cat([mean, spread, pace, highest, signals.amin(1), real.sum(1) / SPAN], -1),
        torch.cat([signals[:, _RECENT].flatten(1), mean, spread], -1),
    )


def _examples(batch: Batch) -> dict[str, tuple[Tensor, Tensor, Tensor, Tensor]]:
    """Per table: keys, values, what it costs to take one row for another, and which rows to keep.

    Keys come from the true body, so that a tracker that augmentation dropped leaves no hole in them.
    """
    truth, offsets = batch.truth, batch.offsets
    assert truth is not None and offsets is not None
    world = kinematics.to_world(truth.past_rotations)
    points = truth.past_joints[:, :, TRACKED].masked_fill(~truth.past_mask[..., None, None], torch.nan)
    measured, _, facing = three_point.encode(points, world[:, :, TRACKED])
    by_frame, whole, recent = _keys(measured)

    angle = -three_point.headings(measured)[:, _KEPT, None] - facing[:, None, None]
    poses = to_6d(yaw(angle) @ world[:, _KEPT])
    poses = torch.cat([poses, offsets[:, None].expand(-1, len(_KEPT), -1, -1)], -1)
    joints = truth.past_joints[:, _KEPT]
    shapes = turn(joints[:, :, COMMON] - joints[:, :, HEAD, None], angle)
    # A window's own other frames would be too easy an answer.
    own = torch.eye(len(batch), device=angle.device).kron(angle.new_ones(len(_KEPT), len(_KEPT))).bool()
    pose_cost = _apart(shapes.flatten(0, 1))
    pose_cost = torch.where(own, pose_cost.mean(), pose_cost)

    ahead = truth.future_joints[:, ::5, COMMON] - truth.past_joints[:, -1:, HEAD, None]
    examples = {
        "frames": (
            by_frame[:, _KEPT].flatten(0, 1),
            poses.flatten(2).flatten(0, 1),
            pose_cost,
            truth.past_mask[:, _KEPT].flatten(),
        ),
        "futures": (recent, _stored_futures(batch), _apart(ahead.flatten(1, 2)), truth.future_mask[:, -1]),
    }
    for part, keys in (("past", whole), ("future", recent)):
        texts = [text or "" for text in batch.values[f"{part}_text"]]
        stored = torch.stack([_bytes(text) for text in texts]).to(keys.device)
        examples[f"{part}_captions"] = (keys, stored, 1 - agreement(texts).to(keys), stored[:, 0] > 0)
    return examples


def _stored_futures(batch: Batch) -> Tensor:
    """The pelvis's path and the rotations, from the past's last frame on."""
    features = [batch.values[f"{part}_motion"]["features"] for part in ("past", "future")]
    joined = torch.cat([features[0][:, -1:], features[1][:, :SPAN]], 1)
    root, local = pose_features.decode(joined, joined.new_zeros(3), joined.new_zeros(()))
    return torch.cat([root, to_quaternions(local).flatten(2)], -1).flatten(1)


def _apart(points: Tensor) -> Tensor:
    """(rows, rows) mean distances between (rows, points, 3)."""
    return torch.cdist(points.transpose(0, 1), points.transpose(0, 1)).mean(0)


def _bytes(text: str) -> Tensor:
    whole = text.encode()[:_CAPTION_BYTES].decode(errors="ignore").encode()
    return pad(torch.tensor(list(whole), dtype=torch.uint8), (0, _CAPTION_BYTES - len(whole)))

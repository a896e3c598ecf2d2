"""Test a reward without a model: generated rollouts, and the contract that the trainer relies on."""

from copy import deepcopy
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor

from kinelm.geometry.kinematics import forward_kinematics
from kinelm.geometry.rotations import from_6d, to_6d, yaw
from kinelm.geometry.skeleton import JOINTS, OFFSETS
from kinelm.geometry.timing import FPS, SPAN
from kinelm.records.scene import Spatial
from kinelm.records.windows import Truth, repeat, take
from kinelm.rewards.base import Reward
from kinelm.rewards.rollouts import Rollouts

_CAPTIONS = (
    "a person walks forward slowly",
    "a person turns to the left",
    "someone waves with the right hand",
)


def sample_truth(windows: int = 4, seed: int = 0) -> Truth:
    """Generated windows of a swaying body that moves along +X towards a wall at x = 1.5 m.

    Of every four, the second has no scene, the third has no captions and a short past and future, and
    the fourth has no future and a scene without obstacles.
    """
    generator = torch.Generator().manual_seed(seed)
    time = torch.arange(1 - SPAN, SPAN + 1) / FPS
    phase = 6 * torch.rand(windows, 1, JOINTS, 6, generator=generator)
    rotations = from_6d(to_6d(yaw(torch.zeros(()))) + 0.1 * (2 * time[:, None, None] + phase).sin())
    velocity = torch.rand(windows, 1, 1, generator=generator) * torch.tensor([0.6, 0.0, 0.0])
    root = velocity * time[:, None] + torch.tensor([0.0, 0.0, 0.9])
    joints = forward_kinematics(root, rotations, torch.tensor(OFFSETS, dtype=torch.float32))

    kinds = [row % 4 for row in range(windows)]
    frames = torch.arange(2 * SPAN)
    first, last = torch.tensor([(0, 99), (0, 99), (20, 79), (0, 49)])[kinds].T[..., None]
    mask, held = (
        (frames >= first) & (frames <= last),
        (torch.arange(windows)[:, None], frames.clamp(first, last)),
    )
    joints, rotations = joints[held], rotations[held]
    wall = torch.cartesian_prod(torch.tensor([1.5]), torch.arange(-2, 2, 0.1), torch.arange(0.2, 2, 0.1))
    captions = [[_CAPTIONS[row % 3], "a person moves"] for row in range(windows)]
    ahead = Spatial(("mid", "high", "high"), (False, False, False), "left")
    return Truth(
        ids=torch.arange(windows),
        past_joints=joints[:, :SPAN],
        past_rotations=rotations[:, :SPAN],
        past_mask=mask[:, :SPAN],
        future_joints=joints[:, SPAN:],
        future_mask=mask[:, SPAN:],
        past_text=[[] if kind == 2 else texts for kind, texts in zip(kinds, captions, strict=True)],
        future_text=[[] if kind >= 2 else texts for kind, texts in zip(kinds, captions, strict=True)],
        spatial=[
            (ahead, None, ahead, replace(ahead, clearance=("high",) * 3, best="front"))[k] for k in kinds
        ],
        obstacles=[(wall, None, wall, wall[:0])[kind] for kind in kinds],
    )


def sample_rollouts(windows: int = 4, group: int = 3, seed: int = 0) -> Rollouts:
    """`group` rollouts for each window of `sample_truth`, from exact to poor.

    The first of a group is the truth. Later ones drift, sink and shake more and more, and have other
    texts. The last of a group of three or more is malformed and has empty texts.
    """
    truth = repeat(sample_truth(windows, seed), group)
    generator = torch.Generator().manual_seed(seed + 1)
    places = torch.arange(group).repeat(windows)
    broken = (places == group - 1) & (places > 1)
    drift = torch.linspace(0, 1, SPAN)[:, None, None] * torch.tensor([0.5, 0.2, -0.1])

    def spoiled(joints: Tensor) -> Tensor:
        noise = 0.01 * torch.randn(joints.shape, generator=generator)
        return joints + places[:, None, None, None] * (drift + noise)

    texts = ["" if broken[row] else _CAPTIONS[(row // group + row % group) % 3] for row in range(len(places))]
    past, future = spoiled(truth.past_joints), spoiled(truth.future_joints)
    return Rollouts(past, future, texts, list(texts), 2 * broken.long(), truth)


def check_reward(reward: Reward, rollouts: Rollouts | None = None) -> None:
    """Raise AssertionError, with the remedy, unless a reward keeps the contract.

    It must return one finite float for each rollout, also where truth, scene or text is missing; leave
    its input alone; give a rollout the same score again, in any order and in any batch of whole groups;
    and tell some rollouts of a group apart.

    Args:
        rollouts: Your own, for a reward that `sample_rollouts` gives nothing to tell apart.
    """
    _require(
        isinstance(reward, Reward), f"{reward!r} is not an instance of a kinelm.rewards.Reward subclass."
    )
    rollouts = sample_rollouts() if rollouts is None else rollouts
    reward.to(rollouts.device)
    name, given = reward.name, deepcopy(rollouts)
    scores = _scores(reward, given)
    _require(_same(asdict(given), asdict(rollouts)), f"{name} changed its input. Work on a copy.")
    _require(
        _close(_scores(reward, given), scores), f"{name} scores the same rollouts differently each time."
    )

    ids = rollouts.truth.ids
    groups = [(ids == window).nonzero()[:, 0].tolist() for window in ids.unique()]
    for rows in (list(reversed(range(len(ids)))), *groups):
        _require(
            _close(_scores(reward, take(given, rows)), scores[rows]),
            f"{name} depends on the order of the rollouts or on other windows. Score each group by itself.",
        )
    _require(
        any(scores[rows].min() < scores[rows].max() for rows in groups),
        f"{name} ties the rollouts of every group, so it teaches nothing. If it needs other input to "
        "tell them apart, pass check_reward your own rollouts.",
    )


def _scores(reward: Reward, rollouts: Rollouts) -> Tensor:
    scores = reward(rollouts)
    _require(
        isinstance(scores, Tensor) and scores.shape == (len(rollouts),) and scores.is_floating_point(),
        f"{reward.name} must return a float tensor of shape ({len(rollouts)},): one score for each rollout.",
    )
    _require(scores.device == rollouts.device, f"{reward.name} must return its scores on rollouts.device.")
    _require(
        bool(scores.isfinite().all()),
        f"{reward.name} gave a score that is not finite. Where truth, scene or text is missing, return 0.",
    )
    return scores.detach().clone()


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return all(_same(value, other[key]) for key, value in one.items())
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return torch.equal(one, other) if isinstance(one, Tensor) else one == other


def _close(one: Tensor, other: Tensor) -> bool:
    return torch.allclose(one, other, rtol=1e-4, atol=1e-4)


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)

"""Picks a few futures from many samples, so that together they cover what may happen."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import one_hot, pad

from kinelm.geometry import steering
from kinelm.geometry.covering import medoids
from kinelm.geometry.placement import Body
from kinelm.geometry.rotations import turn
from kinelm.geometry.skeleton import COMMON, PELVIS
from kinelm.inference.decoded import future_joints
from kinelm.metrics.functional.physics import collision

#: A sample that spends a tenth of its frames in furniture counts e^-3 as much as a clear one.
_AVOIDANCE = 30.0
#: Metres. Paths nearer than this count as about equally near, since limbs differ by as much.
_BLUR = 0.2
#: What a metre of these costs a candidate, beside a metre away from its path: odd postures, and being bent.
_ODDNESS, _BENDING = 1.0, 0.1
#: What it costs, in metres, to spend all frames in furniture.
_CRASH = 20.0


def select(
    past: Body,
    futures: Float[Tensor, "batch samples 53 279"],
    modes: int,
    paths: tuple[Float[Tensor, "batch paths 50 2"], Float[Tensor, "batch paths"]] | None,
    obstacles: list[Tensor | None] | None,
) -> tuple[Int[Tensor, "batch modes"], Float[Tensor, "batch modes 53 279"], Float[Tensor, "batch modes"]]:
    """Per window: which samples become modes, their pose features, and their probabilities, likeliest first.

    Args:
        paths: Where the pelvis may go from its last place, in metres, with probabilities. Without them the
            samples themselves stand for what may happen, and none is changed.
    """
    joints, last, found = future_joints(past, futures), past.joints()[:, -1], []
    with torch.autocast(joints.device.type, enabled=False):
        for row, points in enumerate(obstacles or [None] * len(joints)):
            if paths is None:
                rows, shares = choose(joints[row], _colliding(joints[row], points), modes)
                found.append((rows, futures[row, rows], shares))
            else:
                carried = last[row] + pad(paths[0][row], (0, 1))[:, :, None]
                weight = (paths[1][row].log() - _AVOIDANCE * _colliding(carried, points)).softmax(0)
                routes, shares = cover(paths[0][row], weight, modes)
                rows, turns, paces = _follow(joints[row], last[row, PELVIS], routes, points)
                found.append((rows, steering.apply(futures[row, rows].float(), turns, paces), shares))
    chosen, features, probabilities = (torch.stack(part) for part in zip(*found, strict=True))
    return chosen, features, probabilities


def cover(
    paths: Float[Tensor, "paths time 2"], weight: Float[Tensor, " paths"], modes: int
) -> tuple[Float[Tensor, "modes time 2"], Float[Tensor, " modes"]]:
    """Routes such that a likely path is near one of them (k-medians), likeliest first, and their shares.

    Paths and routes are metres on the floor, in one frame.
    """

    def apart(others: Tensor) -> Tensor:
        return (paths[:, None] - others).square().sum(-1).add(_BLUR**2).sqrt()

    count = min(modes, len(paths))
    routes = paths[medoids(apart(paths).mean(-1), weight, count)[0]]
    for _ in range(12):
        distance = apart(routes)
        members = one_hot(distance.mean(-1).argmin(1), count) * weight[:, None]
        # Weiszfeld's step. A route without members stays where it is.
        pull = (members[..., None] / distance)[..., None]
        routes = ((pull * paths[:, None]).sum(0) + 1e-12 * routes) / (pull.sum(0) + 1e-12)
    # With more modes than paths, a route is taken several times, and its share divided.
    each = torch.arange(modes, device=paths.device) % count
    shares, order = (members.sum(0) / each.bincount())[each].sort(descending=True, stable=True)
    return routes[each[order]], shares


def _follow(
    joints: Tensor, start: Tensor, routes: Tensor, obstacles: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """For each route a sample of its own, and the turns and paces that steer it there."""
    pelvis = joints[:, :, PELVIS, :2] - start[:2]
    steps = pelvis.diff(dim=1, prepend=torch.zeros_like(pelvis[:, :1]))
    turns, paces, walked = steering.towards(steps, routes[:, None])
    posture = joints - pad(joints[:, :, PELVIS, None, :2], (0, 1))
    taken: list[int] = []
    for route, angle, path in zip(routes, turns, walked, strict=True):
        turned = turn(posture, angle[..., None])
        cost = (path - route).norm(dim=-1).mean(-1) + _BENDING * (path - pelvis).norm(dim=-1).mean(-1)
        # Of the samples that can take this route, prefer the one most like the others.
        points = turned[:, ::2, COMMON]
        usual = (points * (-cost / _BLUR).softmax(0)[:, None, None, None]).sum(0)
        cost = cost + _ODDNESS * (points - usual).norm(dim=-1).mean((1, 2))
        cost = cost + _CRASH * _colliding(turned + pad(path + start[:2], (0, 1))[:, :, None], obstacles)
        cost[taken] = torch.inf
        taken.append(int(cost.argmin()))
    rows, each = torch.tensor(taken, device=joints.device), torch.arange(len(routes), device=joints.device)
    return rows, turns[each, rows], paces[each, rows]


def _colliding(joints: Tensor, obstacles: Tensor | None) -> Tensor:
    """The share of each sample's frames that touch the scene."""
    every_frame = torch.ones_like(joints[None, ..., 0, 0], dtype=torch.bool)
    return collision(joints[None], every_frame, [obstacles])[0].nan_to_num()


def choose(
    joints: Float[Tensor, "samples time 23 3"], colliding: Float[Tensor, " samples"], modes: int
) -> tuple[Int[Tensor, " modes"], Float[Tensor, " modes"]]:
    """The samples nearest to all others (k-medoids), likeliest first, and the share that each stands for.

    Args:
        colliding: The share of each sample's frames that pass through the scene. Such samples count
            for less, and are chosen only when there are too few others.
    """
    points = joints[:, ::4, COMMON]
    distance = (points[:, None] - points[None]).norm(dim=-1).mean((2, 3))
    weight = (-_AVOIDANCE * colliding).softmax(0)
    penalty = 100 * (colliding - colliding.sort().values[modes - 1]).clamp_min(0)
    return medoids(distance, weight, modes, penalty)

"""Errors of joint positions and rotations. Nothing here loses precision under autocast."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from kinelm.geometry.rotations import turn
from kinelm.geometry.skeleton import HEAD, NAMES, PELVIS

#: The paper's halves of the body. Both hold the pelvis, and its lower half holds L5.
UPPER = [0, *range(2, 15)]
LOWER = [0, 1, *range(15, 23)]
_LEFT = [NAMES.index("L_UpperLeg"), NAMES.index("L_UpperArm")]
_RIGHT = [NAMES.index("R_UpperLeg"), NAMES.index("R_UpperArm")]

Joints = Float[Tensor, "*#batch time 23 3"]
Mask = Bool[Tensor, "*#batch time"]
Scores = Float[Tensor, "*batch"]


def frame_mean(values: Float[Tensor, "*batch time"], mask: Mask) -> Scores:
    """The mean over the frames that exist, or NaN if none does."""
    return torch.where(mask, values, 0).sum(-1) / mask.sum(-1)


def distances(predicted: Joints, true: Joints) -> Float[Tensor, "*batch time 23"]:
    """How far each joint is from its true place."""
    return torch.linalg.vector_norm(predicted.float() - true.float(), dim=-1)


def head_aligned_distances(predicted: Joints, true: Joints) -> Float[Tensor, "*batch time 23"]:
    """`distances` after moving the predicted head onto the true one in every frame."""
    predicted, true = predicted.float(), true.float()
    return distances(predicted - predicted[..., HEAD, None, :], true - true[..., HEAD, None, :])


def jpe(predicted: Joints, true: Joints, mask: Mask) -> Scores:
    """Joint position error: the mean distance over joints and frames."""
    return frame_mean(distances(predicted, true).mean(-1), mask)


def angles(
    predicted: Float[Tensor, "*batch 3 3"], true: Float[Tensor, "*batch 3 3"]
) -> Float[Tensor, "*batch"]:
    """Geodesic distances between rotations."""
    import roma

    return roma.rotmat_geodesic_distance(predicted.float(), true.float())


def facing(joints: Float[Tensor, "*batch 23 3"]) -> Float[Tensor, "*batch"]:
    """The heading of hips and shoulders together, anticlockwise from +X."""
    left = (joints[..., _LEFT, :] - joints[..., _RIGHT, :]).sum(-2)
    return torch.atan2(-left[..., 0], left[..., 1])


def restart(predicted: Joints, true: Joints, mask: Mask) -> tuple[Joints, Scores]:
    """Move a prediction rigidly, so that it starts with the true pelvis position and heading.

    Returns:
        The moved joints, and the turn about Z that was applied.
    """
    first = mask & (mask.cumsum(-1) == 1)
    start, true_start = (
        torch.where(first[..., None, None], joints.float(), 0).sum(-3) for joints in (predicted, true)
    )
    angle = facing(true_start) - facing(start)
    turned = turn(predicted.float() - start[..., None, None, PELVIS, :], angle[..., None, None])
    return turned + true_start[..., None, None, PELVIS, :], angle

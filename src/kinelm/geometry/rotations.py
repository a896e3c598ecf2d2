"""Rotation forms and headings. Quaternions are (x, y, z, w); 6D is column 0, then column 1."""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize


def from_quaternions(quaternions: Float[Tensor, "*batch 4"]) -> Float[Tensor, "*batch 3 3"]:
    """Matrices of quaternions, which need not have unit length."""
    import roma

    return roma.unitquat_to_rotmat(normalize(quaternions, dim=-1))


def to_quaternions(matrices: Float[Tensor, "*batch 3 3"]) -> Float[Tensor, "*batch 4"]:
    import roma

    return roma.rotmat_to_unitquat(matrices)


def to_6d(matrices: Float[Tensor, "*batch 3 3"]) -> Float[Tensor, "*batch 6"]:
    return torch.cat([matrices[..., 0], matrices[..., 1]], -1)


def from_6d(six: Float[Tensor, "*batch 6"]) -> Float[Tensor, "*batch 3 3"]:
    """Gram-Schmidt. Degenerate input gives a finite result, so an untrained network cannot cause NaN."""
    first = normalize(six[..., :3], dim=-1, eps=1e-6)
    second = normalize(six[..., 3:] - first * (first * six[..., 3:]).sum(-1, keepdim=True), dim=-1, eps=1e-6)
    return torch.stack([first, second, torch.linalg.cross(first, second)], -1)


def heading(matrices: Float[Tensor, "*batch 3 3"]) -> Float[Tensor, "*batch"]:
    """The twist about Z in radians, anticlockwise from +X.

    Unlike the direction of the flattened forward axis, it stays put when a head looks straight up
    or down, or past that. It is undefined only for a head that is exactly upside down.
    """
    return torch.atan2(matrices[..., 1, 0] - matrices[..., 0, 1], matrices[..., 0, 0] + matrices[..., 1, 1])


def yaw(angles: Float[Tensor, "*batch"]) -> Float[Tensor, "*batch 3 3"]:
    """Rotations about Z."""
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    return torch.stack([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], -1).unflatten(-1, (3, 3))


def turn(vectors: Float[Tensor, "*batch 3"], angles: Float[Tensor, "*#batch"]) -> Float[Tensor, "*batch 3"]:
    """Vectors rotated about Z."""
    x, y, z = vectors.unbind(-1)
    cos, sin = angles.cos(), angles.sin()
    return torch.stack(torch.broadcast_tensors(cos * x - sin * y, sin * x + cos * y, z), -1)


def between(start: Float[Tensor, "*batch 3"], end: Float[Tensor, "*batch 3"]) -> Float[Tensor, "*batch 3 3"]:
    """The shortest rotations that take the directions `start` to `end`."""
    start, end = torch.broadcast_tensors(normalize(start, dim=-1), normalize(end, dim=-1))
    real = 1 + (start * end).sum(-1, keepdim=True)
    other = torch.eye(3).to(start)[start.abs().argmin(-1)]
    axis = torch.linalg.cross(start, torch.where(real < 1e-6, other, end))
    return from_quaternions(torch.cat([axis, real], -1))


def blend(
    start: Float[Tensor, "*batch 4"], end: Float[Tensor, "*batch 4"], weight: Float[Tensor, "*#batch 1"]
) -> Float[Tensor, "*batch 4"]:
    """Normalised linear interpolation of quaternions along the shorter arc."""
    end = torch.where((start * end).sum(-1, keepdim=True) < 0, -end, end)
    return normalize(torch.lerp(start, end, weight.to(start.dtype)), dim=-1)

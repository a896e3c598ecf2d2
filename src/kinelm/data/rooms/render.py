"""Images of a generated room, by casting rays at its boxes."""

from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.data.rooms.room import Room, turned
from kinelm.geometry.cameras import HEAD_FROM_CAMERA, Pinhole

#: Metres from the head joint to a camera between the eyes, in the head's frame.
EYES = np.array([0.1, 0.0, 0.08])
#: Brightness of the faces across a box's X, Y and Z, which tells its faces apart.
_SHADES = np.array([0.72, 0.86, 1.0], np.float32)
_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


def camera_poses(heads: np.ndarray, quaternions: np.ndarray) -> np.ndarray:
    """(T, 4, 4) world-from-camera poses for (T, 3) head joints and their (T, 4) xyzw rotations."""
    rotations, poses = Rotation.from_quat(quaternions).as_matrix(), np.tile(np.eye(4), (len(heads), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotations @ HEAD_FROM_CAMERA, heads + rotations @ EYES
    return poses


def render(room: Room, camera: Pinhole, world_from_camera: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A (height, width, 3) uint8 RGB image, and the metres along each pixel's ray: inf where it hits nothing.

    A box that holds the camera is not drawn.
    """
    rotation, eye = world_from_camera[:3, :3], world_from_camera[:3, 3]
    rays = np.moveaxis(camera.rays() @ rotation.T, -1, 0).astype(np.float32, order="C")
    depth = np.full(rays.shape[1:], np.inf, np.float32)
    image = np.zeros((*depth.shape, 3), np.float32)
    for box in room.boxes:
        size, centre = np.array(box.size), np.array(box.centre) - eye
        part = _covered(camera, (centre + turned(_CORNERS * size, box.yaw)) @ rotation)
        if part is None:
            continue
        along = np.moveaxis(turned(np.moveaxis(rays[:, *part], 0, -1), -box.yaw), -1, 0)
        inverse = 1 / np.where(along == 0, 1e-12, along)
        middle = turned(centre, -box.yaw).astype(np.float32)[:, None, None] * inverse
        half = (size / 2).astype(np.float32)[:, None, None] * np.abs(inverse)
        entries = middle - half
        entry, leaving = np.maximum.reduce(list(entries)), np.minimum.reduce(list(middle + half))
        hit = (entry > 0) & (entry <= leaving) & (entry < depth[part])
        depth[part][hit] = entry[hit]
        image[part][hit] = _SHADES[entries[:, hit].argmax(0), None] * box.color
    dimmed = image * (0.7 + 0.3 / (1 + depth[..., None] / 4))
    return dimmed.round().astype(np.uint8), depth


def _covered(camera: Pinhole, corners: np.ndarray) -> tuple[slice, slice] | None:
    """Rows and columns that a box with these corners, in the camera's frame, can cover."""
    ahead = corners[:, 2] > 1e-6
    if not ahead.all():
        return (slice(None), slice(None)) if ahead.any() else None
    pixels, size = camera.project(corners)[0], (camera.width, camera.height)
    left, top = np.ceil(pixels.min(0)).clip(0, size).astype(int)
    right, bottom = np.floor(pixels.max(0) + 1).clip(0, size).astype(int)
    return (slice(top, bottom), slice(left, right)) if top < bottom and left < right else None

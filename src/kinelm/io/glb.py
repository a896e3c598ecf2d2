"""The library's body as an animated, skinned glTF binary."""

import struct
from pathlib import Path
from typing import Any

import numpy as np
import pygltflib as gl

from kinelm.files import staged
from kinelm.geometry import skeleton
from kinelm.geometry.directions import basis, length, unit
from kinelm.io.animation import TIPS, Y_UP, check_playable
from kinelm.records import Motion

_TYPES = {1: gl.SCALAR, 3: gl.VEC3, 4: gl.VEC4, 16: gl.MAT4}
_COMPONENTS = {"f": gl.FLOAT, "u": gl.UNSIGNED_SHORT}
#: Metres from a bone to its surface, by joint, where that is not `_LIMB_RADIUS`.
_RADII = dict.fromkeys(range(5), 0.07) | {6: 0.085, 15: 0.06, 19: 0.06}
_LIMB_RADIUS = 0.035
_SIDES = 6


def write_glb(motion: Motion, path: str | Path) -> None:
    """Write metres, Y up, floor at zero: the file's x, y, z are the library's y, z, x.

    Every frame is a key at its own time, counted from the first. Keys are 32-bit, so the ground under the
    first pelvis is the place of the armature's node, which keeps full precision, and the keys start there.
    """
    check_playable(motion, path := Path(path))
    origin = motion.root[0] * (1, 1, 0)
    offsets = motion.offsets.copy()
    offsets[0] = 0, 0, 0.025 - offsets[19:, 2].sum()
    nodes = [
        gl.Node(name=name, translation=offsets[joint, Y_UP].tolist(), children=_children(joint))
        for joint, name in enumerate(skeleton.NAMES)
    ]
    nodes.append(gl.Node(name="Armature", translation=origin[Y_UP].tolist(), children=[0]))
    nodes.append(gl.Node(name="Body", mesh=0, skin=0))
    file = _File(gl.GLTF2(scene=0, scenes=[gl.Scene(nodes=[len(nodes) - 2, len(nodes) - 1])], nodes=nodes))
    _add_body(file, offsets)
    _add_animation(file, motion, origin)
    with staged(path) as scratch:
        file.save(scratch)


class _File:
    """A glTF and its arrays. They go to disk one by one, as pygltflib would copy them all several times."""

    def __init__(self, gltf: gl.GLTF2) -> None:
        self.gltf, self.size = gltf, 0
        self.arrays: list[np.ndarray] = []

    def add(self, rows: np.ndarray, target: int | None = None, bounded: bool = False) -> int:
        """Store (count, width) float32 or uint16 rows, and return their accessor."""
        index = len(self.arrays)
        bounds: dict[str, Any] = {"min": rows.min(0).tolist(), "max": rows.max(0).tolist()} if bounded else {}
        kinds = {"componentType": _COMPONENTS[rows.dtype.kind], "type": _TYPES[rows.shape[1]]}
        view = gl.BufferView(buffer=0, byteOffset=self.size, byteLength=rows.nbytes, target=target)
        self.gltf.bufferViews.append(view)
        self.gltf.accessors.append(gl.Accessor(bufferView=index, count=len(rows), **kinds, **bounds))
        self.arrays.append(np.ascontiguousarray(rows))
        self.size += rows.nbytes
        return index

    def save(self, path: Path) -> None:
        self.gltf.asset.generator, self.gltf.buffers = "KineLM", [gl.Buffer(byteLength=self.size)]
        text = self.gltf.gltf_to_json(separators=(",", ":"), indent=None).encode()
        text += b" " * (-len(text) % 4)
        with path.open("wb") as file:
            file.write(struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + self.size, len(text), b"JSON"))
            file.write(text + struct.pack("<I4s", self.size, b"BIN"))
            for array in self.arrays:
                file.write(array.data)


def _children(joint: int) -> list[int]:
    return [child for child, parent in enumerate(skeleton.PARENTS) if parent == joint]


def _add_body(file: _File, offsets: np.ndarray) -> None:
    """A spindle along each bone, bound to that bone alone."""
    rest = offsets.copy()
    for joint, parent in enumerate(skeleton.PARENTS[1:], 1):
        rest[joint] += rest[parent]
    bones = [(parent, offsets[joint]) for joint, parent in enumerate(skeleton.PARENTS) if joint]
    bones += [(joint, np.array(tip)) for joint, tip in TIPS.items()]
    triangles = np.concatenate([rest[j] + _spindle(bone, _RADII.get(j, _LIMB_RADIUS)) for j, bone in bones])
    triangles = triangles[..., Y_UP]
    normals = unit(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))
    owners = np.repeat([joint for joint, _ in bones], 3 * len(triangles) // len(bones))
    first = np.tile([1, 0, 0, 0], (len(owners), 1))
    attributes = gl.Attributes(
        POSITION=file.add(triangles.reshape(-1, 3).astype("<f4"), gl.ARRAY_BUFFER, bounded=True),
        NORMAL=file.add(normals.repeat(3, 0).astype("<f4"), gl.ARRAY_BUFFER),
        JOINTS_0=file.add((first * owners[:, None]).astype("<u2"), gl.ARRAY_BUFFER),
        WEIGHTS_0=file.add(first.astype("<f4"), gl.ARRAY_BUFFER),
    )
    unbind = np.tile(np.eye(4, dtype="<f4"), (skeleton.JOINTS, 1, 1))
    unbind[:, 3, :3] = -rest[:, Y_UP]
    matrices = file.add(unbind.reshape(-1, 16))
    paint = gl.PbrMetallicRoughness(baseColorFactor=[0.25, 0.45, 0.8, 1], metallicFactor=0)
    file.gltf.materials = [gl.Material(name="Body", pbrMetallicRoughness=paint)]
    file.gltf.meshes = [gl.Mesh(name="Body", primitives=[gl.Primitive(attributes=attributes, material=0)])]
    file.gltf.skins = [gl.Skin(joints=list(range(skeleton.JOINTS)), skeleton=0, inverseBindMatrices=matrices)]


def _spindle(bone: np.ndarray, radius: float) -> np.ndarray:
    """(triangles, 3, 3) corners of two pyramids, base to base, from the origin to `bone`."""
    bone = bone if length(bone) > 1e-4 else np.array([0, 0, 1e-4])
    angles = np.linspace(0, 2 * np.pi, _SIDES + 1)
    across = basis(2, bone, 0, np.array([1.0, 0.0, 0.3]))[:, :2]
    ring = 0.4 * bone + radius * np.stack([np.cos(angles), np.sin(angles)], 1) @ across.T
    ends = np.tile(bone, (_SIDES, 1))
    return np.concatenate(
        [np.stack([ring[:-1], ring[1:], ends], 1), np.stack([ring[1:], ring[:-1], 0 * ends], 1)]
    )


def _add_animation(file: _File, motion: Motion, origin: np.ndarray) -> None:
    # Frames too close for 32 bits to tell apart become one key.
    time, keys = np.unique((motion.time - motion.time[0]).astype("<f4"), return_index=True)
    clock = file.add(time[:, None], bounded=True)
    tracks = [(0, "translation", file.add((motion.root[keys] - origin)[:, Y_UP].astype("<f4")))]
    for joint in range(skeleton.JOINTS):
        turns = motion.rotations[keys, joint][:, [*Y_UP, 3]].astype("<f4")
        turns /= np.linalg.norm(turns, axis=1, keepdims=True)
        # Some players interpolate the long way round between keys of opposite sign.
        turns[1:][np.logical_xor.accumulate((turns[1:] * turns[:-1]).sum(1) < 0)] *= -1
        tracks.append((joint, "rotation", file.add(turns)))
    samplers = [gl.AnimationSampler(input=clock, output=output) for _, _, output in tracks]
    channels = [
        gl.AnimationChannel(sampler=sampler, target=gl.AnimationChannelTarget(node=node, path=kind))
        for sampler, (node, kind, _) in enumerate(tracks)
    ]
    file.gltf.animations = [gl.Animation(name="Motion", samplers=samplers, channels=channels)]

"""Generated BVH files: one known motion, dressed up as many rigs. Nothing here uses the library's readers."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.geometry import skeleton
from kinelm.records import Motion

Y_UP = np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]])


def stroll(frames=60, fps=30):
    """A body that swings its limbs, nods and waves while it goes once round a circle."""
    time = np.arange(frames) / fps
    wave, turn = np.sin(2 * np.pi * time), np.linspace(0, 2 * np.pi, frames)

    def about(axes, *angles):
        return Rotation.from_euler(axes, np.stack([angle + 0 * time for angle in angles], 1))

    local = [about("Z", 0)] * skeleton.JOINTS
    local[0], local[6] = about("Z", turn), about("ZY", 0.5 * wave, 0.2 * wave)
    local[1:5] = [about("Y", 0.03 + 0.03 * wave)] * 4
    for side, shoulder, hip in ((-1, 8, 15), (1, 12, 19)):
        local[shoulder] = about("YX", 0.4 * side * wave, -1.2 * side)
        local[shoulder + 1] = about("Z", -side * (0.6 + 0.5 * wave))
        local[shoulder + 2] = about("YX", 0.4 * wave, 0.2 * side * wave)
        lift = np.maximum(side * wave, 0)
        local[hip], local[hip + 1] = about("Y", -0.6 * lift), about("Y", lift)
    root = np.stack([np.sin(turn) + 2, 3 - np.cos(turn), 0.905 + 0 * turn], 1)
    return Motion(time, root, np.stack([part.as_quat() for part in local], 1).astype(np.float32))


def degrees_between(first, second):
    """Angles between (..., 4) quaternions."""
    apart = Rotation.from_quat(first.reshape(-1, 4)).inv() * Rotation.from_quat(second.reshape(-1, 4))
    return np.degrees(apart.magnitude()).reshape(first.shape[:-1])


@dataclass
class Bone:
    """A joint's parent, its world positions (T, 3) and rotations (T, 3, 3), and whether it is an end site."""

    name: str
    parent: str | None
    at: np.ndarray
    turned: np.ndarray
    end: bool = False


class Rig:
    """The library's body as a tree that can be changed. A last, hidden frame holds the T-pose."""

    def __init__(self, motion):
        rotations = np.concatenate([motion.rotations, np.tile([0, 0, 0, 1], (1, skeleton.JOINTS, 1))])
        root = np.concatenate([motion.root, [[0, 0, 0.905]]])
        self.bones, self.step = {}, motion.time[1] - motion.time[0]
        for joint, (name, parent) in enumerate(zip(skeleton.NAMES, skeleton.PARENTS, strict=True)):
            local = Rotation.from_quat(rotations[:, joint]).as_matrix()
            if parent < 0:
                self.bones[name] = Bone(name, None, root, local)
            else:
                self.add(name, skeleton.NAMES[parent], motion.offsets[joint])
                self.bones[name].turned = self.bones[name].turned @ local
        self.add("crown", "Head", (0, 0, 0.18), end=True)
        for side, sign in (("L", 1), ("R", -1)):
            self.add(f"{side}_tip", f"{side}_Hand", (0, 0.17 * sign, 0), end=True)
            self.add(f"{side}_nail", f"{side}_Toe", (0.06, 0, 0), end=True)

    def add(self, name, parent, offset, end=False):
        above = self.bones[parent]
        self.bones[name] = Bone(name, parent, above.at + above.turned @ np.array(offset), above.turned, end)

    def chain(self, name, parent, *offsets):
        for number, offset in enumerate(offsets):
            self.add(f"{name}{number}", parent, offset, end=number == len(offsets) - 1)
            parent = f"{name}{number}"

    def insert(self, name, child, share):
        """A joint part of the way along the bone that ends at `child`."""
        below = self.bones[child]
        above = self.bones[below.parent]
        self.bones[name] = Bone(name, above.name, above.at + share * (below.at - above.at), above.turned)
        below.parent = name

    def children(self, name):
        return [bone for bone in self.bones.values() if bone.parent == name]

    def remove(self, *names):
        for name in names:
            for child in self.children(name):
                child.parent = self.bones[name].parent
            del self.bones[name]

    def reorient(self, name, turn):
        self.bones[name].turned = self.bones[name].turned @ turn

    def lower_arms(self, degrees):
        """Make the zero pose one with the arms this far down."""
        for side, sign in (("L", 1), ("R", -1)):
            for part in ("UpperArm", "Forearm", "Hand"):
                self.reorient(
                    f"{side}_{part}", Rotation.from_rotvec([sign * degrees, 0, 0], True).as_matrix()
                )

    def dummy_root(self):
        count = len(self.bones["Pelvis"].at)
        self.bones["world"] = Bone("world", None, np.zeros((count, 3)), np.tile(np.eye(3), (count, 1, 1)))
        self.bones["Pelvis"].parent = "world"

    def text(self, axes=Y_UP, unit=0.01, order="ZXY", rng=None, positions=False, t_pose=False, lift=0.0):
        """The file. With `rng`, joints get meaningless names and siblings come in any order."""
        lines, columns = ["HIERARCHY"], []
        bones = {
            name: replace(
                bone,
                at=(bone.at + np.array([0, 0, lift])) @ axes.T / unit,
                turned=axes @ bone.turned @ axes.T,
            )
            for name, bone in self.bones.items()
        }

        def write(bone):
            above = bones.get(bone.parent) or Bone("", None, 0, np.eye(3)[None])
            offset = (above.turned.mT @ (bone.at - above.at)[..., None])[..., 0]
            label = bone.name if rng is None else f"bone {rng.integers(10**9)}"
            lines.extend(["End Site" if bone.end else f"{'JOINT' if bone.parent else 'ROOT'} {label}", "{"])
            lines.append("OFFSET " + " ".join(f"{value:.6f}" for value in offset[-1]))
            if not bone.end:
                moves = positions or not bone.parent or np.ptp(offset, axis=0).max() * unit > 1e-5
                kinds = [f"{a}position" for a in "XYZ" if moves] + [f"{a}rotation" for a in order]
                lines.append(f"CHANNELS {len(kinds)} {' '.join(kinds)}")
                angles = Rotation.from_matrix(above.turned.mT @ bone.turned).as_euler(order, degrees=True)
                columns.extend([offset, angles] if moves else [angles])
            children = self.children(bone.name)
            for index in range(len(children)) if rng is None else rng.permutation(len(children)):
                write(bones[children[index].name])
            lines.append("}")

        write(bones[self.children(None)[0].name])
        rows = np.concatenate(columns, 1)
        rows = np.roll(rows, 1, 0) if t_pose else rows[:-1]
        lines += ["MOTION", f"Frames: {len(rows)}", f"Frame Time: {self.step:.6f}"]
        return "\n".join(lines + [" ".join(f"{value:.6f}" for value in row) for row in rows]) + "\n"

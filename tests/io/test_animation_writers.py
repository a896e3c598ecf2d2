from dataclasses import replace

import numpy as np
import pybvh
import pygltflib
import pytest
from bvh_rigs import degrees_between, stroll
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.geometry import skeleton
from kinelm.io.bvh import read_bvh, write_bvh
from kinelm.io.glb import write_glb


def tumbling(frames):
    motion = stroll(frames)
    turns = np.random.default_rng(0).normal(size=motion.rotations.shape)
    turns[0] = Rotation.from_rotvec([0, 90, 0], True).as_quat()  # Gimbal lock.
    return replace(motion, rotations=(turns / np.linalg.norm(turns, axis=-1, keepdims=True)).astype("f4"))


MOTIONS = {
    "full turn": stroll(),
    "any rotation": tumbling(40),
    "far away": replace(stroll(), root=stroll().root + np.array([5e5, -4e6, 0]), time=stroll().time + 1.7e9),
    "one frame": stroll(1),
}


def play_bvh(path):
    bvh = pybvh.read_bvh_file(path)
    assert list(bvh.joint_names) == list(skeleton.NAMES)
    return bvh.frame_time, bvh.joint_positions()[..., [2, 0, 1]] / 100


def accessor(gltf, index):
    about = gltf.accessors[index]
    view = gltf.bufferViews[about.bufferView]
    data = gltf.binary_blob()[view.byteOffset : view.byteOffset + view.byteLength]
    return np.frombuffer(data, "<f4" if about.componentType == 5126 else "<u2").reshape(about.count, -1)


def play_glb(gltf, animated=True):
    """Each node's world rotation and position, by the glTF specification."""
    animation, world = gltf.animations[0], {}
    keys = {
        (channel.target.node, channel.target.path): accessor(gltf, animation.samplers[channel.sampler].output)
        for channel in animation.channels
        if animated
    }

    def visit(index, turned, at):
        node = gltf.nodes[index]
        at = at + turned.apply(
            np.array(keys.get((index, "translation"), node.translation or [0, 0, 0]), float)
        )
        turned = turned * Rotation.from_quat(np.array(keys.get((index, "rotation"), [0, 0, 0, 1]), float))
        world[index] = at
        for child in node.children:
            visit(child, turned, at)

    for index in gltf.scenes[gltf.scene].nodes:
        visit(index, Rotation.identity(), 0)
    return np.stack([world[joint] for joint in gltf.skins[0].joints], -2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("motion", MOTIONS.values(), ids=MOTIONS)
def test_independent_readers_play_the_same_joints(tmp_path, motion):
    write_bvh(motion, tmp_path / "a.bvh")
    step, joints = play_bvh(tmp_path / "a.bvh")
    assert step == pytest.approx(1 / 30)
    assert np.abs(joints - motion.joints).max() < 1e-4
    write_glb(motion, tmp_path / "a.glb")
    gltf = pygltflib.GLTF2().load(tmp_path / "a.glb")
    assert np.abs(play_glb(gltf)[..., [2, 0, 1]] - motion.joints).max() < 1e-4


def test_uneven_time_is_resampled_in_bvh_and_kept_in_glb(tmp_path):
    motion = stroll().sample(np.delete(np.arange(60) / 30, [10, 11, 40]))
    write_bvh(motion, tmp_path / "a.bvh")
    step, joints = play_bvh(tmp_path / "a.bvh")
    assert len(joints) == 60
    assert np.abs(joints - motion.sample(np.arange(60) * step).joints).max() < 1e-4
    write_glb(motion, tmp_path / "a.glb")
    gltf = pygltflib.GLTF2().load(tmp_path / "a.glb")
    assert np.allclose(accessor(gltf, gltf.animations[0].samplers[0].input)[:, 0], motion.time)


def test_keys_never_jump_so_that_players_can_interpolate(tmp_path):
    motion = stroll(2100)
    motion.rotations[:, 16] = Rotation.from_rotvec(np.outer(np.arange(2100) / 20, [0, 1, 0])).as_quat(True)
    write_bvh(motion, tmp_path / "a.bvh")
    rows = np.loadtxt((tmp_path / "a.bvh").read_text().splitlines()[-2100:])
    assert np.abs(np.diff(rows[:, 3:], axis=0)).max() < 45
    write_glb(motion, tmp_path / "a.glb")
    gltf = pygltflib.GLTF2().load(tmp_path / "a.glb")
    for sampler in gltf.animations[0].samplers[1:]:
        assert np.abs(np.diff(accessor(gltf, sampler.output), axis=0)).max() < 0.2


def test_the_skin_is_bound_in_the_rest_pose(tmp_path):
    write_glb(replace(stroll(1), root=np.zeros((1, 3))), tmp_path / "a.glb")
    gltf = pygltflib.GLTF2().load(tmp_path / "a.glb")
    unbind = accessor(gltf, gltf.skins[0].inverseBindMatrices).reshape(-1, 4, 4)
    assert np.allclose(-unbind[:, 3, :3], play_glb(gltf, animated=False), atol=1e-6)
    attributes = gltf.meshes[0].primitives[0].attributes
    assert set(accessor(gltf, attributes.JOINTS_0)[:, 0]) == set(range(skeleton.JOINTS))
    assert 1.6 < np.ptp(accessor(gltf, attributes.POSITION)[:, 1]) < 1.8


def test_our_own_bvh_reads_back(tmp_path):
    write_bvh(motion := stroll(), tmp_path / "a.bvh")
    again = read_bvh(tmp_path / "a.bvh")
    assert np.abs(again.joints - motion.joints)[:, skeleton.COMMON].max() < 0.005
    assert degrees_between(again.rotations, motion.rotations).mean() < 2.5


@pytest.mark.parametrize("write", [write_bvh, write_glb])
def test_a_broken_motion_leaves_the_old_file(tmp_path, write):
    (path := tmp_path / "old").write_text("old")
    with pytest.raises(KineLMError, match="NaN"):
        write(replace(stroll(), root=stroll().root * np.nan), path)
    assert path.read_text() == "old"

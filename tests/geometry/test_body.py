import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinelm.data.generated import generate
from kinelm.geometry import kinematics, pose_features, skeleton, three_point
from kinelm.geometry.placement import Body, continue_past, place_past
from kinelm.geometry.planting import plant
from kinelm.geometry.reaching import reach
from kinelm.geometry.rotations import between, from_quaternions, heading, turn, yaw

seeds, angles = st.integers(0, 10_000), st.floats(-3, 3)
OFFSETS = torch.tensor(skeleton.OFFSETS)


def random_pose(seed, frames=5, size=1.0):
    rng = np.random.default_rng(seed)
    local = Rotation.from_rotvec(rng.normal(size=(frames * 23, 3)) * size).as_matrix()
    return torch.tensor(rng.normal(size=(frames, 3))), torch.tensor(local).view(frames, 23, 3, 3)


def walk(script=(("walk", 4), ("left", 7))):
    motion = generate(script)[0].sample(np.arange(104) / 10)
    return (
        torch.tensor(motion.root).float()[None],
        from_quaternions(torch.tensor(motion.rotations))[None],
        motion,
    )


@given(seeds)
def test_forward_kinematics_matches_scipy(seed):
    root, local = random_pose(seed)
    world, joints = [Rotation.from_matrix(local[:, 0])], [root.numpy()]
    for joint, parent in enumerate(skeleton.PARENTS[1:], 1):
        joints.append(joints[parent] + world[parent].apply(skeleton.OFFSETS[joint]))
        world.append(world[parent] * Rotation.from_matrix(local[:, joint]))
    np.testing.assert_allclose(
        kinematics.forward_kinematics(root, local, OFFSETS), np.stack(joints, 1), atol=1e-9
    )
    torch.testing.assert_close(kinematics.to_local(kinematics.to_world(local)), local)


@given(seeds, angles)
def test_pose_features_return_to_the_body_and_ignore_place_and_heading(seed, angle):
    root, local = random_pose(seed)
    features = pose_features.encode(root, local)
    assert features.shape == (5, 279)
    torch.testing.assert_close(pose_features.decode(features, root[0], heading(local[0, 0])), (root, local))
    turned = local.clone()
    turned[:, 0] = yaw(torch.tensor(angle).double()) @ local[:, 0]
    torch.testing.assert_close(
        pose_features.encode(turn(root, torch.tensor(angle).double()) + 7, turned), features
    )
    torch.testing.assert_close(pose_features.encode(root[:3], local[:3]), features[:3])


@given(angles, st.sampled_from([-120, -90, -89.9, 0, 89.9, 90, 120]))
def test_heading_holds_when_looking_straight_up_or_down(angle, pitch):
    wobble = Rotation.from_rotvec([0.01, -0.01, 0.005])
    head = Rotation.from_euler("ZY", [angle, np.radians(pitch)]) * wobble
    assert heading(torch.tensor(head.as_matrix())).item() == pytest.approx(angle, abs=0.03)


def test_opposite_directions_have_a_rotation_between_them():
    start = torch.tensor([[0.0, 0, 2], [1, 1, 0]])
    torch.testing.assert_close((between(start, -start) @ start[..., None])[..., 0], -start)


@pytest.mark.parametrize("lost", ["nothing", "rotations", "rotations and a wrist", "all but the head"])
def test_three_point_features_do_not_depend_on_the_world(lost):
    tracking = walk()[2].three_points()
    positions, rotations = (
        torch.tensor(tracking.positions)[None],
        from_quaternions(torch.tensor(tracking.rotations))[None],
    )
    if lost != "nothing":
        rotations[:] = torch.nan
    positions[:, :, {"rotations and a wrist": [1], "all but the head": [1, 2]}.get(lost, [])] = torch.nan
    features, origin, angle = three_point.encode(positions, rotations)
    spin, shift = torch.tensor(2.0).double(), torch.tensor([5000.0, -300, 0])
    moved = three_point.encode(turn(positions, spin) + shift, yaw(spin) @ rotations)
    torch.testing.assert_close(moved[0], features, atol=1e-5, rtol=0)
    assert features.shape == (1, 104, 54) and features[0, -1, :2].abs().max() < 1e-6
    back = turn(three_point.measurements(features.double())[0], angle) + origin
    torch.testing.assert_close(back, positions, atol=1e-5, rtol=0, equal_nan=True)


@pytest.mark.parametrize("with_rotations", [True, False])
def test_true_features_are_placed_on_the_true_body(with_rotations):
    root, local, motion = walk()
    tracking = motion.three_points()
    rotations = from_quaternions(torch.tensor(tracking.rotations))[None] * (
        1 if with_rotations else torch.nan
    )
    measured, origin, angle = three_point.encode(torch.tensor(tracking.positions)[None], rotations)
    body = place_past(pose_features.encode(root, local), measured, OFFSETS.float()[None])
    np.testing.assert_allclose((turn(body.joints().double(), angle) + origin)[0], motion.joints, atol=2e-3)


def test_true_features_continue_into_the_true_future():
    root, local, motion = walk()
    past = Body(root[:, :52], local[:, :52], OFFSETS.float()[None])
    future = continue_past(past, pose_features.encode(root, local)[:, 51:])
    assert np.linalg.norm(future.joints()[0].numpy() - motion.joints[52:], axis=-1).mean() < 0.05


def test_a_future_starts_in_the_last_pose_keeps_its_jumps_and_does_not_sink():
    root, local, _ = walk((("stand", 11),))
    past = Body(root[:, :52], local[:, :52], OFFSETS.float()[None])
    features = pose_features.encode(*walk((("jump", 11),))[:2])[:, 30:83]
    features[..., 2] -= 0.15
    joints = continue_past(past, features).joints()[0]
    assert (joints[0] - past.joints()[0, -1]).norm(dim=-1).mean() < 0.25
    lowest = joints[10:45, :, 2].amin(1)
    assert lowest.min() > -0.1 and lowest.max() > 0.15


@given(seeds)
def test_arms_reach_the_measured_wrists(seed):
    truth = kinematics.to_world(random_pose(seed, size=0.4)[1])
    guess = truth.clone()
    guess[:, [8, 9, 12, 13]] = kinematics.to_world(random_pose(seed + 1, size=0.4)[1])[:, [8, 9, 12, 13]]
    positions = kinematics.positions(truth, OFFSETS)[:, skeleton.TRACKED] + 3
    world = reach(guess, OFFSETS, positions, truth[:, skeleton.TRACKED])
    torch.testing.assert_close(
        kinematics.positions(world, OFFSETS)[:, skeleton.TRACKED] + 3, positions, atol=2e-3, rtol=0
    )
    torch.testing.assert_close(world[:, skeleton.TRACKED], truth[:, skeleton.TRACKED])
    unmeasured = reach(guess, OFFSETS, positions * torch.nan, truth[:, :3] * torch.nan)
    torch.testing.assert_close(
        kinematics.positions(unmeasured, OFFSETS), kinematics.positions(guess, OFFSETS), atol=0.02, rtol=0
    )


def test_a_straight_arm_bends_its_elbow_backwards_whichever_way_it_trembles():
    world = torch.eye(3).double().repeat(2, 23, 1, 1)
    world[:, 13] = yaw(torch.tensor([0.01, -0.01]).double())
    positions = kinematics.positions(world, OFFSETS)[:, skeleton.TRACKED]
    positions[:, 1, 1] -= 0.1
    elbows = kinematics.positions(reach(world, OFFSETS, positions, world[:, :3] * torch.nan), OFFSETS)[:, 13]
    assert (elbows[:, 0] < -0.1).all()


def test_planting_slows_sliding_feet_and_leaves_the_rest():
    root, local, _ = walk((("stand", 11),))
    sway = torch.arange(104).sin()[:, None] * torch.tensor([0.02, 0.01, 0])
    sliding = Body(root + sway, local, OFFSETS.float()[None])
    before, after = sliding.joints(), plant(sliding, keep_first=True).joints()
    slips = [joints[:, :, skeleton.FEET].diff(dim=1).norm(dim=-1).mean() for joints in (before, after)]
    assert slips[1] < 0.4 * slips[0]
    torch.testing.assert_close(after[:, :, :16], before[:, :, :16])
    torch.testing.assert_close(after[:, 0], before[:, 0], atol=1e-3, rtol=0)

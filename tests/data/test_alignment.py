from dataclasses import replace

import numpy as np
import pytest
from room_fixtures import glide, grid, nymeria_clips
from scipy.spatial.transform import Rotation

from kinelm.data.alignment import align, standpoint
from kinelm.data.rooms import furnish
from kinelm.errors import KineLMError
from kinelm.io.scene import read_scene
from kinelm.records import Frame, Scene, Tracking

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
MOTION = glide(3)
TRACKING = MOTION.three_points()
TO_Y_UP = Rotation.from_euler("x", -90, degrees=True).as_matrix().round()


def scan(seed=2):
    rng = np.random.default_rng(seed)
    return furnish(MOTION, rng).scan(rng).points.astype(float)


def moved(matrix, offset, frame=None):
    return replace(TRACKING, positions=TRACKING.positions @ matrix.T + offset, frame=frame or Frame())


@pytest.mark.parametrize("seed", range(6))
def test_the_floor_is_found_wherever_both_sit(seed):
    points, results = scan(seed), []
    for angle, offset in ((0, (0, 0, -1)), (2.0, (300, -40, 12.345))):
        turn = Rotation.from_euler("z", angle).as_matrix()
        given = moved(turn, offset)
        tracking, scene = align(given, Scene(points @ turn.T + offset))
        assert tracking.frame.floor == pytest.approx(offset[2], abs=0.01)
        assert np.allclose(tracking.frame.from_library(tracking.positions), given.positions)
        assert np.allclose(tracking.frame.from_library(scene.points), points @ turn.T + offset)
        results.append(scene.points[:, 2])
    assert np.allclose(*results, atol=1e-6)


def test_the_scene_follows_a_left_handed_recording_and_a_given_floor_stays():
    axes, points = np.array([[0, 0, 1], [-1, 0, 0], [0, 1, 0.0]]), scan()
    given = replace(TRACKING, frame=Frame(axes, 0.05, "given"))
    tracking, scene = align(given, Scene(points @ axes))
    assert tracking is given and np.allclose(scene.points, points - (0, 0, 0.05))


def test_the_floor_is_not_a_bed_a_slabs_underside_or_the_storey_below():
    levels = [grid((-2, 5), (-3, 3), z, 0.08) for z in (-2.7, -0.25, 0, 2.5)]
    points = np.concatenate([*levels, grid((0, 2), (-2, -0.6), 0.45, 0.015), grid(5, (-3, 3), (-2.7, 2.5))])
    tracking, _ = align(moved(np.eye(3), (0, 0, 7)), Scene(points + np.array([0, 0, 7])))
    assert tracking.frame.floor == pytest.approx(7, abs=0.01)


@pytest.mark.parametrize("height", [0.1, 0.14, 0.17, 0.2, 0.3])
def test_a_floor_a_little_above_the_recordings_replaces_it(height):
    points = np.concatenate([grid((-2, 5), (-3, 3), 0, 0.08), grid(5, (-3, 3), (-0.05, 2.5))])
    tracking, _ = align(TRACKING, Scene(points + np.array([0, 0, height])))
    assert tracking.frame.floor == pytest.approx(height, abs=0.01)


def test_stray_points_at_a_guessed_floor_do_not_confirm_it():
    points = np.concatenate([grid((-2, 5), (-3, 3), 0.25, 0.08), grid(5, (-3, 3), (0, 2.5))])
    tracking, _ = align(replace(TRACKING, frame=Frame(floor_from="estimated")), Scene(points))
    assert tracking.frame.floor == pytest.approx(0.25, abs=0.01)


def test_one_wall_is_a_scene_and_a_missing_floor_is_reported():
    assert align(TRACKING, Scene(grid((-3, 3), 3, (0, 2.4))))[0].frame.floor == 0
    with pytest.warns(UserWarning, match="no floor.*--floor"):
        assert align(TRACKING, Scene(grid((-3, 3), 3, (0.8, 2.4))))[0] is TRACKING


@pytest.mark.parametrize("offset", [(30, 0, 0), (0, 0, 4), (0, 0, -9)])
def test_a_scene_elsewhere_is_refused(offset):
    with pytest.raises(KineLMError, match="does not contain the wearer"):
        align(TRACKING, Scene(scan() + offset))


@pytest.mark.parametrize(("factor", "units"), [(100, "cm"), (1000, "mm"), (1 / 0.0254, "in"), (0.01, "100")])
def test_other_units_are_refused_by_name(factor, units):
    with pytest.raises(KineLMError, match=f"--scene-units {units}\\b"):
        align(TRACKING, Scene(scan() * factor))


@pytest.mark.parametrize("seed", range(4))
def test_another_up_axis_is_refused_by_name_and_then_settled(seed):
    points = scan(seed)
    y_up_recording = replace(TRACKING, frame=Frame(TO_Y_UP.T))
    for tracking, own, name, up in ((TRACKING, points @ TO_Y_UP.T, "y", 1), (y_up_recording, points, "z", 2)):
        with pytest.raises(KineLMError, match=f"--scene-up={name}"):
            align(tracking, Scene(own))
        assert np.allclose(align(tracking, Scene(own, up=np.eye(3)[up]))[1].points, points, atol=0.01)


@pytest.mark.parametrize("turn", [np.eye(3), TO_Y_UP])
def test_standpoint_levels_the_scene_and_finds_free_floor(turn):
    points = scan()
    own = Scene((points + np.array([0, 0, 3])) @ turn.T)
    scene, head = standpoint(own)
    assert np.allclose(scene.points, points, atol=0.01) and head[2] == 1.6
    solid = points[(points[:, 2] > 0.2) & (points[:, 2] < 1.8)]
    assert np.linalg.norm(solid[:, :2] - head[:2], axis=1).min() >= 0.6
    assert standpoint(own, at=turn @ (1, 0, 4.5))[1] == pytest.approx([1, 0, 1.5], abs=0.01)


def test_every_nymeria_clip_is_accepted_with_the_floor_near_its_feet(real_data):
    for folder, joints, _, _ in nymeria_clips(real_data):
        count = len(joints)
        given = Tracking(np.arange(count) / 10, joints[:, [6, 14, 10]], np.full((count, 3, 4), np.nan))
        tracking, _ = align(given, read_scene(folder / "scene.ply"))
        assert tracking.frame.floor == pytest.approx(np.median(joints[..., 2].min(1)), abs=0.3), folder.name


def test_standpoints_in_scans_from_the_wild(real_data):
    for name, up, floor in (
        ("open/room-office-chairs.ply", None, -1.4),
        ("open/room-habitat-simple.glb", None, 0.15),
        ("restricted/room-hololens.obj", "y", -1.1),
    ):
        own = read_scene(real_data / "formats" / name, up=up, max_points=30_000)
        shift = own.points[0, 1 if up else 2] - standpoint(own)[0].points[0, 2]
        assert shift == pytest.approx(floor, abs=0.05)

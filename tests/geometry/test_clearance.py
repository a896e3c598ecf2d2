import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from room_fixtures import grid, nymeria_clips
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.geometry.clearance import clearance

HEAD, AHEAD = np.array([[0, 0, 1.6]]), np.array([[1.0, 0]])


def test_a_wall_is_on_the_side_that_the_heading_puts_it():
    angles = np.radians(np.arange(0, 360, 5) + 2.5)
    forward = np.stack([np.cos(angles), np.sin(angles), np.full(72, -0.7)], 1)
    found = clearance(grid((-6, 6), 0.7, (0, 2.4)), HEAD.repeat(72, 0), forward)
    for side, turn in enumerate(np.radians([0, 90, -90, 180])):
        off = np.arccos(np.sin(angles + turn))
        assert np.allclose(found.free[off < np.radians(60), side], 0.7)
        assert (found.free[off > np.radians(150), side] == 5).all()
        assert (found.blocked[:, side] == (0.7 - 0.5 * np.cos(off) < 0.3)).all()
    assert found.levels[0].tolist() == [0, 0, 2, 0]
    assert found.best[0] == 2


def test_floor_and_ceiling_are_no_obstacles_but_low_furniture_is():
    shell = np.concatenate([grid((-3, 3), (-3, 3), z) for z in (0, 2.4)])
    stool = grid((0.6, 0.9), (-0.1, 0.1), 0.45)
    assert clearance(np.concatenate([shell, stool]), HEAD, AHEAD).free[0] == pytest.approx([0.6, 5, 5, 5])
    paper = {"band": 1.0, "horizontal": False}
    assert clearance(shell, HEAD, AHEAD, **paper).blocked.all()
    assert not clearance(stool, HEAD, AHEAD, **paper).blocked.any()


@given(st.integers(0, 1000), st.booleans())
def test_equals_the_algorithm_written_as_loops(seed, horizontal):
    rng = np.random.default_rng(seed)
    points, head, angle = rng.normal(0, 1.2, (60, 3)), rng.normal(0, 0.3, 3), rng.uniform(0, 7)
    forward = Rotation.from_euler("z", angle).apply([[2.0, 0, 0]])
    found = clearance(points, head[None], forward, band=1.0, horizontal=horizontal)
    near = [point - head for point in points if abs(point[2] - head[2]) < 1]
    for side, way in enumerate(angle + np.radians([0, 90, -90, 180])):
        cone = [p for p in near if math.cos(math.atan2(p[1], p[0]) - way) > 0.5]
        distances = [math.hypot(*p[: 2 if horizontal else 3]) for p in cone]
        assert found.free[0, side] == pytest.approx(min([5, *(d for d in distances if d > 0.05)]))
        step = (0.5 * math.cos(way), 0.5 * math.sin(way))
        assert found.blocked[0, side] == any(math.dist(p[:2], step) < 0.3 for p in near)


def test_an_empty_scene_is_free_and_a_vertical_forward_axis_is_refused():
    found = clearance(np.empty((0, 3)), HEAD, AHEAD)
    assert (found.levels == 2).all() and found.best == [0]
    with pytest.raises(KineLMError, match="vertical"):
        clearance(HEAD, HEAD, np.array([[0, 0, 1.0]]))


def test_matches_the_882_published_distances(real_data):
    settings, errors = {"band": 1.0, "nearest": 0.3}, []
    for _, joints, cloud, labels in nymeria_clips(real_data):
        for name, passed_over in (("page_nearest", 0), ("page_fifth_nearest", 4)):
            if name not in labels:
                continue
            page = labels[name]
            for head, forward, expected in zip(
                joints[:, 6], page["viewer_forward_xy"], page["free_m"], strict=True
            ):
                points = cloud[np.abs(cloud[:, 2] - head[2]) < 1]
                distance = np.linalg.norm(points[:, :2] - head[:2], axis=1)
                points = points[distance < max(expected) + 0.1]
                for side in range(3):
                    free = settings["nearest"]
                    for _ in range(passed_over + 1):
                        beyond = settings | {"nearest": free + 1e-12}
                        free = clearance(points, head[None], np.array([forward]), **beyond).free[0, side]
                    errors.append(abs(free - expected[side]))
    assert len(errors) == 882
    assert max(errors) < 6e-4


def test_the_papers_settings_agree_with_its_labels_when_forward_is_the_wearers_left(real_data):
    agree = []
    for _, joints, cloud, labels in nymeria_clips(real_data):
        if "official" in labels:
            voxels = (np.unique(np.floor(cloud / 0.15), axis=0) + 0.5) * 0.15
            found = clearance(voxels, joints[:, 6], joints[:, 12] - joints[:, 8], band=1.0, horizontal=False)
            agree.append(np.array(["LOW", "MID", "HIGH"])[found.levels[:, :3]] == labels["official"]["level"])
    assert np.concatenate(agree).mean() > 0.75

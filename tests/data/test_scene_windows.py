from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from room_fixtures import glide, grid
from scipy.spatial.transform import Rotation

from kinelm.data import scenes
from kinelm.data.rooms import furnish
from kinelm.data.scenes import SceneView, scene_window, spatial_sentence
from kinelm.errors import KineLMError
from kinelm.geometry.clearance import clearance
from kinelm.records import Scene, Spatial

HEAD = np.array([0, 0, 1.6])
SMALL = SceneView(max_voxels=300, radius=3.5, floor_and_ceiling=False)
WALL_ON_LEFT = Scene(
    np.concatenate([grid((-3, 3), 0.6, (0, 2.4)), *(grid((-3, 3), (-3, 0.6), z) for z in (0, 2.4))])
)


def window(scene, view=SMALL, head=HEAD, heading=0.0, now=0.0, **options):
    return scene_window(scene, view, head, heading, now, np.random.default_rng(0), **options)


@given(st.floats(-7, 7), st.floats(-500, 500), st.sampled_from([SMALL, SceneView()]))
def test_moving_and_turning_everything_changes_nothing_even_on_voxel_borders(angle, shift, view):
    offset = np.array([shift, -shift / 3, 0])
    moved = Scene((Rotation.from_euler("z", angle).apply(WALL_ON_LEFT.points) + offset).astype(np.float32))
    # Neither the height limits nor the crop's circle may pass exactly through the grid.
    view, rows = replace(view, radius=3.52), np.abs(WALL_ON_LEFT.points[:, 2] - 0.15) > 0.01
    head = np.array([0, 0, 1.62])
    first, second = (
        window(WALL_ON_LEFT.select(rows), view, head),
        window(moved.select(rows), view, head + offset, angle),
    )
    assert np.array_equal(first.positions, second.positions)
    assert np.allclose(first.obstacles, second.obstacles, atol=1e-4)
    assert first.spatial == second.spatial
    assert second.spatial.clearance[1:] == ("low", "high")


def test_mirror_and_scale_apply_before_labelling():
    assert window(WALL_ON_LEFT).spatial == Spatial(("low", "low", "high"), (False, True, False), "right")
    changed = window(WALL_ON_LEFT, mirror=True, scale=2.0)
    assert changed.spatial == Spatial(("mid", "high", "mid"), (False, False, False), "left")
    assert np.allclose(changed.obstacles[:, 1], -1.2)
    assert np.abs(changed.positions[:, 1] + 1.2).max() < 0.076


def test_floor_and_ceiling_are_shown_on_request_and_are_never_obstacles():
    full, bare = window(WALL_ON_LEFT, SceneView()), window(WALL_ON_LEFT)
    assert full.positions[:, 2].min() < 0.1 and full.positions[:, 2].max() > 2.3
    assert np.allclose(full.obstacles[:, 1], 0.6) and np.array_equal(full.obstacles, bare.obstacles)
    assert bare.positions.shape == (300, 3) and bare.positions.dtype == bare.obstacles.dtype == np.float32


@pytest.mark.parametrize("max_voxels", [40, 10000])
def test_features_are_voxel_means_of_the_rows_seen_so_far(max_voxels, monkeypatch):
    monkeypatch.setattr(scenes, "_ROWS_AT_ONCE", 37)
    rng = np.random.default_rng(0)
    points = (rng.integers(2, 7, (900, 3)) + rng.uniform(0.1, 0.9, (900, 3))) * 0.15
    scene = Scene(
        points, features=rng.normal(size=(900, 5)).astype(np.float16), seen_at=rng.uniform(0, 2, 900)
    )
    found = window(scene, SceneView(max_voxels=max_voxels), now=1.0)
    assert len(found.obstacles) == (scene.seen_at <= 1).sum()
    for centre, feature in zip(found.positions, found.features, strict=True):
        inside = (np.abs(points - centre) < 0.075).all(1) & (scene.seen_at <= 1)
        assert np.allclose(feature, scene.features[inside].astype(float).mean(0), atol=1e-5)
    nothing = window(scene, now=-1.0)
    assert nothing.features.shape == (0, 5) and nothing.spatial.clearance == ("high",) * 3


def test_clearance_is_readable_from_a_small_sample():
    motion, errors = glide(), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        scene, head = furnish(motion, rng).scan(rng), motion.joints[90, 6]
        few, every = (window(scene, replace(SMALL, max_voxels=n), head).positions for n in (100, 10**6))
        free = [clearance(p, head[None] * (0, 0, 1), np.array([[1.0, 0]])).free for p in (few, every)]
        errors.append(np.abs(free[0] - free[1]))
    assert np.mean(np.array(errors) < 0.05) > 0.9


def test_sentence_and_bad_view():
    assert spatial_sentence(Spatial(("mid", "low", "high"), (False, True, False), "back")) == (
        "Front is clear with mid clearance. Left is blocked with low clearance. "
        "Right is clear with high clearance. The best direction is back."
    )
    with pytest.raises(KineLMError, match="voxel"):
        SceneView(voxel=0)


def test_open_space_differs_from_no_scene():
    found = window(Scene(grid(6, (-1, 1), 1.0)))
    assert len(found.positions) == 1 and found.positions[0, 0] == pytest.approx(6, abs=0.08)

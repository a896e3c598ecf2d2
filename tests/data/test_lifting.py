from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from kinelm.data.lifting import Lifter, Shot, lift
from kinelm.data.regions import PERSON, RegionFinder, Regions
from kinelm.errors import KineLMError
from kinelm.geometry.cameras import HEAD_FROM_CAMERA, Fisheye624, Pinhole
from kinelm.records import Scene

PINHOLE, FISHEYE = Pinhole.with_view(64, 64, 90), Fisheye624(64, 64, (30, 31.5, 31.5, *[0] * 12))


def shot(x=0.0, y=0.0, heading=0.0, time=0.0, camera=PINHOLE):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("z", heading).as_matrix() @ HEAD_FROM_CAMERA
    pose[:3, 3] = x, y, 1.5
    return Shot(camera, pose, time)


def patch(low, high, count):
    return np.random.default_rng(count).uniform(low, high, (count, 3))


def plain(*values):
    """Regions side by side, whose features are these numbers."""
    return Regions(np.arange(len(values))[None], np.array(values, float)[:, None], np.zeros(1))


def lifted(points, *views, **options):
    lifter = Lifter(Scene(points), **options)
    for view in views:
        lifter.add(*view)
    return lifter.scene()


WALL = patch((4, -2, 0), (4, 2, 3), 3000)


@pytest.mark.parametrize("camera", [PINHOLE, FISHEYE])
def test_the_left_of_the_image_lands_on_the_left(camera):
    features = lifted(WALL, (plain(1, 2), shot(camera=camera))).features[:, 0]
    assert (features == np.where(WALL[:, 1] > 0, 1, 2)).all()


@pytest.mark.parametrize("camera", [PINHOLE, FISHEYE])
@pytest.mark.parametrize("distance", [0.7, 2.0, 3.4])
def test_a_sparse_screen_hides_its_shadow_and_nothing_else(camera, distance):
    half = distance * 0.3
    screen = patch((distance, -half, 1.5 - half), (distance, half, 1.5 + half), int(1000 * half**2))
    seen = lifted(np.r_[WALL, screen], (plain(1), shot(camera=camera))).features[:, 0] > 0
    off_axis = np.abs(WALL[:, 1:] - (0, 1.5)).max(1) / 4
    assert not seen[:3000][off_axis < 0.3 - 0.1 / distance - 0.02].any()
    assert seen[:3000][off_axis > 0.33].all() and seen[3000:].all()


def test_a_floor_does_not_hide_itself():
    assert lifted(patch((2, -1.5, 0), (6, 1.5, 0), 5000), (plain(1), shot())).features.mean() > 0.99


@given(st.lists(st.tuples(st.floats(-3, 3), st.floats(-2, 2), st.floats(-2, 2)), min_size=1, max_size=5))
def test_each_point_keeps_its_nearest_view_as_brute_force_finds_it(places):
    wall, shots = WALL[:400], [shot(*place) for place in places]
    local = np.array([(wall - s.world_from_camera[:3, 3]) @ s.world_from_camera[:3, :3] for s in shots])
    distances = np.where(
        np.abs(local[..., :2]).max(-1) < local[..., 2], np.linalg.norm(local, axis=-1), np.inf
    )
    views = [(plain(index + 1), s) for index, s in enumerate(shots)]
    chosen = lifted(wall, *views, gap=0.05).features[:, 0].astype(int)
    found = np.r_[np.full((1, 400), np.inf), distances][chosen, np.arange(400)]
    np.testing.assert_allclose(found, distances.min(0), atol=1e-4)


@pytest.mark.parametrize("causal", [False, True])
def test_frame_by_frame_equals_all_at_once(causal):
    images = np.random.default_rng(0).integers(256, size=(11, 20, 20, 3), dtype=np.uint8)
    frames = [(image, shot(step * 0.3, 0, np.sin(step), step)) for step, image in enumerate(images)]
    lifter, find = Lifter(Scene(WALL), causal), RegionFinder("random/8")
    for image, where in frames:
        lifter.add(find([image])[0], where)
        stepwise = lifter.scene()
    whole = lift(Scene(WALL), frames, "random/8", causal=causal)
    assert (stepwise.points == whole.points).all() and (whole.seen_at is not None) == causal
    np.testing.assert_allclose(stepwise.features, whole.features, atol=1e-3)
    np.testing.assert_allclose(np.linalg.norm(whole.features.astype(float), axis=1), 1, atol=1e-2)


def test_no_future_frame_changes_what_is_known_by_now():
    views = [(plain(step + 1), shot(step * 0.7 - 1, 0, 1 - step / 4, 1.8e9 + step)) for step in range(7)]
    whole = lifted(WALL, *views, causal=True)
    assert (whole.features[:, 0] == whole.seen_at - 1.8e9 + 1).all()
    assert len(np.unique(whole.points, axis=0)) < len(whole.points)
    for step in range(7):
        known, then = (
            whole.select(whole.seen_at <= 1.8e9 + step),
            lifted(WALL, *views[: step + 1], causal=True),
        )
        assert np.array_equal(known.points, then.points) and np.array_equal(known.features, then.features)


def test_far_from_the_origin_nothing_changes():
    near = lifted(WALL, (plain(1, 2, 3), shot()))
    far = lifted(WALL + np.array([5e5, 4e6, 0]), (plain(1, 2, 3), shot(5e5, 4e6)))
    assert (near.features == far.features).all()


def test_a_person_in_front_leaves_the_earlier_view():
    crowded = replace(plain(5, 6), labels=np.array([[PERSON, 1]]))
    features = lifted(WALL, (plain(1), shot()), (crowded, shot(1))).features[:, 0]
    assert (features == np.where(WALL[:, 1] > 0, 1, 6)).all()


def test_mistakes_are_named():
    with pytest.raises(KineLMError, match="Sort"):
        lifted(WALL, (plain(1), shot(time=2)), (plain(1), shot(time=1)), causal=True)
    with pytest.raises(KineLMError, match="No frame shows"):
        lift(Scene(WALL), [(np.zeros((8, 8, 3), np.uint8), shot(heading=3))], "random")
    with pytest.raises(KineLMError, match="uint8"):
        lift(Scene(WALL), [(np.zeros((8, 8, 3)), shot())], "random")
    for pose in (np.eye(3), np.diag([1, -1, 1, 1]), np.eye(4) * 100, np.full((4, 4), np.nan)):
        with pytest.raises(KineLMError, match="4x4 pose"):
            Shot(PINHOLE, pose)


def test_mask2former_segments_get_their_own_features_and_people_none(tmp_path):
    import transformers as hf

    torch.manual_seed(0)
    backbone = hf.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[1, 2, 3, 4])
    sizes = dict.fromkeys(["feature_size", "mask_feature_size", "hidden_dim", "dim_feedforward"], 32)
    config = hf.Mask2FormerConfig(
        backbone_config=backbone, encoder_layers=1, decoder_layers=2, num_queries=4, num_labels=2, **sizes
    )
    hf.Mask2FormerForUniversalSegmentation(config).save_pretrained(tmp_path)
    hf.Mask2FormerImageProcessor(size={"height": 64, "width": 64}).save_pretrained(tmp_path)
    image = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8).repeat(8, 0).repeat(8, 1)
    find = RegionFinder("random/8", tmp_path, threshold=0.01)
    (regions,) = find([image])
    assert regions.labels.min() >= 0 and regions.labels.max() == len(regions.features) - 1 > 0
    np.testing.assert_allclose(np.linalg.norm(regions.features, axis=1), 1, atol=1e-5)
    assert not np.allclose(regions.features[1], regions.whole)

    find.segmenter[1].config.id2label = {0: "person", 1: "Person"}
    assert ((find([image])[0].labels == PERSON) == (regions.labels > 0)).all()
    find.threshold = 1.1
    assert not find([image])[0].labels.any()
    with pytest.raises(KineLMError, match="failed to load"):
        RegionFinder("random", tmp_path / "missing")

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from tiny_models import mixed_batch

import kinelm
from kinelm import KineLMError
from kinelm.data.alignment import align
from kinelm.data.generated import generate
from kinelm.data.rooms import furnish
from kinelm.geometry.skeleton import TRACKED
from kinelm.inference.modes import choose
from kinelm.records import Scene, Stream, Tracking


@pytest.fixture(scope="module")
def model():
    return kinelm.load()


@pytest.fixture(scope="module")
def motion():
    return generate([("walk", 6), ("left", 6), ("stand", 2), ("right", 3.47)])[0]


def distance(a, b):
    return np.linalg.norm(a - b, axis=-1)


def test_the_body_follows_the_recording_without_jumps_between_windows(model, motion):
    prediction = model.predict(motion.three_points())
    joints = prediction.motion.joints
    np.testing.assert_array_equal(prediction.motion.time, motion.time)
    assert distance(joints, motion.joints)[:, TRACKED].mean() < 0.01
    assert distance(joints, motion.joints).mean() < 0.1
    assert (
        distance(joints[1:], joints[:-1]).max() < 1.5 * distance(motion.joints[1:], motion.joints[:-1]).max()
    )
    spans = [(caption.start, caption.end) for caption in prediction.timeline]
    assert spans[0][0] == 0 and spans[-1][1] == motion.time[-1]
    assert all(before[1] == after[0] for before, after in pairwise(spans))


@pytest.mark.parametrize("seconds", [2, 5.15, 5.25, 6.43, 9.1, 9.3])
def test_every_window_is_as_full_as_the_recording_allows(model, motion, monkeypatch, seconds):
    tracking, real, decode = motion.three_points().until(seconds), [], model.decode_windows

    def counting(batch, *arguments, **options):
        real.extend(batch.inputs["tracking"]["mask"].sum(1).tolist())
        return decode(batch, *arguments, **options)

    monkeypatch.setattr(model, "decode_windows", counting)
    timeline = model.predict(tracking, modes=1).timeline
    assert set(real) == {min(int(10 * seconds) + 1, 52)}
    assert [0, *(c.end for c in timeline)] == [*(c.start for c in timeline), tracking.time[-1]]
    assert all(caption.end > caption.start for caption in timeline)


def test_futures_differ_and_start_where_the_past_ends(model, motion):
    prediction = model.predict(motion.three_points(), modes=4)
    futures = prediction.arrays()["future_joints"]
    assert futures.shape == (4, 50, 23, 3) and len(prediction.future_text) == 4
    np.testing.assert_allclose(prediction.futures[0].time, motion.time[-1] + np.arange(1, 51) / 10)
    true_step = distance(motion.joints[-1], motion.joints[-4]).mean()
    assert distance(futures[:, 0], prediction.motion.joints[-1]).mean() == pytest.approx(true_step, rel=0.1)
    assert min(distance(futures[a], futures[b]).mean() for a in range(4) for b in range(a)) > 0.02
    assert prediction.probabilities == sorted(prediction.probabilities, reverse=True)
    assert sum(prediction.probabilities) == pytest.approx(1)


def test_the_seed_changes_the_futures_and_not_the_past(model, motion):
    first, again, other = (model.predict(motion.three_points(), seed=seed).arrays() for seed in (0, 0, 1))
    np.testing.assert_array_equal(first["future_joints"], again["future_joints"])
    np.testing.assert_array_equal(first["joints"], other["joints"])
    assert not np.allclose(first["future_joints"], other["future_joints"])


def test_nothing_after_at_reaches_the_forecast(model, motion):
    tracking = motion.three_points()
    whole, cut = model.predict(tracking, at=9.0), model.predict(tracking.until(9.0))
    np.testing.assert_array_equal(whole.arrays()["future_joints"], cut.arrays()["future_joints"])
    np.testing.assert_allclose(whole.motion.joints[:271], cut.motion.joints, atol=1e-5)
    assert len(whole.motion.time) == len(tracking.time) and whole.past_text == cut.past_text
    assert distance(whole.motion.joints, motion.joints).mean() < 0.1
    assert distance(whole.motion.joints[271], whole.motion.joints[270]).max() < 0.2


def test_outputs_never_read_the_truth(model, generated_corpus):
    batch, other = mixed_batch(generated_corpus, 2), mixed_batch(generated_corpus, 2, number=1)
    swapped = replace(
        batch,
        values=other.values,
        truth=replace(other.truth, ids=batch.truth.ids, obstacles=batch.truth.obstacles),
    )
    assert torch.equal(model.outputs(batch).future_joints, model.outputs(swapped).future_joints)


def test_moving_and_turning_recording_and_scene_changes_only_the_frame(model, motion):
    rng, tracking = np.random.default_rng(0), motion.three_points()
    scene, spin, shift = (
        furnish(motion, rng).scan(rng),
        Rotation.from_euler("z", 2.1),
        np.array([5000, -70, 3]),
    )

    def move(points):
        return points @ spin.as_matrix().T + shift

    rotations = (spin * Rotation.from_quat(tracking.rotations.reshape(-1, 4))).as_quat().reshape(-1, 3, 4)
    here = model.predict(tracking, scene)
    there = model.predict(
        Tracking(tracking.time + 1.7e9, move(tracking.positions), rotations),
        replace(scene, points=move(scene.points.astype(float))),
    )
    for key in ("joints", "future_joints"):
        np.testing.assert_allclose(there.arrays()[key], move(here.arrays()[key]), atol=2e-3)
    assert (there.spatial, there.past_text, there.future_text) == (
        here.spatial,
        here.past_text,
        here.future_text,
    )


@pytest.mark.parametrize("lost", ["rotations", "a wrist", "the head for a while"])
def test_any_subset_of_the_trackers_works(model, motion, lost):
    tracking = motion.three_points()
    if lost == "rotations":
        tracking.rotations[:] = np.nan
    elif lost == "a wrist":
        tracking.positions[:, 1] = tracking.rotations[:, 1] = np.nan
    else:
        tracking.positions[100:380, 0] = np.nan
    arrays = model.predict(tracking).arrays()
    assert np.isfinite(arrays["joints"]).all() and np.isfinite(arrays["future_joints"]).all()
    assert distance(arrays["joints"], motion.joints)[arrays["tracked"][:, 0]].mean() < 0.13


def test_narration_tells_walking_from_jumping(model, real_data, tmp_path):
    import tarfile

    with tarfile.open(real_data / "cmu" / "cmu-bvh-30fps.tar.xz") as archive:
        archive.extractall(
            tmp_path, [archive.getmember(f"bvh/{trial}.bvh") for trial in ("08_01", "49_02")], filter="data"
        )
    walking, jumping = (
        model.predict(kinelm.read_bvh(path).three_points()) for path in sorted(tmp_path.glob("bvh/*"))
    )
    assert "walk" in walking.past_text and "jump" not in walking.past_text
    assert any("jump" in caption.text or "hop" in caption.text for caption in jumping.timeline)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"at": 99}, "--at 99 is outside"),
        ({"modes": 0}, "--modes"),
        ({"streams": {"gaze": Stream(np.zeros(1), np.zeros((1, 2)))}}, "no encoder for gaze"),
    ],
)
def test_bad_requests_are_explained(model, motion, options, message):
    with pytest.raises(KineLMError, match=message):
        model.predict(motion.three_points(), **options)


def test_a_forecast_from_inside_a_gap_is_refused_or_flagged(model, motion):
    whole = motion.three_points()
    rows = (whole.time < 2) | (whole.time > 10)
    with pytest.raises(KineLMError, match=r"not tracked from 1\.97 s to 9\.00 s"):
        model.predict(Tracking(whole.time[rows], whole.positions[rows], whole.rotations[rows]), at=9)
    whole.positions[:90, 0] = whole.positions[-60:, 0] = np.nan
    with pytest.raises(KineLMError, match=r"first tracked at 3\.00 s"):
        model.predict(whole, at=2)
    with pytest.warns(UserWarning, match="--at 15.47"):
        assert np.isfinite(model.predict(whole).arrays()["future_joints"]).all()


def test_a_slow_rate_is_bridged(motion):
    whole = motion.three_points()
    slow = Tracking(whole.time[::25], whole.positions[::25], whole.rotations[::25])
    assert distance(slow.sample(whole.time[:500])[0], whole.positions[:500]).mean() < 0.15


def test_a_failed_save_leaves_the_earlier_one(model, motion, tmp_path, monkeypatch):
    model.predict(motion.three_points().until(2), seed=5).save(tmp_path)
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr("kinelm.viewer.write_page", lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.predict(motion.three_points().until(3)).save(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert json.loads(before["result.json"])["seed"] == 5


def test_modes_cover_distinct_outcomes_and_avoid_the_scene():
    torch.manual_seed(0)
    places = torch.tensor([0.0] * 5 + [3.0] * 3 + [-3.0] * 2)
    joints = places[:, None, None, None] + 0.01 * torch.randn(10, 50, 23, 3)
    rows, shares = choose(joints, torch.zeros(10), 3)
    assert places[rows].tolist() == [0, 3, -3] and shares.tolist() == pytest.approx([0.5, 0.3, 0.2])
    assert 0 not in places[choose(joints, (places == 0) * 0.3, 3)[0]]


def test_a_lower_floor_after_at_does_not_reach_the_forecast(model):
    tracking = generate([("walk", 12)])[0].three_points()
    edge = tracking.until(3).positions[-1, 0, 0] + 3.5
    tracking.positions[..., 2] += 0.5 + 0.4 * (tracking.positions[:, :1, 0] < edge)
    x, y, z = np.random.default_rng(0).uniform((-2, -2, 0), (18, 2, 2.4), (40_000, 3)).T
    ground, wall = np.stack([x, y, 0.5 + 0.4 * (x < edge)], 1), np.stack([x, 0 * y + 2, z + 0.9], 1)
    scene = Scene(np.concatenate([ground, wall]))
    assert align(tracking, scene)[0].frame.floor < align(tracking.until(3), scene)[0].frame.floor - 0.1
    whole, cut = (
        model.predict(*given, modes=1, at=3).arrays()
        for given in ((tracking, scene), (tracking.until(3), scene))
    )
    np.testing.assert_array_equal(whole["future_joints"], cut["future_joints"])
    assert distance(whole["joints"][:, TRACKED[0]], tracking.positions[:, 0]).max() < 1e-3

import re
from pathlib import Path

import numpy as np
import pytest
from live_input import Gated, bundled, samples
from scipy.spatial.transform import Rotation
from tiny_models import composite
from tracking_logs import ENGINES

from kinelm import KineLMError
from kinelm.geometry.skeleton import HEAD
from kinelm.inference.live import BadInput, room, stream
from kinelm.records import Motion, Scene, Tracking

INTRINSICS = (20, 20, 19.5, 14.5)


@pytest.fixture(scope="module")
def tiny():
    return composite(refiner=True)


def test_motion_comes_before_text_and_both_agree_with_the_offline_prediction():
    (time, positions, rotations), heard = samples([("left", 5.1)], rate=30), []
    with bundled().stream(every=5.1, pose_rate=10, on_forecast=heard.append) as live:
        body = live.extend(time + 100, positions, rotations)
    motion, narrated = heard
    assert not motion.narrated and motion.past_text is None and narrated is live.forecast
    offline = bundled().predict(Tracking(time + 100, positions, rotations))
    assert (narrated.past_text, list(narrated.future_text)) == (offline.past_text, offline.future_text)
    np.testing.assert_allclose(motion.future_time, offline.futures[0].time)
    np.testing.assert_allclose(motion.future_joints, offline.arrays()["future_joints"], atol=0.02)
    joints = motion.future_joints[0]
    rebuilt = Motion(motion.future_time, joints[:, 0], motion.future_rotations[0], offline.motion.offsets)
    np.testing.assert_allclose(rebuilt.joints, joints, atol=1e-3)
    assert np.linalg.norm(joints[0, HEAD] - body.joints[-1, HEAD]) < 0.25


def test_a_slow_model_drops_forecasts_and_never_samples(tiny):
    slow, arrays, heard = Gated(tiny), samples([("walk", 5)], rate=30), []
    with stream(slow, on_forecast=heard.append) as live:
        first = live.extend(*(array[:40] for array in arrays))
        assert slow.entered.wait(120)
        rest = live.extend(*(array[40:] for array in arrays))
        assert live.forecast is None
        slow.gate.set()
    assert dict(live.counts["forecast"]) == {"done": 2, "dropped": 3, "failed": 0}
    assert [forecast.time for forecast in heard] == [1, 1, 5, 5]
    alone = stream(tiny, every=0).extend(*arrays)
    np.testing.assert_allclose(np.concatenate([first.joints, rest.joints]), alone.joints, atol=1e-4)


def test_a_failed_forecast_is_reported_and_the_next_one_runs(tiny):
    flaky, arrays = Gated(tiny, RuntimeError("out of memory")), samples(rate=30)
    flaky.gate.set()
    with stream(flaky) as live:
        with pytest.warns(RuntimeWarning, match="forecast failed.*out of memory"):
            live.extend(*(array[:40] for array in arrays))
            assert live.wait() is None
        live.extend(*(array[40:] for array in arrays))
    assert live.forecast.time == 2 and live.counts["forecast"]["failed"] == 1


def test_an_interrupt_drops_the_work_that_waits(tiny):
    slow, arrays = Gated(tiny), samples(rate=30)
    with pytest.raises(KeyboardInterrupt), stream(slow) as live:
        live.extend(*(array[:40] for array in arrays))
        assert slow.entered.wait(120)
        live.extend(*(array[40:] for array in arrays))
        shutdown = live._worker._thread.shutdown
        live._worker._thread.shutdown = lambda: (slow.gate.set(), shutdown())
        raise KeyboardInterrupt
    assert len(slow.batches) == 1 and live.counts["forecast"]["dropped"] == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_a_depth_frame_puts_a_wall_on_the_side_where_it_was_seen(tiny, engine):
    axes, scale = ENGINES[engine], 100 if engine == "unreal" else 1

    def pose(degrees):
        turn = axes @ Rotation.from_euler("z", degrees, degrees=True).as_matrix() @ axes.T
        return [*axes @ (3, 2, 1.6) * scale, *Rotation.from_matrix(turn).as_quat()]

    depth = np.full((30, 40), 0.5 * scale)
    depth[:, 30:] = 0
    with stream(tiny, convention=engine, modes=1) as live:
        live.add_frame(pose(90 + 90), depth=depth, intrinsics=INTRINSICS)
        for step in range(11):
            live.push(step / 10, pose(90))
    points = live.scene().points
    np.testing.assert_allclose(points[:, 0], 2.5)
    np.testing.assert_allclose([points[:, 1].min(), points[:, 1].max()], [2 - 0.4875, 2 + 0.2375], atol=0.05)
    assert live.forecast.spatial.blocked[1:] == (True, False)


def test_the_scene_leaves_out_the_wearer_forgets_what_has_gone_and_is_bounded(tiny, monkeypatch):
    monkeypatch.setattr(room, "MOST_POINTS", 1500)
    camera = [0, 0, 1.6, 0, 0, 0, 1]
    with stream(tiny, every=0) as live:
        wrist = live.push(0, camera, [0.3, 0.2, 1.2]).joints[14]
        live.add_frame(points=[wrist + 0.05, [-2, 0, 1], [np.nan, 0, 0]])
        live.add_frame([0, 0, 1.6, 0, 0, 1, 0], points=[[0, 3, 0]])
        live.wait()
        assert sorted(live.scene().points.round(6).tolist()) == [[-2, 0, 1], [0, -3, 1.6]]
        for distance in (1, 3):
            live.add_frame(camera, depth=np.full((30, 40), distance), intrinsics=INTRINSICS)
        live.wait()
        assert set(live.scene().points[:, 0].round(6)) == {-2, 0, 3}
        live.add_frame(points=np.random.default_rng(0).uniform(20, 40, (200_000, 3)))
    assert len(live.scene().points) == 1500 and (live.scene().points[:, 0] < 4).sum() == 1202


def test_a_scan_gives_the_floor_and_frames_add_to_it(tiny):
    x, y = np.mgrid[-3:3:0.1, -3:3:0.1].reshape(2, -1)
    scan = Scene(np.concatenate([np.c_[x, y, 0 * x - 0.3], np.c_[0 * x + 3, y, x / 2.5 + 0.9]]))
    with stream(tiny, scene=scan, every=0) as live:
        live.push(0, [0, 0, 1.3])
        live.add_frame(points=[[1, 1, 0]])
    assert live.frame.floor == pytest.approx(-0.3, abs=0.02)
    np.testing.assert_allclose(live.scene().points[[0, -1]], [[-3, -3, 0], [1, 1, 0.3]], atol=0.02)


@pytest.mark.parametrize(
    "frame",
    [
        {},
        {"depth": [[1]]},
        {"points": [[1, 2]]},
        {"points": [[1, 2, 3], [1]]},
        {"points": [[1, 2, 3]], "camera": [0, 0, 0, 0, 0, 0, 0]},
        {"depth": [1, 2], "camera": [0, 0, 0, 0, 0, 0, 1], "intrinsics": INTRINSICS},
        {"depth": [[1]], "camera": [0, 0, 0, 0, 0, 0, 1], "intrinsics": [0, 1, 1, 1]},
    ],
)
def test_a_bad_frame_is_refused_at_once(tiny, frame):
    with pytest.raises(BadInput):
        stream(tiny).add_frame(**frame)


@pytest.mark.parametrize(
    "options", [{"every": -1}, {"modes": 0}, {"pose_rate": 0}, {"floor": np.nan}, {"time_unit": "h"}]
)
def test_a_bad_option_is_named(tiny, options):
    with pytest.raises(KineLMError, match="--" + next(iter(options)).replace("_", "-")):
        stream(tiny, **options)


def test_the_snippet_in_the_docs_runs(tiny, monkeypatch, capsys):
    monkeypatch.setattr("kinelm.load", lambda: tiny)
    time, positions, rotations = samples([("walk", 1)], rate=10)
    names = {"tracker": zip(time, *np.concatenate([positions, rotations], -1).swapaxes(0, 1), strict=True)}
    page = (Path(__file__).parents[2] / "docs/streaming.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], names)
    assert names["body"].joints.shape == (23, 3) and names["live"].forecast.narrated


def test_a_method_without_probabilities_or_texts_forecasts_live():
    from kinelm.baselines import HoldStill, MeanPose

    with pytest.warns(UserWarning, match="no refiner"), stream(HoldStill(MeanPose())) as live:
        live.extend(*samples([("walk", 1.2)], rate=30))
    assert live.forecast.future_joints.shape == (1, 50, 23, 3) and live.forecast.probabilities == []

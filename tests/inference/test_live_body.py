import numpy as np
import pytest
import torch
from live_input import bundled, samples
from tiny_models import composite
from tracking_logs import engine_log, walk

from kinelm import KineLMError
from kinelm.data.generated import generate
from kinelm.geometry import kinematics
from kinelm.geometry.conventions import get_convention
from kinelm.geometry.reaching import reach
from kinelm.geometry.rotations import from_quaternions
from kinelm.geometry.skeleton import COMMON, FEET, OFFSETS, TRACKED
from kinelm.inference.live import BadInput, body, limbs, stream
from kinelm.inference.live.history import History
from kinelm.records import Motion, Tracking
from kinelm.records.frame import Frame


@pytest.fixture(scope="module")
def tiny():
    model = composite(refiner=True)
    torch.nn.init.normal_(model.refiner.rotations.weight, std=0.03)
    torch.nn.init.normal_(model.refiner.lengths.weight, std=0.05)
    return model


def track(model, *arrays, **options):
    return stream(model, every=0, **options).extend(*arrays)


def ragged(seed, seconds=7):
    """Uneven samples with a gap, and losses of every kind."""
    rng = np.random.default_rng(seed)
    time, positions, rotations = samples([("left", seconds)], rate=60)
    for array in (positions, rotations):
        for point in range(3):
            for start in rng.integers(len(time), size=3):
                array[start : start + rng.integers(1, 50), point] = np.nan
    positions[time > 4] += (5, 0, 0) if seed < 2 else 0
    positions[:3, 0] = rotations[:20, 0] = np.nan
    kept = (rng.random(len(time)) < 0.7) & ((time < 2) | (time > 2.8))
    return time[kept], positions[kept], rotations[kept]


@pytest.mark.parametrize("seed", range(2))
def test_bodies_depend_neither_on_batching_nor_on_later_samples(tiny, seed):
    time, positions, rotations = ragged(seed)
    options = {"convention": "aria", "floor": 0, "check": False}
    whole, live = track(tiny, time, positions, rotations, **options), stream(tiny, every=0, **options)
    for row in range(100):
        one = live.push(time[row], *np.concatenate([positions[row], rotations[row]], 1))
        np.testing.assert_allclose(one.joints, whole.joints[row], atol=1e-4)
    cuts = np.sort(np.random.default_rng(seed).integers(100, len(time), 30))
    for rows in np.split(np.arange(len(time)), [100, *cuts])[1:]:
        part = live.extend(time[rows], positions[rows], rotations[rows])
        np.testing.assert_allclose(part.joints, whole.joints[rows], atol=1e-4)
        np.testing.assert_allclose(abs((part.rotations * whole.rotations[rows]).sum(-1)), 1, atol=1e-5)
    first = np.isfinite(positions[:, 0, 0]).argmax()
    assert np.isnan(whole.joints[:first]).all() and np.isfinite(whole.joints[first:]).all()


def test_a_unix_clock_and_a_far_origin_change_nothing(tiny):
    time, positions, rotations = samples()
    near, away = track(tiny, time, positions, rotations), np.array([4e5, -5e6, 0])
    far = track(
        tiny, (time + 1.7e9) * 1e9, (positions + away) * 100, rotations, time_unit="ns", length_unit="cm"
    )
    np.testing.assert_allclose(far.joints - away, near.joints, atol=1e-3)
    np.testing.assert_allclose(far.time - 1.7e9, time, atol=1e-6)


@pytest.mark.parametrize("engine", ["openxr", "unity", "unreal"])
def test_an_engines_samples_give_the_same_body_in_its_own_axes(tiny, engine):
    wearer, frame = walk(), Frame(get_convention(engine).axes, 0.4)
    native = track(tiny, wearer.time, wearer.positions, wearer.rotations)
    raised = Tracking(wearer.time, np.add(wearer.positions, (0, 0, 0.4)), wearer.rotations)
    poses = engine_log(raised, engine).to_numpy()[:, 1:].reshape(-1, 3, 7)
    own = track(tiny, wearer.time, poses[..., :3], poses[..., 3:], convention=engine, floor=0.4)
    np.testing.assert_allclose(own.joints, frame.from_library(native.joints), atol=1e-4)
    rebuilt = Motion(own.time[-1:], own.joints[-1:, 0], own.rotations[-1:], own.offsets[-1])
    np.testing.assert_allclose(rebuilt.joints[0], own.joints[-1], atol=1e-5)


def test_options_that_contradict_the_samples_are_named(tiny):
    wearer = walk()
    poses = engine_log(wearer, "unity").to_numpy()[:, 1:].reshape(-1, 3, 7)
    with pytest.warns(UserWarning) as caught:
        track(tiny, wearer.time, poses[..., :3], poses[..., 3:])
    assert "--convention unity" in str(caught[-1].message)
    with pytest.warns(UserWarning, match="--time-unit"):
        track(tiny, wearer.time[:20] * 1000, wearer.positions[:20], wearer.rotations[:20])
    with pytest.warns(UserWarning, match="--length-unit"):
        track(tiny, wearer.time, wearer.positions * 100, wearer.rotations, floor=153.5)
    with pytest.warns(UserWarning, match="floor is put at -1.5"):
        track(tiny, wearer.time, wearer.positions - (0, 0, 1.55), wearer.rotations)


def test_windows_are_those_of_the_recording_so_far():
    time, positions, rotations = ragged(3)
    history = History()
    history.add(time, np.concatenate([positions, rotations], -1))
    ends = time[np.isfinite(positions + rotations[..., :3]).all((1, 2))][::25]
    for end, places, turns in zip(ends, *history.windows(ends), strict=True):
        wanted = Tracking(time, positions, rotations).until(end).sample(end + np.arange(-51, 1) / 10)
        np.testing.assert_allclose(places, wanted[0], atol=1e-6)
        np.testing.assert_allclose(
            turns / np.linalg.norm(turns, axis=-1, keepdims=True), wanted[1], atol=1e-6
        )


def test_the_arms_are_those_of_the_offline_solver():
    motion, rng = generate([("wave", 1), ("jump", 1)])[0], np.random.default_rng(0)
    world = kinematics.to_world(from_quaternions(torch.tensor(motion.rotations).double()))
    targets = motion.joints[:, TRACKED] + rng.normal(0, 0.1, (len(world), 3, 3))
    unturned = torch.full((len(world), 3, 3, 3), torch.nan).double()
    wanted = reach(world, torch.tensor(OFFSETS), torch.tensor(targets), unturned).numpy()
    found = world.numpy().copy()
    joints = limbs.joints_of(found, OFFSETS[None])
    limbs.bend_limbs(
        found, joints, np.concatenate([targets[:, 1:] - targets[:, :1], joints[:, FEET[::2]]], 1)
    )
    np.testing.assert_allclose(found[:, :15], wanted[:, :15], atol=1e-4)
    np.testing.assert_allclose(limbs.joints_of(found, OFFSETS[None])[:, FEET], joints[:, FEET], atol=1e-6)


def test_the_bundled_body_meets_the_trackers_is_smooth_and_keeps_its_size():
    script = [("walk", 7)]
    time, positions, rotations = samples(script)
    live = track(bundled(), time, positions, rotations)
    assert np.abs(live.joints[:, TRACKED] - positions).mean() < 1e-3
    truth = generate(script)[0].sample(time).joints
    assert np.linalg.norm(live.joints - truth, axis=-1)[90:, COMMON].mean() < 0.1
    # A body that moved only when the network ran would have its largest changes of pace at those samples.
    change, real = (np.linalg.norm(np.diff(j[90:], 2, axis=0), axis=-1).mean() for j in (live.joints, truth))
    assert change < 2.5 * real
    assert np.ptp(np.linalg.norm(live.offsets[-90:], axis=-1), axis=0).max() < 0.003


def test_feet_stay_while_the_head_sways(monkeypatch):
    time, positions, rotations = samples([("stand", 3)])
    positions[..., 1] += 0.04 * np.sin(6 * time)[:, None]

    def slide():
        feet = track(bundled(), time, positions, rotations).joints[90:, FEET[::2], :2]
        return np.linalg.norm(np.diff(feet, axis=0), axis=-1).sum()

    held = slide()
    monkeypatch.setattr(body, "HOLD", 1e-6)
    assert held < 0.4 * slide()


@pytest.mark.parametrize("point", [0, 1])
def test_nothing_jumps_when_a_tracker_is_lost_or_returns(point):
    time, positions, rotations = samples([("stand", 3)])
    positions[:, 1] += (0.3, 0, 0.4)
    positions[135:, slice(1, 2) if point else slice(3), 1] += 0.2
    wanted = positions.copy()
    positions[90:180, point] = rotations[90:180, point] = np.nan
    live = track(bundled(), time, positions, rotations)
    assert np.linalg.norm(np.diff(live.joints[45:, TRACKED], axis=0), axis=-1).max() < 0.08
    hand = live.rotations[45:, TRACKED[1]]
    assert abs((hand[1:] * hand[:-1]).sum(-1)).min() > np.cos(np.radians(25) / 2)
    assert live.tracked[:, 1].tolist() == [not 90 <= row < 180 for row in range(len(time))]
    np.testing.assert_allclose(live.joints[-1, TRACKED], wanted[-1], atol=0.01)


def test_how_far_the_wearer_is_teleported_makes_no_difference(tiny):
    time, positions, rotations = samples()
    later = (time > 1)[:, None, None] * np.array([1, 0, 0])
    near, far = (track(tiny, time, positions + k * later, rotations).joints - k * later for k in (2, 2000))
    np.testing.assert_allclose(near, far, atol=0.02)


def test_a_refused_sample_leaves_the_stream_as_it_was(tiny):
    time, positions, rotations = samples([("walk", 0.5)])
    live, head = stream(tiny, every=0), [0, 0, 1.6]
    live.extend(time[:20], positions[:20], rotations[:20])
    for bad in (
        (time[19], head),
        (np.nan, head),
        (9, [0, np.inf, 1]),
        (9, [*head, 0, 0, 0, 3]),
        (9, [1, 2]),
        (9, head, "abc"),
    ):
        with pytest.raises(BadInput):
            live.push(*bad)
    rest = live.extend(time[20:], positions[20:], rotations[20:])
    np.testing.assert_allclose(rest.joints, track(tiny, time, positions, rotations).joints[20:], atol=1e-4)
    assert np.isfinite(live.push(1e6, head).joints).all()
    live.close()
    with pytest.raises(KineLMError, match="closed"):
        live.push(2e6, head)


def test_what_is_kept_grows_neither_with_time_nor_with_the_rate(tiny):
    live, time = stream(tiny, every=0, check=False), np.arange(9000) / 1000
    live.extend(time, np.tile([0, 0, 1.6], (9000, 3, 1)), np.full((9000, 3, 4), np.nan))
    assert len(live._history._time) < 7 * 15 * 12


def test_a_model_without_a_refiner_borrows_the_bundled_one():
    arrays = samples([("walk", 0.2)])
    with pytest.warns(UserWarning, match="no refiner"):
        borrowed = track(composite(), *arrays)
    np.testing.assert_allclose(borrowed.joints, track(bundled(), *arrays).joints)

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from tracking_logs import ENGINES, assert_same, engine_log, table, walk

from kinelm.errors import KineLMError
from kinelm.geometry.conventions import get_convention
from kinelm.io.tracking import read_tracking
from kinelm.records import Tracking

pytestmark = pytest.mark.filterwarnings("error")
UNITY_MAP = Path(__file__).parents[2] / "examples" / "unity-euler-columns.yaml"


def saved(folder, log):
    log.to_csv(folder / "log.csv", index=False)
    return folder / "log.csv"


@given(st.sampled_from(list(ENGINES)), st.floats(-3.2, 3.2))
def test_devices_become_joints_and_the_frame_leads_back(tmp_path_factory, engine, heading):
    truth = walk(heading, seconds=1)
    found = read_tracking(saved(tmp_path_factory.mktemp("log"), engine_log(truth, engine)), engine)
    assert_same(found, truth, 1e-4)
    own = truth.positions @ ENGINES[engine].T
    np.testing.assert_allclose(found.frame.from_library(found.positions), own, atol=1e-4)


@pytest.mark.parametrize("heading", [0, 2])
@pytest.mark.parametrize("engine", ENGINES)
def test_a_wrong_convention_is_refused_and_the_right_one_named(tmp_path, engine, heading):
    path = saved(tmp_path, engine_log(walk(heading), engine))
    for wrong in {*ENGINES, "aria"} - {engine}:
        with pytest.raises(KineLMError, match=f"contradicts {wrong}.*It fits --convention {engine} "):
            read_tracking(path, wrong)
    read_tracking(
        path, {"unity": "openxr", "openxr": "unity", "native": "unreal"}.get(engine, "native"), check=False
    )


def test_a_lost_rotation_does_not_move_its_joint(tmp_path):
    log = engine_log(walk(), "openxr")
    log.loc[10:14, log.columns.str.contains("_q")] = np.nan
    found = read_tracking(saved(tmp_path, log), "openxr")
    np.testing.assert_allclose(found.positions, walk().positions, atol=0.006)
    assert np.isnan(found.rotations[10:15]).all()


def test_tracked_hands_held_palm_down_point_forward():
    identity = np.tile([0.0, 0, 0, 1], (1, 3, 1))
    _, rotations = get_convention("OpenXR", "wrist").to_joints(np.zeros((1, 3, 3)), identity)
    wrists = Rotation.from_quat(rotations[0, 1:])
    np.testing.assert_allclose(wrists.apply([[0, 1, 0], [0, -1, 0]]), [[1, 0, 0]] * 2, atol=1e-9)
    np.testing.assert_allclose(wrists.apply([0, 0, 1]), [[0, 0, 1]] * 2, atol=1e-9)


def test_unity_euler_angles_without_a_header(tmp_path):
    log = engine_log(walk(rate=50), "unity").to_numpy(copy=True)[:, 1:].reshape(-1, 3, 7)
    tilt = Rotation.from_euler("xz", [20, -10], degrees=True)
    log[:, 0, 3:] = (Rotation.from_quat(log[:, 0, 3:]) * tilt).as_quat()
    # Unity's angles, from the entries of Ry Rx Rz.
    m = Rotation.from_quat(log[..., 3:].reshape(-1, 4)).as_matrix().reshape(-1, 3, 3, 3)
    angles = [
        -np.arcsin(m[..., 1, 2]),
        np.arctan2(m[..., 0, 2], m[..., 2, 2]),
        np.arctan2(m[..., 1, 0], m[..., 1, 1]),
    ]
    rows = np.concatenate([log[..., :3], np.degrees(np.stack(angles, -1)) % 360], -1).reshape(-1, 18)
    np.savetxt(tmp_path / "log.txt", rows, header="Frames: 150\nCalibration:" + " 1" * 18, comments="")
    wanted = read_tracking(
        saved(tmp_path, table(Tracking(walk(rate=50).time, log[..., :3], log[..., 3:]))), "unity"
    )
    assert_same(read_tracking(tmp_path / "log.txt", "unity", columns=UNITY_MAP), wanted)


@pytest.mark.parametrize("floor", [-1.63, 40.0])
def test_a_floor_away_from_zero_is_estimated_or_given(tmp_path, floor):
    truth = walk()
    path = saved(
        tmp_path, engine_log(replace(truth, positions=truth.positions + np.array([0, 0, floor])), "openxr")
    )
    with pytest.warns(UserWarning, match="--floor"):
        estimated = read_tracking(path, "openxr")
    exact = read_tracking(path, "openxr", floor=floor)
    assert_same(estimated, truth, 0.02)
    assert_same(exact, truth, 1e-4)
    assert (estimated.frame.floor_from, exact.frame.floor_from) == ("estimated", "given")
    with pytest.warns(UserWarning, match="with --floor 0"):
        read_tracking(path, "openxr", floor=0)


# The turn of the whole body, the head's height, and the wrists' places from the head in the body's axes.
POSTURES = {
    "on the back": ([0, -90, 0], 0.12, (0, 0.25, -0.65)),
    "on one side": ([90, 0, 0], 0.2, (0.3, 0.1, -0.4)),
    "crawling": ([0, 80, 0], 0.55, (0.5, 0.2, -0.1)),
    "sitting on the floor": ([0, 0, 0], 0.7, (0.3, 0.2, -0.5)),
    "handstand": ([180, 0, 0], 0.4, (0, 0.25, 0.38)),
    "hanging from a bar": ([0, 0, 0], 2.1, (0.1, 0.25, 0.4)),
}


@pytest.mark.parametrize("rotations", [True, False])
@pytest.mark.parametrize("posture", POSTURES)
def test_unusual_postures_are_read_as_they_are(tmp_path, posture, rotations):
    angles, height, (x, y, z) = POSTURES[posture]
    for heading in (0, 90, 200, 270):
        body = Rotation.from_euler("z", heading, degrees=True) * Rotation.from_euler(
            "xyz", angles, degrees=True
        )
        points = body.apply([[0, 0, 0], [x, y, z], [x, -y, z]]) + np.array([0.5, 1.6, height])
        turns = np.full((9, 3, 4), np.nan)
        turns[:, 0] = body.as_quat() if rotations else np.nan
        truth = Tracking(np.arange(9) / 10, np.tile(points, (9, 1, 1)), turns)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*is unusual")
            assert_same(read_tracking(saved(tmp_path, table(truth))), truth)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("vr-who-is-alyx.csv", {"convention": "openxr", "hands": "steamvr"}),
        ("vr-alyx-hmd-columns.csv", {"convention": "openxr", "hands": "steamvr"}),
        ("vr-unity-euler.txt", {"convention": "unity", "columns": UNITY_MAP}),
    ],
)
def test_real_logs_give_a_possible_body(real_data, name, options):
    path = real_data / "formats" / "restricted" / name
    found = read_tracking(path, **options)
    head = Rotation.from_quat(found.rotations[:, 0])
    left, right = (
        head.inv().apply(found.positions[:, side] - found.positions[:, 0]).mean(0) for side in (1, 2)
    )
    assert 9 < found.time[-1] < 23 and 1.5 < found.positions[:, 0, 2].mean() < 1.7
    assert left[1] > right[1] + 0.1 and min(left[0], right[0]) > 0
    for point, side in ((1, 1), (2, -1)):
        elbow = found.positions[:, point] - Rotation.from_quat(found.rotations[:, point]).apply(
            [0, 0.255 * side, 0]
        )
        shoulder = found.positions[:, 0] + head.apply([0, 0.18 * side, 0]) - (0, 0, 0.16)
        assert 0.18 < np.linalg.norm(elbow - shoulder, axis=1).mean() < 0.4
    for wrong in set(ENGINES) - {options["convention"]}:
        with pytest.raises(KineLMError, match=f"fits --convention {options['convention']}"):
            read_tracking(path, wrong, columns=options.get("columns"))


def test_other_real_files_are_told_what_is_read(real_data):
    others = [path for path in real_data.glob("formats/*/*") if not path.name.startswith(("vr-", "aria-"))]
    assert others
    for path in others:
        with pytest.raises(KineLMError, match=f"{path.name}.*Tracking is read from"):
            read_tracking(path)

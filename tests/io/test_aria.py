import shutil

import numpy as np
import pandas as pd
import pytest
from nymeria_builder import build_sequence, stroll
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.io import aria
from kinelm.io.aria_images import read_rgb, read_rgb_camera, timecode
from kinelm.io.tracking import read_tracking


@pytest.fixture
def built(tmp_path):
    return build_sequence(tmp_path, stroll(6), video=False, point_count=500)


def test_an_mps_folder_gives_the_head_joint_and_points_in_one_world(built):
    mps = built.folder / "recording_head" / "mps"
    tracking = read_tracking(mps)
    truth = built.motion.sample(tracking.time - 278).three_points()
    np.testing.assert_allclose(tracking.positions[:, 0], truth.positions[:, 0], atol=0.06)
    turn = Rotation.from_quat(tracking.rotations[:, 0]).inv() * Rotation.from_quat(truth.rotations[:, 0])
    assert turn.magnitude().max() < 0.2 and tracking.frame.floor_from == "estimated"
    for path in (mps, mps / "slam" / aria.TRAJECTORY, mps / "slam" / aria.POINT_FILES[0]):
        np.testing.assert_allclose(
            aria.read_points(path, tracking.frame, (4e-4, 1)).points, built.points, atol=0.05
        )
    assert aria.read_points(built.folder / "narration" / "motion_narration.csv") is None
    with pytest.raises(KineLMError, match="--convention aria"):
        read_tracking(mps, "unity")


def test_worlds_are_never_mixed(built):
    path = built.folder / "recording_head/mps/slam" / aria.TRAJECTORY
    path.write_text(path.read_text().replace("cafe", "beef", 50))
    with pytest.raises(KineLMError, match="line 52: graph_uid changes"):
        read_tracking(path)
    with pytest.raises(KineLMError, match="different worlds"):
        aria.read_points(path)


def test_the_real_sample_is_upright_with_its_hand_and_points(real_data):
    mps = real_data / "aria-sample" / "mps"
    tracking = read_tracking(mps)
    head = Rotation.from_quat(tracking.rotations[:, 0])
    assert tracking.time[[0, -1]] == pytest.approx([149.202610, 160.597999])
    assert head.apply([0, 0, 1])[:, 2].mean() > 0.95
    assert np.isnan(tracking.positions[:, 1]).all()
    assert np.nanmax(head.inv().apply(tracking.positions[:, 2] - tracking.positions[:, 0])[:, 1]) < -0.1
    assert len(aria.read_points(mps).points) == 22061
    assert len(aria.read_points(mps, limits=(0.0004, 0.02)).points) == 6817
    with pytest.raises(KineLMError, match="Give the MPS folder"):
        read_tracking(mps / "hand_tracking" / "wrist_and_palm_poses.csv")


def test_real_wrist_rotations_agree_with_the_landmarks(real_data, tmp_path):
    mps = real_data / "aria-sample" / "mps"
    shutil.copyfile(mps / "slam" / aria.TRAJECTORY, tmp_path / aria.TRAJECTORY)
    hands = pd.read_csv(mps / "hand_tracking" / "hand_tracking_results_v2.csv").iloc[[2, 2]]
    hands.assign(tracking_timestamp_us=[149202610, 149302610]).to_csv(tmp_path / "hand_tracking_results.csv")
    tracking, glasses = read_tracking(tmp_path), aria.read_trajectory(tmp_path / aria.TRAJECTORY)[0]
    for point, side, outwards in ((1, "left", 1), (2, "right", -1)):
        wrist, index, middle, little = (
            hands[[f"t{axis}_{side}_landmark_{number}_device" for axis in "xyz"]].to_numpy()[0]
            for number in (5, 8, 11, 17)
        )
        joint_device = Rotation.from_quat(tracking.rotations[0, point]).inv() * Rotation.from_quat(
            glasses.quaternions[0]
        )
        np.testing.assert_allclose(joint_device.apply(middle - wrist), [0, 0.096 * outwards, 0], atol=0.01)
        assert joint_device.apply(index - little)[0] > 0.05


def test_the_real_rgb_camera_looks_ahead_at_one_scale(real_data):
    sample = real_data / "aria-sample"
    for name in ("mps/slam/online_calibration.jsonl", "variants/online_calibration_v1_1_0.jsonl"):
        camera, device_camera = read_rgb_camera(sample / name)
        assert camera.parameters[0] == pytest.approx(610, abs=2)
        assert device_camera.rotation.apply([0, 0, 1]) @ (-0.04, -0.61, 0.79) > 0.98


def test_the_real_vrs_gives_timecode_and_frames(real_data, tmp_path):
    pytest.importorskip("projectaria_tools")
    (vrs,) = (real_data / "aria-sample" / "vrs").glob("*.vrs")
    video, start = read_rgb(vrs)
    assert [image.shape for _, image in video.frames()] == [(1408, 1408, 3)] * 4
    assert timecode(vrs, np.array([start]))[0] == pytest.approx(69887.424738, abs=1e-4)
    (tmp_path / "cut.vrs").write_bytes(vrs.read_bytes()[:500])
    with pytest.raises(KineLMError, match=r"cut\.vrs: is cut short"):
        read_rgb(tmp_path / "cut.vrs")

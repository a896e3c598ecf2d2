import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from metric_cases import case, score
from scipy.spatial.transform import Rotation

from kinelm.geometry import skeleton
from kinelm.geometry.rotations import turn, yaw
from kinelm.metrics import ForecastError, Plausibility, TrackingError
from kinelm.metrics.functional import physics, pose
from kinelm.records.windows import Outputs, take
from kinelm.rewards.testing import sample_truth

ALL = torch.ones(50, dtype=torch.bool)
TIME = torch.arange(50)[:, None] / 10


def standing():
    joints = torch.tensor(skeleton.OFFSETS, dtype=torch.float32)
    for joint, parent in enumerate(skeleton.PARENTS[1:], 1):
        joints[joint] += joints[parent]
    return (joints + torch.tensor([0, 0, 0.9])).repeat(50, 1, 1)


def test_published_predictions_give_the_expected_errors(real_data):
    folder = real_data / "nymeria-clips"
    expected = json.loads((folder / "expected.json").read_text())["metrics_mm"]
    for clip, models in expected.items():
        with np.load(folder / "clips" / clip / "motion.npz") as file:
            arrays = {name: torch.tensor(array)[None] for name, array in file.items()}
        mask = ALL[None, :49]
        truth = replace(sample_truth(1), past_joints=arrays["past"], future_joints=arrays["future"])
        truth = replace(truth, past_mask=mask, future_mask=mask)
        for model, figures in models.items():
            future = arrays[f"pred_future_{model}"][:, None, :49]
            outputs = Outputs(past_joints=arrays[f"pred_past_{model}"][:, :49], future_joints=future)
            values = score(ForecastError(), outputs, truth)
            values["tracking_APE"] = score(TrackingError(), outputs, truth)["APE"]
            if "modes_JPE" in figures:
                modes = arrays[f"pred_future_modes_{model}"]
                values["modes_JPE"] = (1000 * pose.jpe(modes[0], arrays["future"], mask)).tolist()
                best = score(ForecastError(), Outputs(future_joints=modes), truth)["JPE"]
                assert best == pytest.approx(min(figures["modes_JPE"]), abs=0.1)
            for name, figure in figures.items():
                assert values[name] == pytest.approx(figure, abs=0.1), (clip, model, name)


def test_one_mode_chosen_by_jpe_gives_every_forecast_figure():
    truth = sample_truth(1)
    modes = truth.future_joints[:, None].repeat(1, 2, 1, 1, 1)
    modes[:, 0, ..., 0] += 0.5
    modes[0, 1, :, skeleton.HEAD, 1:2] += 0.4 * (TIME + 0.1)
    values = score(ForecastError(), Outputs(future_joints=modes), truth)
    expected = {
        "ADE": 1020,
        "FDE": 2000,
        "ADE_2s": 420,
        "FDE_2s": 800,
        "JPE": 1020 / 23,
        "APE": 1020 * 22 / 23,
    }
    expected |= {"JPE_likeliest": 500, "modes": 2}
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_a_horizon_counts_only_windows_that_reach_it():
    truth = sample_truth(4)
    truth.future_mask[1, 19:] = False
    shifts = torch.tensor([0.1, 0.2, 0.6, 5.0])[:, None, None, None] * torch.tensor([1, 0, 0])
    values = score(ForecastError(), Outputs(future_joints=(truth.future_joints + shifts)[:, None]), truth)
    expected = {"JPE": 300, "FDE_2s": 350, "ADE_2s": 350, "FDE": 100, "JPE_5s": 100}
    expected |= {"windows": 3, "windows_2s": 2, "windows_5s": 1}
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=1e-5)


def test_tracking_against_numpy_and_scipy():
    outputs, truth = (take(record, [0]) for record in case())
    error = (outputs.past_joints - truth.past_joints)[0].numpy() * 1000
    apart, aligned = np.linalg.norm(error, axis=-1), np.linalg.norm(error - error[:, 6:7], axis=-1)
    said, true = (Rotation.from_matrix(r.past_rotations.reshape(-1, 3, 3).numpy()) for r in (outputs, truth))
    degrees = np.degrees((said.inv() * true).magnitude()).reshape(50, 23)
    expected = {
        "JPE": apart.mean(),
        "JPE_common": apart[:, skeleton.COMMON].mean(),
        "APE": aligned.mean(),
        "Upper": np.delete(aligned[:, :15], 1, 1).mean(),
        "Lower": np.delete(aligned, range(2, 15), 1).mean(),
        "Root": degrees[:, 0].mean(),
        "JointAngle": degrees[:, 1:].mean(),
        "windows": 1,
    }
    assert score(TrackingError(), outputs, truth) == pytest.approx(expected, rel=1e-4)


@given(angle=st.floats(-3, 3), shift=st.floats(0.5, 5))
def test_only_segment_alignment_forgives_a_rigid_move(angle, shift):
    truth, angle = sample_truth(4), torch.tensor(angle)
    rotations = truth.past_rotations.clone()
    rotations[:, :, 0] = yaw(angle) @ rotations[:, :, 0]
    future = (turn(truth.future_joints, -angle) - shift)[:, None]
    outputs = Outputs(turn(truth.past_joints, angle) + shift, rotations, future)
    aligned = score(TrackingError("segment-aligned"), outputs, truth)
    assert max(aligned["JPE"], aligned["Root"]) < 0.02
    assert score(ForecastError("segment-aligned"), outputs, truth)["JPE"] < 0.02
    world = score(TrackingError(), outputs, truth)
    assert world["JPE"] > 500
    assert world["Root"] == pytest.approx(math.degrees(abs(angle)), abs=0.02)


def test_skating_is_the_speed_of_the_supporting_foot():
    stepping, sliding = standing(), standing()
    stepping[:, [17, 18], 0] += TIME
    sliding[..., 1] += 0.3 * TIME
    assert physics.foot_skating(stepping, ALL) == 0
    assert physics.foot_skating(sliding, ALL) == pytest.approx(0.3, rel=1e-4)
    assert physics.foot_skating(sliding + torch.tensor([0, 0, 0.3]), ALL) == 0


def test_penetration_and_jitter():
    joints = standing()
    assert physics.floor_penetration(joints, ALL) == 0
    joints[:25, :, 2] -= 0.12
    assert physics.floor_penetration(joints, ALL) == pytest.approx(0.05, rel=1e-4)
    joints = standing()
    joints[..., 0] += 0.1 * TIME**3
    assert physics.jitter(joints, ALL) == pytest.approx(0.6, rel=1e-2)


def test_collision_against_brute_force():
    joints, generator = sample_truth(1).future_joints, torch.Generator().manual_seed(0)
    points = torch.rand(30, 3, generator=generator) * torch.tensor([3, 2, 2]) - torch.tensor([0, 1, 0])
    body = torch.cat([joints[0], (joints[0, :, 1:] + joints[0, :, skeleton.PARENTS[1:]]) / 2], 1)
    expected = ((body[:, :, None] - points).norm(dim=-1) < 0.1).flatten(1).any(1).float().mean()
    shares = physics.collision(joints.expand(3, -1, -1, -1), ALL, [points, points[:0], None])
    assert 0 < expected < 1
    assert shares[:2].tolist() == pytest.approx([expected.item(), 0])
    assert shares[2].isnan()


def test_plausibility_averages_modes_and_stands_beside_the_truth():
    truth = replace(sample_truth(2), future_joints=standing().repeat(2, 1, 1, 1))
    modes = truth.future_joints[:, None] + torch.tensor([[0, 0, 0], [1.5, 0, -0.12]])[:, None, None]
    values = score(Plausibility(), Outputs(future_joints=modes), truth)
    expected = {"collision": 0.5, "collision_truth": 0, "penetration": 50, "penetration_truth": 0}
    expected |= {"windows": 2, "windows_scene": 1}
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=1e-4)

import json
import math
import os
import subprocess
import sys
from dataclasses import replace

import metric_cases
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from metric_cases import DEALS, case, evaluate, moved, small_evaluator
from PIL import Image

from kinelm.errors import KineLMError
from kinelm.metrics import Report, format_tables, plot_windows
from kinelm.records.windows import Outputs


@pytest.fixture(scope="module")
def whole():
    return evaluate(*case())


def same(values, tolerance=1e-4):
    return pytest.approx(values, rel=tolerance, abs=tolerance / 10)


def test_every_figure_is_a_finite_float(whole):
    assert all(type(value) is float and math.isfinite(value) for value in whole.values())
    assert {
        "segment-aligned/forecast/FDE_2s",
        "world/tracking/JointAngle",
        "text/past/BLEU-4",
        "embedding/future/FID",
        "alignment/future/d_pp",
        "alignment/past/R@3",
        "physics/future/collision_truth",
        "spatial/balanced",
        "malformed/share",
    } <= whole.keys()


@settings(max_examples=4)
@given(order=st.permutations([*range(7), 0, 3]), size=st.integers(2, 5))
def test_batches_order_and_repeats_have_no_effect(whole, order, size):
    assert evaluate(*case(), [order[start : start + size] for start in range(0, 9, size)]) == same(whole)


def test_two_processes_equal_one(whole, tmp_path):
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    commands = [[sys.executable, metric_cases.__file__, str(rank), tmp_path] for rank in range(2)]
    workers = [subprocess.Popen(command, env=environment) for command in commands]
    try:
        assert [worker.wait(600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    for rank in range(2):
        assert json.loads((tmp_path / f"{rank}.json").read_text()) == [same(whole)] * len(DEALS)


def test_autocast_has_no_effect(whole):
    outputs, truth = case()
    with torch.autocast("cpu", torch.bfloat16):
        assert evaluate(outputs, truth) == whole


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_equals_cpu(whole):
    outputs, truth = (moved(record, "cuda") for record in case())
    with torch.autocast("cuda", torch.bfloat16), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert evaluate(outputs, truth, report=Report(small_evaluator()).to("cuda")) == same(whole, 1e-3)


def test_masked_frames_have_no_effect(whole):
    outputs, truth = case()
    for record in (outputs, truth):
        record.past_joints[~truth.past_mask] += 9
        record.past_rotations[~truth.past_mask] *= -1
    truth.future_joints[~truth.future_mask] -= 9
    outputs.future_joints.transpose(1, 2)[~truth.future_mask] += 9
    assert evaluate(outputs, truth) == same(whole)


def test_missing_outputs_are_left_out(whole):
    outputs, truth = case()
    assert evaluate(Outputs(), truth) == {}
    values = evaluate(Outputs(past_joints=outputs.past_joints), truth)
    assert values == {key: whole[key] for key in values}
    assert {"world/tracking/APE", "alignment/past/d_gp"} <= values.keys()
    assert not [key for key in values if any(w in key for w in ("Root", "future", "text", "R@", "d_pp"))]


def test_reset_forgets_and_the_global_generator_is_untouched(whole):
    report, (outputs, truth) = Report(small_evaluator().train()), case()
    state = torch.get_rng_state()
    evaluate(replace(outputs, past_joints=truth.past_joints), truth, report=report)
    report.reset()
    assert evaluate(outputs, truth, report=report) == whole
    assert torch.equal(state, torch.get_rng_state())


def test_bad_outputs_are_refused():
    outputs, truth = case()
    with pytest.raises(KineLMError, match="axis of modes"):
        evaluate(replace(outputs, future_joints=truth.future_joints), truth)
    outputs.past_joints[5, 0, 0, 0] = torch.nan
    with pytest.raises(KineLMError, match="past_joints is not finite in window 5"):
        evaluate(outputs, truth)
    with pytest.raises(KineLMError, match="world or segment-aligned"):
        Report(protocols=["local"])


def test_tables_name_protocols_and_leave_out_what_is_missing(whole):
    lines = format_tables(whole).splitlines()
    header, world, aligned = (line.split() for line in lines[1:4])
    assert (world[0], aligned[0]) == ("world", "segment-aligned")
    assert world[1 + header.index("JPE")] == f"{whole['world/forecast/JPE']:.1f}"
    few = format_tables({"text/past/BLEU-1": 0.5, "text/past/windows": 3.0}).splitlines()
    assert [line.split() for line in few[1:]] == [["BLEU-1", "windows"], ["past", "0.5000", "3"]]


@pytest.mark.parametrize("empty", [False, True])
def test_plot(tmp_path, empty):
    outputs, truth = case(4)
    truth.past_text[0] = [r"costs $\broken{$"]
    plot_windows(Outputs() if empty else outputs, truth, tmp_path / "windows.png", windows=1 if empty else 4)
    colors = {color for _, color in Image.open(tmp_path / "windows.png").convert("RGB").getcolors(2**20)}
    assert ((255, 127, 14) in colors) != empty


def test_importing_the_package_is_light():
    code = "import sys, kinelm.metrics; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)

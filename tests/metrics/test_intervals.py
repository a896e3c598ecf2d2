"""Intervals over trials, and `kinelm score`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import bootstrap

from kinelm.baselines import ConstantVelocity, MeanPose
from kinelm.cli import main
from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate
from kinelm.geometry.skeleton import COMMON
from kinelm.io.bvh import read_bvh_recording, write_bvh
from kinelm.metrics import Report
from kinelm.metrics.intervals import difference, estimate, totals_by_trial
from kinelm.records.windows import Outputs
from kinelm.rewards.testing import sample_truth


def totals(sums, counts):
    return {
        "x": {f"{n:03d}": [float(s), float(c)] for n, (s, c) in enumerate(zip(sums, counts, strict=True))}
    }


def test_intervals_agree_with_scipy():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 9, 60)
    sums = counts * rng.normal(100, 20, 60)
    found = estimate("x", totals(sums, counts))
    stock = bootstrap(
        (sums, counts),
        lambda s, c, axis: s.sum(axis) / c.sum(axis),
        paired=True,
        method="percentile",
        rng=rng,
    )
    assert found.value == pytest.approx(sums.sum() / counts.sum()) and found.trials == 60
    assert (found.low, found.high) == pytest.approx(tuple(stock.confidence_interval), abs=0.6)


@given(st.lists(st.floats(0, 1e3), min_size=2, max_size=8), st.integers(2, 9))
def test_pairing_finds_a_shift_and_repeated_windows_narrow_nothing(means, times):
    ones, means = np.ones(len(means)), np.array(means)
    apart = difference("x", totals(means + 1, ones), totals(means, ones))
    assert apart[:3] == pytest.approx((1, 1, 1)) and apart.sign == 1
    assert estimate("x", totals(means * times, ones * times)) == pytest.approx(
        estimate("x", totals(means, ones))
    )


def test_one_trial_has_no_interval_and_a_missing_figure_no_estimate():
    assert estimate("x", totals([4], [2])) == (2, None, None, 1) and estimate("x", totals([4], [2])).sign == 0
    assert estimate("y", totals([4], [2])) is None and difference("x", totals([4], [2]), {}) is None


def test_every_estimate_is_the_reports_own_figure():
    truth, report = sample_truth(), Report()
    said = [f"{texts[0]} slowly" if texts else "" for texts in truth.past_text]
    report.update(Outputs(truth.past_joints * 1.1, None, truth.future_joints[:, None] * 0.9, said), truth)
    values, found = report.compute(), totals_by_trial(report.metrics, [str(n % 2) for n in range(99)])
    assert {"text/past/BLEU-4", "world/forecast/FDE"} <= found.keys()
    assert {key: estimate(key, found).value for key in found} == pytest.approx(
        {key: values[key] for key in found}
    )


def test_the_manuals_snippets_run(tmp_path, monkeypatch):
    page, names = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8"), {}
    monkeypatch.chdir(tmp_path)
    for snippet in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(snippet, names)
    assert names["totals"]


@pytest.fixture(scope="module")
def trials(tmp_path_factory):
    """Two BVH files, and each one's truth in the file's axes."""
    folder, truths = tmp_path_factory.mktemp("trials"), {}
    for name, action in (("One", "walk"), ("two", "left")):
        write_bvh(generate([(action, 12)])[0], folder / f"{name}.bvh")
        motion, _, own = read_bvh_recording(folder / f"{name}.bvh")
        joints = motion.joints.copy()
        joints[:, COMMON] = own
        frame = motion.frame
        truths[name] = motion.time, frame.from_library(joints), frame.rotations_from_library(motion.rotations)
    return folder, truths


def scored(predictions, truth, *options):
    out = Path(predictions).parent / "scores.json"
    assert main(["score", str(predictions), str(truth), f"--out={out}", *options]) == 0
    return json.loads(out.read_text())


def test_known_errors_are_found_at_any_rate_in_the_files_own_axes(trials, tmp_path):
    folder, truths = trials
    for shift, place in ((0.03, "near"), (0.08, "far")):
        (tmp_path / place).mkdir()
        for name, (time, joints, rotations) in truths.items():
            futures = np.stack(
                [joints[151:] + np.array([0, 0, 1]), joints[151:] + np.array([0, 2 * shift, 0])]
            )
            past = {
                "time": time[::3],
                "joints": joints[::3] + np.array([shift, 0, 0]),
                "rotations": rotations[::3],
            }
            np.savez(tmp_path / place / name.upper(), **past, future_time=time[151:], future_joints=futures)
    result = scored(tmp_path / "near", folder, f"--against={tmp_path / 'far'}")
    expected = {
        "tracking/JPE": 30,
        "tracking/APE": 0,
        "tracking/Root": 0,
        "forecast/FDE": 60,
        "forecast/JPE_likeliest": 1000,
    }
    assert {key: result["metrics"][f"world/{key}"] for key in expected} == pytest.approx(expected, abs=0.2)
    assert result["metrics"]["segment-aligned/forecast/JPE"] < 0.2
    assert result["differences"]["world/tracking/JPE"]["high"] == pytest.approx(-50, abs=0.2)


def test_what_run_writes_scores_as_run_says(trials, tmp_path):
    ConstantVelocity(MeanPose()).save(tmp_path / "model")
    trial, out = trials[0] / "two.bvh", tmp_path / "anything"
    assert main(["run", str(trial), f"--model={tmp_path / 'model'}", f"--out={out}", "--at=5"]) == 0
    metrics = scored(out / "motion.npz", trial)["metrics"]
    own = json.loads((out / "result.json").read_text())["error_mm"]
    assert metrics["world/tracking/JPE_common"] == pytest.approx(own, rel=0.03)
    assert metrics["world/forecast/windows_5s"] == 1


def test_a_corpus_gives_captions_and_counts_what_was_left_out(generated_corpus, tmp_path):
    clip = Corpus(generated_corpus).clips("test")[0].read()
    (folder := tmp_path / "theirs" / clip.name / "early").mkdir(parents=True)
    now = round(clip.captions[0].end * 30)
    np.savez(
        folder / "motion", future_time=clip.motion.time[now:], future_joints=clip.motion.joints[None, now:]
    )
    texts = {"past_text": clip.captions[0].text, "future_text": [clip.captions[1].text]}
    (folder / "result.json").write_text(json.dumps(texts), encoding="utf-8-sig")
    result = scored(tmp_path / "theirs", generated_corpus, "--split=test")
    assert result["metrics"]["text/past/ROUGE-L"] == result["metrics"]["text/future/ROUGE-L"] == 1
    assert result["metrics"]["world/forecast/JPE"] < 0.1 and "world/tracking/JPE" not in result["metrics"]
    assert len(result["unpredicted"]) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda time, joints: {"time": time, "joints": joints * 100}, "Give metres"),
        (lambda time, joints: {"time": time, "joints": joints[:, :22]}, "Give (T, 23, 3)"),
        (lambda time, joints: {"time": time, "joints": joints * np.nan}, "not finite"),
        (lambda time, joints: {"time": time[::-1], "joints": joints}, "increasing"),
        (lambda time, joints: {"time": time + 1e9, "joints": joints}, "trial's clock"),
        (lambda time, joints: {"time": time, "joints": np.array([{}])}, "plain number arrays"),
        (lambda time, joints: {"future_time": time, "future_joints": joints}, "(modes, F, 23, 3)"),
        (lambda time, joints: {"poses": joints}, "nothing to score"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(trials, tmp_path, capsys, change, message):
    np.savez(tmp_path / "two.npz", **change(*trials[1]["two"][:2]))
    assert main(["score", str(tmp_path), str(trials[0])]) == 1
    assert message in (error := capsys.readouterr().err) and "two.npz" in error


def test_other_axes_get_a_warning_and_an_unknown_trial_an_error(trials, tmp_path, capsys):
    time, joints, _ = trials[1]["two"]
    np.savez(tmp_path / "two.npz", time=time, joints=joints[..., [0, 2, 1]])
    assert main(["score", str(tmp_path), str(trials[0])]) == 0 and "Check the axes" in capsys.readouterr().err
    (tmp_path / "two.npz").rename(tmp_path / "three.npz")
    assert main(["score", str(tmp_path), str(trials[0])]) == 1 and "called three" in capsys.readouterr().err

import json
import re
import runpy
import shlex
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from path_models import write_tum
from PIL import Image
from tiny_models import save_backbone
from video_files import greys, write_video

import kinelm
from kinelm.cli import main
from kinelm.data.image_features import video_features
from kinelm.data.paths import PathData
from kinelm.data.paths.generated import generate_crowd
from kinelm.data.paths.recent import excerpt
from kinelm.data.paths.text import read_points
from kinelm.inference import waypoints
from kinelm.inference.waypoints import forecast, forecast_windows
from kinelm.io.paths import read_paths
from kinelm.records import Video
from kinelm.records.paths import Paths
from kinelm.training.recipe import CONFIGS

ROOT = Path(__file__).parents[2]
SHORT = ["trainer.max_steps=2", "trainer.limit_val_batches=1", "data.batch_size=4", "data.workers=0"]


def recipe(name, out, *settings, data=None):
    settings = [*(f"all.{setting}" for setting in SHORT), "report.data.stride=50", *settings]
    command = ["recipe", name, f"--out={out}", *[f"--data={data}"] * bool(data)]
    assert main([*command, *(f"--set={setting}" for setting in settings)]) == 0
    return out


def as_text(name, run):
    """Fits a recipe's text baseline, and returns its report."""
    configs = [
        f"--config={run / 'stage2' / 'config.yaml'}",
        f"--config={CONFIGS / name / 'overrides' / 'text.yaml'}",
    ]
    folder = f"--trainer.default_root_dir={run / 'text'}"
    assert main(["fit", *configs, folder]) == 0 and main(["validate", *configs, folder]) == 0
    model = kinelm.load(run / "text" / "last.ckpt")
    assert not model.decoders and ("points" in model.encoders) == (name == "waypoints")
    return json.loads((run / "text" / "val.json").read_text())["metrics"]


def write_crowd(path, seed=0):
    crowd = generate_crowd(seed)
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(
        path, np.column_stack([(25 * crowd.time).round(), crowd.walker, crowd.points])[::2], "%.3f", "\t"
    )
    return path


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    settings = ["data.generate=1", "stage2.trainer.max_steps=80", "stage2.data.batch_size=16"]
    return recipe("waypoints", tmp_path_factory.mktemp("run"), *settings, "stage2.model.warmup_steps=5")


@pytest.fixture(scope="module")
def model(run):
    return kinelm.load(run / "model")


@pytest.fixture(scope="module")
def drives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drives")
    for split in ("train", "val"):
        (folder / split).mkdir()
        write_tum(folder / split / "drive.txt")
        write_video(folder / split / "drive.mp4", greys(61), rate=2)
    return folder


def test_the_recipe_learns_and_reports(run):
    found = json.loads((run / "report" / "val.json").read_text())["metrics"]
    assert found["paths/goal_ade"] < found["paths/best_ade"] < found["paths/constant_velocity_ade"]
    assert found["paths/followed"] == 1 and found["paths/futures"] == 20 and found["paths/windows"] == 42
    assert "rationale" in kinelm.load(run / "stage1" / "last.ckpt").tasks[0].names


def test_the_text_baseline_reports_how_often_it_follows(run, tmp_path, capsys, monkeypatch):
    assert as_text("waypoints", run)["paths/followed"] == 0
    command = ["waypoints", str(write_tum(tmp_path / "a.txt")), "--steps=3", f"--out={tmp_path}"]
    assert main([*command, f"--model={run / 'text' / 'last.ckpt'}"]) == 0
    assert "not the points asked for" in capsys.readouterr().err
    assert len(pd.read_csv(tmp_path / "waypoints.csv")) == 3
    monkeypatch.setattr(waypoints, "read_points", lambda _, *rest: read_points("0.40,0.00;" * 12, *rest))
    assert main([*command, f"--model={run / 'text' / 'last.ckpt'}"]) == 0
    assert "not the points asked for" not in capsys.readouterr().err


@pytest.mark.parametrize(("steps", "modes"), [(1, 1), (12, 20)])
def test_the_command_writes_exactly_the_steps_asked_for(run, model, tmp_path, steps, modes):
    file = write_crowd(tmp_path / "crowd.txt")
    options = [f"--steps={steps}", f"--modes={modes}", "--walker=3.0", "--at=20", f"--out={tmp_path}"]
    assert main(["waypoints", str(file), f"--model={run / 'model'}", *options]) == 0
    table = pd.read_csv(tmp_path / "waypoints.csv")
    expected = forecast(model, read_paths(file), steps, modes=modes, walker="3", at=20)
    np.testing.assert_allclose(table[["x", "y"]], expected.points.reshape(-1, 2), atol=1e-3)
    assert table.time.tolist() == pytest.approx([20 + 0.4 * n for n in range(1, steps + 1)] * modes)
    assert table.probability.is_monotonic_decreasing and table.probability.sum() == pytest.approx(
        steps, abs=0.02
    )
    assert Image.open(tmp_path / "waypoints.png").size == (700, 600)


def test_a_goal_is_reached_in_the_files_own_axes(run, tmp_path):
    rows = "".join(f"{t},5,1.6,{-t}\n" for t in range(5))
    (tmp_path / "headset.csv").write_text("time,x,y,z\n" + rows)
    options = ["--steps=12", "--up=y", "--goal", "6", "-8", f"--model={run / 'model'}", f"--out={tmp_path}"]
    assert main(["waypoints", str(tmp_path / "headset.csv"), *options]) == 0
    assert pd.read_csv(tmp_path / "waypoints.csv")[["x", "z"]].iloc[-1].tolist() == pytest.approx(
        [6, -8], abs=0.3
    )


def test_a_file_is_forecast_like_a_validation_window_wherever_the_world_lies(run, model):
    crowd, batches = generate_crowd(0), PathData(str(run / "corpus"), batch_size=1).batches("val")
    number = next(n for n in range(200, 999) if batches[n].inputs["neighbours"]["mask"].sum() > 1)
    row, batch = batches.rows[number], batches[number]
    del batch.inputs["goal"]
    expected = forecast_windows(model, model.tasks[0], batch, 12, 3).points[0].numpy()
    where = {"walker": str(batches.tracks.track[row]), "at": 0.4 * batches.tracks.tick[row]}
    found = forecast(model, crowd, 12, modes=3, **where)
    distances = np.linalg.norm(found.points - found.history[-1], axis=-1)
    np.testing.assert_allclose(distances, np.linalg.norm(expected, axis=-1), atol=1e-3)
    turn = np.array([[0.6, 0.8], [-0.8, 0.6]])
    later = (crowd.time > where["at"] + 0.01)[:, None]
    moved = forecast(
        model, replace(crowd, points=crowd.points @ turn + 5e6 + 50 * later), 12, modes=3, **where
    )
    np.testing.assert_allclose(moved.points, found.points @ turn + 5e6, atol=1e-3, rtol=0)


def test_neighbours_sampled_at_other_moments_count_unless_they_have_left(model):
    clocks = [np.arange(50) / 10, np.arange(60) / 10 + 0.03, np.arange(48) / 10 + 0.03]
    time, walker = np.concatenate(clocks), np.repeat(range(3), [len(clock) for clock in clocks])
    points = np.column_stack([time + 50 * (time > 4.91), walker])
    found = forecast(model, Paths(time, points, walker, ("a", "b", "c")), 3, walker="a")
    np.testing.assert_allclose(found.neighbours, [[[4.1, 1], [4.5, 1], [4.9, 1]]], atol=1e-6)


def test_only_the_recent_frames_of_a_video_get_features_and_they_are_the_same():
    video = Video.of(np.arange(60) / 3, greys(60))
    whole, part = (video_features(v, "random/8") for v in (video, excerpt(video, 12.3, 15)))
    wanted = (whole.time >= 12.3) & (whole.time <= 15)
    assert len(part.time) < 11 and part.time[-wanted.sum() :].tolist() == whole.time[wanted].tolist()
    np.testing.assert_allclose(part.values[-wanted.sum() :], whole.values[wanted], atol=1e-5)


def test_a_longer_horizon_trains_and_is_scored_only_as_it_was_trained(tmp_path, capsys):
    page = (ROOT / "docs" / "waypoints.md").read_text().replace("\\\n", "")
    words = shlex.split(re.search(r"^kinelm recipe .*max_points.*", page, re.MULTILINE)[0])
    settings = [value for flag, value in pairwise(words) if flag == "--set"]
    (data := tmp_path / "drives" / "train").mkdir(parents=True)
    write_tum(data / "drive.txt")
    write_crowd(data.parent / "val" / "crowd.txt")
    run = recipe("waypoints", tmp_path / "run", *settings, data=data.parent)
    found = forecast(kinelm.load(run / "model"), read_paths(data / "drive.txt"), 20)
    assert found.points.shape == (1, 20, 2)

    def figures(*options):
        command = ["validate", f"--config={run / 'report' / 'config.yaml'}", "--data.stride=50"]
        return main([*command, *options]) or json.loads((run / "report" / "val.json").read_text())["metrics"]

    # The drive had no neighbours, so their encoder is untrained, and the crowd's must not reach it.
    assert figures("--data.steps=20") == figures("--data.steps=20", "--data.without=[neighbours]") != 1
    assert figures("--data.steps=12") == 1 and "--data.goal_steps=20" in capsys.readouterr().err
    assert (
        main(
            [
                "fit",
                f"--config={run / 'stage2' / 'config.yaml'}",
                "--data.goal_steps=30",
                f"--trainer.default_root_dir={tmp_path / 'other'}",
            ]
        )
        == 1
    )
    assert "goal_steps must equal" in capsys.readouterr().err


def test_answers_in_a_batch_never_reach_the_forecast(run, model):
    batch = PathData(str(run / "corpus"), batch_size=4).batches("val")[0]
    assert {"rationale", "waypoints", "destination"} <= batch.values.keys()
    told, untold = (
        forecast_windows(model, model.tasks[0], b, 12) for b in (batch, replace(batch, values={}))
    )
    assert torch.equal(told.points, untold.points)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("drive.txt --steps=13", "forecasts 1 to 12 steps of 0.4 s"),
        ("drive.txt --steps=0", "forecasts 1 to 12"),
        ("drive.txt --modes=21", "at most 20"),
        ("drive.txt --at=1700000002", "the history is too short. The model needs 2.8 s"),
        ("drive.txt --at=nan", "is seen from"),
        ("drive.txt --goal nan 0", "two finite numbers"),
        ("drive.txt --goal 500 0", "Give a point on the way"),
        ("drive.txt --goal 1 1 --modes=2", "with --goal there is one"),
        ("drive.txt --video=drive.mp4", "trained without video"),
        ("drive.txt --model=bundled", "not trained on paths"),
        ("drive.txt --walker=7", "has no walker 7"),
        ("crowd.txt", "several walkers. Choose with --walker: 0, 1"),
        ("centimetres.csv", "metres and seconds"),
        ("gap.csv", "there are 1 of them"),
        ("missing.csv", "cannot be read"),
    ],
)
def test_mistakes_get_a_message_and_no_output(run, drives, tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(shutil.copytree(drives / "val", tmp_path / "here"))
    if "crowd" in options:
        write_crowd(Path("crowd.txt"))
    Path("centimetres.csv").write_text("t,x,y\n" + "".join(f"{t},{120 * t},0\n" for t in range(9)))
    Path("gap.csv").write_text("t,x,y\n" + "".join(f"{t},{t},0\n" for t in [*range(9), 12]))
    assert main(["waypoints", "--steps=5", f"--model={run / 'model'}", *options.split()]) == 1
    assert message in capsys.readouterr().err and not Path("out").exists()


def test_the_papers_recipe_and_baseline_run_on_odometry_with_video(drives, tmp_path):
    save_backbone("qwen2", tmp_path / "backbone")
    settings = [
        "data.image_model=random/768",
        "data.rationale_model=null",
        f"stage1.model.language_model.pretrained={tmp_path / 'backbone'}",
        "stage1.model.encoders.video.init_args.image_model=random/768",
    ]
    run = recipe("autotraces", tmp_path / "run", *settings, data=drives)
    assert "paths/goal_fde" in as_text("autotraces", run)
    model, paths = kinelm.load(run / "model"), read_paths(drives / "val" / "drive.txt")
    video = kinelm.read_video(drives / "val" / "drive.mp4")
    found = [forecast(model, paths, 7, **given).points for given in ({}, {"video": video}, {"goal": (4, 4)})]
    assert found[0].shape == (1, 7, 2) and all((found[0] != other).any() for other in found[1:])
    with pytest.raises(kinelm.KineLMError, match="ends before the forecast starts"):
        forecast(model, paths, 7, video=kinelm.read_video(write_video(tmp_path / "short.mp4", greys(5))))


def test_the_manuals_snippets_run(run, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "waypoints.md").read_text()
    monkeypatch.chdir(tmp_path)
    shutil.copytree(run / "model", "runs/waypoints/model")
    write_tum(Path("robot.txt"))
    for command in re.findall(r"^kinelm (waypoints [^#\n]*)", page, re.MULTILINE):
        assert main(shlex.split(command)) == 0
    for snippet in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(snippet, {})
    assert Path("out/waypoints/waypoints.csv").exists()


def test_the_benchmarks_run(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    runpy.run_path(ROOT / "benchmarks" / "speed_waypoints.py")["main"](
        ["--json", "--backbone=recipe", "--rounds=1"]
    )
    speed = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (speed["ours_tokens"], speed["baseline_tokens"]) == (12, 133)
    for split in ("train", "test"):
        (tmp_path / "eth" / split).mkdir(parents=True)
        write_tum(tmp_path / "eth" / split / "drive.txt", seconds=10)
    table = runpy.run_path(ROOT / "benchmarks" / "waypoints.py")["main"]
    common = [str(tmp_path), f"--runs={tmp_path / 'runs'}", "--folds=eth", "--models=text"]
    table(["train", *common, *(f"--set=all.{setting}" for setting in SHORT)])
    table(["score", *common, f"--out={tmp_path / 'table.json'}"])
    assert json.loads((tmp_path / "table.json").read_text())["text"]["eth"]["windows"] == 2

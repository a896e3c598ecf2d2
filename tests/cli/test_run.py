import json
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kinelm
from kinelm.cli import main
from kinelm.data.generated import generate
from kinelm.geometry.skeleton import TRACKED
from kinelm.inference.prediction import FILES
from kinelm.io.bvh import write_bvh
from kinelm.io.tracking import write_tracking
from kinelm.records import Tracking

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    folder, motion = tmp_path_factory.mktemp("walk"), generate([("walk", 4), ("left", 4)])[0]
    write_tracking(motion.three_points(), folder / "walk.csv")
    write_bvh(motion, folder / "body.bvh")
    return folder


def run(out, *arguments):
    assert main(["run", *map(str, arguments), f"--out={out}"]) == 0
    return np.load(out / "motion.npz"), json.loads((out / "result.json").read_text())


def test_help_does_not_import_torch():
    script = (
        "import sys, contextlib, kinelm.cli\n"
        "with contextlib.suppress(SystemExit): kinelm.cli.main(['--help'])\n"
        "assert 'torch' not in sys.modules"
    )
    assert (
        "recipe"
        in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    )


def test_the_demo_writes_everything_in_the_contract(tmp_path):
    assert main(["demo", f"--out={tmp_path}"]) == 0
    assert all((tmp_path / name).stat().st_size for name in FILES)
    arrays, result = np.load(tmp_path / "motion.npz"), json.loads((tmp_path / "result.json").read_text())
    assert arrays["joints"].shape == (len(arrays["time"]), 23, 3) and arrays["future_joints"].shape == (
        3,
        50,
        23,
        3,
    )
    assert result["past_text"] and len(result["future_text"]) == 3 and len(result["timeline"]) > 3
    assert result["spatial"].keys() == {"front", "left", "right", "best"}
    assert result["spatial"]["front"].keys() == {"clearance", "blocked"}
    assert (result["model"], result["seed"]) == ("bundled", 0)


def test_the_bundled_model_is_small_and_saw_training_data_only():
    assert sum(path.stat().st_size for path in (ROOT / "src/kinelm/bundled").iterdir()) < 20e6
    for data in kinelm.load().trained_on:
        assert data["splits"] == ["train"] and data["clips"].keys() == {"cmu", "accad", "reactidle"}


def test_a_bvh_gives_its_own_axes_back_and_an_error(walk, tmp_path):
    arrays, result = run(tmp_path, walk / "body.bvh", "--modes=2", "--at=6")
    assert 1.4 < arrays["joints"][:, 6, 1].mean() < 1.7 and 0 < result["error_mm"] < 100
    assert arrays["future_time"][0] == pytest.approx(6.1, abs=0.04) and arrays["time"][-1] == pytest.approx(
        8, abs=0.01
    )
    assert result["spatial"] is None and len(result["future_text"]) == 2
    np.testing.assert_allclose(
        kinelm.read_bvh(tmp_path / "motion.bvh").joints[:, 6, 2], arrays["joints"][:, 6, 1], atol=0.01
    )


@pytest.mark.parametrize(
    "variant", ["semicolons", "byte-order mark", "case and order", "title", "unix time", "far away"]
)
def test_a_file_as_people_save_it_gives_the_same_body(walk, tmp_path, variant):
    table, options, title, shift = pd.read_csv(walk / "walk.csv"), {}, "", np.zeros(3)
    if variant == "semicolons":
        options = {"sep": ";", "decimal": ","}
    elif variant == "case and order":
        table = table[table.columns[::-1]].rename(columns=str.upper)
    elif variant == "unix time":
        table["time"] += 1_767_225_600
    elif variant == "far away":
        shift = np.array([5000.0, -5000, 0])
        for point in ("head", "left", "right"):
            table[[f"{point}_{axis}" for axis in "xyz"]] += shift
    else:
        title = {"title": "Session 4, kitchen\n\n", "byte-order mark": "\ufeff"}[variant]
    (tmp_path / "a.csv").write_text(title + table.to_csv(index=False, **options), encoding="utf-8")
    clean, saved = (
        run(tmp_path / "clean", walk / "walk.csv")[0],
        run(tmp_path / "saved", tmp_path / "a.csv")[0],
    )
    np.testing.assert_allclose(saved["joints"] - shift, clean["joints"], atol=0.005)


def test_one_bad_input_of_several_stops_only_itself(walk, tmp_path, capsys):
    (tmp_path / "empty.csv").touch()
    assert (
        main(["run", f"{tmp_path}/empty.csv", f"{walk}/walk.csv", f"{walk}/body.bvh", f"--out={tmp_path}"])
        == 1
    )
    assert "empty.csv" in capsys.readouterr().err
    assert {path.parent.name for path in tmp_path.glob("*/motion.npz")} == {"walk", "body"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{walk}/missing.csv"], "missing.csv"),
        (["{walk}/walk.csv", "--model={walk}"], "not a saved model"),
        (["{walk}/walk.csv", "--model={walk}/none"], "No model at"),
        (["{walk}/walk.csv", "--convention=openxr"], "native"),
        (["{walk}/walk.csv", "--joint-map={walk}/walk.csv"], "--joint-map does not apply"),
        (["{walk}/walk.csv", "--video={walk}/body.bvh"], "body.bvh"),
        (["{walk}/walk.csv", "--scene={walk}/body.bvh"], "PLY"),
        (["{walk}/walk.csv", "--scene-up=y"], "needs --scene"),
        (["{walk}/walk.csv", "{walk}/walk.csv"], "would share"),
    ],
)
def test_a_mistake_gets_one_short_message_and_leaves_earlier_outputs(
    walk, tmp_path, capsys, arguments, message
):
    (tmp_path / "result.json").write_text("earlier")
    assert main(["run", *(argument.format(walk=walk) for argument in arguments), f"--out={tmp_path}"]) == 1
    error = capsys.readouterr().err
    assert message in error and error.count("\n") == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_video_for_a_model_without_that_encoder_is_an_error(walk, tmp_path, capsys):
    from video_files import write_video

    write_video(tmp_path / "a.mp4", np.zeros((4, 32, 32, 3), np.uint8))
    assert main(["run", f"{walk}/walk.csv", f"--video={tmp_path}/a.mp4", f"--out={tmp_path}"]) == 1
    assert "no encoder for video" in capsys.readouterr().err


def test_ask_knows_which_side_the_wall_is_on(tmp_path, capsys):
    from kinelm.io.scene import write_scene
    from kinelm.records import Scene

    points = np.random.default_rng(0).random((30000, 3))
    faces = np.arange(30000) % 6
    points[np.arange(30000), faces % 3] = faces // 3
    write_scene(tmp_path / "room.ply", Scene(points * (12, 12, 2.5)))
    ask = ["ask", f"{tmp_path}/room.ply", "--scene-up=z", "--position", "6", "11.4", "1.6"]
    for options, side in (
        ([], "Left"),
        (["--facing=90"], "Front"),
        (["--facing=180", "--generate-spatial"], "Right"),
    ):
        assert main([*ask, *options]) == 0
        assert f"{side} is blocked with low clearance" in capsys.readouterr().out
    assert main([*ask, "--question=What color is the wall?"]) == 1
    assert "not trained on such questions" in capsys.readouterr().err


def test_prepare_export_and_plugins(walk, smoke, tmp_path, capsys):
    assert main(["prepare", "bvh", str(walk), f"--out={tmp_path}/corpus", "--rooms=1"]) == 0
    assert main(["prepare", "joints", str(walk), f"--out={tmp_path}/corpus"]) == 1
    assert main(["export", f"{smoke}/stage3/last.ckpt", f"--out={tmp_path}/model", "--half"]) == 0
    assert main(["plugins"]) == 0
    printed = capsys.readouterr()
    assert "Added 1 clips" in printed.out and "holds no clip" in printed.err
    assert all(name in printed.out for name in ("ThreePointMLP", "PQVAE", "CausalLM", "GRPO", "StayUpright"))
    assert run(tmp_path / "out", walk / "walk.csv", f"--model={tmp_path}/model")[0]["joints"].shape == (
        241,
        23,
        3,
    )


def test_a_recorded_trial_runs_as_bvh_and_as_csv(real_data, tmp_path):
    with tarfile.open(real_data / "cmu" / "cmu-bvh-30fps.tar.xz") as archive:
        archive.extract("bvh/08_01.bvh", tmp_path, filter="data")
    write_tracking(kinelm.read_bvh(tmp_path / "bvh/08_01.bvh").three_points(), tmp_path / "a.csv")
    (from_bvh, result), (from_csv, _) = (
        run(tmp_path / "a", tmp_path / "bvh/08_01.bvh"),
        run(tmp_path / "b", tmp_path / "a.csv"),
    )
    assert result["error_mm"] < 80
    assert np.linalg.norm(from_bvh["joints"][..., [2, 0, 1]] - from_csv["joints"], axis=-1).mean() < 0.02


def test_a_real_scan_with_its_floor_below_zero(real_data, tmp_path):
    clip = real_data / "nymeria-clips" / "clips" / "gnf0bz_0050"
    joints = np.load(clip / "motion.npz")["past"]
    write_tracking(
        Tracking(np.arange(49) / 10, joints[:, TRACKED], np.full((49, 3, 4), np.nan)), tmp_path / "a.csv"
    )
    arrays, result = run(tmp_path, tmp_path / "a.csv", f"--scene={clip}/scene.ply")
    np.testing.assert_allclose(arrays["joints"][:, 6], joints[:, 6], atol=1e-3)
    assert np.linalg.norm(arrays["joints"] - joints, axis=-1).mean() < 0.2 and result["spatial"]["best"]


def test_an_aria_folder_runs_with_its_own_points(real_data, tmp_path):
    assert run(tmp_path, real_data / "aria-sample")[1]["spatial"] is not None

"""Damaged inputs, a full disk and Ctrl-C: one clear message, and nothing corrupted."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from tiny_models import composite

import kinelm
from kinelm import files
from kinelm.cli import main
from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate
from kinelm.io.bvh import write_bvh
from kinelm.io.tracking import write_tracking
from kinelm.tokenizers import PQVAE
from kinelm.training.configs import CONFIGS
from kinelm.training.launch import parse
from kinelm.uninitialised import Uninitialised

resource = pytest.importorskip("resource")

FIT = [
    "fit",
    "--config=configs/smoke/tokenizer.yaml",
    "--data.corpus=corpus",
    "--trainer.default_root_dir=run",
]
FIT += ["--checkpoint.every=2", "--trainer.limit_val_batches=0", "--trainer.enable_progress_bar=false"]
RECIPE = ["recipe", "smoke", "--data=corpus", "--out=recipe", "--until=tokenizer", "--set=data.rooms=0"]
RECIPE += [f"--set=tokenizer.{s}" for s in ("trainer.max_steps=4", "checkpoint.every=2")]
COMMANDS = {
    "run": ["run", "walk.csv", "--model=model", "--out=out"],
    "export": ["export", "run/last.ckpt", "--out=model"],
    "prepare": ["prepare", "bvh", "takes", "--out=corpus"],
    "fit": [*FIT, "--ckpt_path=last", "--trainer.max_steps=4"],
}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A folder in which each of `COMMANDS` has an earlier result."""
    with contextlib.chdir(folder := tmp_path_factory.mktemp("earlier")):
        write_tracking(generate([("walk", 2)])[0].three_points(), "walk.csv")
        for name in ("walk", "jump"):
            write_bvh(generate([(name, 3)])[0], f"takes/{name}.bvh")
        composite().save("model")
        for arguments in (
            COMMANDS["prepare"],
            [*FIT, "--trainer.max_steps=2"],
            [*COMMANDS["run"], "--seed=1"],
        ):
            assert main(arguments) == 0
    return folder


@pytest.fixture
def work(template, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(template, tmp_path / "work"))
    capsys.readouterr()


def contents():
    """Every file and folder, hidden ones too, but for the settings and logs that a run goes on writing."""
    paths = [path for path in Path().rglob("*") if path.name not in ("config.yaml", "metrics.csv")]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def message(capsys):
    error = capsys.readouterr().err
    assert "Traceback" not in error and error.count("kinelm: ") == 1
    last = error.splitlines()[-1]
    assert last.startswith("kinelm: ")
    return last


@contextlib.contextmanager
def room_for(size):
    """The system refuses to let any file grow past this."""
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def signal_at(monkeypatch, owner, name, call=1, number=signal.SIGINT):
    """Send this process a real signal as a function returns for the given time."""
    real, calls = getattr(owner, name), []

    def signalling(*arguments, **options):
        result = real(*arguments, **options)
        calls.append(result)
        if len(calls) == call:
            signal.raise_signal(number)
        return result

    monkeypatch.setattr(owner, name, signalling)


@pytest.fixture(autouse=True)
def ctrl_c_is_heard():
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler


@pytest.mark.parametrize(
    ("command", "pattern"),
    [
        ("run", "model/model.json"),
        ("run", "model/model.safetensors"),
        ("run", "model/tokenizer.json"),
        ("export", "run/last.ckpt"),
        ("fit", "run/last.ckpt"),
        ("fit", "corpus/corpus.json"),
        ("fit", "corpus/clips/*/clip.json"),
        ("fit", "corpus/clips/*/frames.npy"),
        ("prepare", "corpus/corpus.json"),
    ],
)
@pytest.mark.parametrize("kept", [0, 0.9])
def test_a_file_that_was_cut_short_is_named(work, capsys, command, pattern, kept):
    path = next(Path().glob(pattern))
    os.truncate(path, int(path.stat().st_size * kept))
    before = contents()
    assert main(COMMANDS[command]) == 1
    assert str(path.parent) in (text := message(capsys)) and ("damaged" in text or "not a whole" in text)
    assert contents() == before


@pytest.mark.parametrize("name", ["clip.json", "frames.npy"])
def test_a_clip_that_lacks_a_file_is_not_passed_over(work, name):
    next(Path("corpus").rglob(name)).unlink()
    with pytest.raises(kinelm.KineLMError, match=f"{name} is damaged"):
        Corpus("corpus").clips()


def test_an_error_in_a_loader_process_is_one_line(work, capsys):
    for path in Path("corpus").rglob("frames.npy"):
        path.write_bytes(bytes(path.stat().st_size))
    # Arrays are cached by their path, and earlier tests have read these.
    corpus = Path("corpus").rename("zeroed")
    assert main([*COMMANDS["fit"], f"--data.corpus={corpus}", "--data.workers=1"]) == 1
    assert "frames.npy is damaged" in message(capsys)


@pytest.mark.parametrize("command", [*COMMANDS, "recipe"])
def test_a_newer_format_asks_for_an_upgrade(work, capsys, command):
    for path in (Path("model/model.json"), Path("corpus/corpus.json")):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    checkpoint = torch.load("run/last.ckpt", weights_only=True)
    checkpoint["kinelm"]["format"] = 99
    torch.save(checkpoint, "run/last.ckpt")
    before = contents()
    assert main(COMMANDS.get(command, RECIPE)) == 1
    assert message(capsys).endswith("Upgrade KineLM.") and before.items() <= contents().items()


@pytest.mark.parametrize(
    ("command", "named"),
    [("run", "out"), ("export", "model"), ("prepare", "corpus"), ("fit", "run/last.ckpt")],
)
def test_a_full_disk_leaves_the_earlier_result(work, capsys, command, named):
    before = contents()
    with room_for(40_000):
        assert main(COMMANDS[command]) == 1
    assert (text := message(capsys)).startswith(f"kinelm: {named}") and "Free some space" in text
    assert contents() == before


def test_a_recipe_carries_on_once_there_is_room(work, capsys):
    for size, named in ((20_000, "recipe/corpus"), (100_000, "last.ckpt")):
        with room_for(size):
            assert main(RECIPE) == 1
        assert named in (text := message(capsys)) and "Run the same command again" in text
    assert main(RECIPE) == 0
    assert not [*Path().rglob(".*partial*"), *Path().rglob("*.previous-*")]


def test_a_log_never_ends_in_half_a_row(tmp_path):
    (path := tmp_path / "metrics.csv").write_text("step,loss\n")
    with room_for(14), pytest.raises(OSError, match="metrics"):
        files.append(path, "1234,0.5\n")
    assert path.read_text() == "step,loss\n"


@pytest.mark.parametrize(
    ("command", "owner", "name"),
    [
        ("run", Path, "write_text"),
        ("export", shutil, "copymode"),
        ("prepare", Path, "write_bytes"),
        ("fit", PQVAE, "step"),
        ("fit", torch, "save"),
    ],
)
def test_ctrl_c_leaves_the_earlier_result(work, capsys, monkeypatch, command, owner, name):
    before = contents()
    signal_at(monkeypatch, owner, name)
    assert main(COMMANDS[command]) == 130
    assert "interrupted" in (text := message(capsys)) and contents() == before
    if command == "fit":
        assert main(text.partition("To carry on: kinelm ")[2].split()) == 0
        assert pd.read_csv("run/metrics.csv")["step"].tolist() == [0, 1, 2, 3]


def test_ctrl_c_between_two_renames_still_gives_one_whole_model(work, monkeypatch):
    signal_at(monkeypatch, os, "replace")
    assert main(COMMANDS["export"]) == 130
    torch.testing.assert_close(kinelm.load("model").state_dict(), kinelm.load("run/last.ckpt").state_dict())


def test_an_interrupted_recipe_ends_as_an_uninterrupted_one(work, capsys, monkeypatch):
    for owner, name, call in ((shutil, "copyfile", 3), (PQVAE, "step", 4)):
        with monkeypatch.context() as patch:
            signal_at(patch, owner, name, call)
            assert main(RECIPE) == 130
        assert message(capsys).endswith("Run the same command again to carry on.")
    assert main(RECIPE) == 0 and main([*RECIPE, "--out=whole"]) == 0
    resumed, whole = (kinelm.load(f"{name}/tokenizer/last.ckpt").state_dict() for name in ("recipe", "whole"))
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)


def test_a_terminated_run_does_not_pass_for_a_finished_one(work, capsys, monkeypatch):
    signal_at(monkeypatch, PQVAE, "step", number=signal.SIGTERM)
    with pytest.raises(SystemExit) as stop:
        main(COMMANDS["fit"])
    assert stop.value.code == 143 and "--ckpt_path last" in message(capsys)


@pytest.mark.parametrize("command", ["demo", "fit --config=configs/smoke/tokenizer.yaml"])
def test_ctrl_c_during_imports(tmp_path, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "kinelm", *command.split()]
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "numpy" in line)
        process.send_signal(signal.SIGINT)
        rest = [line for line in process.stderr if not line.startswith("import time")]
    assert (process.returncode, rest) == (130, ["kinelm: interrupted. Finished outputs are intact.\n"])
    assert not list(tmp_path.iterdir())


def test_mistakes_are_found_before_pytorch_is_imported(work):
    Path("bad.yaml").write_text("model:\n  a: 1\n b: 2\n")
    Path("bad.csv").write_text("time,x\n0,1\n")
    mistakes = {
        "run absent.csv --out out": "absent.csv cannot be read",
        "run bad.csv --out out": "bad.csv",
        "run walk.csv --out out --scene absent.ply": "absent.ply cannot be read",
        "run walk.csv --out out --model corpus": "not a saved model",
        "run walk.csv --out out --convention opnxr": "openxr",
        "run walk.csv --out out --modes 0": "--modes must be",
        "run walk.csv --out walk.csv/out": "not a folder that you can write to",
        "demo --out walk.csv": "is a file",
        "ask absent.ply": "absent.ply",
        "prepare bvh absent --out corpus": "absent",
        "export absent.ckpt --out model": "No model at",
        "waypoints walk.csv --steps 3 --model absent": "No model at",
        "score absent takes": "absent",
        "recipe smoek --out out": "smoke",
        "recipe small --out out": "needs --data",
        "recipe smoke --out out --set stage9.a=1": "STAGE one of",
        "fit": "needs --config",
        "fit --config absent.yaml": "no configuration at absent.yaml",
        "fit --config bad.yaml": "bad.yaml, line 3",
        "validate --config run/config.yaml --ckpt_path absent.ckpt": "no checkpoint at absent.ckpt",
    }
    script = (
        "import sys, kinelm.cli\n"
        "for line in sys.argv[1:]:\n"
        "    assert kinelm.cli.main(line.split()) == 1 and 'torch' not in sys.modules, line"
    )
    done = subprocess.run([sys.executable, "-c", script, *mistakes], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for line, wanted in zip(done.stderr.splitlines(), mistakes.values(), strict=True):
        assert wanted in line


def test_a_mistyped_setting_of_a_late_stage_stops_a_recipe_before_it_starts(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["recipe", "smoke", f"--out={tmp_path}", "--set=refiner.trainer.max_stepz=1"])
    assert "max_stepz" in (error := capsys.readouterr().err) and error.count("\n") < 10
    assert not list(tmp_path.iterdir())


def test_null_reaches_a_nested_setting():
    overrides = [
        "--model.encoders.scene.init_args.pretrained=null",
        "--model.encoders.video.hidden_dim",
        "null",
    ]
    encoders = parse(["fit", f"--config={CONFIGS}/paper/stage1.yaml", *overrides]).model.init_args.encoders
    assert encoders["scene"].init_args.pretrained is None and encoders["video"].init_args.hidden_dim is None
    assert encoders["scene"].init_args.feature_dim == 512


def test_loading_skips_only_the_draws_that_saved_weights_replace():
    state = torch.get_rng_state()
    with Uninitialised():
        torch.nn.Linear(8, 8), torch.nn.Embedding(8, 8)
        assert torch.equal(torch.get_rng_state(), state)
        assert torch.nn.init.normal_(torch.zeros(8)).all()

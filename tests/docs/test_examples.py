"""Each example runs in an empty folder, and does what it says."""

import json
import multiprocessing
import os
import runpy
import shutil
import socket
import sys
from pathlib import Path

import pytest
import torch
from snippet_files import install_modality_plugin
from snippets import ROOT, Reader, commands, parse_only

import kinelm
from kinelm import registry
from kinelm.cli import main
from kinelm.encoders import Encoder

EXAMPLES = ROOT / "examples"


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(name):
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_every_file_is_tested_and_listed():
    tests = Path(__file__).read_text() + (ROOT / "tests/io/test_headset_logs.py").read_text()
    for path in EXAMPLES.rglob("*"):
        top = path.relative_to(EXAMPLES).parts[0]
        if path.suffix in (".py", ".sh", ".sbatch", ".yaml"):
            assert f"({top})" in (EXAMPLES / "README.md").read_text()
            # pytest collects the reward plugin's own test.
            assert top == "reward_plugin" or path.stem in tests, path


def test_the_three_point_encoder_learns(capsys):
    run("encoder_in_your_model.py")
    assert "100%" in capsys.readouterr().out


def test_every_encoder_is_in_the_model_and_gets_a_gradient():
    model = run("every_encoder.py")["model"]
    built_in = [name for name, claims in registry.entries("encoders").items() if claims[0].origin == "kinelm"]
    assert set(built_in) <= {type(module).__name__ for module in model.modules()}
    for encoder in (module for module in model.modules() if isinstance(module, Encoder)):
        assert sum(p.grad.abs().sum() for p in encoder.parameters() if p.grad is not None) > 0


def test_the_pqvae_learns_without_a_trainer():
    found = run("pqvae_in_your_model.py")
    assert found["errors"][-1] < found["errors"][0] / 2 and found["accuracy"] == 1


def test_the_trained_tokenizer_gives_the_walk_back():
    assert run("one_trained_part.py")["error_mm"] < 80


def test_a_plugin_adds_an_input_that_is_trained_saved_and_read(monkeypatch):
    install_modality_plugin(monkeypatch)
    run("modality_plugin/make_corpus.py")
    Reader().command("kinelm", "fit", f"--config={EXAMPLES}/modality_plugin/fit.yaml")
    found = run("modality_plugin/predict.py")
    encoder, seen = found["model"].encoders["heart"], []
    assert type(encoder).__module__ == "heart_rate"
    encoder.register_forward_hook(lambda _, __, given, ___: seen.append(given["features"]), with_kwargs=True)
    found["model"].predict(found["tracking"], streams={"heart": found["pulse"]}, modes=1)
    assert seen and seen[-1].unique().tolist() == [110]
    monkeypatch.delitem(registry.entries("encoders"), "HeartRateEncoder")
    with pytest.raises(kinelm.KineLMError, match="plugin must be installed"):
        kinelm.load("runs/heart/fit/last.ckpt")


def test_fine_tuning_changes_the_language_model_and_the_refiner_alone():
    run("fine_tune/make_takes.py")
    Reader().command("bash", str(EXAMPLES / "fine_tune/step_by_step.sh"), "takes")
    before, after = kinelm.load().state_dict(), kinelm.load("runs/finetune/model").state_dict()
    changed = {key.partition(".")[0] for key in before if not torch.equal(before[key], after[key])}
    assert changed == {"language_model", "encoders", "refiner"}
    assert torch.load("runs/finetune/stage2/last.ckpt", weights_only=True)["global_step"] == 2
    scores = [json.loads(Path(f"runs/finetune/{name}/val.json").read_text()) for name in ("before", "report")]
    assert scores[0]["data"] == scores[1]["data"] and scores[0]["model"] != scores[1]["model"]


def test_the_script_for_eight_gpus_is_accepted():
    Path("nymeria").mkdir()
    Reader().command("bash", str(EXAMPLES / "cluster/eight_gpus.sh"), "nymeria")


def slurm_commands(nodes, tasks):
    script = (EXAMPLES / "cluster/slurm.sbatch").read_text()
    return commands(script, SLURM_JOB_NUM_NODES=nodes, SLURM_NTASKS_PER_NODE=tasks)


def test_the_slurm_job_names_every_stage_of_the_recipe():
    parsed = [parse_only(words[words.index("kinelm") + 1 :]) for words in slurm_commands(2, 8)]
    trainers = [settings.trainer for settings in parsed if hasattr(settings, "trainer")]
    stages = [Path(trainer.default_root_dir).name for trainer in trainers]
    assert f"stages: [{', '.join(stages[:-1])}]" in (ROOT / "configs/paper/recipe.yaml").read_text()
    assert {(trainer.num_nodes, int(trainer.devices)) for trainer in trainers} == {(2, 8)}


def _task(rank, port, arguments):
    torch.set_num_threads(1)
    os.environ |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "SLURM_JOB_NAME": "kinelm"}
    os.environ |= dict.fromkeys(("SLURM_NTASKS", "SLURM_NTASKS_PER_NODE"), "2")
    os.environ |= dict.fromkeys(("SLURM_PROCID", "SLURM_LOCALID"), str(rank)) | {"SLURM_NODEID": "0"}
    sys.exit(main(arguments))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_slurm_step_starts_and_then_resumes_as_two_tasks(generated_corpus):
    shutil.copytree(generated_corpus, "runs/smoke/corpus")
    arguments = [word.replace("/paper/", "/smoke/") for word in slurm_commands(1, 2)[0][2:]]
    arguments += ["--trainer.accelerator=cpu", "--trainer.precision=32-true"]
    for steps in (2, 3):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        given = [*arguments, f"--trainer.max_steps={steps}"]
        fork = multiprocessing.get_context("fork")
        tasks = [fork.Process(target=_task, args=(rank, port, given), daemon=True) for rank in (0, 1)]
        for task in tasks:
            task.start()
        for task in tasks:
            task.join(300)
        assert [task.exitcode for task in tasks] == [0, 0]
        assert torch.load("runs/smoke/tokenizer/last.ckpt", weights_only=True)["global_step"] == steps
    assert not list(Path("runs").rglob("version_*"))

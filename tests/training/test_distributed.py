"""Two real processes over gloo."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import kinelm
from kinelm.cli import main

STAGES = ["tokenizer", "evaluator", "stage1", "stage2", "stage3", "tracker", "refiner"]
RESUMED = ["tokenizer", "stage2", "stage3"]
ENVIRONMENT = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")


def fit(smoke, folder, stage, precision="32-true"):
    return [
        "fit",
        f"--config={smoke / stage / 'config.yaml'}",
        f"--trainer.default_root_dir={folder}",
        f"--trainer.precision={precision}",
        "--trainer.max_steps=4",
        "--trainer.gradient_clip_val=1",
        "--trainer.accumulate_grad_batches=2",
        "--trainer.enable_progress_bar=false",
        "--checkpoint.every=1",
        "--data.batch_size=2",
        *["--model.updates=2", "--model.group=2"] * (stage == "stage3"),
        *["--model.language_model.init_args.gradient_checkpointing=true"] * (stage == "stage1"),
    ]


def validate(smoke, folder):
    config = f"--config={smoke / 'report' / 'config.yaml'}"
    return [
        "validate",
        config,
        f"--trainer.default_root_dir={folder}",
        "--data.batch_size=3",
        "--data.stride=3",
    ]


@pytest.fixture(scope="module")
def job(smoke, tmp_path_factory):
    folder, jobs = tmp_path_factory.mktemp("nodes"), {}
    for stage in STAGES:
        for precision in ("32-true", "bf16-mixed"):
            jobs[f"{stage} {precision}"] = fit(smoke, folder / f"{stage}-{precision}", stage, precision)
    for stage in RESUMED:
        command = fit(smoke, folder / f"{stage}-resumed", stage)
        stop = {"class_path": "two_nodes.StopAt", "init_args": {"batch": 6}}
        jobs[f"{stage} stopped"] = [*command, f"--trainer.callbacks+={json.dumps(stop)}"]
        jobs[f"{stage} resumed"] = [*command, "--ckpt_path=last"]
    jobs["no scene"] = [*fit(smoke, folder / "blind", "stage2"), "--data.without=[scene]"]
    jobs["validate"] = validate(smoke, folder / "validate")
    (folder / "jobs.json").write_text(json.dumps(jobs))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}
    script = Path(__file__).parents[1] / "two_nodes.py"
    nodes = [
        subprocess.Popen(
            [sys.executable, script, folder / "jobs.json", folder / f"{rank}.json"],
            env=ENVIRONMENT | address | {"NODE_RANK": str(rank), "LOCAL_RANK": "0"},
        )
        for rank in range(2)
    ]
    try:
        assert [node.wait(900) for node in nodes] == [0, 0]
    finally:
        for node in nodes:
            node.kill()
    return folder, [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
@pytest.mark.parametrize("stage", STAGES)
def test_every_stage_trains_to_the_same_weights_and_codebooks_on_both_nodes(job, stage, precision):
    folder, (first, second) = job
    assert first[f"{stage} {precision}"] == second[f"{stage} {precision}"]
    assert first[f"{stage} {precision}"]["processes"] == 2
    path = folder / f"{stage}-{precision}" / "last.ckpt"
    checkpoint = torch.load(path, weights_only=True)
    assert checkpoint["global_step"] == 4
    assert any(state["exp_avg"].any() for state in checkpoint["optimizer_states"][0]["state"].values())
    assert all(parameter.isfinite().all() for parameter in kinelm.load(path).parameters())


@pytest.mark.parametrize("stage", RESUMED)
def test_resumed_equals_uninterrupted(job, stage):
    for node in job[1]:
        assert node[f"{stage} stopped"] == "stopped"
        assert node[f"{stage} resumed"] == node[f"{stage} 32-true"]


def test_a_withheld_scene_still_counts_for_collisions(job):
    folder, (first, second) = job
    assert first["no scene"] == second["no scene"]
    metrics = json.loads((folder / "blind" / "val.json").read_text())["metrics"]
    assert "physics/future/collision" in metrics


def test_every_metric_equals_its_one_process_value(job, smoke, tmp_path):
    assert main(validate(smoke, tmp_path)) == 0
    one, two = (
        json.loads((folder / "val.json").read_text())["metrics"] for folder in (tmp_path, job[0] / "validate")
    )
    assert one["world/tracking/windows"] % 2 == 1 and len(two) > 100
    assert two == pytest.approx({key: one[key] for key in two}, rel=1e-4, abs=1e-6)
    assert "loss" in two and all("/" not in key for key in one.keys() - two.keys())


def test_a_recipe_launches_its_own_processes(tmp_path):
    command = [
        "recipe",
        "smoke",
        f"--out={tmp_path}",
        "--devices=2",
        "--until=tokenizer",
        "--set=data.generate=3",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "kinelm", *command], env=ENVIRONMENT, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "Starting with 2 processes" in done.stderr
    assert kinelm.load(tmp_path / "tokenizer" / "last.ckpt").code_vectors.any()

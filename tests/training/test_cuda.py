import copy

import numpy as np
import pytest
import torch
from lightning.pytorch.utilities import move_data_to_device
from tiny_models import BACKBONES, composite, mixed_batch

import kinelm
from kinelm.cli import main
from kinelm.data.generated import generate
from kinelm.language.decoding import Sampling, decode
from kinelm.language.scoring import score
from kinelm.training.recipe import CONFIGS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
two_gpus = pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA GPUs")


@pytest.mark.parametrize("backbone", BACKBONES)
def test_the_loss_equals_the_cpus(generated_corpus, backbone):
    model, batch = composite(backbone), mixed_batch(generated_corpus)
    loss = copy.deepcopy(model).cuda()(move_data_to_device(batch, "cuda"))["loss"]
    torch.testing.assert_close(loss.cpu(), model(batch)["loss"], atol=0.02, rtol=0)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize(("bf16", "tolerance"), [(False, 1e-3), (True, 0.05)])
def test_sampling_and_scoring_agree(generated_corpus, backbone, bf16, tolerance):
    model, batch = composite(backbone).cuda(), move_data_to_device(mixed_batch(generated_corpus), "cuda")
    sampling = Sampling(3, everything=True)
    with torch.autocast("cuda", torch.bfloat16, enabled=bf16):
        answers = decode(model.prompts(batch), model.tasks[0], range(len(batch)), sampling)
        assert (
            score(model.prompts(batch), model.tasks[0], answers, sampling) - answers.log_probs
        ).abs().mean() < tolerance


def test_the_bundled_model_tracks_as_on_the_cpu():
    tracking = generate([("walk", 6), ("left", 4)])[0].three_points()
    cpu, gpu = (kinelm.load().to(device).predict(tracking).motion.joints for device in ("cpu", "cuda"))
    assert np.linalg.norm(cpu - gpu, axis=-1).mean() < 0.01


@pytest.mark.parametrize("devices", [1, pytest.param(2, marks=two_gpus)])
@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_every_stage_trains(tmp_path, precision, devices):
    assert (
        main(["recipe", "smoke", f"--out={tmp_path}", f"--precision={precision}", f"--devices={devices}"])
        == 0
    )
    assert all(parameter.isfinite().all() for parameter in kinelm.load(tmp_path / "model").parameters())


@two_gpus
def test_fsdp_writes_a_checkpoint_that_loads_alone(smoke, tmp_path):
    import subprocess
    import sys

    configs = [
        f"--config={smoke / 'stage2' / 'config.yaml'}",
        f"--config={CONFIGS / 'cluster' / 'fsdp.yaml'}",
    ]
    settings = [f"--trainer.default_root_dir={tmp_path}", "--trainer.devices=2", "--trainer.max_steps=2"]
    subprocess.run([sys.executable, "-m", "kinelm", "fit", *configs, *settings], check=True)
    assert kinelm.load(tmp_path / "last.ckpt").language_model.added.isfinite().all()

"""Recipes and every configuration, through the real command line."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from nymeria_builder import build_nymeria
from tiny_models import BACKBONES, save_backbone
from transformers import BertConfig, BertModel
from video_files import write_video

import kinelm
from kinelm.cli import main
from kinelm.training.recipe import CONFIGS

SHORT = ["all.trainer.max_steps=2", "all.trainer.limit_val_batches=1", "all.trainer.val_check_interval=1.0"]
SHORT += ["all.data.batch_size=2", "all.data.eval_batch_size=2", "all.data.workers=0"]
SHORT += [
    "report.trainer.limit_val_batches=1",
    "report.data.batch_size=2",
    "report.evaluation.sentence_model=null",
]


def recipe(name, out, data, *settings):
    assert (
        main(["recipe", name, f"--out={out}", f"--data={data}", *(f"--set={s}" for s in (*SHORT, *settings))])
        == 0
    )
    configs = {path.stem for path in (CONFIGS / name).glob("*.yaml")} - {"recipe"}
    assert configs == {path.parent.name for path in out.glob("*/config.yaml")}
    return kinelm.load(out / "model")


def test_every_configuration_is_tested_here():
    recipes = {"smoke", "small", "finetune", "video", "paper", "groups", "llammo", "waypoints", "autotraces"}
    assert {path.name for path in CONFIGS.iterdir()} == recipes | {"cluster", "comparisons", "ablations"}
    assert {path.name for path in (CONFIGS / "cluster").iterdir()} == {"ddp.yaml", "fsdp.yaml"}


def test_smoke_leaves_each_stage_a_model_and_a_report(smoke):
    for stage in yaml.safe_load((CONFIGS / "smoke" / "recipe.yaml").read_text())["stages"]:
        assert np.isfinite(pd.read_csv(smoke / stage / "metrics.csv")["train/loss"].dropna()).sum() > 2
        assert kinelm.load(smoke / stage / "last.ckpt").trained_on[0]["splits"] == ["train"]
    assert list((smoke / "stage2" / "pictures").glob("step-*.png"))
    result = json.loads((smoke / "report" / "val.json").read_text())
    assert result["data"]["splits"] == ["val"] and result["evaluator"] and result["configuration"]["model"]
    assert "segment-aligned" in (smoke / "report.txt").read_text()


def test_a_plugin_reward_is_logged_by_name(smoke):
    logs = pd.read_csv(smoke / "stage3" / "metrics.csv")
    names = ["reward/StayUpright/mean", "reward/StayUpright/spread", "reward/tied_groups"]
    assert logs[[*names, "time/rollout", "time/reward", "time/update"]].notna().any().all()


@pytest.mark.parametrize("stage", ["tokenizer", "stage2", "stage3"])
def test_a_stage_folder_is_accepted_by_every_subcommand(smoke, tmp_path, stage, capsys):
    config, folder = f"--config={smoke / stage / 'config.yaml'}", f"--trainer.default_root_dir={tmp_path}"
    assert main(["fit", config, folder, "--trainer.max_steps=1", "--trainer.limit_val_batches=0"]) == 0
    trained = (tmp_path / "last.ckpt").read_bytes()
    for subcommand in ("validate", "test", "predict"):
        assert (
            main([subcommand, config, folder, f"--trainer.limit_{subcommand.replace('idate', '')}_batches=1"])
            == 0
        )
    assert json.loads((tmp_path / "test.json").read_text())["data"]["splits"] == ["test"]
    assert np.load(tmp_path / "predictions" / "000000.npz").files
    assert ("Motion tracking" in capsys.readouterr().out) == (stage != "tokenizer")
    assert main(["fit", config, folder, "--trainer.max_steps=1", "--trainer.limit_val_batches=0"]) == 0
    assert (tmp_path / "last.ckpt").read_bytes() == trained and (
        tmp_path / "version_1" / "last.ckpt"
    ).exists()


def test_the_language_model_can_be_fitted_alone(smoke, tmp_path):
    model = {
        "class_path": "kinelm.language.CausalLM",
        "init_args": {"config": BACKBONES["gpt2"], "learning_rate": 0.01},
    }
    data = ["--data=kinelm.data.WindowData", f"--data.corpus={smoke / 'corpus'}", "--data.batch_size=4"]
    trainer = [
        f"--trainer.default_root_dir={tmp_path}",
        "--trainer.max_epochs=3",
        "--trainer.log_every_n_steps=1",
    ]
    assert main(["fit", f"--model={json.dumps(model)}", *data, *trainer]) == 0
    losses = pd.read_csv(tmp_path / "metrics.csv")["val/loss"].dropna().tolist()
    assert len(losses) == 3 and losses[-1] < losses[0]


def test_mistakes_stop_a_run_before_it_starts(smoke, tmp_path, capsys):
    fit = ["fit", f"--config={smoke / 'stage2' / 'config.yaml'}", f"--trainer.default_root_dir={tmp_path}"]
    with pytest.raises(SystemExit):
        main([*fit, "--model.lerning_rate=1"])
    assert "lerning_rate" in capsys.readouterr().err
    assert main([*fit, f"--ckpt_path={smoke / 'stage1' / 'last.ckpt'}"]) == 1
    assert "do not match" in capsys.readouterr().err
    checkpoint = torch.load(smoke / "stage2" / "last.ckpt", weights_only=True)
    checkpoint["state_dict"]["tokenizer.quantizer.vectors"] += 1
    torch.save(checkpoint, tmp_path / "other.ckpt")
    assert main([*fit, f"--ckpt_path={tmp_path / 'other.ckpt'}"]) == 1
    assert "`tokenizer` is not the one" in capsys.readouterr().err
    assert main(["recipe", "smoke", f"--out={tmp_path}", "--reward=StayUpriht"]) == 1
    assert "Did you mean StayUpright" in capsys.readouterr().err
    assert not list(tmp_path.rglob("last.ckpt"))


def test_a_killed_recipe_ends_with_the_weights_of_an_uninterrupted_one(generated_corpus, tmp_path):
    def command(out):
        settings = ["--set=tokenizer.trainer.max_steps=60", "--set=tokenizer.checkpoint.every=7"]
        return [
            "recipe",
            "smoke",
            f"--out={tmp_path / out}",
            f"--data={generated_corpus}",
            "--until=tokenizer",
            *settings,
        ]

    last = tmp_path / "killed" / "tokenizer" / "last.ckpt"
    with subprocess.Popen([sys.executable, "-m", "kinelm", *command("killed")]) as process:
        # A step is logged just after its checkpoint. This waits for a row that the resumed run must replace.
        while process.poll() is None and not (
            last.exists() and last.with_name("metrics.csv").read_text().count("\n") > 8
        ):
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    assert 0 < torch.load(last, weights_only=True)["global_step"] < 60
    assert main(command("killed")) == 0 and main(command("whole")) == 0
    whole = kinelm.load(tmp_path / "whole" / "tokenizer" / "last.ckpt")
    torch.testing.assert_close(kinelm.load(last).state_dict(), whole.state_dict(), atol=0, rtol=0)
    assert pd.read_csv(last.with_name("metrics.csv")).dropna(subset="train/loss")["step"].tolist() == list(
        range(60)
    )


def test_a_change_reruns_only_the_stages_it_reaches_and_keeps_the_old_ones(smoke, tmp_path, capsys):
    out = shutil.copytree(smoke, tmp_path / "run")
    assert main(["recipe", "smoke", f"--out={out}", "--reward=MotionReward=2", "--until=stage3"]) == 0
    assert "stage2: already done" in capsys.readouterr().out
    assert (out / "stage3.previous-1" / "last.ckpt").read_bytes() == (
        smoke / "stage3" / "last.ckpt"
    ).read_bytes()
    assert "StayUpright" not in (out / "stage3" / "metrics.csv").read_text()


def test_small(generated_corpus, tmp_path):
    model = recipe("small", tmp_path, generated_corpus, "data.rooms=1")
    assert model.input_names == ["scene", "tracking"] and model.refiner is not None


def test_video(generated_corpus, tmp_path):
    write_video(
        tmp_path / "a.mp4", np.random.default_rng(0).integers(0, 255, (35, 32, 32, 3), np.uint8), rate=2
    )
    encoder = "stage1.model.encoders.video.init_args.image_model=random"
    model = recipe(
        "video",
        tmp_path / "run",
        generated_corpus,
        "data.image_model=random",
        "data.filmed_clips={train: 1, val: 1, test: 0}",
        encoder,
    )
    assert set(model.input_names) == {"scene", "video", "tracking"}
    assert main(["demo", f"--out={tmp_path}"]) == 0
    inputs = [f"--model={tmp_path / 'run' / 'model'}", f"--video={tmp_path}/a.mp4"]
    assert (
        main(
            [
                "run",
                f"{tmp_path}/demo-recording.csv",
                f"--scene={tmp_path}/demo-room.ply",
                f"--out={tmp_path}/out",
                *inputs,
            ]
        )
        == 0
    )
    assert main(["ask", f"{tmp_path}/demo-room.ply", "--question=What color is the sofa?", *inputs]) == 0


def test_paper_from_raw_nymeria_with_small_random_stand_ins(tmp_path):
    build_nymeria(tmp_path / "raw")
    save_backbone("gpt2", tmp_path / "gpt2")
    BertModel(BertConfig(hidden_size=16, num_hidden_layers=2, num_attention_heads=2)).save_pretrained(
        tmp_path / "bert"
    )
    scene = {"pretrained": tmp_path / "bert", "width": 16, "layers": 2, "heads": 2}
    model = recipe(
        "paper",
        tmp_path / "run",
        tmp_path / "raw",
        "data.image_model=random",
        "data.question_model=null",
        "tokenizer.model.width=16",
        *(
            f"{stage}.model.{size}=16"
            for stage in ("evaluator", "judge")
            for size in ("width", "embedding_dim")
        ),
        f"stage1.model.language_model.pretrained={tmp_path / 'gpt2'}",
        *(f"stage1.model.encoders.scene.init_args.{key}={value}" for key, value in scene.items()),
        "stage3.model.group=2",
    )
    assert model.input_names == ["scene", "video", "tracking"] and model.trained_on[0]["clips"] == {
        "nymeria": 8
    }


@pytest.mark.parametrize("name", ["ddp", "fsdp"])
def test_cluster_settings_apply_to_a_stage(smoke, name, capsys):
    with pytest.raises(SystemExit) as stop:
        main(
            [
                "fit",
                f"--config={smoke / 'stage2' / 'config.yaml'}",
                f"--config={CONFIGS / 'cluster' / name}.yaml",
                "--print_config",
            ]
        )
    assert stop.value.code == 0
    trainer = yaml.safe_load(capsys.readouterr().out)["trainer"]
    assert (
        trainer["precision"] == "bf16-mixed"
        and {"ddp": "DDP", "fsdp": "Sharded"}[name] in trainer["strategy"]["class_path"]
    )

"""The configurations, benchmarks and documentation for groups, at tiny size."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from group_cases import walkers
from tiny_models import save_backbone

import kinelm
from kinelm.cli import main
from kinelm.data.groups.asking import KINDS
from kinelm.models import MotionLM
from kinelm.training.recipe import CONFIGS

ROOT = Path(__file__).parents[2]
SHORT = ["all.trainer.max_steps=2", "all.data.batch_size=4", "all.data.workers=0"]
SHORT += ["all.trainer.enable_progress_bar=false"]


def recipe(name, out, *settings, data=()):
    assert main(["recipe", name, f"--out={out}", *data, *(f"--set={s}" for s in (*SHORT, *settings))]) == 0
    return out


@pytest.fixture(scope="module", autouse=True)
def steps():
    """Counts this file's training steps. Each must reach every trainable weight, or DDP would stop."""
    taken = []

    def check(model):
        assert not [name for name, p in model.named_parameters() if p.requires_grad and p.grad is None]
        taken.append(model.global_step)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MotionLM, "on_after_backward", check)
        yield taken


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("work") / "runs" / "groups"
    return recipe("groups", out, "data.generate=10", "data.compose={train: 28, val: 7}", "data.sizes=[3]")


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


def test_the_recipe_needs_no_data_and_reports_accuracy(run):
    report = (run / "report.txt").read_text()
    assert "groups/questions: 7" in report and "groups/kind/follow" in report and "groups/size/3" in report
    assert kinelm.load(run / "model").trained_on[0]["composed"] == ["composed"]
    assert kinelm.load(run / "model", "encoders.group.human").view.dimensions == 3


def test_every_variant_trains_and_is_scored(run, benchmarks, steps, tmp_path):
    import groups

    steps.clear()
    variants = {path.stem for path in (CONFIGS / "groups" / "variants").iterdir()}
    assert variants | {"llammo"} >= {name for names in groups.TABLES.values() for name in names}
    groups.main(
        ["ablation", f"--run={run}", "--steps=1", f"--out={tmp_path / 'out.json'}", "--models", *variants]
    )
    rows = json.loads((tmp_path / "out.json").read_text())["models"]
    sizes = [
        rows[name]["encoder_weights"]
        for name in ("selector-only", "selector-temporal", "no-talker", "no-motion")
    ]
    assert sizes == sorted(set(sizes)) and all(row["questions"] == 7 for row in rows.values())
    assert len(steps) == len(variants)


def test_the_papers_recipe_trains_lora_and_leaves_the_human_encoder(run, tmp_path):
    save_backbone("gpt2", tmp_path / "backbone")
    settings = [f"stage1.model.language_model.init_args.pretrained={tmp_path / 'backbone'}"]
    settings += ["stage1.model.encoders.group.init_args.human.init_args.out_dim=16"]
    settings += [
        "stage1.model.tasks={question: {prompt: '<p>{group}{question:text}', answer: [{text: answer, max_tokens: 4}]}}"
    ]
    out = recipe("llammo", tmp_path / "out", *settings, data=[f"--data={run / 'corpus'}"])
    first, second = (kinelm.load(out / stage / "last.ckpt").state_dict() for stage in ("stage1", "stage2"))
    changed = {key for key in first if not torch.equal(first[key], second[key])}
    assert {second[key].shape[0] for key in second if "lora_A" in key} == {64}
    assert any("lora_B" in key for key in changed) and any(".social." in key for key in changed)
    assert not any(".human." in key or "base_layer" in key for key in changed)


def test_the_speed_benchmark_runs_and_only_the_baselines_prompt_grows(benchmarks, tmp_path, capsys):
    import speed_groups

    save_backbone("gpt2", tmp_path)
    speed_groups.main(["--json", f"--backbone={tmp_path}", "--seconds=1", "--clips=1", "--tokens=2"])
    result = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert [len(set(result[f"{side}_prompt_positions"].values())) for side in ("ours", "baseline")] == [1, 3]


def test_the_docs_give_the_recorded_figures():
    page, results = (ROOT / "docs" / "groups.md").read_text("utf-8"), ROOT / "benchmarks" / "results"
    ablation, accuracy = (
        json.loads((results / f"groups-{table}.json").read_text())["models"]
        for table in ("ablation", "accuracy")
    )

    def row(model, keys):
        return "".join(f" {100 * model[key]:.1f} |" for key in keys) + "\n"

    for model in ablation.values():
        assert row(model, ["accuracy", *(f"kind/{kind}" for kind in KINDS)]) in page
    for name in ("no-motion", "llamo-ct", "llammo"):
        assert row(ablation[name], [f"size/{size}" for size in (3, 4, 5, 6, 8, 12)]) in page
    assert all(f" {100 * model['accuracy']:.1f}" in page for model in accuracy.values())
    for path in results.glob("speed-groups*.json"):
        speed = json.loads(path.read_text())
        assert "| {ours_fps:.0f} | {baseline_fps:.0f} | {ratio:.1f} |".format(**speed) in page


def test_the_help_names_every_recipe(capsys):
    with pytest.raises(SystemExit):
        main(["recipe", "--help"])
    words = set(re.findall(r"\w+", capsys.readouterr().out))
    assert {path.parent.name for path in CONFIGS.glob("*/recipe.yaml")} <= words


def test_the_snippets_in_the_docs_run(run, monkeypatch):
    monkeypatch.chdir(run.parents[1])
    np.savez("match.npz", keypoints=walkers(3).keypoints, fps=30)
    save_backbone("gpt2", "judge")
    Path("judge/chat_template.jinja").write_text("Judge")
    page, names = (ROOT / "docs" / "groups.md").read_text("utf-8"), {}
    for snippet in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(snippet.replace("HuggingFaceTB/SmolLM2-135M-Instruct", "judge"), names)
    assert Path("out/match/index.html").exists() and "All/unparsable" in names["scores"]
    assert names["embeddings"].shape == (1, 5, 768)
    described = next(line for line in page.splitlines() if line.startswith("kinelm describe"))
    assert main([word.strip('"') for word in re.findall(r'"[^"]*"|\S+', described)[1:]]) == 0

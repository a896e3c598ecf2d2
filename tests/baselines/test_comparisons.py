"""The comparison configurations, the narrator, and benchmarks/accuracy.py, at tiny size."""

import json
import re
import shutil
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from tiny_models import TASK, composite

import kinelm
from kinelm import saving
from kinelm.baselines import MeanPose
from kinelm.baselines.zero_shot import ZeroShotNarrator, frame_stream
from kinelm.cli import main
from kinelm.data.corpus import Corpus
from kinelm.data.generated import generate
from kinelm.errors import KineLMError
from kinelm.io.tracking import write_tracking
from kinelm.metrics import MotionTextEvaluator
from kinelm.records import Video

ROOT = Path(__file__).parents[2]
QUIET = ["--trainer.enable_progress_bar=false", "--trainer.limit_val_batches=0", "--trainer.max_steps=1"]


@pytest.fixture(scope="module")
def bench(generated_corpus, tmp_path_factory):
    """The benchmark's modules, and untrained stand-ins for the shared stages."""
    shared, first = tmp_path_factory.mktemp("shared"), composite()
    del first.encoders["tracking"]
    first.definitions = {"spatial": {"prompt": "<scene>{scene}", "answer": TASK["answer"][:2]}}
    judge = MotionTextEvaluator(width=8, buckets=16)
    for name, part in {
        "tokenizer": first.tokenizer,
        "stage1": first,
        "judge": judge,
        "evaluator": judge,
    }.items():
        saving.save(part, shared / name / "last.ckpt")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "benchmarks")
        modules = {
            name: import_module(f"accuracy_{name}") for name in ("rows", "training", "tables", "scoring")
        }
        options = SimpleNamespace(shared=shared, corpus=generated_corpus, work=shared / "work")
        yield SimpleNamespace(accuracy=import_module("accuracy"), options=options, **modules)


def stacked(bench, names, folder, options=None):
    for number, name in enumerate(names):
        content = bench.training.config(name, options or bench.options)
        (path := folder / f"{number}.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
        yield f"--config={path}"


def test_every_configuration_trains_and_every_row_decodes(bench, tmp_path, monkeypatch):
    stages = {name: stage.configs for name, stage in bench.rows.STAGES.items() if name != "zero-shot"}
    stages["no-format-reward"] = (*stages["paper-grpo"], "ablations/no-format-reward")
    sizes = {
        "nearest": ["--model.capacity=16", "--data.batch_size=16"],
        "no-pretraining-stage1": ["--model.language_model.init_args.text_size=300"],
    }
    for name, configs in stages.items():
        group = ["--model.group=2", "--data.batch_size=1"] * ("small/stage3" in configs)
        small = ["--data.batch_size=2", "--data.workers=0", *sizes.get(name, []), *group]
        folder = f"--trainer.default_root_dir={bench.options.work / name}"
        assert main(["fit", *stacked(bench, configs, tmp_path), *QUIET, *small, folder]) == 0, name

    comparison = SimpleNamespace(options=SimpleNamespace(device="cpu", **vars(bench.options)))
    data = kinelm.data.WindowData(bench.options.corpus, batch_size=1)
    batch, found = data.batches("val")[0], {}
    for name, row in bench.rows.ROWS.items():
        if not row.absent and name != "zero-shot" and "reward" not in name:
            model = bench.accuracy.Comparison.model(comparison, name)
            found[name] = model, model.outputs(batch)
    assert {name for name, (_, outputs) in found.items() if outputs.future_joints is None} == {
        "mean-pose",
        "recurrent",
    }
    assert {name for name, (_, outputs) in found.items() if outputs.past_joints is None} == {
        "egolm-true-past"
    }
    assert found["egolm"][1].past_text and found["egolm"][1].future_text is None
    assert found["egolm"][0].input_names == found["no-scene"][0].input_names == ["tracking"]
    paper, ours = found["paper-grpo"][0], found["ours"][0]
    assert not (paper.candidates or paper.refiner or paper.pathfinder) and ours.refiner and ours.pathfinder

    used = {c for configs in stages.values() for c in configs} | {
        row.joined for row in bench.rows.ROWS.values()
    }
    files = {
        f"{p.parent.name}/{p.stem}"
        for f in ("comparisons", "ablations")
        for p in (ROOT / "configs" / f).iterdir()
    }
    tested_below = {
        "comparisons/zero-shot",
        "ablations/no-spatial-pretraining",
        "ablations/no-semantic-pretraining",
    }
    assert files - used == tested_below

    scoring = bench.scoring.Scoring(
        SimpleNamespace(split="val", seed=0, sentence_model="", **vars(comparison.options))
    )
    ours.candidates = ours.sentences = 0
    monkeypatch.setattr(ours.encoders["scene"], "forward", None)
    withheld = scoring.windows(ours, without=bench.rows.ROWS["ours-no-scene"].without)
    assert withheld["inputs"] == ["tracking"] and "physics/future/collision" in withheld["values"]

    joined = stacked(bench, ["comparisons/data", "comparisons/constant-velocity"], tmp_path)
    assert main(["validate", *joined, "--trainer.enable_progress_bar=false"]) == 0
    write_tracking(generate([("walk", 2)])[0].three_points(), tmp_path / "walk.csv")
    model = f"--model={bench.options.work / 'recurrent' / 'last.ckpt'}"
    assert main(["run", str(tmp_path / "walk.csv"), model, f"--out={tmp_path / 'out'}"]) == 0
    assert "future_joints" not in np.load(tmp_path / "out" / "motion.npz")


@pytest.mark.parametrize(("removed", "kept"), [("spatial", "semantic"), ("semantic", "spatial")])
def test_a_pretraining_ablation_keeps_the_papers_other_task(bench, tmp_path, removed, kept):
    configs = stacked(bench, ["small/stage1", f"ablations/no-{removed}-pretraining"], tmp_path)
    video = ["--model.encoders.video=kinelm.encoders.CLIPVideoProjector", "--data.without=[video]"]
    assert main(["fit", *configs, *QUIET, *video, "--data.batch_size=4"]) == 0
    tasks = kinelm.load(bench.options.work / f"no-{removed}-pretraining" / "last.ckpt").definitions
    paper = yaml.safe_load((ROOT / "configs/paper/stage1.yaml").read_text())["model"]["init_args"]["tasks"]
    assert list(tasks) == [kept] and tasks[kept] | {"weight": paper[kept]["weight"]} == paper[kept]


def test_the_benchmark_keeps_what_has_finished_and_shows_what_has_not(bench, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(bench.scoring, "HORIZON", 6)
    page, results = shutil.copy(ROOT / "docs/comparisons.md", tmp_path), tmp_path / "accuracy.json"
    places = {"shared": bench.options.shared, "corpus": bench.options.corpus, "work": tmp_path, "page": page}
    common = [
        *(f"--{k}={v}" for k, v in places.items()),
        f"--results={results}",
        "--sentence-model=",
        "--device=cpu",
    ]
    with pytest.raises(SystemExit, match="Give --minutes"):
        bench.accuracy.main([*common, "--only", "mean-pose"])
    bench.accuracy.main([*common, "--minutes=0.002", "--do", "train", "--only", "mean-pose", "recurrent"])
    assert not results.exists()
    bench.accuracy.main([*common, "--only", "mean-pose", "constant-velocity", "zero-shot"])
    result, text = json.loads(results.read_text()), Path(page).read_text(encoding="utf-8")
    assert list(result["rows"]) == ["mean-pose", "constant-velocity"]
    assert result["rows"]["constant-velocity"]["stages"]["recurrent"]["budget"] == 0.002
    assert "world/forecast/JPE" not in result["rows"]["mean-pose"]["figures"]
    assert result["rows"]["constant-velocity"]["figures"][bench.rows.LONG][0] > 0
    assert "No such output: Mean pose." in text and "| FIction | `fiction` | not run |" in text
    assert "holds no video frames" in text and bench.tables.rewritten(text, result) == text
    capsys.readouterr()
    bench.accuracy.main([*common, "--minutes=5", "--only", "mean-pose", "constant-velocity"])
    assert not capsys.readouterr().out and json.loads(results.read_text()) == result


@pytest.mark.parametrize(("minutes", "steps"), [(10, 77), (5, 30)])
def test_an_ablation_of_equal_cost_takes_its_parents_steps_under_the_same_budget(
    bench, tmp_path, monkeypatch, minutes, steps
):
    options = SimpleNamespace(corpus=bench.options.corpus, work=tmp_path, minutes=minutes)
    bench.training.write(tmp_path / "paper-grpo/budget.json", {"budget": 10, "steps": 77, "minutes_used": 2})
    clock = SimpleNamespace(per_step=lambda skip=0: 2, device=SimpleNamespace(type="cpu"))
    monkeypatch.setattr(bench.training, "_fit", lambda *arguments: clock)
    bench.training.train("no-text-reward", options)
    assert bench.training.finished("no-text-reward", options)["steps"] == steps


def test_verdicts_follow_the_interval_and_the_direction_of_the_figure(bench):
    verdict, rows = bench.tables._verdict, bench.rows
    assert verdict(rows.FORECAST, [-30, -50, -10, 9]) == "**better**: -30 (-50 to -10)"
    assert verdict(rows.FORECAST, [30, -1, 60, 9]).startswith("noise")
    assert verdict(rows.NARRATION, [-0.03, -0.05, -0.01, 9]).startswith("**worse**")


def test_the_page_shows_the_committed_result(bench):
    page = (ROOT / "docs/comparisons.md").read_text(encoding="utf-8")
    assert (
        bench.tables.rewritten(page, json.loads((ROOT / "benchmarks/results/accuracy.json").read_text()))
        == page
    )
    for path in re.findall(r"configs/[\w/-]+\.yaml", page):
        assert (ROOT / path).exists()


@pytest.fixture
def asked(monkeypatch):
    """Stands in for the vision-language model. A picture's brightness is ten times its time."""
    calls = []

    def ask(self, images, question):
        calls.append([int(image[0, 0, 0]) for image in images])
        return f"{'future' if 'next' in question else 'past'} like {self.examples[:1]}"

    monkeypatch.setattr(ZeroShotNarrator, "_ask", ask)
    return calls


def video(seconds):
    time = np.arange(seconds * 10) / 10
    return Video.of(time, [np.full((6, 8, 3), round(10 * now), np.uint8) for now in time])


def test_the_narrator_sees_the_last_five_seconds_and_nothing_later(asked, tmp_path):
    MeanPose().save(tmp_path)
    narrator, tracking = (
        ZeroShotNarrator(pictures=4, body=str(tmp_path)),
        generate([("walk", 9)])[0].three_points(),
    )
    assert narrator.predict(tracking, video=video(9), at=7.2).past_text == "past like []"
    assert asked == [[25, 40, 55, 70]] * 2
    with pytest.raises(KineLMError, match="--video"):
        narrator.predict(tracking)
    with pytest.raises(KineLMError, match="ends before"):
        narrator.predict(tracking, video=video(2))


def test_the_narrator_takes_examples_from_training_and_is_scored_on_text_alone(bench, asked, tmp_path):
    corpus = Corpus(tmp_path / "corpus", create=True)
    for clip in Corpus(bench.options.corpus).clips()[:2]:
        corpus.add(replace(clip.read(), streams={"frames": frame_stream(video(14), side=4)}))
    options = SimpleNamespace(shared=tmp_path, corpus=corpus.folder, work=tmp_path)
    configs = [*stacked(bench, ["comparisons/data", "comparisons/zero-shot"], tmp_path, options), QUIET[0]]
    assert main(["fit", *configs, QUIET[1]]) == 0 and not asked
    examples = kinelm.load(tmp_path / "zero-shot" / "last.ckpt").examples
    assert examples and set(examples) <= {
        kinelm.data.captions.mirrored(c.text) for c in corpus.clips("train")[0].captions
    } | {c.text for c in corpus.clips("train")[0].captions}
    assert main(["validate", *configs]) == 0 and asked[0] == list(range(5, 51, 5))
    scored = json.loads((tmp_path / "zero-shot" / "val.json").read_text())["metrics"]
    assert "text/past/ROUGE-L" in scored and not any("JPE" in key for key in scored)

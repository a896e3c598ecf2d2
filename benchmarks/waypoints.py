"""The ETH/UCY table: five folds, 8 steps observed and 12 predicted.

python benchmarks/waypoints.py train DATA [--folds F...] [--models M...]
python benchmarks/waypoints.py score DATA [--split val] [--out F]

DATA holds <fold>/{train,val,test}/*.txt. `points` is the waypoints recipe as it ships. `points-short` and `text`
share its stage 1 and a shorter stage 2, with the same steps and batches, and are scored on every fifth window.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean

import yaml
from reporting import finish, hardware

from kinelm.training.launch import launch
from kinelm.training.recipe import CONFIGS, run_recipe
from kinelm.training.runs import LAST

FOLDS = ("eth", "hotel", "univ", "zara1", "zara2")
MODELS = ("points", "points-short", "text")
RECIPE = CONFIGS / "waypoints"
SHORT_STEPS, SHORT_BATCH, SHORT_STRIDE = 400, 32, 5


def train(data, run, model, settings):
    run_recipe("waypoints", run, data, settings=settings, until="stage2" if model == "points" else "stage1")
    if model == "points" or (run / model / LAST).exists():
        return
    configs = [RECIPE / "stage2.yaml", *[RECIPE / "overrides" / "text.yaml"] * (model == "text")]
    arguments = {
        "model.init_from": json.dumps([str(run / "stage1" / LAST)]),
        "data.corpus": run / "corpus",
        "data.batch_size": SHORT_BATCH,
        "trainer.max_steps": SHORT_STEPS,
        "trainer.default_root_dir": run / model,
    }
    changes = [f"--{setting.removeprefix('all.')}" for setting in settings]
    launch(
        ["fit", *(f"--config={c}" for c in configs), *(f"--{k}={v}" for k, v in arguments.items()), *changes]
    )


def score(run, model, split):
    """A model's figures on one fold. Each is computed once, and read from its file after that."""
    trained = run / ("stage2" if model == "points" else model)
    if not (result := trained / "scores" / f"{split}.json").exists():
        arguments = {
            "config": RECIPE / "report.yaml",
            "model.init_from": json.dumps([str(trained / LAST)]),
            "data.corpus": run / "corpus",
            "data.stride": 1 if model == "points" else SHORT_STRIDE,
            "trainer.default_root_dir": result.parent,
        }
        launch([{"val": "validate"}.get(split, split), *(f"--{k}={v}" for k, v in arguments.items())])
    found, config = json.loads(result.read_bytes()), yaml.safe_load((trained / "config.yaml").read_bytes())
    figures = {k.removeprefix("paths/"): v for k, v in found["metrics"].items() if k.startswith("paths/")}
    budget = {
        "steps": config["trainer"]["max_steps"],
        "batch_size": config["data"]["init_args"]["batch_size"],
    }
    return figures, budget | {"seed": found["seed"], "model": found["model"]}


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=("train", "score"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=Path, default=Path("runs/eth-ucy"))
    parser.add_argument("--folds", nargs="+", choices=FOLDS, default=FOLDS)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--split", choices=("val", "test"), default="test")
    parser.add_argument("--set", action="append", default=[], metavar="all.KEY=VALUE", help="as in a recipe")
    parser.add_argument("--out", help="also write the JSON here")
    options = parser.parse_args(arguments)
    if options.action == "train":
        for fold in options.folds:
            for model in options.models:
                train(options.data / fold, options.runs / fold, model, options.set)
        return
    result = {"split": options.split, "hardware": hardware()}
    for model in options.models:
        folds = {fold: score(options.runs / fold, model, options.split) for fold in options.folds}
        rows = [figures for figures, _ in folds.values()]
        result[model] = {fold: figures | about for fold, (figures, about) in folds.items()}
        result[model]["mean"] = {key: fmean(row[key] for row in rows) for key in rows[0] if key != "windows"}
    finish(result, options.out)


if __name__ == "__main__":
    main()

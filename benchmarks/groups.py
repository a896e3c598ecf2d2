"""LLaMMo, LLaMo-CT and the ablations on composed groups: accuracy in all, by kind of question and by group size.

python benchmarks/groups.py accuracy --run runs/groups [--split test] [--out FILE]
python benchmarks/groups.py ablation --run runs/groups [--split test] [--out FILE]

`--run` is the folder of `kinelm recipe groups --until data`. A model that is not yet in `<run>/<table>/<name>/`
is trained there first. All models get the same batches. In `ablation` they also get the same number of steps.
`accuracy` has the recipe's own model, and the baseline trained for longer.
"""

import argparse
import math
from pathlib import Path

import torch
from reporting import finish, hardware

import kinelm
from kinelm.data.groups import GroupData
from kinelm.data.groups.batches import view_of
from kinelm.metrics.groups import AnswerAccuracy, answers
from kinelm.saving import read_checkpoint
from kinelm.training.launch import launch
from kinelm.training.recipe import CONFIGS

_PAPER_ROWS = ["llamo-ct", "selector-only", "selector-temporal", "no-talker", "llammo"]
#: Each table's models and their steps. A name other than llammo is a file in configs/groups/variants.
TABLES = {
    "ablation": dict.fromkeys([*_PAPER_ROWS, "no-pair-geometry", "no-motion"], 500),
    "accuracy": {"llammo": 700, "llamo-ct": 900},
}


def trained(name, folder, corpus, steps):
    begun = (folder / "last.ckpt").exists()
    if not begun or read_checkpoint(folder / "last.ckpt")["global_step"] != steps:
        files = ["stage1", *[f"variants/{name}"] * (name != "llammo")]
        settings = {
            "model.init_args.language_model.init_args.text_corpus": corpus / "text",
            "data.init_args.corpus": corpus,
            "trainer.default_root_dir": folder,
            "trainer.max_steps": steps,
            "trainer.limit_val_batches": 0,
        } | ({"ckpt_path": "last"} if begun else {})
        configs = [f"--config={CONFIGS / 'groups' / file}.yaml" for file in files]
        launch(["fit", *configs, *(f"--{key}={value}" for key, value in settings.items())])
    return kinelm.load(folder / "last.ckpt")


@torch.inference_mode()
def score(model, data, split):
    data.view, metric = view_of(model), AnswerAccuracy()
    for batch in data.batches(split):
        metric.update(answers(model, batch), batch.values)
    found = {key.removeprefix("groups/"): value for key, value in metric.compute().items()}
    margin = 1.96 * math.sqrt(found["accuracy"] * (1 - found["accuracy"]) / found["questions"])
    return found | {
        "margin_95": margin,
        "encoder_weights": sum(p.numel() for p in model.encoders.parameters()),
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=TABLES)
    parser.add_argument("--run", type=Path, required=True)
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--steps", type=int, help="default: the table's own")
    parser.add_argument("--models", nargs="+", help="default: the table's own")
    parser.add_argument("--out")
    options = parser.parse_args(arguments)
    table, corpus, rows = TABLES[options.table], options.run / "corpus", {}
    data = GroupData(str(corpus), 128)
    for name in options.models or table:
        steps = options.steps or table.get(name, min(table.values()))
        model = trained(name, options.run / options.table / name, corpus, steps)
        data.motion = name != "no-motion"
        rows[name] = {"steps": steps} | score(model, data, options.split)
    data_sets = {split: data.summary(split) for split in ("train", options.split)}
    finish({"split": options.split, "models": rows, "data": data_sets, "hardware": hardware()}, options.out)


if __name__ == "__main__":
    main()

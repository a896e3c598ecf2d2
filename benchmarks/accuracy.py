"""Trains and scores the methods of docs/comparisons.md, and writes that page's tables.

python benchmarks/accuracy.py --minutes 10 [--only NAME...] [--do train score long] [--hdm05 DIR] [--nymeria DIR]

Whatever has finished is kept in --work, so the same command carries on after a kill. To run a row again, delete
its folders there.
"""

import argparse
import json
import re
import sys
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import accuracy_elsewhere as elsewhere
import accuracy_tables as tables
import torch
from accuracy_rows import FORECAST, ROWS, TRACKING
from accuracy_scoring import Scoring
from accuracy_training import config, finished, read, train, write
from filelock import FileLock

import kinelm
from kinelm.cli import explanation
from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.training.evaluation import fingerprint
from kinelm.training.runs import LAST

ROOT = Path(__file__).parents[1]
#: These rows, where they are trained, stand beside the bundled model on HDM05.
_REFERENCES = ("mean-pose", "recurrent", "nearest")


def parse(arguments):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add, phases = parser.add_argument, ("train", "score", "long")
    add("--minutes", type=float, help="each method's training budget, in CPU or GPU time")
    add(
        "--only",
        nargs="*",
        choices=ROWS,
        default=list(ROWS),
        metavar="NAME",
        help=f"rows, in order: {' '.join(ROWS)}",
    )
    add(
        "--do",
        nargs="*",
        choices=phases,
        default=phases,
        help="for each row; with none, only the tables are written",
    )
    add(
        "--shared",
        type=Path,
        default=Path("runs/small"),
        help="a small recipe's folder, finished up to Stage I",
    )
    add("--corpus", type=Path, help="default: the one in --shared")
    add("--work", type=Path, default=Path("runs/comparisons"), help="where checkpoints and scores are kept")
    add("--split", choices=("val", "test"), default="test")
    add("--seed", type=int, default=0)
    add("--device", choices=("cpu", "cuda"), default="cuda" if torch.cuda.is_available() else "cpu")
    add(
        "--sentence-model",
        default="sentence-transformers/all-MiniLM-L6-v2",
        help="for SBERT; '' leaves it out",
    )
    add("--model", help="scored on the next two; default: the bundled model")
    add("--hdm05", type=Path, help="a folder of HDM05's BVH files, with their index.csv")
    add("--nymeria", type=Path, help="a folder of the Ego3DLM authors' clips")
    add("--results", type=Path, default=ROOT / "benchmarks" / "results" / "accuracy.json")
    add("--page", type=Path, default=ROOT / "docs" / "comparisons.md", help="its tables are rewritten")
    options = parser.parse_args(arguments)
    if options.minutes is not None and not 0 < options.minutes < float("inf"):
        parser.error("--minutes must be above zero")
    options.corpus = options.corpus or options.shared / "corpus"
    return options


class Comparison:
    def __init__(self, options):
        self.options, self.scoring = options, Scoring(options)
        filmed = any("frames" in clip.streams for clip in self.scoring.clips)
        self.absent = {} if filmed else {"zero-shot": "the corpus holds no video frames"}

    def run(self, name):
        row, options = ROWS[name], self.options
        if reason := row.absent or self.absent.get(name):
            return print(f"{name}: does not apply, since {reason}")
        for stage in row.stages if "train" in options.do else ():
            train(stage, options)
        if not self.trained(name):
            return print(f"{name}: not trained") if options.do else None
        for phase, score in (("score", self.scoring.windows), ("long", partial(self.long, name))):
            if phase in options.do and self.scores(name, phase) is None:
                print(f"{name}: {phase}", flush=True)
                scores = score(self.model(name), without=row.without)
                write(self.place(name, phase), scores | {"of": self.origin(name)})
                self.publish()

    def long(self, name, model, without):
        short = self.scores(name, "score") or self.scoring.windows(model, without=without)
        return self.scoring.long(model, without) if _runs_on(short) else {"values": {}, "totals": {}}

    def elsewhere(self):
        options = self.options
        model = kinelm.load(options.model).to(options.device)
        origin = {"model": fingerprint(model), "seed": options.seed}
        if options.hdm05:
            for name in ("bundled", *filter(self.trained, _REFERENCES)):
                of = origin if name == "bundled" else self.origin(name)
                if (read(path := self.place(name, "hdm05")) or {}).get("of") != of:
                    print(f"{name}: HDM05", flush=True)
                    scores = elsewhere.hdm05(model if name == "bundled" else self.model(name), self.scoring)
                    write(path, scores | {"of": of})
        if options.nymeria and (read(path := self.place("bundled", "nymeria")) or {}).get("of") != origin:
            print("bundled: Nymeria", flush=True)
            write(path, {"methods": elsewhere.nymeria(model, options), "of": origin})

    def trained(self, name):
        return bool(ROWS[name].stages) and all(finished(stage, self.options) for stage in ROWS[name].stages)

    def model(self, name):
        row, options = ROWS[name], self.options
        if row.joined is None:
            return kinelm.load(options.work / row.stages[-1] / LAST).to(options.device)
        part = config(row.joined, options)["model"]
        return resolve_name(part["class_path"])(**part["init_args"]).eval().to(options.device)

    def origin(self, name):
        row = ROWS[name]
        stages = {stage: finished(stage, self.options) for stage in row.stages}
        joined = {"joined": config(row.joined, self.options)["model"]} if row.joined else {}
        return {"settings": self.scoring.settings, "stages": stages, **joined}

    def place(self, name, phase):
        split = f"-{self.options.split}" * (phase in ("score", "long"))
        return self.options.work / "scores" / f"{name}.{phase}{split}.json"

    def scores(self, name, phase):
        """What was saved, unless the row has been trained anew or is to be scored in another way."""
        found = read(self.place(name, phase))
        return found if found and found["of"] == self.origin(name) else None

    def publish(self):
        options = self.options
        options.work.mkdir(parents=True, exist_ok=True)
        with FileLock(options.work / "tables.lock"):
            # The page is made from the rounded result, so that the two agree.
            result = json.loads(json.dumps(self.result()), parse_float=lambda text: round(float(text), 4))
            page = tables.rewritten(options.page.read_text(encoding="utf-8"), result)
            compact = re.sub(
                r"\[[^][{}\"]*\]", lambda m: json.dumps(json.loads(m[0])), json.dumps(result, indent=1)
            )
            for path, text in ((options.results, compact + "\n"), (options.page, page)):
                with staged(path) as scratch:
                    scratch.write_text(text, encoding="utf-8")

    def result(self):
        scores, rows = {}, {}
        for name in ROWS:
            if short := self.scores(name, "score"):
                long = self.scores(name, "long")
                scores[name] = {part: short[part] | (long or short)[part] for part in ("values", "totals")}
                rows[name] = {
                    "inputs": short["inputs"],
                    "stages": short["of"]["stages"],
                    "long_scored": long is not None or not _runs_on(short),
                    "figures": tables.figures(scores[name]),
                }
        hdm05 = {"bundled": read(self.place("bundled", "hdm05"))} | {
            n: self.scores(n, "hdm05") for n in _REFERENCES
        }
        nymeria = read(self.place("bundled", "nymeria"))
        return {
            "split": self.options.split,
            "settings": self.scoring.settings,
            "figure": ["value", "95% low", "95% high", "trials"],
            "rows": rows,
            "absent": self.absent,
            "differences": tables.differences(scores),
            "bundled": {
                name: found["of"]
                for name, found in (("hdm05", hdm05["bundled"]), ("nymeria", nymeria))
                if found
            },
            "hdm05": {name: tables.figures(found) for name, found in hdm05.items() if found},
            "nymeria": tables.nymeria_figures(nymeria["methods"]) if nymeria else {},
        }


def _runs_on(scores):
    """Whether a row has a long forecast. One from the true past has no recording to start from."""
    return {FORECAST, TRACKING} <= scores["values"].keys()


def main(arguments=None):
    options = parse(arguments)
    try:
        if not (options.shared / "judge" / LAST).exists():
            raise KineLMError(
                f"{options.shared} has no trained judge. Run `kinelm recipe small --data DIR --out "
                f"{options.shared} --until stage1` first, or give --shared."
            )
        comparison = Comparison(options)
        for name in options.only:
            comparison.run(name)
        if options.hdm05 or options.nymeria:
            comparison.elsewhere()
        if options.do != ["train"]:
            comparison.publish()
    except Exception as error:
        if (message := explanation(error)) is None:
            raise
        sys.exit(f"accuracy.py: {message}")


if __name__ == "__main__":
    main()

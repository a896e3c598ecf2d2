"""Time and memory of each everyday job, at its usual size and at ten times that. All inputs are generated.

python benchmarks/scaling.py [--out FILE] [JOB...]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from reporting import finish, hardware

import kinelm
from kinelm.data import WindowData
from kinelm.data.generated import ACTIONS, generate, generate_corpus
from kinelm.io.bvh import write_bvh
from kinelm.io.tracking import write_tracking
from kinelm.metrics import MotionTextEvaluator, Report
from kinelm.records import Tracking
from kinelm.records.windows import Outputs

# A child's peak memory starts from its parent's, so a small process stands in between.
_MEASURED = """
import os, sys
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, *sys.argv[1:]]), 0)
print(usage.ru_maxrss)
sys.exit(status > 0)
"""


def command(*arguments):
    began = time.perf_counter()
    call = [sys.executable, "-c", _MEASURED, "-m", "kinelm", *map(str, arguments)]
    output = subprocess.run(call, check=True, stdout=subprocess.PIPE, text=True).stdout
    peak = int(output.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)
    return {"seconds": time.perf_counter() - began, "peak_mb": peak}


def timed(work):
    began = time.perf_counter()
    work()
    return {"seconds": time.perf_counter() - began}


def motion(seconds, seed=0):
    return generate([(name, 5) for name in np.random.default_rng(seed).choice(list(ACTIONS), seconds // 5)])[
        0
    ]


def run(folder, times):
    """`kinelm run` on 6 minutes at 90 Hz."""
    tracking = motion(360 * times).three_points()
    clock = np.arange(0, tracking.time[-1], 1 / 90)
    write_tracking(Tracking(clock, *tracking.sample(clock)), folder / "long.csv")
    result = command("run", folder / "long.csv", "--out", folder / "out")
    return result | {"times_faster_than_it_lasts": 360 * times / result["seconds"]}


def prepare(folder, times):
    """`kinelm prepare bvh` on 50 files of 15 seconds."""
    write_bvh(motion(15), folder / "bvh" / "0.bvh")
    for number in range(1, 50 * times):
        os.link(folder / "bvh" / "0.bvh", folder / "bvh" / f"{number}.bvh")
    return command("prepare", "bvh", folder / "bvh", "--out", folder / "corpus")


def loader(folder, times):
    """1,600 training windows from a corpus of 100 clips."""
    generate_corpus(folder, 100 * times)

    def work():
        batches = WindowData(str(folder), batch_size=32).batches("train", training=True)
        for number in range(50):
            batches[number]

    return timed(work)


def tokenizer(folder, times):
    """The bundled tokenizer there and back on 100 windows."""
    model, features = kinelm.load(part="tokenizer"), torch.randn(100 * times, 52, 279)
    with torch.no_grad():
        return timed(lambda: model.decode(model.encode(features)))


def metrics(folder, times):
    """Every metric but SBERT on 160 windows."""
    generate_corpus(folder, 5)
    truth = WindowData(str(folder), batch_size=16, stride=0.5).batches("train")[0].truth
    futures = truth.future_joints[:, None] + 0.1 * torch.randn(16, 3, 1, 1, 3)
    outputs = Outputs(
        truth.past_joints,
        truth.past_rotations,
        futures,
        ["a person walks"] * 16,
        [["a person turns"] * 3] * 16,
    )
    report = Report(MotionTextEvaluator())
    report.update(outputs, truth)

    def work():
        for _ in range(10 * times):
            truth.ids = truth.ids + 16
            report.update(outputs, truth)
        report.compute()

    return timed(work)


def main():
    jobs = {job.__name__: job for job in (prepare, loader, tokenizer, metrics, run)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(jobs))
    parser.add_argument("--out")
    options = parser.parse_args()
    result = {"hardware": hardware(), "help": command("--help")}
    for name in options.jobs or jobs:
        result[name] = {"usual size": jobs[name].__doc__}
        for label, times in (("usual", 1), ("ten times", 10)):
            with tempfile.TemporaryDirectory() as folder:
                result[name][label] = jobs[name](Path(folder), times)
        print(name, result[name], file=sys.stderr)
    finish(result, options.out)


if __name__ == "__main__":
    main()

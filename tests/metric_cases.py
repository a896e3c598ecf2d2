"""Generated outputs for the tests of metrics, and the worker of the two-process test."""

import json
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import torch

from kinelm.metrics import MotionTextEvaluator, Report
from kinelm.records.windows import Outputs, take
from kinelm.rewards.testing import sample_truth


def small_evaluator():
    torch.manual_seed(0)
    return MotionTextEvaluator(width=16, embedding_dim=4, buckets=256).eval()


def case(windows=7):
    """Imperfect outputs of every kind, with three modes, and their truth."""
    truth, generator = sample_truth(windows), torch.Generator().manual_seed(1)
    other = sample_truth(windows, seed=5)
    drift = torch.randn(windows, 3, 1, 1, 3, generator=generator) * torch.linspace(0, 0.4, 50)[:, None, None]
    texts = ["a person walks forward slowly", "A person turns to the right.", ""]
    outputs = Outputs(
        past_joints=other.past_joints,
        past_rotations=other.past_rotations,
        future_joints=other.future_joints[:, None] + drift,
        past_text=[texts[row % 3] for row in range(windows)],
        future_text=[[texts[row % 2], "x", "y"] for row in range(windows)],
        spatial=[truth.spatial[0]] * windows,
        malformed=torch.rand(windows, 3, generator=generator) < 0.3,
    )
    return outputs, truth


def evaluate(outputs, truth, batches=None, report=None):
    report = report or Report(small_evaluator())
    for rows in [list(range(len(truth.ids)))] if batches is None else batches:
        report.update(take(outputs, rows), take(truth, rows))
    return report.compute()


def score(metric, outputs, truth):
    metric.update(outputs, truth)
    return {key.rpartition("/")[2]: value for key, value in metric.compute().items()}


def moved(record, device):
    return replace(record, **{k: v.to(device) for k, v in vars(record).items() if torch.is_tensor(v)})


#: Batches by rank: as a distributed sampler deals seven windows, with a rank that has no text, and none.
DEALS = [
    ([[0, 2], [4, 6]], [[1, 3], [5, 0]]),
    ([[0, 1, 3, 4, 5]], [[2], [6]]),
    ([], [[6, 5, 4, 3, 2, 1, 0]]),
]

if __name__ == "__main__":
    rank, folder = int(sys.argv[1]), Path(sys.argv[2])
    torch.distributed.init_process_group(
        "gloo", f"file://{folder}/store", timeout=timedelta(minutes=5), rank=rank, world_size=2
    )
    shared, results = Report(small_evaluator()), []
    for deal in DEALS:
        results.append(evaluate(*case(), deal[rank], shared))
        shared.reset()
    (folder / f"{rank}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()

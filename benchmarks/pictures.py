"""The model card's pictures: val windows at chosen ranks of tracking error, so that none is picked by eye.

python benchmarks/pictures.py CORPUS [--model DIR] [--out docs]
"""

import argparse
from pathlib import Path

import torch

import kinelm
from kinelm.data import WindowData
from kinelm.geometry.skeleton import COMMON
from kinelm.metrics import plot_windows
from kinelm.records.windows import take

#: By picture, the quantiles of error that it shows.
RANKS = {"typical": (0.1, 0.3, 0.5), "failures": (0.8, 0.92, 1.0)}


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--model")
    parser.add_argument("--out", type=Path, default=Path("docs"))
    options = parser.parse_args()
    batches = WindowData(options.corpus, batch_size=10_000, stride=4).batches("val")
    batch, model = batches[0], kinelm.load(options.model)
    outputs, truth = model.outputs(batch), batch.truth
    apart = (outputs.past_joints - truth.past_joints)[:, :, COMMON].norm(dim=-1).mean(-1)
    errors = (apart * truth.past_mask).sum(1) / truth.past_mask.sum(1)
    for name, quantiles in RANKS.items():
        rows = [int(errors.argsort()[round(quantile * (len(errors) - 1))]) for quantile in quantiles]
        plot_windows(take(outputs, rows), take(truth, rows), options.out / f"model-{name}.png")
        for row in rows:
            print(name, batches.clips[batches.windows[row][0]].name, f"{1000 * errors[row]:.0f} mm")


if __name__ == "__main__":
    main()

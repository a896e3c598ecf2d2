"""A model's sentences beside two references, on the same windows of a corpus.

python benchmarks/narration.py CORPUS --judge CKPT --nearest CKPT [--split val] [--model DIR] [--out FILE]

The past is set against the caption of the nearest training window, and the future against a copy of the
model's own past narration. `--nearest` is a fitted `kinelm.baselines.NearestNeighbour`.
"""

import argparse
from collections import defaultdict

import numpy as np
import torch
from reporting import finish

import kinelm
from kinelm.data import WindowData
from kinelm.metrics.segments import Segment
from kinelm.metrics.text import SentenceSimilarity
from kinelm.training.evaluation import fingerprint

POOL = 32


def sentences(model, nearest, batch):
    """By part and method, a sentence for each window."""
    ours, found = model.outputs(batch), {}
    voters = nearest.voters
    for name, nearest.voters in (("nearest", 1), ("nearest_vote", voters)):
        found[name] = nearest.outputs(batch, modes=0).past_text
    future = {"model": [texts[0] for texts in ours.future_text], "copy_of_past": ours.past_text}
    return ours, {"past": {"model": ours.past_text, **found}, "future": future}


def r_precision(texts, motions, top):
    """Each text's chance that its own motion is among the `top` nearest of a random pool. Ties count against it."""
    from scipy.stats import hypergeom

    apart = torch.cdist(texts.double(), motions.double())
    nearer = (apart <= apart.diagonal()[:, None]).sum(1).numpy() - 1
    return hypergeom.cdf(top - 1, len(texts) - 1, nearer, min(POOL, len(texts)) - 1)


def interval(differences, trials):
    """The 95% interval of a mean difference, by resampling trials."""
    _, index, counts = np.unique(trials, return_inverse=True, return_counts=True)
    draws = np.random.default_rng(0).integers(len(counts), size=(2000, len(counts)))
    return np.percentile(np.bincount(index, differences)[draws].sum(1) / counts[draws].sum(1), [2.5, 97.5])


@torch.no_grad()
def score(model, nearest, judge, similarity, batches):
    rows = defaultdict(lambda: defaultdict(list))
    for batch in batches:
        outputs, said = sentences(model, nearest, batch)
        for part, methods in said.items():
            segment = Segment.of(outputs, batch.truth, part)
            motions = judge.embed_motion(segment.true_joints, segment.mask)
            for row in (row for row, references in enumerate(segment.references) if references):
                rows[part]["trials"].append(batches.windows[batch.truth.ids[row]][0])
                rows[part]["motions"].append(motions[row])
                rows[part]["references"].append(segment.references[row])
                for method, texts in methods.items():
                    rows[part][method].append(texts[row])
    result = {}
    for part, columns in rows.items():
        trials, motions, references = (columns.pop(name) for name in ("trials", "motions", "references"))
        scores = {
            method: {"SBERT": similarity(texts, references).numpy()}
            | {f"R@{top}": r_precision(judge.embed_text(texts), torch.stack(motions), top) for top in (1, 3)}
            for method, texts in columns.items()
        }
        result[part] = {"windows": len(trials), "trials": len(set(trials))}
        for method, values in scores.items():
            result[part][method] = {name: float(each.mean()) for name, each in values.items()}
            for name, each in values.items() if method != "model" else ():
                lead = interval(scores["model"][name] - each, trials)
                result[part][method][f"model's lead in {name}, 95%"] = lead.tolist()
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--judge", required=True)
    parser.add_argument("--nearest", required=True)
    parser.add_argument("--split", default="val", choices=("val", "test"))
    parser.add_argument("--model")
    parser.add_argument("--out")
    options = parser.parse_args()
    model, nearest, judge = map(kinelm.load, (options.model, options.nearest, options.judge))
    similarity = SentenceSimilarity("sentence-transformers/all-MiniLM-L6-v2")
    result = score(model, nearest, judge, similarity, WindowData(options.corpus).batches(options.split))
    finish({"split": options.split, "model": fingerprint(model), "pool": POOL, **result}, options.out)


if __name__ == "__main__":
    main()

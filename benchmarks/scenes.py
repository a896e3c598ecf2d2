"""Whether a model uses the scene: its generated spatial answers, and how often its futures hit furniture.

python benchmarks/scenes.py CORPUS [--split val] [--clips NYMERIA_CLIPS] [--model DIR] [--out FILE]

The corpus has generated rooms. Each folder in NYMERIA_CLIPS has a real scan, scene.ply, and joints, motion.npz.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import torch
from reporting import finish

import kinelm
from kinelm.data import WindowData
from kinelm.geometry.skeleton import TRACKED
from kinelm.metrics.functional.physics import collision
from kinelm.records import Tracking
from kinelm.records.scene import SIDES
from kinelm.records.windows import Batch
from kinelm.training.evaluation import fingerprint


def accuracy(said, true):
    """Means over the seven answers, as `validate` scores them."""
    found = []
    for guesses, answers in zip(
        *(np.array([[*s.clearance, *s.blocked, s.best] for s in side]).T for side in (said, true)),
        strict=True,
    ):
        labels, counts = np.unique(answers, return_counts=True)
        recalls = [np.mean(guesses[answers == label] == label) for label in labels]
        found.append(
            [np.mean(recalls), 1 / len(labels), np.mean(guesses == answers), counts.max() / len(answers)]
        )
    assert len(found) == 2 * len(SIDES) + 1
    names = ("balanced", "commonest_balanced", "accuracy", "commonest")
    return dict(zip(names, np.mean(found, 0).tolist(), strict=True)) | {"windows": len(true)}


def generated_rooms(model, corpus, split):
    data = WindowData(corpus, batch_size=16)
    data.scene_view = model.scene_view
    said, true, hits = [], [], {"with_scene": [], "with_scene_without_avoidance": [], "without_scene": []}
    for batch in data.batches(split):
        seeds, obstacles = batch.truth.ids.tolist(), batch.truth.obstacles
        blind = {"tracking": batch.inputs["tracking"]}
        for name, inputs, avoided in zip(
            hits, (batch.inputs, batch.inputs, blind), (obstacles, None, None), strict=True
        ):
            outputs = model.decode_windows(Batch(inputs), seeds, 3, avoided).outputs()
            every = torch.ones(outputs.future_joints.shape[:3], dtype=torch.bool)
            hits[name].append(collision(outputs.future_joints, every, obstacles))
            if name == "with_scene":
                said, true = said + outputs.spatial, true + batch.truth.spatial
    shares = {name: torch.cat(rows) for name, rows in hits.items()}
    return {
        "spatial": accuracy(said, true),
        "futures_that_collide": {name: (share > 0).float().mean().item() for name, share in shares.items()},
        "frames_that_collide": {name: share.mean().item() for name, share in shares.items()},
    }


def real_scans(model, folder):
    said, true = [], []
    for clip in sorted(path.parent for path in folder.rglob("scene.ply")):
        points, scene = (
            np.load(clip / "motion.npz")["past"][:, TRACKED],
            kinelm.read_scene(clip / "scene.ply"),
        )
        tracking = Tracking(np.arange(len(points)) / 10, points, np.full((len(points), 3, 4), np.nan))
        for now in tracking.time[[14, 29, -1]]:
            for answers, exact in ((said, False), (true, True)):
                answers.append(
                    model.predict(tracking.until(now), scene, modes=1, exact_spatial=exact).spatial
                )
    return accuracy(said, true)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--split", default="val", choices=("val", "test"))
    parser.add_argument("--clips", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--out")
    options = parser.parse_args()
    model = kinelm.load(options.model)
    model.sentences = 0  # No text is read, and one is quicker than many.
    result = {
        "split": options.split,
        "model": fingerprint(model),
        "generated_rooms": generated_rooms(model, options.corpus, options.split),
    }
    if options.clips:
        warnings.simplefilter("ignore")
        model.candidates = 0  # Only the spatial answer is read, and it comes before the futures.
        result["real_scans"] = real_scans(model, options.clips)
    finish(result, options.out)


if __name__ == "__main__":
    main()

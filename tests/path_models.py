"""Small untrained forecasters, and paths for them."""

import numpy as np
import torch
from tiny_models import BACKBONES

from kinelm.data.paths.corpus import write_corpus
from kinelm.data.paths.generated import generate_crowd
from kinelm.data.paths.tracks import resample
from kinelm.encoders.neighbours import NeighbourEncoder
from kinelm.encoders.points import PointDecoder, PointEncoder
from kinelm.language import CausalLM
from kinelm.models import MotionLM

PROMPT = "Each <point> is a place. {neighbours}{history:points} to {goal:points} in {steps:text}"
DESTINATION = {"points": "destination", "sampled": True}
WAYPOINTS = {"points": "waypoints", "max_points": 12, "towards": "destination", "drift": 0.1}
ANSWER = [" Then", DESTINATION, "<point_start>", WAYPOINTS, "<point_end>"]


def forecaster(backbone="qwen2", answer=ANSWER, prompt=PROMPT, **settings):
    torch.manual_seed(0)
    parts = {
        "language_model": CausalLM(config=BACKBONES[backbone]),
        "encoders": {
            "points": lambda width: PointEncoder(width, 8, context=3, gain=1.0),
            "neighbours": NeighbourEncoder,
        },
        "decoders": {
            "destination": lambda width: PointDecoder(width, proposals=5, scale=4.0, gain=1.0),
            "waypoints": lambda width: PointDecoder(width, gain=1.0),
        },
        "tasks": {"forecast": {"prompt": prompt, "answer": answer}},
    }
    return MotionLM(**parts | settings).eval()


def crowd_corpus(folder):
    scenes = {
        split: {"crowd": resample(generate_crowd(n), 0.4, 0)} for n, split in enumerate(("train", "val"))
    }
    write_corpus(folder, scenes, 0.4)
    return str(folder)


def write_tum(path, seconds=30, rate=10):
    """A robot that drives at 1 m/s to the left around a circle of 3 m."""
    time = np.arange(seconds * rate + 1) / rate
    zero = 0 * time
    columns = [1.7e9 + time, 3 * np.sin(time / 3), 3 - 3 * np.cos(time / 3), zero, zero, zero]
    np.savetxt(path, np.stack([*columns, np.sin(time / 6), np.cos(time / 6)], 1), "%.4f", header="a robot")
    return path

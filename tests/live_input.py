"""Samples for streams, and a model whose forecasts a test controls."""

import json
import threading
from functools import cache

import numpy as np

import kinelm
from kinelm.data.generated import generate


@cache
def bundled():
    return kinelm.load()


def samples(script=(("walk", 2),), rate=90):
    """Times, positions and quaternions of generated motion."""
    tracking = generate(script)[0].three_points()
    time = np.arange(round(tracking.time[-1] * rate) + 1) / rate
    return time, *tracking.sample(time)


def as_lines(time, positions, rotations):
    poses = np.concatenate([positions, rotations], -1).tolist()
    keys = ("head", "left", "right")
    return [
        json.dumps({"time": now, **dict(zip(keys, pose, strict=True))}).encode()
        for now, pose in zip(time.tolist(), poses, strict=True)
    ]


class Gated:
    """A model that waits for `gate` before each forecast, and keeps the batches that it was given."""

    def __init__(self, model, error=None):
        self.model, self.error, self.batches = model, error, []
        self.entered, self.gate = threading.Event(), threading.Event()

    def __getattr__(self, name):
        return getattr(self.model, name)

    def decode_windows(self, batch, *arguments, **options):
        self.batches.append(batch)
        self.entered.set()
        assert self.gate.wait(120)
        if self.error and len(self.batches) == 1:
            raise self.error
        return self.model.decode_windows(batch, *arguments, **options)

"""Decoded futures as motions in the world, of any length."""

from dataclasses import replace

import numpy as np
import torch

from kinelm.geometry.placement import Body
from kinelm.geometry.rotations import from_quaternions, to_quaternions
from kinelm.geometry.timing import FPS, PADDED_SPAN, SPAN
from kinelm.inference.decoded import Decoded, future_of
from kinelm.inference.windowing import Windowing
from kinelm.records import Motion

#: Past five seconds, a future goes on with the likeliest of this many. One alone would hedge between them.
_ONWARD_MODES = 3


def forecast(windowing: Windowing, past: Motion, decoded: Decoded, horizon: float) -> list[Motion]:
    """The futures of one window, whose past is at 10 fps, cut or lengthened to `horizon` seconds."""
    futures, frames = _placed(past, decoded), round(horizon * FPS)
    for mode, future in enumerate(futures):
        # Modes without probabilities are rules or draws, and each keeps to its own.
        modes, taken = (len(futures), mode) if decoded.probabilities is None else (_ONWARD_MODES, 0)
        while len(future.time) < frames:
            recent = _joined([past, future], slice(-PADDED_SPAN, None))
            future = _joined([future, _onward(windowing, recent, past.time[-1], modes)[taken]], slice(None))
        futures[mode] = _joined([future], slice(frames))
    return futures


def _onward(windowing: Windowing, recent: Motion, observed: float, modes: int) -> list[Motion]:
    """What may follow 52 frames of a forecast, whose own head and wrists stand in for the trackers."""
    points = recent.three_points()
    windows = windowing.cut(points.positions[None], points.rotations[None], recent.time[-1:], observed)
    # Nobody reads these windows' texts, which would take as long to write as their motion.
    windows.batch.values |= {"past_text": [None], "future_text": [None]}
    return _placed(recent, windowing.decode(windows, modes))


def _placed(past: Motion, decoded: Decoded) -> list[Motion]:
    """The first window's futures, five seconds each, continuing a past at 10 fps."""
    if decoded.futures is None:
        return []
    origin, features = past.root[-1] * (1, 1, 0), decoded.futures[0].cpu()
    root, rotations, offsets = (
        torch.tensor(array, dtype=torch.float32).expand(len(features), *array.shape)
        for array in (past.root - origin, past.rotations, past.offsets)
    )
    futures = future_of(Body(root, from_quaternions(rotations), offsets), features, decoded.planted)
    time = past.time[-1] + np.arange(1, SPAN + 1) / FPS
    return [
        replace(
            past, time=time, root=path[:SPAN].numpy() + origin, rotations=to_quaternions(local[:SPAN]).numpy()
        )
        for path, local in zip(futures.root, futures.local, strict=True)
    ]


def _joined(parts: list[Motion], frames: slice) -> Motion:
    arrays = zip(*((part.time, part.root, part.rotations) for part in parts), strict=True)
    time, root, rotations = (np.concatenate(pieces)[frames] for pieces in arrays)
    return replace(parts[0], time=time, root=root, rotations=rotations)

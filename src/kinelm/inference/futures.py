"""Decoded futures as motions in the world, of any length."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from kinelm.geometry.placement import Body
from kinelm.geometry.rotations import from_quaternions, to_quaternions
from kinelm.geometry.timing import FPS, PADDED_SPAN, SPAN
from kinelm.inference.decoded import Decoded, future_of
from kinelm.records import Motion


def futures_of(past: Motion, decoded: Decoded) -> list[Motion]:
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


def carried_on(past: Motion, future: Motion, horizon: float, further: Callable[[Motion], Motion]) -> Motion:
    """A future cut or lengthened to `horizon` seconds. `further` gives what follows a window's frames."""
    frames = round(horizon * FPS)
    while len(future.time) < frames:
        future = _joined([future, further(_joined([past, future], slice(-PADDED_SPAN, None)))], slice(None))
    return _joined([future], slice(frames))


def _joined(parts: list[Motion], frames: slice) -> Motion:
    names = ("time", "root", "rotations")
    return replace(
        parts[0], **{n: np.concatenate([getattr(part, n) for part in parts])[frames] for n in names}
    )

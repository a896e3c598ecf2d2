"""One HTML file with everything in it: thinned motion and room, the texts, and the script that draws them."""

import base64
import html
import json
import math
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.geometry import skeleton
from kinelm.records import Caption, Motion, Scene, Tracking

#: Most frames per second of a track, and most frames: an hour is kept at the model's own 10 a second.
MAX_RATE, MAX_FRAMES = 30, 36_001
#: Most points of the room, and the metres from the wearer's path within which they are taken.
MAX_POINTS, REACH = 150_000, 12.0
#: The 16-bit value of a point that is not tracked.
_ABSENT = -32768


def write_page(
    path: str | Path,
    *,
    motion: Motion,
    futures: list[Motion],
    tracking: Tracking,
    scene: Scene | None = None,
    truth: Motion | None = None,
    timeline: list[Caption],
    future_text: list[str],
    title: str,
) -> None:
    """Write a page that plays `motion`, then its `futures`. It needs no server, network or GPU.

    Everything is in the library's frame and on one clock. `truth` is drawn for as long as it lasts,
    `timeline` narrates the motion, and `future_text` has a sentence for each future.
    """
    bodies = [motion, *futures, *([truth] if truth else [])]
    if not all(len(m.time) and np.isfinite(m.root).all() and np.isfinite(m.rotations).all() for m in bodies):
        raise KineLMError(f"{path}: a motion is empty or holds values that are not finite.")
    start, now = float(motion.time[0]), float(motion.time[-1])
    end = max([now, *(float(future.time[-1]) for future in futures)])
    origin = motion.root[0] * (1, 1, 0)

    def body(whole: Motion) -> dict[str, Any] | None:
        first, last = max(whole.time[0], start), min(whole.time[-1], end)
        if first > last:
            return None
        thin = whole.sample(even_times(whole.time, first, last))
        return track(thin.time - start, thin.root - origin, thin.joints - thin.root[:, None])

    worn = motion.sample(even_times(tracking.time, start, now))
    data = {
        "clock": start,
        "now": now - start,
        "end": end - start,
        "parents": skeleton.PARENTS,
        "body": body(motion),
        "truth": truth and body(truth),
        "futures": [body(future) for future in futures],
        "trackers": track(worn.time - start, worn.root - origin, _trackers(tracking, worn)),
        "room": scene and _room(scene, np.concatenate([worn.root, *(f.root for f in futures)]), origin),
        "timeline": sorted((float(c.start - start), float(c.end - start), c.text) for c in timeline),
        "futureText": future_text,
    }
    fill(path, "player", title, data)


def fill(path: str | Path, kind: str, title: str, data: dict[str, Any]) -> None:
    """Write a page whose side panel is `<kind>.html`, and whose data `<kind>.js` draws."""

    def asset(name: str) -> str:
        return (files("kinelm.viewer") / name).read_text(encoding="utf-8")

    page = Template(asset("page.html")).substitute(
        title=html.escape(title),
        panel=asset(f"{kind}.html"),
        data=json.dumps(data).replace("<", "\\u003c"),
        script="\n".join(map(asset, ("stage.js", "playback.js", f"{kind}.js"))),
    )
    with staged(Path(path)) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")


def even_times(own: np.ndarray, first: float, last: float) -> np.ndarray:
    """Even times from `first` to `last`, no denser than a track's `own` or than the limits."""
    within = int(np.count_nonzero((own >= first) & (own <= last)))
    return np.linspace(first, last, min(max(within, 2), math.ceil((last - first) * MAX_RATE) + 1, MAX_FRAMES))


def _trackers(tracking: Tracking, body: Motion) -> np.ndarray:
    """(T, 4, 3) from the pelvis: head, wrists, and a point ahead of the face."""
    positions, rotations = tracking.sample(body.time)
    turned = np.linalg.norm(rotations[:, 0], axis=-1) > 0
    ahead = np.full((len(turned), 3), np.nan)
    if turned.any():
        ahead[turned] = positions[turned, 0] + Rotation.from_quat(rotations[turned, 0]).apply([0.3, 0, 0])
    return np.concatenate([positions, ahead[:, None]], 1) - body.root[:, None]


def track(time: np.ndarray, anchors: np.ndarray, offsets: np.ndarray) -> dict[str, Any]:
    """Points as 16-bit millimetres from a 32-bit anchor, which stays exact however far the wearer goes."""
    millimetres = (offsets * 1000).round()
    present = (np.abs(millimetres) < -_ABSENT).all(-1, keepdims=True)
    return {
        "start": time[0],
        "end": time[-1],
        "anchors": _packed(anchors, "<f4"),
        "offsets": _packed(np.where(present, millimetres, _ABSENT), "<i2"),
    }


def _room(scene: Scene, path: np.ndarray, origin: np.ndarray) -> dict[str, Any]:
    count = len(scene.points)
    rows = np.random.default_rng(0).choice(count, min(count, 5 * MAX_POINTS), replace=False)
    rows = rows[np.isfinite(scene.points[rows]).all(-1)]
    stops = KDTree(np.unique(path.round(), axis=0))
    rows = rows[np.isfinite(stops.query(scene.points[rows], distance_upper_bound=REACH)[0])][:MAX_POINTS]
    colors = None if scene.colors is None else _packed(scene.colors[rows], "u1")
    return {"points": _packed(scene.points[rows] - origin, "<f4"), "colors": colors}


def _packed(array: np.ndarray, dtype: str) -> str:
    return base64.b64encode(array.astype(dtype).tobytes()).decode("ascii")

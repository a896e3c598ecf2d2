"""The corpus: a folder of clips whose arrays are memory-mapped as they are read.

Each clip is a folder of its own that appears whole or not at all, so any number of processes or
machines can add to one corpus, and an interrupted import carries on where it stopped.
"""

import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from kinelm.errors import KineLMError
from kinelm.files import staged
from kinelm.records import Caption, Clip, Motion, Question, Scene, Stream, Tracking
from kinelm.records.clip import SPLITS

FORMAT = 1
#: Frames per second of stored motion: three times the model's, so that windows can start between its frames.
RATE = 30
#: Columns of a clip's `frames.npy`.
ROOT, ROTATIONS, POINT_POSITIONS, POINT_ROTATIONS = slice(0, 3), slice(3, 95), slice(95, 104), slice(104, 116)
_SCENE_ARRAYS = {"points": np.float32, "colors": np.uint8, "features": np.float16, "seen_at": np.float32}
_REMEDY = "Copy it again, or delete its folder and prepare again."


@dataclass(frozen=True, eq=False)
class StoredClip:
    """A clip in a corpus. Its clock starts at zero, and its first pelvis is above the origin.

    Attributes:
        scenes: For each scene, "prior" (a scan made beforehand) or "causal" (frames up to now).
    """

    folder: Path
    name: str
    source: str
    split: str
    subject: str
    weight: float
    frame_count: int
    offsets: np.ndarray
    captions: list[Caption]
    questions: list[Question]
    scenes: list[str]
    streams: list[str]
    generated: tuple[str, ...]
    digest: str
    variant: str = field(default="", kw_only=True)

    @property
    def duration(self) -> float:
        return (self.frame_count - 1) / RATE

    def frames(self) -> np.ndarray:
        """(frames, 116) read-only rows of body and trackers."""
        return self._array("frames", _held if self.frame_count < _SHORT else _mapped)

    def scene(self, index: int) -> Scene:
        names = [name for name in _SCENE_ARRAYS if (self.folder / f"scene{index}-{name}.npy").exists()]
        return Scene(**{name: self._array(f"scene{index}-{name}") for name in names}, name=self.name)

    def stream(self, name: str) -> Stream:
        return Stream(self._array(f"stream-{name}-time"), self._array(f"stream-{name}-values"))

    def read(self) -> Clip:
        """The whole clip, as it can be changed and added again."""
        frames, time = np.array(self.frames()), np.arange(self.frame_count) / RATE
        rotations = frames[:, ROTATIONS].reshape(len(time), -1, 4)
        points = frames[:, POINT_POSITIONS].reshape(-1, 3, 3), frames[:, POINT_ROTATIONS].reshape(-1, 3, 4)
        return Clip(
            motion=Motion(time, frames[:, ROOT].astype(np.float64), rotations, self.offsets),
            tracking=Tracking(time, *points, name=self.name),
            scenes=[self.scene(index) for index in range(len(self.scenes))],
            streams={name: self.stream(name) for name in self.streams},
            **{key: getattr(self, key) for key in (*_LABELS, "captions", "questions")},
        )

    def _array(self, name: str, read: Callable[[str, str], np.ndarray] | None = None) -> np.ndarray:
        path = self.folder / f"{name}.npy"
        try:
            return (read or _mapped)(str(path), self.digest)
        except (OSError, ValueError, EOFError) as error:
            raise KineLMError(f"{path} is damaged ({error}). {_REMEDY}") from error


@lru_cache(maxsize=128)
def _mapped(path: str, digest: str) -> np.ndarray:
    """Each mapping holds a file open, so only recent ones are kept. The digest tells a clip from its replacement."""
    return np.asarray(np.load(path, mmap_mode="r"))


@lru_cache(maxsize=1024)
def _held(path: str, digest: str) -> np.ndarray:
    """Opening a short clip takes longer than cutting a window from it."""
    array = np.load(path)
    array.flags.writeable = False
    return array


_SHORT = 600
_LABELS = ("name", "source", "split", "subject", "weight", "generated", "variant")


class Corpus:
    """A corpus folder. `create` makes it if there is none, so that clips can be added."""

    def __init__(self, folder: str | Path, create: bool = False) -> None:
        self.folder = Path(folder)
        header = self.folder / "corpus.json"
        if create and not header.exists():
            with staged(header) as scratch:
                scratch.write_text(json.dumps({"format": FORMAT, "rate": RATE}))
        if not header.exists():
            raise KineLMError(f"{self.folder} is not a corpus. Make one with `kinelm prepare`.")
        if not isinstance(version := _read_json(header).get("format"), int):
            raise KineLMError(f"{header} is damaged (it gives no format). {_REMEDY}")
        if version > FORMAT:
            raise KineLMError(
                f"{folder} has format {version}, and this KineLM reads {FORMAT}. Upgrade KineLM."
            )

    def clips(self, split: str | None = None) -> list[StoredClip]:
        """The clips of a split, or all, in a fixed order."""
        clips = [_stored(path) for path in sorted(self.folder.glob("clips/[!.]*")) if path.is_dir()]
        return [clip for clip in clips if split in (None, clip.split)]

    def has(self, source: str, name: str) -> bool:
        return self._place(source, name).exists()

    def add(self, clip: Clip) -> None:
        """Store a clip, in place of any with the same source and name."""
        if clip.split not in SPLITS:
            raise KineLMError(f"{clip.name}: split {clip.split!r} is not one of {', '.join(SPLITS)}.")
        start, origin = float(clip.motion.time[0]), clip.motion.root[0] * (1, 1, 0)
        arrays = _arrays(clip, start, origin)
        description: dict[str, Any] = {key: getattr(clip, key) for key in _LABELS} | {
            "frame_count": len(arrays["frames"]),
            "offsets": clip.motion.offsets.round(5).tolist(),
            "captions": [asdict(Caption(c.start - start, c.end - start, c.text)) for c in clip.captions],
            "questions": [
                asdict(q) | {"time": None if q.time is None else q.time - start} for q in clip.questions
            ],
            "scenes": ["prior" if scene.seen_at is None else "causal" for scene in clip.scenes],
            "streams": sorted(clip.streams),
        }
        digest = hashlib.sha256(json.dumps(description).encode())
        with staged(self._place(clip.source, clip.name)) as scratch:
            scratch.mkdir()
            sizes = {}
            for name, array in arrays.items():
                # NumPy's own file writer does not always notice a full disk.
                np.save(content := io.BytesIO(), array)
                sizes[f"{name}.npy"] = (scratch / f"{name}.npy").write_bytes(content.getbuffer())
                digest.update(array.tobytes())
            description |= {"digest": digest.hexdigest()[:16], "sizes": sizes}
            (scratch / "clip.json").write_text(json.dumps(description))

    def _place(self, source: str, name: str) -> Path:
        readable = re.sub(r"[^A-Za-z0-9_-]+", "_", f"{source}-{name}")[:80]
        unique = hashlib.sha256(json.dumps([source, name]).encode()).hexdigest()[:8]
        return self.folder / "clips" / f"{readable}-{unique}"


def summarise(clips: list[StoredClip]) -> dict[str, Any]:
    """Plain data that says what some clips are, with a fingerprint of their content."""
    return {
        "fingerprint": hashlib.sha256("".join(clip.digest for clip in clips).encode()).hexdigest()[:16],
        "splits": sorted({clip.split for clip in clips}),
        "clips": dict(Counter(clip.source for clip in clips)),
        "minutes": round(sum(clip.duration for clip in clips) / 60, 1),
        "captions": sum(len(clip.captions) for clip in clips),
        "generated": sorted({part for clip in clips for part in clip.generated}),
    }


def frame_rows(*columns: np.ndarray) -> np.ndarray:
    """(frames, 116) rows from the body's root and rotations, and the trackers' positions and rotations."""
    return np.concatenate([column.reshape(len(column), -1) for column in columns], 1, dtype=np.float32)


def _arrays(clip: Clip, start: float, origin: np.ndarray) -> dict[str, np.ndarray]:
    count = int((clip.motion.time[-1] - start) * RATE + 0.05) + 1
    time = np.minimum(start + np.arange(count) / RATE, clip.motion.time[-1])
    motion = clip.motion.sample(time)
    if not (np.isfinite(motion.root).all() and np.isfinite(motion.rotations).all()):
        raise KineLMError(f"{clip.name}: the motion holds values that are not finite.")
    positions, rotations = (clip.tracking or motion.three_points()).sample(time)
    arrays = {"frames": frame_rows(motion.root - origin, motion.rotations, positions - origin, rotations)}
    for index, scene in enumerate(clip.scenes):
        for name, dtype in _SCENE_ARRAYS.items():
            if (array := getattr(scene, name)) is not None:
                shift = {"points": origin, "seen_at": start}.get(name, 0)
                arrays[f"scene{index}-{name}"] = (array - shift).astype(dtype)
    for name, stream in clip.streams.items():
        if not name.isidentifier():
            raise KineLMError(f"{clip.name}: stream name {name!r} may hold only letters, digits and _.")
        arrays[f"stream-{name}-time"] = stream.time - start
        arrays[f"stream-{name}-values"] = np.asarray(stream.values)
    return arrays


def _stored(folder: Path) -> StoredClip:
    description = _read_json(folder / "clip.json")
    # A copy that was cut short must stop a run now, not when the clip is first drawn.
    for name, size in description.pop("sizes", {}).items():
        if (found := (folder / name).stat().st_size if (folder / name).exists() else 0) != size:
            raise KineLMError(f"{folder / name} is damaged ({found} of {size} bytes). {_REMEDY}")
    try:
        typed: dict[str, Any] = {
            "offsets": np.array(description["offsets"]),
            "captions": [Caption(**caption) for caption in description["captions"]],
            "questions": [Question(**question) for question in description["questions"]],
            "generated": tuple(description["generated"]),
        }
        return StoredClip(folder, **description | typed)
    except (KeyError, TypeError) as error:
        raise KineLMError(f"{folder / 'clip.json'} is damaged ({error!r}). {_REMEDY}") from error


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError) as error:
        reason = "it is missing" if isinstance(error, OSError) else error
        raise KineLMError(f"{path} is damaged ({reason}). {_REMEDY}") from error

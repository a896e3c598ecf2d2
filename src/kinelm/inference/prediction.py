"""What a model says about a recording, and the files that hold it."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from kinelm.files import staged_files
from kinelm.geometry.skeleton import COMMON
from kinelm.records import Caption, Motion, Scene, Spatial, Tracking

#: What `Prediction.save` writes.
FILES = ("motion.npz", "result.json", "motion.bvh", "motion.glb", "index.html")


@dataclass
class Prediction:
    """Motions are in the library's frame. `arrays` and `save` give them in the input's own axes.

    Attributes:
        motion: The body at every sample of the recording.
        futures: At 10 fps, likeliest first, as are `probabilities` and `future_text`.
        past_text: Narration of the five seconds before the futures.
        timeline: A narration for each window of the recording.
        truth: The real body, where the input had one, and `error_mm` the mean distance from it.
    """

    motion: Motion
    futures: list[Motion]
    probabilities: list[float]
    past_text: str | None
    future_text: list[str]
    timeline: list[Caption]
    spatial: Spatial | None
    tracking: Tracking
    scene: Scene | None
    model: str
    seed: int
    truth: Motion | None = None
    error_mm: float | None = None

    def compare(self, truth: Motion, joints: np.ndarray) -> None:
        """Keep the recording's real body for the page, and the error against its (T, 13, 3) `COMMON` joints."""
        # A scene may have moved the floor since the file was read.
        shift = (0, 0, truth.frame.floor - self.motion.frame.floor)
        self.truth = replace(truth, root=truth.root + shift, frame=self.motion.frame)
        self.error_mm = 1000 * float(
            np.linalg.norm(self.motion.joints[:, COMMON] - joints - shift, axis=-1).mean()
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """The content of `motion.npz`."""
        frame, motion = self.motion.frame, self.motion
        arrays = {
            "time": motion.time,
            "joints": frame.from_library(motion.joints),
            "rotations": frame.rotations_from_library(motion.rotations),
            "offsets": motion.offsets @ frame.axes,
            "tracked": np.isfinite(self.tracking.positions).all(-1),
        }
        if self.futures:
            arrays["future_time"] = self.futures[0].time
            arrays["future_joints"] = frame.from_library(np.stack([future.joints for future in self.futures]))
            arrays["future_rotations"] = frame.rotations_from_library(
                np.stack([f.rotations for f in self.futures])
            )
        return arrays

    def summary(self) -> dict[str, Any]:
        """The content of `result.json`."""
        return {
            "past_text": self.past_text,
            "future_text": self.future_text,
            "future_probability": [round(probability, 4) for probability in self.probabilities],
            "timeline": [asdict(caption) for caption in self.timeline],
            "spatial": self.spatial and self.spatial.to_json(),
            "model": self.model,
            "seed": self.seed,
        } | ({} if self.error_mm is None else {"error_mm": round(self.error_mm, 1)})

    def save(self, folder: str | Path) -> None:
        """Write `motion.npz`, `result.json`, `motion.bvh`, `motion.glb` and `index.html`: all of them or none."""
        from kinelm.io.bvh import write_bvh
        from kinelm.io.glb import write_glb
        from kinelm.viewer import write_page

        with staged_files(Path(folder)) as scratch:
            np.savez(scratch / "motion.npz", allow_pickle=False, **self.arrays())
            result = json.dumps(self.summary(), indent=1, ensure_ascii=False)
            (scratch / "result.json").write_text(result, encoding="utf-8")
            write_bvh(self.motion, scratch / "motion.bvh")
            write_glb(self.motion, scratch / "motion.glb")
            write_page(
                scratch / "index.html",
                motion=self.motion,
                futures=self.futures,
                tracking=self.tracking,
                scene=self.scene,
                truth=self.truth,
                timeline=self.timeline,
                future_text=self.future_text,
                title=Path(self.tracking.name).name,
            )

"""Motion made by formulas, for the demo, the smoke recipe and tests. None of it is recorded."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.data.corpus import RATE, Corpus
from kinelm.geometry.skeleton import FEET, JOINTS, NAMES, OFFSETS
from kinelm.records import Caption, Clip, Motion

#: What the generator can do, and what a caption calls it.
ACTIONS = {
    "stand": "a person stands still",
    "walk": "a person walks forward",
    "left": "a person walks and turns left",
    "right": "a person walks and turns right",
    "jump": "a person jumps up and down",
    "wave": "a person waves with the right hand",
}
_BLEND = 0.6


def generate(
    script: Sequence[tuple[str, float]], pace: float = 1.0, size: float = 1.0
) -> tuple[Motion, list[Caption]]:
    """A motion that does each of `ACTIONS` in the script for its number of seconds, and its captions."""
    ends = np.cumsum([seconds for _, seconds in script])
    time = np.arange(round(ends[-1] * RATE) + 1) / RATE
    captions = [
        Caption(end - seconds, end, ACTIONS[name])
        for (name, seconds), end in zip(script, ends.tolist(), strict=True)
    ]
    share = dict.fromkeys(ACTIONS, np.zeros_like(time))
    for (name, _), caption in zip(script, captions, strict=True):
        begun = _step((time - caption.start) / _BLEND) if caption.start else 1
        share[name] = share[name] + begun - _step((time - caption.end) / _BLEND)
    walk, jump, wave = share["walk"] + share["left"] + share["right"], share["jump"], share["wave"]
    phase = 2 * np.pi * 0.92 * pace * time
    crouch = jump * np.maximum(np.sin(phase), 0)

    # Degrees about X, Y and Z. A positive angle about Y swings a hanging limb backwards.
    angles = {name: np.zeros((len(time), 3)) for name in NAMES}
    for side, sign in (("L", 1), ("R", -1)):
        swing, lift = sign * walk * np.sin(phase), walk * np.maximum(sign * np.cos(phase + 0.45), 0) ** 2
        hip, knee = -23 * swing - 7 * walk - 10 * lift - 55 * crouch, 4 + 6 * walk + 52 * lift + 85 * crouch
        angles[f"{side}_UpperLeg"][:, 1], angles[f"{side}_LowerLeg"][:, 1] = hip, knee
        angles[f"{side}_Foot"][:, 1] = -(hip + knee) * (1 - 0.6 * walk)
        raised = wave * (side == "R")
        angles[f"{side}_UpperArm"][:, 0] = sign * (-80 + 70 * raised)
        angles[f"{side}_UpperArm"][:, 1] = 18 * swing + 4 * walk + 40 * jump * np.sin(phase)
        angles[f"{side}_Forearm"][:, 2] = -sign * (20 + 10 * walk - 10 * swing) * (1 - raised)
        angles[f"{side}_Forearm"][:, 0] = sign * raised * (85 + 25 * np.sin(2 * phase))
    angles["L3"][:, 1], angles["Head"][:, 1] = 3 * walk + 35 * crouch, -20 * crouch
    angles["Pelvis"][:, 0] = 1.5 * walk * np.cos(phase)
    angles["Pelvis"][:, 2] = np.cumsum(share["left"] - share["right"]) * 35 / RATE
    angles["Head"][:, 2] = 12 * (share["left"] - share["right"])
    euler = np.stack(list(angles.values()), 1).reshape(-1, 3)
    rotations = (
        Rotation.from_euler("xyz", euler, degrees=True).as_quat().reshape(-1, JOINTS, 4).astype(np.float32)
    )

    # The pelvis moves so that the supporting foot stays where it is.
    feet = Motion(time, np.zeros((len(time), 3)), rotations, OFFSETS * size).joints[:, FEET]
    on_left = _step(0.5 - 2 * np.cos(phase))[1:, None]
    steps = -(on_left * np.diff(feet[:, 2], axis=0) + (1 - on_left) * np.diff(feet[:, 0], axis=0))
    root = np.concatenate([np.zeros((1, 3)), steps.cumsum(0)])
    root[:, 2] = 0.03 - feet[..., 2].min(1) + 0.25 * jump * np.maximum(-np.sin(phase), 0)
    return Motion(time, root, rotations, OFFSETS * size), captions


def generate_corpus(out: str | Path, clips: int = 15, seed: int = 0) -> None:
    """Add clips of three random actions each. Of every five, one is for validation and one for test."""
    corpus = Corpus(out, create=True)
    for number in range(clips):
        rng = np.random.default_rng((seed, number))
        script = [
            (str(name), round(rng.uniform(3.5, 5), 1)) for name in rng.choice(list(ACTIONS), 3, replace=False)
        ]
        motion, captions = generate(script, *rng.uniform(0.9, 1.1, 2))
        split = ("train", "val", "test", "train", "train")[number % 5]
        corpus.add(
            Clip(
                f"{number:04d}",
                motion,
                "generated",
                split,
                captions=captions,
                generated=("motion", "captions"),
            )
        )


def _step(x: np.ndarray) -> np.ndarray:
    x = np.clip(x, 0, 1)
    return x * x * (3 - 2 * x)

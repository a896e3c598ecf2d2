"""What the animation writers share: Y up, right-handed, and a rest pose that faces +Z."""

from pathlib import Path

import numpy as np

from kinelm.errors import KineLMError
from kinelm.records import Motion

#: The library's axes that become X, Y and Z.
Y_UP = [1, 2, 0]
#: Metres from each last joint to the end of its bone, in the library's axes: head, hands and toes.
TIPS = {6: (0, 0, 0.17), 10: (0, -0.16, 0), 14: (0, 0.16, 0), 18: (0.06, 0, 0), 22: (0.06, 0, 0)}


def check_playable(motion: Motion, path: Path) -> None:
    """Refuse a motion that no player could read."""
    arrays = motion.time, motion.root, motion.rotations, motion.offsets
    if not len(motion.time) or not all(np.isfinite(array).all() for array in arrays):
        raise KineLMError(f"{path}: cannot be written, as the motion is empty or holds NaN or infinity.")
    if (np.diff(motion.time) <= 0).any():
        raise KineLMError(f"{path}: cannot be written, as the motion's time does not increase.")

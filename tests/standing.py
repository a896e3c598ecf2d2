"""A rigid T-pose on the move, for tests that need a body but no gait."""

import numpy as np

from kinelm.records import Motion


def gliding(time, start=(0, 0), velocity=(0.5, 0)):
    root = np.c_[np.add(start, np.outer(time - time[0], velocity)), np.full(len(time), 0.92)]
    return Motion(time, root, np.tile(np.float32([0, 0, 0, 1]), (len(time), 23, 1)))

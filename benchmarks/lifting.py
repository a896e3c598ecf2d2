"""Peak memory and time of lifting frames onto a generated hall of points.

python benchmarks/lifting.py [--frames 1000] [--points 1000000] [--causal]
"""

import argparse
import resource
import sys
import time

import numpy as np
from scipy.spatial.transform import Rotation

from kinelm.data.lifting import Shot, lift
from kinelm.geometry.cameras import HEAD_FROM_CAMERA, Fisheye624
from kinelm.records import Scene


def hall(count, rng):
    """Points on the floor, ceiling and walls of a 12 x 10 x 2.6 m hall, and on twelve cupboards."""
    points = rng.random((count, 3))
    points[np.arange(count), rng.choice(3, count, p=[0.2, 0.2, 0.6])] = rng.integers(2, size=count)
    corners = np.c_[rng.uniform((-5.5, -4.5), (4.5, 3.5), (12, 2)), np.zeros(12)]
    cupboards = points[: count // 4] * (1, 0.6, 1.2) + corners[rng.integers(12, size=count // 4)]
    return Scene(np.concatenate([cupboards, points[count // 4 :] * (12, 10, 2.6) - (6, 5, 0)]))


def frames(count, rng):
    """Aria-sized fisheye frames of noise, from a head that circles the hall and looks around."""
    camera = Fisheye624.aria_rgb([610, 704, 704, 0.4, -0.5, 0.1, 1.1, -1.6, 0.6, *[0.001] * 6], upright=False)
    for index in range(count):
        pose = np.eye(4)
        head = Rotation.from_euler("ZY", [index * 0.37, 0.5 * np.sin(index * 0.21)])
        pose[:3, :3] = head.as_matrix() @ HEAD_FROM_CAMERA
        pose[:3, 3] = 5 * np.sin(index * 0.031), 4 * np.sin(index * 0.047), 1.6
        yield rng.integers(256, size=(1408, 1408, 3), dtype=np.uint8), Shot(camera, pose, index / 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=1000)
    parser.add_argument("--points", type=int, default=1_000_000)
    parser.add_argument("--image-model", default="random/512")
    parser.add_argument("--causal", action="store_true")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    scene, started = hall(args.points, rng), time.process_time()
    lifted = lift(scene, frames(args.frames, rng), args.image_model, causal=args.causal)
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{args.frames} frames onto {args.points} points: features {lifted.features.shape}")
    print(f"rows with a feature: {lifted.features.any(1).mean():.1%}")
    print(f"CPU time, with making and encoding the frames: {seconds:.1f} s")
    print(f"peak memory of the process: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()

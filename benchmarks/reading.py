"""Time and peak memory of reading large generated inputs, each in a process of its own.

python benchmarks/reading.py tracking    # an hour at 90 Hz
python benchmarks/reading.py nymeria     # 20 minutes, with three trajectories at 1 kHz (1.5 GB of scratch)
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def build(kind: str, folder: Path) -> None:
    if kind == "tracking":
        from tracking_logs import engine_log, walk

        engine_log(walk(seconds=3600, rate=90), "openxr").to_csv(folder / "log.csv", float_format="%.6f")
    else:
        from nymeria_builder import build_sequence, stroll

        build_sequence(folder / "raw", stroll(1200), rate=1150, point_count=1_000_000)


def measure(kind: str, folder: Path) -> None:
    from kinelm.data.importers.nymeria import prepare_nymeria
    from kinelm.io.tracking import read_tracking

    sizes = [round(file.stat().st_size / 1e6) for file in folder.rglob("*.csv")]
    start, before = time.process_time(), peak()
    if kind == "tracking":
        read_tracking(folder / "log.csv", "openxr")
    else:
        print(prepare_nymeria(folder / "raw", folder / "corpus", features="random"))
    seconds = time.process_time() - start
    print(f"CSV files of {sizes} MB: {seconds:.1f} s of CPU, peak {peak()} MB ({before} MB after imports)")


def peak() -> int:
    """Megabytes, on Linux."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6


def alone(step: Callable[[str, Path], None], kind: str, folder: Path) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(step, kind, folder).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["tracking", "nymeria"])
    kind = parser.parse_args().kind
    with tempfile.TemporaryDirectory() as scratch:
        alone(build, kind, Path(scratch))
        alone(measure, kind, Path(scratch))

"""Times commands as a user meets them: each in a fresh process, in a folder of generated files.

    python benchmarks/startup.py --out benchmarks/results/startup.json

Figures are CPU seconds on one thread, user and system, which other load on the machine hardly changes.
`imports alone` is the floor for anything that loads a model: Lightning imports torchmetrics, and that
imports matplotlib, torchvision and transformers.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from reporting import finish, hardware

TAKES = Path(__file__).parents[1] / "examples" / "fine_tune" / "make_takes.py"
ONE_STEP = "--data.corpus corpus --trainer.max_steps 1 --trainer.limit_val_batches 0"
#: Name, Python's arguments, and the exit status. Later cases read what earlier ones write.
CASES = [
    ("imports alone", ["-c", "import lightning, transformers.models.qwen2.modeling_qwen2"], 0),
    ("--help", "--help", 0),
    ("demo", "demo --out .", 0),
    ("run, 17 s with a scene", "run demo-recording.csv --scene demo-room.ply --out out", 0),
    (
        "first prediction in Python",
        ["-c", "import kinelm; kinelm.load().predict(kinelm.read_tracking('demo-recording.csv'))"],
        0,
    ),
    ("ask", "ask demo-room.ply", 0),
    ("stream, no samples", "stream", 0),
    ("prepare, 4 files", "prepare bvh takes --out corpus", 0),
    ("fit, one step", f"fit --config configs/smoke/tokenizer.yaml {ONE_STEP}", 0),
    ("export", "export bundled --out model", 0),
    ("plugins", "plugins", 0),
    ("mistake: run, no such file", "run absent.csv --out out", 1),
    ("mistake: run, wrong columns", "run takes/index.csv --out out", 1),
    ("mistake: run, no such model", "run demo-recording.csv --model absent --out out", 1),
    ("mistake: fit, no such file", "fit --config absent.yaml", 1),
    ("mistake: recipe, no such name", "recipe absent --out out", 1),
    ("mistake: describe, no such model", "describe takes/take1.bvh --question Who? --model absent", 1),
    ("mistake: waypoints, no such file", "waypoints absent.csv --steps 3 --model model", 1),
    ("mistake: score, no such folder", "score absent takes", 1),
]


def seconds(arguments, status, folder):
    def used():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    words = ["-m", "kinelm", *arguments.split()] if isinstance(arguments, str) else arguments
    before = used()
    done = subprocess.run(
        [sys.executable, *words],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1"},
        input="",
        capture_output=True,
        text=True,
    )
    if done.returncode != status:
        sys.exit(f"{words} ended with {done.returncode}:\n{done.stderr}")
    return round(used() - before, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--repeats", type=int, default=1, help="report the least of this many")
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        seconds([TAKES], 0, folder)
        timed = {
            name: min(seconds(arguments, status, folder) for _ in range(options.repeats))
            for name, arguments, status in CASES
        }
    finish({"hardware": hardware(), "repeats": options.repeats, "cpu_seconds": timed}, options.out)


if __name__ == "__main__":
    main()

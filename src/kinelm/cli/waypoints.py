"""`kinelm waypoints`: forecast the next points of a path."""

import warnings
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from kinelm.errors import KineLMError


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument("file", type=Path, metavar="FILE", help="ETH/UCY, TUM, or CSV with time, x and y")
    command.add_argument("--steps", type=int, required=True, metavar="N", help="how many waypoints")
    command.add_argument("--model", required=True, metavar="DIR", help="as from `kinelm recipe waypoints`")
    command.add_argument("--out", type=Path, metavar="DIR", help="default: out/waypoints")
    command.add_argument(
        "--goal",
        type=float,
        nargs=2,
        metavar=("X", "Y"),
        help="where the walker will be at the model's horizon",
    )
    command.add_argument("--video", type=Path, metavar="F", help="the walker's view, starting with the file")
    command.add_argument("--modes", type=int, metavar="N", help="number of futures (default: 1)")
    command.add_argument("--walker", metavar="ID", help="whose path, in a file of several")
    command.add_argument(
        "--at", type=float, metavar="SECONDS", help="forecast from this time (default: the last)"
    )
    command.add_argument("--device", help="cpu or cuda (default: cuda if there is one)")
    file = command.add_argument_group("what the file does not say")
    file.add_argument("--up", metavar="AXIS", help="z (default), y, or --up=-y for a camera's axes")
    file.add_argument("--time-unit", metavar="UNIT", help="s (default), ms, us or ns")
    file.add_argument("--rate", type=float, metavar="HZ", help="of frame numbers (default for ETH/UCY: 25)")


def run(
    file: Path, model: str, out: Path = Path("out/waypoints"), device: str | None = None, **options: Any
) -> None:
    import numpy as np

    from kinelm.cli.commands import load_model
    from kinelm.inference.forecast import PLOT, TABLE
    from kinelm.inference.waypoints import forecast
    from kinelm.io.paths import read_paths
    from kinelm.io.video import read_video
    from kinelm.records.paths import GROUND

    if out.exists() and not out.is_dir():
        raise KineLMError(f"--out {out} is a file. Give a folder.")
    if file.resolve() == (out / TABLE).resolve():
        raise KineLMError(f"The result would overwrite the input {file}. Choose another --out.")
    paths = read_paths(
        file, **{key: options.pop(key) for key in ("up", "time_unit", "rate") if key in options}
    )
    signs = GROUND[paths.up][1]
    if "goal" in options:
        options["goal"] = np.multiply(options["goal"], signs)
    if "video" in options:
        options["video"] = read_video(options["video"])
    found = forecast(load_model(model, device), paths, **options)
    if not found.followed:
        warnings.warn(
            "The model's text was not the points asked for. It was cut, or extended straight.", stacklevel=1
        )
    found.save(out)
    for (x, y), probability in zip(found.points[:, -1] * signs, found.probabilities, strict=True):
        chance = f" ({probability:.0%})" * (len(found.points) > 1)
        print(f"At {found.time[-1]:.2f} s: {x:z.2f}, {y:z.2f}{chance}")
    print(f"Wrote {out / TABLE} and {out / PLOT}")

"""`kinelm stream`: live tracking over JSON lines on standard input and output."""

import signal
import sys
from argparse import ArgumentParser
from contextlib import ExitStack
from pathlib import Path
from typing import Any


def add_arguments(command: ArgumentParser) -> None:
    command.add_argument(
        "--model", metavar="DIR", help="model folder, checkpoint or hub id (default: bundled)"
    )
    command.add_argument("--device", help="cpu or cuda (default: cuda if there is one)")
    command.add_argument(
        "--view", type=int, nargs="?", const=0, metavar="PORT", help="serve a live 3D view on 127.0.0.1"
    )
    command.add_argument(
        "--every", type=float, metavar="SECONDS", help="between forecasts; 0 for none (default: 1)"
    )
    command.add_argument("--modes", type=int, help="number of futures (default: 3)")
    command.add_argument("--seed", type=int, help="for the futures (default: 0)")
    command.add_argument("--pose-rate", type=float, metavar="HZ", help="of the body's network (default: 15)")
    room = command.add_argument_group("a scan made beforehand")
    room.add_argument("--scene", type=Path, metavar="F", help="PLY, OBJ or GLB, in the samples' coordinates")
    room.add_argument("--scene-units", metavar="UNIT", help="m (default), cm, mm, or metres per unit")
    room.add_argument("--scene-up", metavar="AXIS", help="the scene's up axis, such as y or z")
    samples = command.add_argument_group(
        "samples",
        'one a line, as {"time": 0.0, "head": [x, y, z, qx, qy, qz, qw], "left": ..., "right": ...}',
    )
    samples.add_argument(
        "--convention", metavar="NAME", help="native (default), openxr, unity, unreal or aria"
    )
    samples.add_argument("--hands", metavar="KIND", help="what the hand poses are of, such as steamvr")
    samples.add_argument("--time-unit", metavar="UNIT", help="s (default), ms, us or ns")
    samples.add_argument("--length-unit", metavar="UNIT", help="m, cm or mm (default: the convention's)")
    samples.add_argument("--floor", type=float, metavar="METRES", help="height of the floor")
    samples.add_argument("--no-check", dest="check", action="store_false", help="trust --convention as given")


def run(view: int | None = None, **options: Any) -> int:
    import torch

    from kinelm.cli.commands import model_and_surroundings
    from kinelm.inference.live.piping import Pipe
    from kinelm.viewer.live import LiveView

    with ExitStack() as stack:
        page = None if view is None else stack.enter_context(LiveView(view))
        model, scene, _ = model_and_surroundings(options)
        # The body and the forecasts each get a team of this many threads, and they must not fight for cores.
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(max(1, torch.get_num_threads() // 2))
        pipe = Pipe(model, sys.stdout, _report, page, scene=scene, **options)
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, _interrupt))
        if page is not None:
            _report(f"the live view is at {page.address}")
        return int(not pipe.run(sys.stdin.buffer))  # type: ignore[arg-type]


def _interrupt(*_: object) -> None:
    """The first Ctrl-C waits for the forecast that is running, and the second does not."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    raise KeyboardInterrupt


def _report(message: str) -> None:
    print(f"kinelm: {message}", file=sys.stderr, flush=True)

"""What only the owner of a process may set: how it takes Ctrl-C, and how it ends."""

import atexit
import gc
import os
import signal
import sys
import traceback
from types import FrameType

from kinelm.files import discard_unfinished

INTERRUPTED = 130


def take_over() -> None:
    # A shell has its background jobs ignore Ctrl-C, and they go on doing so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    # Python's last searches for cycles would take a second, to free what the system is about to free.
    atexit.register(gc.freeze)


def report_interrupt(advice: str = "") -> None:
    if os.environ.get("LOCAL_RANK", "0") == "0":
        print(
            f"kinelm: interrupted. Finished outputs are intact. {advice}".strip(), file=sys.stderr, flush=True
        )


def _interrupt(number: int, frame: FrameType | None) -> None:
    """The first Ctrl-C ends the command in good order, and a second ends it at once."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if any("importlib._bootstrap" in caller.f_code.co_filename for caller, _ in traceback.walk_stack(frame)):
        # Within an import, a library may swallow the exception, turn it into another, or abort in C++.
        discard_unfinished()
        report_interrupt()
        os._exit(INTERRUPTED)
    raise KeyboardInterrupt

"""The `kinelm` command. Nothing heavy is imported until a subcommand needs it."""

import os
import sys
import warnings
from importlib import import_module

from kinelm.cli import process
from kinelm.cli.arguments import LIGHTNING, OWN_MODULE, parser
from kinelm.cli.checks import check
from kinelm.errors import KineLMError
from kinelm.files import NO_ROOM, causes
from kinelm.importing import importing


def main(arguments: list[str] | None = None) -> int:
    """Run a command line, and return its exit status. `KINELM_DEBUG=1` shows the traceback of a user error."""
    if arguments is None:
        process.take_over()
    try:
        return _dispatch(sys.argv[1:] if arguments is None else arguments)
    except (Exception, KeyboardInterrupt) as error:
        # A command that can be resumed says how in a note. The outermost knows best.
        advice = getattr(error, "__notes__", [""])[-1]
        if any(isinstance(cause, KeyboardInterrupt) for cause in causes(error)):
            process.report_interrupt(advice)
            return process.INTERRUPTED
        if (message := explanation(error)) is None or os.environ.get("KINELM_DEBUG"):
            raise
        if getattr(error, "errno", None) in NO_ROOM:
            message += f" Finished outputs are intact. Free some space. {advice}"
        print(f"kinelm: {message}".strip(), file=sys.stderr)
        return 1


def _dispatch(arguments: list[str]) -> int:
    if arguments and arguments[0] in LIGHTNING:
        from kinelm.training.configs import with_files_found

        arguments = with_files_found(arguments)
        with importing():
            from kinelm.training.launch import launch
        launch(arguments)
        return 0
    options = vars(parser().parse_args(arguments))
    check(name := options.pop("command"), options)
    module, function = (name, "run") if name in OWN_MODULE else ("commands", name)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"kinelm: warning: {message}", file=sys.stderr)
        return getattr(import_module(f"kinelm.cli.{module}"), function)(**options) or 0


def explanation(error: BaseException | None) -> str | None:
    """What to tell the user, if the cause is theirs to fix. Libraries wrap our errors in their own."""
    while error is not None:
        if isinstance(error, KineLMError):
            # An error from a loader process arrives with that process's traceback in its text.
            return str(error).rpartition(f"{KineLMError.__module__}.KineLMError: ")[2].strip()
        if isinstance(error, OSError) and error.strerror:
            return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
        if type(error).__name__ == "MisconfigurationException":
            return f"trainer: {error}"
        error = error.__cause__
    return None

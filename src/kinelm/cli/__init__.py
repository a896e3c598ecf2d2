"""The `kinelm` command. Nothing heavy is imported until a subcommand needs it."""

import os
import sys
import warnings

from kinelm.cli.arguments import LIGHTNING, parser
from kinelm.errors import KineLMError


def main(arguments: list[str] | None = None) -> int:
    """Run a command line, and return its exit status. `KINELM_DEBUG=1` shows the traceback of a user error."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        if arguments and arguments[0] in LIGHTNING:
            from kinelm.training.launch import launch

            launch(arguments)
            return 0
        options = vars(parser().parse_args(arguments))
        from kinelm.cli import commands

        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(
                f"kinelm: warning: {message}", file=sys.stderr
            )
            return getattr(commands, options.pop("command"))(**options) or 0
    except KeyboardInterrupt:
        print("kinelm: interrupted. Finished outputs are intact.", file=sys.stderr)
        return 130
    except Exception as error:
        if (message := explanation(error)) is None or os.environ.get("KINELM_DEBUG"):
            raise
        print(f"kinelm: {message}", file=sys.stderr)
        return 1


def explanation(error: BaseException | None) -> str | None:
    """What to tell the user, if the cause is theirs to fix. Libraries wrap our errors in their own."""
    while error is not None:
        if isinstance(error, KineLMError):
            return str(error)
        if isinstance(error, OSError) and error.strerror:
            return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
        if type(error).__name__ == "MisconfigurationException":
            return f"trainer: {error}"
        error = error.__cause__
    return None

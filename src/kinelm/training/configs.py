"""The configurations that ship with KineLM, and checks on a user's that need no heavy import."""

from pathlib import Path
from typing import Any

import yaml

from kinelm.errors import KineLMError

_PACKAGE = Path(__file__).parents[1]
#: In a wheel the configurations lie in the package, and in a checkout at its top.
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").exists() else _PACKAGE.parents[1] / "configs"
#: The checkpoint in a run's folder.
LAST = "last.ckpt"


def read_config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise KineLMError(f"There is no configuration at {path}.")
    try:
        content = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}" if mark else path
        raise KineLMError(
            f"{place}: this is not valid YAML ({getattr(error, 'problem', 'not text')})."
        ) from error
    if not isinstance(content, dict):
        raise KineLMError(f"{path} must hold settings by name, such as `model:` and `trainer:`.")
    return content


def with_files_found(arguments: list[str]) -> list[str]:
    """A LightningCLI command line whose files all exist. A `configs/` path that is not here means KineLM's own."""
    if len(arguments) == 1:
        raise KineLMError(f"`kinelm {arguments[0]}` needs --config FILE. --help lists the settings.")
    found = list(arguments)
    for index, argument in enumerate(arguments):
        option, equals, value = argument.partition("=")
        if not equals:
            value = "".join(arguments[index + 1 : index + 2])
        if option in ("-c", "--config") and value.lower().endswith((".yaml", ".yml", ".json")):
            path = Path(value)
            if not path.exists() and path.parts[0] == CONFIGS.name and (CONFIGS.parent / path).exists():
                path = CONFIGS.parent / path
            read_config(path)
            found[index + (not equals)] = f"{option}={path}" if equals else str(path)
        elif option == "--ckpt_path" and value not in ("", "last", "null") and not Path(value).exists():
            raise KineLMError(f"There is no checkpoint at {value}.")
    return found

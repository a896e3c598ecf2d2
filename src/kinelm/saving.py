"""Saved models and checkpoints: a part's spec as JSON, its weights as tensors, and nothing pickled.

PyTorch and Lightning are imported only once a model's files have been found.
"""

import json
import pickle
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kinelm.errors import KineLMError
from kinelm.files import staged_files
from kinelm.importing import importing

if TYPE_CHECKING:
    from torch import Tensor

    from kinelm.component import Component

BUNDLED = Path(__file__).parent / "bundled"
_DESCRIPTION, _WEIGHTS, _TOKENIZER = "model.json", "model.safetensors", "tokenizer.json"
_MISSING = "No model at {}. Give a model folder, a .ckpt file or a hub id."


def save(model: "Component", folder: str | Path, half: bool = False) -> None:
    """Write a model folder. `half` stores weight matrices as float16, which halves the size."""
    from safetensors.torch import save_file

    from kinelm.component import FORMAT
    from kinelm.geometry import skeleton, timing

    description = {
        "format": FORMAT,
        "frame_rate": timing.FPS,
        "skeleton": {"names": skeleton.NAMES, "parents": skeleton.PARENTS},
        "model": model.spec(),
    }
    matrices = {name for name, parameter in model.named_parameters() if half and parameter.ndim > 1}
    weights = {
        name: (value.half() if name in matrices else value).detach().cpu().contiguous().clone()
        for name, value in model.state_dict().items()
    }
    with staged_files(Path(folder)) as scratch:
        for spec in _parts(description["model"]).values():
            if spec["role"] == "language_models" and "text_tokenizer" in spec["arguments"]:
                tokenizer = json.dumps(spec["arguments"]["text_tokenizer"])
                (scratch / _TOKENIZER).write_text(tokenizer, encoding="utf-8")
                spec["arguments"]["text_tokenizer"] = _TOKENIZER
        save_file(weights, scratch / _WEIGHTS)
        (scratch / _DESCRIPTION).write_text(json.dumps(description, indent=1), encoding="utf-8")
        # safetensors writes through a private temporary file, which other users could not read.
        shutil.copymode(scratch / _DESCRIPTION, scratch / _WEIGHTS)


def load(source: str | Path | None = None, part: str | None = None) -> Any:
    """A trained model on the CPU, in evaluation mode.

    Args:
        source: A model folder, a `.ckpt` file or a Hugging Face hub id. None or "bundled" is the
            model that ships in the package.
        part: Load this part alone, such as "tokenizer", "language_model" or "encoders.tracking".
    """
    path = local(source) or _downloaded(str(source))
    with importing():
        model = _load(path, part or "")
    model.source = "bundled" if path == BUNDLED else str(source)
    return model.eval()


def local(source: str | Path | None) -> Path | None:
    """The folder or checkpoint that a source names, or None for a hub id."""
    path = BUNDLED if source is None or source == "bundled" else Path(source)
    if path.is_dir() and not (path / _DESCRIPTION).exists():
        hint = f" Did you mean {path / 'model'}?" if (path / "model" / _DESCRIPTION).exists() else ""
        raise KineLMError(f"{path} is not a saved model: it has no {_DESCRIPTION}.{hint}")
    if path.exists():
        return path
    hub_like = isinstance(source, str) and re.fullmatch(r"\w[\w-]*/[\w.-]+", source)
    if not hub_like or path.parent.exists() or path.suffix == ".ckpt":
        raise KineLMError(_MISSING.format(source))
    return None


def _downloaded(name: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=[_DESCRIPTION, _WEIGHTS, _TOKENIZER]))
    except Exception as error:
        raise KineLMError(f"{_MISSING.format(name)} The hub answered: {type(error).__name__}.") from error


def _load(path: Path, part: str) -> Any:
    from safetensors import SafetensorError

    from kinelm.component import build
    from kinelm.uninitialised import Uninitialised

    try:
        spec, weights = _read_folder(path) if path.is_dir() else _read_product(path)
        parts = _parts(spec)
        if part not in parts:
            raise KineLMError(f"{path} has no part {part!r}. It has: {', '.join(filter(None, parts))}.")
        with Uninitialised():
            model = build(parts[part])
        model.load_state_dict(_below(weights, part))
    except KineLMError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, EOFError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise KineLMError(
            f"{path} is damaged or incomplete ({reason}). Copy or export it again or, if a newer KineLM "
            "wrote it, upgrade."
        ) from error
    return model


def _read_folder(folder: Path) -> tuple[dict[str, Any], dict[str, "Tensor"]]:
    from safetensors.torch import load_file

    description = json.loads((folder / _DESCRIPTION).read_bytes())
    _check_format(description, folder)
    for spec in _parts(description["model"]).values():
        if spec["arguments"].get("text_tokenizer") == _TOKENIZER:
            spec["arguments"]["text_tokenizer"] = json.loads((folder / _TOKENIZER).read_bytes())
    return description["model"], load_file(folder / _WEIGHTS)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A Lightning checkpoint of ours, memory-mapped."""
    import torch

    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except pickle.UnpicklingError as error:
        raise KineLMError(f"{path} holds pickled objects, which KineLM does not load.") from error
    except FileNotFoundError as error:
        raise KineLMError(f"There is no checkpoint at {path}.") from error
    except (OSError, RuntimeError, EOFError) as error:
        raise KineLMError(
            f"{path} is not a whole checkpoint. Copy it again, or use an earlier one."
        ) from error
    if not isinstance(checkpoint, dict) or "kinelm" not in checkpoint:
        raise KineLMError(f"{path} is not a KineLM checkpoint.")
    _check_format(checkpoint["kinelm"], path)
    return checkpoint


def _read_product(path: Path) -> tuple[dict[str, Any], dict[str, "Tensor"]]:
    checkpoint = read_checkpoint(path)
    return checkpoint["kinelm"]["model"], _below(checkpoint["state_dict"], checkpoint["kinelm"]["prefix"])


def _check_format(description: dict[str, Any], path: Path) -> None:
    from kinelm.component import FORMAT

    if description["format"] > FORMAT:
        raise KineLMError(
            f"{path} has format {description['format']}, and this KineLM reads up to {FORMAT}. Upgrade KineLM."
        )


def _below(weights: dict[str, "Tensor"], name: str) -> dict[str, "Tensor"]:
    prefix = f"{name}." if name else ""
    return {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}


def _parts(node: Any, path: str = "") -> dict[str, dict[str, Any]]:
    """Every spec within a spec, by the dotted name of its module."""
    if not isinstance(node, dict):
        return {}
    found = {path: node} if {"role", "name", "arguments"} <= node.keys() else {}
    for key, child in (node["arguments"] if found else node).items():
        found |= _parts(child, f"{path}.{key}".lstrip("."))
    return found

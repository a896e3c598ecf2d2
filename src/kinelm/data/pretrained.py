"""Hugging Face vision models with their processors."""

from pathlib import Path
from typing import Any

import torch

from kinelm.errors import KineLMError


def load_pretrained(source: str | Path, architecture: str) -> tuple[Any, Any]:
    """Processor and model from a hub id or a folder, on the GPU if there is one.

    `architecture` names a class of transformers. Only safetensors are read, and no code of the model's runs.
    """
    import transformers

    device, dtype = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
    try:
        processor = transformers.AutoProcessor.from_pretrained(source, trust_remote_code=False)
        model = getattr(transformers, architecture).from_pretrained(
            source, dtype=dtype, use_safetensors=True, trust_remote_code=False
        )
    except (OSError, ValueError, RuntimeError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise KineLMError(
            f"{source} failed to load as {architecture} ({reason}). Give a hub id or a model folder."
        ) from error
    return processor, model.eval().to(device)

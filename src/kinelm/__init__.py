"""KineLM: motion-language models on PyTorch Lightning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kinelm.importing import importing

if TYPE_CHECKING:
    from kinelm.errors import KineLMError
    from kinelm.io.bvh import read_bvh
    from kinelm.io.scene import read_scene
    from kinelm.io.tracking import read_tracking
    from kinelm.io.video import read_video
    from kinelm.registry import register
    from kinelm.saving import load

__version__ = "0.1.0"
__all__ = ["KineLMError", "load", "read_bvh", "read_scene", "read_tracking", "read_video", "register"]

_HOMES = {
    "KineLMError": "errors",
    "load": "saving",
    "read_bvh": "io.bvh",
    "read_scene": "io.scene",
    "read_tracking": "io.tracking",
    "read_video": "io.video",
    "register": "registry",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinelm' has no attribute {name!r}")
    with importing():
        return getattr(import_module(f"kinelm.{_HOMES[name]}"), name)

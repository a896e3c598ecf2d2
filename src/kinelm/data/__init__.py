"""The corpus, and the way from its clips to batches."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinelm.data.datamodule import WindowData

__all__ = ["WindowData"]


def __getattr__(name: str) -> Any:
    # Importers use this package too, and should not wait for Lightning to load.
    if name == "WindowData":
        from kinelm.data.datamodule import WindowData

        return WindowData
    raise AttributeError(f"module 'kinelm.data' has no attribute {name!r}")

"""Groups of people with questions and answers: their corpus, their batches, and groups composed from single clips."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kinelm.data.groups.datamodule import GroupData

__all__ = ["GroupData"]


def __getattr__(name: str) -> Any:
    if name != "GroupData":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kinelm.data.groups import datamodule

    return datamodule.GroupData

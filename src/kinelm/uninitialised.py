"""Builds modules without drawing the weights that a saved model is about to replace."""

from collections.abc import Callable
from typing import Any

from torch import nn
from torch.overrides import TorchFunctionMode


class Uninitialised(TorchFunctionMode):
    """Within it, `torch.nn.init` leaves parameters as they are. Buffers, which may not be saved, are filled."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__module__", "") == "torch.nn.init" and isinstance(
            kwargs.get("tensor"), nn.Parameter
        ):
            return kwargs["tensor"]
        return func(*args, **kwargs)

"""The methods that the composite is compared with. Each has its `predict`, and trains with `fit`."""

from kinelm.registry import lookup

__getattr__ = lookup("baselines")

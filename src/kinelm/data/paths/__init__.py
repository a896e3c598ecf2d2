"""Paths for forecasting waypoints: their corpus, windows, rationales and batches."""

from kinelm.data.paths.datamodule import PathData

__all__ = ["PathData"]

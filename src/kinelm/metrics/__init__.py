"""Metrics: torchmetrics over `Outputs` and `Truth`. Their pure functions are in `functional`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kinelm.registry import lookup

if TYPE_CHECKING:
    from kinelm.metrics.base import WindowMetric
    from kinelm.metrics.embedding import Alignment, Realism
    from kinelm.metrics.evaluator import MotionTextEvaluator
    from kinelm.metrics.physics import Plausibility
    from kinelm.metrics.plot import plot_windows
    from kinelm.metrics.pose import ForecastError, TrackingError
    from kinelm.metrics.report import Report
    from kinelm.metrics.spatial import SpatialAccuracy
    from kinelm.metrics.tables import format_tables
    from kinelm.metrics.text import MalformedShare, TextQuality

__all__ = [
    "Alignment",
    "ForecastError",
    "MalformedShare",
    "MotionTextEvaluator",
    "Plausibility",
    "Realism",
    "Report",
    "SpatialAccuracy",
    "TextQuality",
    "TrackingError",
    "WindowMetric",
    "format_tables",
    "plot_windows",
]

_HOMES = {
    "Alignment": "embedding",
    "ForecastError": "pose",
    "MalformedShare": "text",
    "Plausibility": "physics",
    "Realism": "embedding",
    "Report": "report",
    "SpatialAccuracy": "spatial",
    "TextQuality": "text",
    "TrackingError": "pose",
    "WindowMetric": "base",
    "format_tables": "tables",
    "plot_windows": "plot",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return lookup("evaluators")(name)

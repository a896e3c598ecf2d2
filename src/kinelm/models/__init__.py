"""Whole models, assembled from registered parts."""

from typing import TYPE_CHECKING

from kinelm.registry import lookup

if TYPE_CHECKING:
    from kinelm.models.composite import MotionLM
    from kinelm.models.ensemble import RefinerEnsemble
    from kinelm.models.pathfinder import Pathfinder
    from kinelm.models.refiner import Refiner

__all__ = ["MotionLM", "Pathfinder", "Refiner", "RefinerEnsemble"]
__getattr__ = lookup("models")

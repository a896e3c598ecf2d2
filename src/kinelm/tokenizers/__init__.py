"""Tokenizers: pose features to integer codes and back."""

from typing import TYPE_CHECKING

from kinelm.registry import lookup
from kinelm.tokenizers.base import MotionTokenizer

if TYPE_CHECKING:
    from kinelm.tokenizers.pqvae import PQVAE

__all__ = ["PQVAE", "MotionTokenizer"]
__getattr__ = lookup("tokenizers")

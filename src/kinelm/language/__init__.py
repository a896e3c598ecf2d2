"""The causal language model, the template that describes a task, its loss and the decoding loop."""

from typing import TYPE_CHECKING

from kinelm.registry import lookup

if TYPE_CHECKING:
    from kinelm.language.causal_lm import CausalLM

__all__ = ["CausalLM"]
__getattr__ = lookup("language_models")

"""FSDP for a composite whose backbone is too large for one GPU's optimiser."""

from lightning.pytorch.strategies import FSDPStrategy
from torch import nn
from torch.distributed.fsdp import MixedPrecision
from transformers.modeling_layers import GradientCheckpointingLayer

from kinelm.errors import KineLMError
from kinelm.models.composite import MotionLM


class ShardedBackbone(FSDPStrategy):
    """Each of the backbone's layers is a unit of sharding. Checkpoints stay single files."""

    def __init__(self, cpu_offload: bool = False) -> None:
        # Autocast alone lowers the precision. FSDP's own casts would reach the tokenizer and the geometry too.
        super().__init__(
            auto_wrap_policy={GradientCheckpointingLayer},
            cpu_offload=cpu_offload,
            mixed_precision=MixedPrecision(),
        )

    def _setup_model(self, model: nn.Module) -> nn.Module:
        if not isinstance(model, MotionLM):
            raise KineLMError("trainer.strategy: FSDP trains Stages I and II only. Use DDP for the others.")
        return super()._setup_model(model)

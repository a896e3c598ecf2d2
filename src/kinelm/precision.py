"""Which precision a machine is fast in."""

import torch


def has_native_bf16(device: torch.device) -> bool:
    """Whether bf16 runs in hardware. Where it is emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (
        torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    )


def product_dtype(operand: torch.Tensor) -> torch.dtype:
    """The type that a matrix product of this tensor runs in: autocast's, or else its own."""
    device = operand.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else operand.dtype


def default_precision(device: torch.device) -> str:
    """bf16 on a GPU that has it. The models that suit a CPU are too small to gain from it."""
    return "bf16-mixed" if device.type == "cuda" and has_native_bf16(device) else "32-true"

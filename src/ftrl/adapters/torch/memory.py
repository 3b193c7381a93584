"""When a compiled kernel may work on a tensor's memory."""

import torch
from torch import Tensor

_PLAIN, _FLOATS = (Tensor, torch.nn.Parameter), (torch.float32, torch.float64)


def in_memory(*tensors: Tensor) -> bool:
    """Say whether these are ordinary CPU floats, outside tracing and ``torch.func``."""
    if torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active():
        return False
    return all(
        type(t) in _PLAIN and t.is_cpu and t.dtype in _FLOATS and torch._C._has_storage(t)
        for t in tensors
    )

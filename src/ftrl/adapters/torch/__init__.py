"""PyTorch: the FTRL-Proximal optimizer, and the quadratic FTRL decision as a layer."""

from ftrl.errors import needing

with needing("torch"):
    from ftrl.adapters.torch.layer import decision
    from ftrl.adapters.torch.optimizer import FTRL

__all__ = ["FTRL", "decision"]

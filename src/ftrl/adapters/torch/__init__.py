"""PyTorch: the FTRL-Proximal optimizer, and the quadratic FTRL decision as a layer."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("this needs PyTorch: pip install 'ftrl[torch]'", name="torch")

from ftrl.adapters.torch.layer import decision
from ftrl.adapters.torch.optimizer import FTRL

__all__ = ["FTRL", "decision"]

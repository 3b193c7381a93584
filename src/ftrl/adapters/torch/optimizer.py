"""FTRL-Proximal as a PyTorch optimizer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ftrl._native.compile import kernel
from ftrl.adapters.gradients import check_settings, one_rate, proximal_update
from ftrl.adapters.torch.memory import in_memory
from ftrl.errors import FtrlError


@kernel
def _update_each(w: Any, z: Any, rho: Any, g: Any, settings: tuple[float, ...]) -> None:
    for i in range(len(w)):
        w[i], z[i], rho[i] = proximal_update(
            float(w[i]), z[i], float(rho[i]), float(g[i]), settings
        )


def _update(w: Tensor, z: Tensor, rho: Tensor, g: Tensor, settings: tuple[float, ...]) -> None:
    tensors = w, z, rho, g
    if in_memory(*tensors) and all(tensor.is_contiguous() for tensor in tensors):
        arrays = [tensor.detach().numpy().reshape(-1) for tensor in tensors]
        _update_each(arrays[0], arrays[1], arrays[2], arrays[3], settings)
        torch.autograd.graph.increment_version(w)
    else:
        updated = proximal_update(w.to(z.dtype), z, rho, g.to(z.dtype), settings)
        for tensor, value in zip((w, z, rho), updated, strict=True):
            tensor.copy_(value)


class FTRL(torch.optim.Optimizer):
    """FTRL-Proximal (McMahan et al. 2013), starting from the parameters' present values.

    Each coordinate learns at the rate ``lr / (beta + sqrt(sum of its squared gradients))``.
    ``l1`` makes weights exactly 0. ``alpha`` is the paper's name for ``lr``; give either.
    A sparse gradient, such as an embedding's, costs only the rows that it touches.
    """

    def __init__(
        self,
        params: Any,
        lr: float | None = None,
        beta: float = 1.0,
        l1: float = 0.0,
        l2: float = 1.0,
        *,
        alpha: float | None = None,
    ) -> None:
        super().__init__(params, {"lr": one_rate(lr, alpha), "beta": beta, "l1": l1, "l2": l2})

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add parameters with settings of their own."""
        group = self.defaults | param_group
        group["lr"] = one_rate(param_group.get("lr"), group.pop("alpha", None), group["lr"])
        check_settings(**{name: group[name] for name in ("lr", "beta", "l1", "l2")})
        super().add_param_group(group)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Resume exactly. PyTorch alone would round the sums to a parameter's half precision."""
        super().load_state_dict(state_dict)
        for group, saved in zip(self.param_groups, state_dict["param_groups"], strict=True):
            for w, key in zip(group["params"], saved["params"], strict=True):
                for name, value in state_dict["state"].get(key, {}).items():
                    if value.shape != w.shape:
                        raise FtrlError(
                            f"the saved {name} does not fit a parameter of shape {tuple(w.shape)}"
                        )
                    self.state[w][name] = value.to(w.device, _sum_type(w), copy=True)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Take one step, and return what ``closure`` returns."""
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            settings = tuple(float(group[name]) for name in ("lr", "beta", "l1", "l2"))
            for w in group["params"]:
                if w.grad is not None and settings[0] > 0:  # a schedule may pass through 0
                    self._step(w, w.grad, settings)
        return loss

    def _step(self, w: Tensor, g: Tensor, settings: tuple[float, ...]) -> None:
        state = self.state[w]
        if not state:
            state["z"], state["rho"] = (torch.zeros_like(w, dtype=_sum_type(w)) for _ in range(2))
        if not g.is_sparse:
            _update(w, state["z"], state["rho"], g, settings)
            return
        g = g.coalesce()  # the update is not linear, so repeated rows are summed first
        touched, wholes = tuple(g.indices()), (w, state["z"], state["rho"])
        w, z, rho = (whole[touched] for whole in wholes)
        _update(w, z, rho, g.values(), settings)
        for whole, part in zip(wholes, (w, z, rho), strict=True):
            whole[touched] = part


def _sum_type(w: Tensor) -> torch.dtype:
    return torch.promote_types(w.dtype, torch.float32)

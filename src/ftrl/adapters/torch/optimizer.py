"""FTRL-Proximal as a PyTorch optimizer."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ftrl._native.compile import kernel
from ftrl.adapters.gradients import check_settings, one_rate, proximal_update
from ftrl.adapters.torch.memory import in_memory
from ftrl.errors import FtrlError, require_positive

_SETTINGS = "lr", "beta", "l1", "l2"
# What other optimizers read from a group, and what to give here. Any other key is the user's own.
_NOT_USED = {
    "alpha": "Set lr",
    "weight_decay": "Give l2",
    "maximize": "Negate the loss",
    **dict.fromkeys(["momentum", "nesterov", "betas", "eps", "lr_decay"], "Leave it out"),
}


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
        check_settings(lr=group["lr"])
        _settings_of(group)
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
            settings = _settings_of(group)
            for w in group["params"]:
                if w.grad is not None:
                    self._step(w, w.grad, settings)
        return loss

    def _step(self, w: Tensor, g: Tensor, settings: tuple[float, ...]) -> None:
        state = self.state[w]
        if not state:
            state["z"], state["rho"] = (torch.zeros_like(w, dtype=_sum_type(w)) for _ in range(2))
        lr, *_ = settings
        if lr == 0:  # a schedule passes through 0, or a checkpoint helper wants the state made
            return
        if not g.is_sparse:
            _update(w, state["z"], state["rho"], g, settings)
            return
        g = g.coalesce()  # the update is not linear, so repeated rows are summed first
        touched, wholes = tuple(g.indices()), (w, state["z"], state["rho"])
        w, z, rho = (whole[touched] for whole in wholes)
        _update(w, z, rho, g.values(), settings)
        for whole, part in zip(wholes, (w, z, rho), strict=True):
            whole[touched] = part


def _settings_of(group: dict[str, Any]) -> tuple[float, ...]:
    """Return a group's settings. They are checked at each step, since anyone may edit a group."""
    for name, remedy in _NOT_USED.items():
        if group.get(name):
            raise FtrlError(f"FTRL does not read {name} from a parameter group. {remedy}")
    settings = tuple(float(group[name]) for name in _SETTINGS)
    for name, value in zip(_SETTINGS, settings, strict=True):
        require_positive(name, value, or_zero=True)
    return settings


def _sum_type(w: Tensor) -> torch.dtype:
    return torch.promote_types(w.dtype, torch.float32)

"""The learners that a model can name."""

from typing import TypeVar

from ftrl.errors import FtrlError
from ftrl.learners.adaptive.settings import Adaptive
from ftrl.learners.proximal.settings import Proximal
from ftrl.learners.ridge.settings import Ridge
from ftrl.learners.settings import Learner

L = TypeVar("L", bound=type[Learner])

_BUILT_IN = Adaptive, Proximal, Ridge
LEARNERS: dict[str, type[Learner]] = {kind.name: kind for kind in _BUILT_IN}  # the default is first


def register(kind: L) -> L:
    """Let models be trained and opened with this learner, by its name. Use it as a decorator."""
    if LEARNERS.get(kind.name) in _BUILT_IN and kind not in _BUILT_IN:
        raise FtrlError(
            f"there is a learner named {kind.name!r}. Give {kind.__name__} another name"
        )
    LEARNERS[kind.name] = kind
    return kind


def learner_class(name: str) -> type[Learner]:
    if name not in LEARNERS:
        raise FtrlError(
            f"learner must be one of {', '.join(LEARNERS)}, got {name!r}. "
            "For one of your own, first import the module that registers it"
        )
    return LEARNERS[name]

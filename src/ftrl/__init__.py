"""Online learning by Follow-the-Regularized-Leader.

Public names load on first use, so that ``import ftrl`` and ``ftrl --help`` skip the compiler.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "ftrl.blending": ["Blender", "blend"],
    "ftrl.games.audits.base": ["NoBound"],
    "ftrl.games.inequalities": ["difference_bound", "suboptimality_bound"],
    "ftrl.games.learners.bandits": ["Exp3", "TsallisINF"],
    "ftrl.games.learners.betting": ["CoinBetting"],
    "ftrl.games.ledger.checks": ["CheckFailed"],
    "ftrl.games.play": ["play"],
    "ftrl.games.learners.family": ["FTRL", "AdaGrad", "AdaHedge", "FollowTheLeader", "Hedge"],
    "ftrl.games.ledger.ledger": ["Ledger"],
    "ftrl.games.learners.mirror": ["OMD", "OSD"],
    "ftrl.games.learners.newton": ["FTAL", "ONS", "PortfolioONS"],
    "ftrl.games.solver.sensitivity": ["Kink"],
    "ftrl.games.learners.vovk": ["VovkAzouryWarmuth"],
    "ftrl.errors": ["FtrlError", "FtrlWarning"],
    "ftrl.explaining.difference": ["diff"],
    "ftrl.explaining.explanation": ["explain"],
    "ftrl.explaining.regret": ["certificate"],
    "ftrl.explaining.results": ["Certificate", "Diff", "Explanation"],
    "ftrl.model.inspecting.effects": ["Effect"],
    "ftrl.model.train": ["train"],
    "ftrl.model.scorer": ["Scorer"],
    "ftrl.learners.ridge.settings": ["Ridge"],
    "ftrl.model.metrics": ["Summary"],
    "ftrl.model.model": ["Model", "load", "merge"],
    "ftrl.learners.adaptive.settings": ["Adaptive"],
    "ftrl.learners.proximal.settings": ["Proximal"],
    "ftrl.quadratic.cone": ["TangentCone"],
    "ftrl.quadratic.learner": ["QuadraticFTRL"],
    "ftrl.reporting.report": ["report"],
    "ftrl.tangents": ["EvidenceDirection", "MechanismDirection", "RowDirection", "Tangent"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("losses", "regularizers", "domains", "schedules"):
        return import_module(f"ftrl.games.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'ftrl' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__

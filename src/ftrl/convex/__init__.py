"""Any convex game: the FTRL family, and the ledger that accounts for its regret."""

from ftrl.convex.audit import NoBound
from ftrl.convex.checks import CheckFailed
from ftrl.convex.game import play
from ftrl.convex.leader import FTRL, AdaGrad, AdaHedge, FollowTheLeader, Hedge
from ftrl.convex.learner import Learner, Player
from ftrl.convex.ledger import Ledger, Terms
from ftrl.convex.mirror import OMD, OSD
from ftrl.convex.newton import FTAL, ONS, PortfolioONS
from ftrl.convex.sensitivity import Kink
from ftrl.convex.vovk import VovkAzouryWarmuth

__all__ = [
    "FTAL",
    "FTRL",
    "OMD",
    "ONS",
    "OSD",
    "AdaGrad",
    "AdaHedge",
    "CheckFailed",
    "FollowTheLeader",
    "Hedge",
    "Kink",
    "Learner",
    "Ledger",
    "NoBound",
    "Player",
    "PortfolioONS",
    "Terms",
    "VovkAzouryWarmuth",
    "play",
]

"""Policies for the rainbow-envs games, and ways to compare them. Nothing here needs torch."""

from typing import TYPE_CHECKING

from rainbow_agents.loading import load_policy, mixture
from rainbow_agents.old_paths import MOVED
from rainbow_agents.policies.text import TextPolicy
from rainbow_envs.seating.assessment import Assessment
from rainbow_envs.support.lazy import lazy_names
from rainbow_envs.support.moved import keep_importable

if TYPE_CHECKING:
    from rainbow_agents.analysis.analyze import analyze, choose
    from rainbow_agents.analysis.moves import Candidate
    from rainbow_agents.benchmarks.suites import benchmark
    from rainbow_agents.datasets.collecting import collect
    from rainbow_agents.evaluation.evaluate import cross_play, evaluate
    from rainbow_agents.evaluation.matches import PolicyFailedError
    from rainbow_agents.evaluation.results import Result, aggregate

__all__ = [
    "Assessment",
    "Candidate",
    "PolicyFailedError",
    "Result",
    "TextPolicy",
    "aggregate",
    "analyze",
    "benchmark",
    "choose",
    "collect",
    "cross_play",
    "evaluate",
    "load_policy",
    "mixture",
]

keep_importable(__name__, MOVED)

__getattr__ = lazy_names(
    __name__,
    {
        "analysis.analyze": ["analyze", "choose"],
        "analysis.moves": ["Candidate"],
        "datasets.collecting": ["collect"],
        "benchmarks.suites": ["benchmark"],
        "evaluation.evaluate": ["cross_play", "evaluate"],
        "evaluation.matches": ["PolicyFailedError"],
        "evaluation.results": ["Result", "aggregate"],
    },
)

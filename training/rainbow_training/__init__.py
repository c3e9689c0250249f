"""Training on Stable-Baselines3. All but `torch_policy` needs the `train` extra."""

from typing import TYPE_CHECKING, Any

from rainbow_envs.support.errors import require_extra
from rainbow_envs.support.lazy import lazy_names
from rainbow_envs.support.moved import keep_importable
from rainbow_training.extra import require_training
from rainbow_training.old_paths import MOVED

if TYPE_CHECKING:
    from rainbow_training.ppo.algorithm import RainbowPPO
    from rainbow_training.runs.curves import plot_curves
    from rainbow_training.runs.model import load_model
    from rainbow_training.runs.starting import resume, train
    from rainbow_training.sb3.models import as_policy, export_policy
    from rainbow_training.sb3.vec_env import make_vec_env
    from rainbow_training.torch_modules.policy import torch_policy
    from rainbow_training.tuning.search import tune

__all__ = [
    "RainbowPPO",
    "as_policy",
    "export_policy",
    "load_model",
    "make_vec_env",
    "plot_curves",
    "resume",
    "torch_policy",
    "train",
    "tune",
]

keep_importable(__name__, MOVED)

_with_extra = lazy_names(
    __name__,
    {
        "runs.curves": ["plot_curves"],
        "sb3.models": ["as_policy", "export_policy"],
        "ppo.algorithm": ["RainbowPPO"],
        "runs.model": ["load_model"],
        "runs.starting": ["resume", "train"],
        "tuning.search": ["tune"],
        "sb3.vec_env": ["make_vec_env"],
    },
    require_training,
)
_with_torch = lazy_names(
    __name__, {"torch_modules.policy": ["torch_policy"]}, lambda: require_extra("train", "torch")
)


def __getattr__(name: str) -> Any:
    return (_with_torch if name == "torch_policy" else _with_extra)(name)

"""The check for the `train` extra."""

from rainbow_envs.support.errors import require_extra


def require_training() -> None:
    modules = "sb3_contrib", "tensorboard", "matplotlib", "optuna", "psutil", "tomli_w"
    require_extra("train", *modules)

"""A training run: its settings, its folder, and the loop that fills it."""

from rainbow_envs.support.lazy import lazy_names

__getattr__ = lazy_names(__name__, {"starting": ["Run"]})  # where released pickles find it

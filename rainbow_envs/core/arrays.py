"""Where released house rules import `State` from."""

from rainbow_envs.core.record import State as State

"""Searching PPO's settings with Optuna: `rainbow tune`."""

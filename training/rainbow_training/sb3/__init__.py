"""Stable-Baselines3: our games as its VecEnvs, and its models as our policies."""

"""Networks as torch modules. This needs torch, and not Stable-Baselines3."""

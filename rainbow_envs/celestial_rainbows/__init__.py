"""Celestial Rainbows. Import it as `rainbow_envs.celestial_rainbows_v0`."""

"""Comparing methods over their seeds: `rainbow compare`."""

"""Trained networks: their files, and playing them without torch."""

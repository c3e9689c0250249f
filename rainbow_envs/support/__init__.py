"""Errors, checks of input, files and lazy imports. Nothing here knows a game."""

"""Agents for Rainbow Bunny Bop."""

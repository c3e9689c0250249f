"""Agents for Celestial Rainbows."""

"""Measuring policies: the same deals, rotated seats, and intervals that count deals."""

"""Policies in the seats of a batch."""

"""`RainbowPPO` and its parts. Start at `algorithm.py`."""

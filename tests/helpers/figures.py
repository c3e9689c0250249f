"""Comparing JSON with what an earlier release wrote."""

import math


def changes(stored, new, where=""):
    """Each stored value that is gone or differs by more than rounding. Added keys are welcome."""
    if isinstance(stored, dict) and isinstance(new, dict):
        for key, value in stored.items():
            yield from changes(value, new.get(key, "missing"), f"{where}/{key}")
    elif isinstance(stored, list) and isinstance(new, list) and len(stored) == len(new):
        for index, pair in enumerate(zip(stored, new, strict=True)):
            yield from changes(*pair, f"{where}/{index}")
    elif isinstance(stored, float) and isinstance(new, int | float):
        if not math.isclose(stored, new, rel_tol=1e-6, abs_tol=1e-8):
            yield f"{where}: {stored} is now {new}"
    elif stored != new:
        yield f"{where}: {stored!r:.80} is now {new!r:.80}"

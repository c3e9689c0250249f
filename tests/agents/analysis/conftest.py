import pytest

from rainbow_agents.analysis import critic


@pytest.fixture(autouse=True, scope="module")
def _short_calibrations():
    """Kept apart from those of other tests, which must not be given these rough ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(critic, "CALIBRATION_GAMES", 24)
        patch.setattr(critic, "_calibrations", {})
        yield

"""A trainer, for tests that look inside a run."""

from rainbow_training.runs.config import Config
from rainbow_training.runs.folder import RunFolder
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.trainer import Trainer


def trainer_for(game, path, **settings):
    """With no preset, and so the released defaults."""
    config = Config.from_layers(game, {"steps": 10**6, "threads": 1, "hidden": [16]} | settings)
    return Trainer(config, RunFolder(path), Participants.of(config), None)

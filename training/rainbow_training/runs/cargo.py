"""What a run takes with it to another process, on this machine or on a cluster's node."""

from dataclasses import dataclass, field

from rainbow_envs.core.house_rules import HouseRule, adopt, rules_in_force
from rainbow_training.runs.command_line import DRIVERS_COMMAND, command_line
from rainbow_training.runs.config import Config
from rainbow_training.runs.participants import Participants
from rainbow_training.runs.starting import Session


@dataclass(frozen=True)
class Cargo:
    """What a run would otherwise read from the driver's process."""

    participants: Participants
    command: str = field(default_factory=command_line)
    rules: dict[str, HouseRule] = field(default_factory=rules_in_force)

    def session(self, config: Config, cores: int = 1) -> Session:
        adopt(self.rules)
        DRIVERS_COMMAND.set(self.command)
        return Session(config, self.participants, False, lambda trainer: False, cores=cores)

"""The settings that change as a run spends its budget."""

from stable_baselines3.common.utils import ConstantSchedule

from rainbow_training.ppo.algorithm import RainbowPPO
from rainbow_training.runs.config import Config


def set_for(model: RainbowPPO, config: Config, progress: float) -> None:
    def line(first: float, last: float) -> float:
        return first + progress * (last - first)

    def faded(size: float, until: float) -> float:
        return size * max(0, 1 - progress / until)

    model.lr_schedule = ConstantSchedule(line(config.learning_rate, config.final_learning_rate))
    if config.ent_schedule == "geometric" and config.ent_coef and config.final_ent_coef:
        model.ent_coef = config.ent_coef ** (1 - progress) * config.final_ent_coef**progress
    else:
        model.ent_coef = line(config.ent_coef, config.final_ent_coef)
    model.teacher_coef = faded(config.teacher_coef, config.teacher_until) if config.teacher else 0
    model.shaping.bonuses = {event: faded(*fading) for event, fading in config.bonuses.items()}

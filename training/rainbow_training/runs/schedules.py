"""The settings that change as a run spends its budget."""

from stable_baselines3.common.utils import ConstantSchedule

from rainbow_training.ppo.algorithm import RainbowPPO
from rainbow_training.runs.config import Config
from rainbow_training.runs.setting_values import faded


def set_for(model: RainbowPPO, config: Config, progress: float) -> None:
    def line(first: float, last: float) -> float:
        return first + progress * (last - first)

    model.lr_schedule = ConstantSchedule(line(config.learning_rate, config.final_learning_rate))
    if config.ent_schedule == "geometric" and config.ent_coef and config.final_ent_coef:
        model.ent_coef = config.ent_coef ** (1 - progress) * config.final_ent_coef**progress
    else:
        model.ent_coef = line(config.ent_coef, config.final_ent_coef)
    model.teacher_coef = config.teacher_coef * faded(progress, config.teacher_until)
    model.shaping.bonuses = {event: bonus.at(progress) for event, bonus in config.bonuses.items()}
    model.shaping.progress = progress

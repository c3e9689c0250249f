"""An ONNX file as a policy."""

from dataclasses import replace
from itertools import product
from pathlib import Path

from rainbow_agents.networks.onnx_runtime import OnnxScorer
from rainbow_agents.onnx.files import label_of, read_model
from rainbow_agents.policies.label import Label
from rainbow_agents.policies.scoring import ForeignPolicy
from rainbow_agents.policies.trial import checked_scorer
from rainbow_envs.core.catalog import GAME_IDS, find_game
from rainbow_envs.core.history import MAX_HISTORY
from rainbow_envs.core.options import BaseOptions, all_options, without_additions
from rainbow_envs.core.record import MAX_PLAYERS, MIN_PLAYERS
from rainbow_envs.core.spec import GameSpec
from rainbow_envs.seating.policy import Policy
from rainbow_envs.support.errors import InputError, prefix_errors


def load_onnx(path: Path, spec: GameSpec, options: BaseOptions) -> Policy:
    model = read_model(path)
    with prefix_errors(f"cannot use {path}"):
        scorer = OnnxScorer(model)
        policy = policy_of(str(path), scorer, label_of(model) or _guessed(scorer, spec, options))
    return policy.check_table(spec, options)


def policy_of(name: str, scorer: OnnxScorer, label: Label) -> ForeignPolicy:
    if not _fits(scorer, label.spec, label.options):
        raise InputError(_misfit(scorer, label.spec, label.options))
    label = replace(label, name=name)
    return ForeignPolicy(name, checked_scorer(scorer, label), label)


def _guessed(scorer: OnnxScorer, spec: GameSpec, table: BaseOptions) -> Label:
    """A file with no label reads the table's arrays, with or without their additions.

    Its sizes cannot tell a padded table from a larger one, so it is never given more padding.
    """
    tables = table, without_additions(table), replace(without_additions(table), pad_to=None)
    return Label(spec, all_options(next((t for t in tables if _fits(scorer, spec, t)), table)))


def _sizes(spec: GameSpec, options: BaseOptions) -> tuple[int, int]:
    encoding = spec.encoding(options)
    return encoding.observation.size, encoding.num_actions


def _fits(scorer: OnnxScorer, spec: GameSpec, options: BaseOptions) -> bool:
    pairs = zip(scorer.sizes, _sizes(spec, options), strict=True)
    return all(own in (None, needed) for own, needed in pairs)


def _misfit(scorer: OnnxScorer, spec: GameSpec, options: BaseOptions) -> str:
    own, needed = scorer.sizes, _sizes(spec, options)
    likeness, fix = "", "give the game and options that it was trained with"
    specs = dict.fromkeys([spec, *map(find_game, GAME_IDS)])
    for moves, other, seats in product(
        range(MAX_HISTORY + 1), specs, range(MIN_PLAYERS, MAX_PLAYERS + 1)
    ):
        if _sizes(other, table := other.options_type(num_players=seats, history=moves)) == own:
            likeness = f", as for {_table_name(other, table)}"
            if other is not spec:
                fix = "give it that game"
            elif not moves:
                fix = (
                    f"give --players {seats}, or label it by rainbow export --option pad_to={seats}"
                )
            else:
                fix = f"label it by rainbow export --option history={moves}, and any pad_to"
            break
    return (
        f"it reads {own[0] or 'any number of'} values and gives {own[1] or 'some'} logits"
        f"{likeness}, and {_table_name(spec, options)} needs {needed[0]} and {needed[1]}; {fix}"
    )


def _table_name(spec: GameSpec, options: BaseOptions) -> str:
    names = "pad_to", *options.additions
    additions = [f"{name}={n}" for name in names if (n := getattr(options, name))]
    return " and ".join([f"{spec.id} with {options.num_players} players", *additions])

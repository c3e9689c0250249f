"""`rainbow play`: a person at the terminal, with policies in the other seats."""

import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from rainbow_agents import TextPolicy, load_policy
from rainbow_agents.commands.flags import (
    POLICY_HELP,
    GameArgument,
    GameOptions,
    Players,
    game_options,
)
from rainbow_agents.loading import label, ladder
from rainbow_agents.watching.autosave import Autosave
from rainbow_agents.watching.by_keys import play_by_keys
from rainbow_agents.watching.by_lines import play_by_lines
from rainbow_agents.watching.hints import DEFAULT_ADVISER, Adviser
from rainbow_agents.watching.live_game import LiveGame
from rainbow_agents.watching.stepping import step_through
from rainbow_agents.watching.terminal import MAX_PACE, Terminal
from rainbow_agents.watching.timeline import MAX_MOVES, Timeline
from rainbow_envs import InputError
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.game import BaseGame
from rainbow_envs.core.rng import derive_seed
from rainbow_envs.seating.policy import Pool
from rainbow_envs.support.checks import number, whole_number
from rainbow_envs.support.shell import quoted
from rainbow_envs.support.signals import unwinding_when_stopped

DEFAULT_POLICIES = ("teammate", "heuristic")  # the first that the game has


def play(
    game: GameArgument,
    policies: Annotated[
        list[str] | None,
        Argument(
            help=f"One or a pool for all the other seats, or one for each. {POLICY_HELP}",
            show_default=", or else ".join(DEFAULT_POLICIES),
        ),
    ] = None,
    players: Players = None,
    seat: Annotated[int | None, Option(help="Your seat.", show_default="0")] = None,
    seed: Annotated[int | None, Option(help="The deal.", show_default="a new one")] = None,
    option: GameOptions = None,
    pace: Annotated[
        float,
        Option(help="Seconds a tick (0: tick by tick), or a move with --watch (0: result only)."),
    ] = 1.0,
    watch: Annotated[
        bool, Option("--watch", help="Seat policies everywhere; --seat then picks the view.")
    ] = False,
    hint: Annotated[
        str | None, Option(help="The policy that gives hints.", show_default=DEFAULT_ADVISER)
    ] = None,
    save: Annotated[
        Path | None, Option(help="Where the replay goes.", show_default="a new file in replays/")
    ] = None,
) -> None:
    """Play a game at the terminal, or watch policies play one."""
    spec, pace = find_game(game), number(pace, "--pace", 0, MAX_PACE)
    options = spec.options_type.from_dict(game_options(players, option))
    if seat is not None:
        whole_number(seat, "--seat", 0, options.num_players - 1)
    elif not watch:
        seat = 0
    start = spec.game_type(seed=seed, **options.to_dict())
    default = next(name for name in DEFAULT_POLICIES if name in ladder(spec, options.num_players))
    live = _seated(start, policies or [default], None if watch else seat)
    adviser = Adviser(hint, start)
    if adviser.wants_history:
        live.keep_history()
    path, terminal = save or _new_file(spec.command_name), Terminal()
    saved = Autosave(live, path)
    with unwinding_when_stopped(saved.bring_up_to_date), saved, suppress(KeyboardInterrupt):
        if live.person is None:
            _watch(live, seat, terminal, pace)
        elif spec.simultaneous and terminal.is_interactive:
            play_by_keys(live, live.person, adviser, terminal, pace or None)
        else:
            play_by_lines(live, live.person, adviser, terminal)
    terminal.show()
    terminal.show(live.game.to_text(seat, names=live.names, color=terminal.has_color))
    if not live.game.is_over:
        terminal.say("The game was left unfinished.")
    for name, policy in dict(zip(live.names, live.policies, strict=True)).items():
        if isinstance(policy, TextPolicy):
            terminal.say(f"{name}: {policy.replies}")
    if saved.is_written:
        terminal.say(f"The deal was --seed {start.seed}. To see this game again:")
        ending_options = ["--"] if str(path).startswith("-") else []
        terminal.tell_of_file(quoted(["rainbow", "replay", *ending_options, path]))
    else:
        terminal.tell_of_file(f"No move was played, so {path} is as it was.")


def _seated(start: BaseGame[Any, Any], names: list[str], person: int | None) -> LiveGame:
    seats = start.num_players - (person is not None)
    if len(names) not in (1, seats):
        raise InputError(
            f"{len(names)} policies do not fit {seats} free seat(s): "
            "give one for all, or one for each, or change --players"
        )
    loaded = {name: load_policy(name, start.spec.id, **start.options.to_dict()) for name in names}
    names = names * (seats // len(names))
    for place, pool in enumerate([loaded[name] for name in names]):
        if isinstance(pool, Pool):
            drawn = derive_seed("pool", start.seed, place) % len(pool.members)
            names[place], loaded = list(pool.members)[drawn], loaded | pool.members
    policies: list[Any] = [loaded[name] for name in names]
    labels = [label(name, loaded[name]) for name in names]
    if person is not None:
        policies.insert(person, None)
        labels.insert(person, "you")
    return LiveGame(start, policies, labels)


def _watch(live: LiveGame, seat: int | None, terminal: Terminal, pace: float) -> None:
    """The game is played out first, so that it can be paused and rewound."""
    with terminal.busy("Playing..."):
        while not live.game.is_over:
            live.advance()
    if pace and terminal.is_interactive:
        timeline = Timeline.of(live.replay, last=min(len(live.replay.moves), MAX_MOVES))
        step_through(timeline, seat, terminal, pace, play_once=True)


def _new_file(game: str) -> Path:
    paths = (Path("replays", f"{game}-{time.strftime('%Y%m%d')}-{n}.jsonl") for n in count(1))
    return next(path for path in paths if not path.exists())

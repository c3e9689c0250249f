"""`rainbow play`: people at the terminal or in a browser, with policies in the other seats."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rainbow_agents.commands.flags import (
    POLICY_HELP,
    GameArgument,
    GameOptions,
    Players,
    game_options,
)
from rainbow_agents.watching.autosave import new_replay_path
from rainbow_agents.watching.hints import DEFAULT_ADVISER, Adviser
from rainbow_agents.watching.in_terminal import DEFAULT_PACE, play_in_terminal
from rainbow_agents.watching.lineup import DEFAULT_POLICIES, Lineup
from rainbow_agents.watching.terminal import MAX_PACE
from rainbow_agents.web.address import DEFAULT_HOST, DEFAULT_PORT, Address
from rainbow_envs import InputError
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.rng import checked_seed
from rainbow_envs.support.checks import number, whole_number
from rainbow_envs.support.errors import require_extra


def _web_option(text: str, default: object = False, *names: str) -> object:
    shown = str(default) if default else False
    return Option(*names, help=text, show_default=shown, rich_help_panel="In a browser")


def play(
    game: GameArgument,
    policies: Annotated[
        list[str] | None,
        Argument(
            help=f"One policy or pool for all the other seats, or a policy for each. {POLICY_HELP}",
            show_default=", or else ".join(DEFAULT_POLICIES),
        ),
    ] = None,
    players: Players = None,
    seat: Annotated[int | None, Option(help="Your seat, counted from 0.", show_default="0")] = None,
    seed: Annotated[
        int | None, Option(help="The seed of the deal.", show_default="a new one")
    ] = None,
    option: GameOptions = None,
    pace: Annotated[
        float | None,
        Option(
            help="The seconds that a tick lasts in Bunny Bop, where 0 waits for you at each one. "
            "In Celestial Rainbows, the seconds for a policy's move.",
            show_default=f"{DEFAULT_PACE:g}, or 0 when lines are typed or piped",
        ),
    ] = None,
    watch: Annotated[
        bool, Option("--watch", help="Watch policies play every seat. --seat picks the view.")
    ] = False,
    hint: Annotated[
        str | None, Option(help="The policy that gives hints.", show_default=DEFAULT_ADVISER)
    ] = None,
    save: Annotated[
        Path | None,
        Option(help="The file to save the replay in.", show_default="a new file in replays/"),
    ] = None,
    no_hints: Annotated[bool, Option("--no-hints", help="Give no hints, and no review.")] = False,
    web: Annotated[bool, _web_option("Play in a browser.", False, "--web")] = False,
    people: Annotated[
        int | None, _web_option("The number of people, seated from --seat on.", 1)
    ] = None,
    port: Annotated[
        int | None, _web_option("The port to listen on. 0 takes a free one.", DEFAULT_PORT)
    ] = None,
    host: Annotated[str | None, _web_option("The address to listen on.", DEFAULT_HOST)] = None,
    url: Annotated[str | None, _web_option("The address of your proxy, for the links.")] = None,
    no_open: Annotated[
        bool, _web_option("Print the links, and open no browser.", False, "--no-open")
    ] = False,
    study: Annotated[
        Path | None,
        _web_option(
            "Run a human study: each visitor plays with each POLICY, and the games are kept "
            "in this folder. Implies --web."
        ),
    ] = None,
    games: Annotated[
        int | None, _web_option("In a study, a visitor's games with each policy.", 1)
    ] = None,
) -> None:
    """Play a game at the terminal or in a browser, or watch policies play one."""
    web = web or study is not None
    if not web:
        _refuse("needs --web", people=people, port=port, host=host, url=url, no_open=no_open)
    if study is None:
        _refuse("needs --study", games=games)
    else:
        _refuse("is not for a --study", hint=hint, save=save, people=people)
    if watch:
        _refuse("is for a person, and --watch seats none", web=web, hint=hint, no_hints=no_hints)
    if no_hints:
        _refuse("and --no-hints disagree", hint=hint)
    spec = find_game(game)
    options = spec.options_type.from_dict(game_options(players, option))
    pace = None if pace is None else number(pace, "--pace", 0, MAX_PACE)
    first = whole_number(seat or 0, "--seat", 0, options.num_players - 1)
    count = whole_number(1 if people is None else people, "--people", 1, options.num_players)
    seats = [] if watch else [(first + n) % options.num_players for n in range(count)]
    deal = checked_seed(seed)
    adviser = None if no_hints or watch or study else Adviser(hint, spec, options)
    if not web:
        live = Lineup(spec, options, policies or [], seats).deal(deal)
        play_in_terminal(
            live, seat if watch else first, adviser, pace, save or new_replay_path(spec)
        )
        return

    require_extra("web", "aiohttp")
    from rainbow_agents.web.rehearsal import rehearse
    from rainbow_agents.web.series import Host, Rematches
    from rainbow_agents.web.server import serve
    from rainbow_agents.web.study import Study

    address, pace = Address.of(host, port, url), DEFAULT_PACE if pace is None else pace
    plan: Host
    if study is None:
        plan = Rematches(Lineup(spec, options, policies or [], seats), deal, adviser, pace, save)
    else:
        plan = Study(study, spec, options, policies or [], first, games, pace, seed)
    rehearse(spec, options)
    serve(plan, address, opens_browser=not no_open)


def _refuse(reason: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} {reason}; leave it out")

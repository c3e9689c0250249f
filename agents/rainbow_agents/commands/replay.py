"""`rainbow replay`: step through a saved game, or export it."""

import os
from contextlib import ExitStack
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from rainbow_agents.commands.streams import prints_to_stderr
from rainbow_agents.watching.review import Review
from rainbow_agents.watching.stepping import REPLAY_PACE, show
from rainbow_agents.watching.terminal import MAX_PACE, Terminal
from rainbow_agents.watching.timeline import Timeline
from rainbow_envs import InputError, Replay
from rainbow_envs.support.checks import number, whole_number
from rainbow_envs.support.outputs import output


def replay(
    file: Annotated[Path, Argument(help="A replay, as saved by play, evaluate or record().")],
    seat: Annotated[
        int | None, Option(help="Show only what this seat saw.", show_default="the whole table")
    ] = None,
    gif: Annotated[Path | None, Option(help="Write an animated GIF here.")] = None,
    html: Annotated[Path | None, Option(help="Write a self-contained viewer here.")] = None,
    pace: Annotated[
        float | None,
        Option(
            help="The seconds for each move, when it plays by itself.",
            show_default=f"{REPLAY_PACE}, or 0 when piped",
        ),
    ] = None,
    first: Annotated[int, Option(help="Start after this many moves; -9 shows the last 9.")] = 0,
    last: Annotated[int | None, Option(help="Stop after this many moves.")] = None,
    review: Annotated[
        str | None,
        Option(
            metavar="POLICY",
            help="Mark each move's regret and the better move, as this network or search sees "
            "them, with a curve of the expected score.",
        ),
    ] = None,
) -> None:
    """Step through a saved game in the terminal, or export it as a GIF or a web page."""
    pace = None if pace is None else number(pace, "--pace", 0.02, MAX_PACE)
    if any(_are_one_file(*pair) for pair in combinations(filter(None, (file, gif, html)), 2)):
        raise InputError("the replay, --gif and --html must be different files")
    if review is not None and gif and not html:
        raise InputError("a GIF shows no review; use --html, or leave out --gif")
    recorded = Replay.load(file)
    if seat is not None:
        whole_number(seat, "--seat", 0, recorded.start.num_players - 1)
    timeline, terminal = Timeline.of(recorded, first, last), Terminal()
    if review is not None:
        with terminal.busy("Reviewing"), prints_to_stderr():
            reviewed = Review.of(review, recorded, timeline.first, timeline.games)
        timeline = replace(timeline, review=reviewed)
    if not gif and not html:
        show(timeline, seat, terminal, pace)
        return
    from rainbow_agents.watching.gif import gif_of
    from rainbow_agents.watching.viewer import viewer_of

    with ExitStack() as together:
        drafts = {
            together.enter_context(output(path.parent, path.name, flag=flag)) / path.name: export
            for flag, path, export in (("--gif", gif, gif_of), ("--html", html, viewer_of))
            if path
        }
        for draft, export in drafts.items():
            draft.write_bytes(export(timeline, seat, pace or REPLAY_PACE))
    for path in filter(None, (gif, html)):
        terminal.tell_of_file(f"Wrote {path} ({path.stat().st_size / 1000:,.0f} KB)")


def _are_one_file(one: Path, other: Path) -> bool:
    """Two names can be one file: through a link, or in another letter case on macOS."""
    if one.exists() and other.exists():
        return one.samefile(other)
    return Path(os.path.realpath(one)) == Path(os.path.realpath(other))

"""One game at the terminal, from the deal to the line that says where it was saved."""

from contextlib import suppress
from pathlib import Path

from rainbow_agents.policies.text import TextPolicy
from rainbow_agents.watching.autosave import Autosave
from rainbow_agents.watching.by_keys import play_by_keys
from rainbow_agents.watching.by_lines import play_by_lines
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.live_game import LiveGame
from rainbow_agents.watching.stepping import print_all, step_through
from rainbow_agents.watching.terminal import Terminal
from rainbow_agents.watching.timeline import MAX_MOVES, Timeline
from rainbow_envs.support.shell import quoted
from rainbow_envs.support.signals import unwinding_when_stopped

DEFAULT_PACE = 1.0


def play_in_terminal(
    live: LiveGame, seat: int | None, adviser: Adviser | None, pace: float | None, path: Path
) -> None:
    """`seat` is the person's, or the view if only policies play."""
    terminal, saved = Terminal(), Autosave(live, path)
    if adviser:
        adviser.watch(live)
    with unwinding_when_stopped(saved.bring_up_to_date), saved, suppress(KeyboardInterrupt):
        if seat is None or not live.people:
            _watch(live, seat, terminal, pace)
        elif live.game.spec.simultaneous and terminal.is_interactive:
            play_by_keys(live, seat, adviser, terminal, DEFAULT_PACE if pace is None else pace)
        else:
            play_by_lines(live, seat, adviser, terminal, pace or 0)
    terminal.show()
    terminal.show(live.game.to_text(seat, names=live.names, color=terminal.has_color))
    if not live.game.is_over:
        terminal.say("The game was left unfinished.")
    for name, policy in dict(zip(live.names, live.policies, strict=True)).items():
        if isinstance(policy, TextPolicy):
            terminal.say(f"{name}: {policy.replies}")
    if saved.backup:
        terminal.tell_of_file(f"What {path} held before is now in {saved.backup}.")
    if saved.is_written:
        terminal.say(f"The deal was --seed {live.replay.start.seed}. To see this game again:")
        terminal.tell_of_file(replay_command(path))
    else:
        terminal.tell_of_file(f"No move was played, so {path} is as it was.")


def replay_command(path: Path) -> str:
    ending_options = ["--"] if str(path).startswith("-") else []
    return quoted(["rainbow", "replay", *ending_options, path])


def _watch(live: LiveGame, seat: int | None, terminal: Terminal, pace: float | None) -> None:
    """The game is played out first, so that it can be paused and rewound."""
    with terminal.busy("Playing..."):
        while not live.game.is_over:
            live.advance()
    if pace or (pace is None and terminal.is_interactive):
        timeline = Timeline.of(live.replay, last=min(len(live.replay.moves), MAX_MOVES))
        if terminal.is_interactive:
            step_through(timeline, seat, terminal, pace or DEFAULT_PACE, play_once=True)
        else:
            print_all(timeline, seat, terminal, pace or 0)

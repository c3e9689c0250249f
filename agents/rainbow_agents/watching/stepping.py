"""Stepping through a replay in the terminal."""

import time

from rainbow_agents.watching.terminal import Terminal, sentence
from rainbow_agents.watching.timeline import AFTER_A_HINT, Timeline
from rainbow_envs.support.signals import unwinding_when_stopped

REPLAY_PACE = 0.5
KEYS = "Left/Right step  Up/Down 10  Home/End  Space play  v next view  q quit"
_STEPS = {"right": 1, "n": 1, "enter": 1, "left": -1, "b": -1}
_STEPS |= {"down": 10, "pgdown": 10, "up": -10, "pgup": -10}


def show(timeline: Timeline, seat: int | None, terminal: Terminal, pace: float | None) -> None:
    for note in timeline.notes:
        terminal.say(note)
    if terminal.is_interactive:
        with unwinding_when_stopped():  # which gives the terminal its settings back
            step_through(timeline, seat, terminal, pace or REPLAY_PACE)
    else:
        print_all(timeline, seat, terminal, pace or 0)
    if timeline.review:
        terminal.show("\n".join(timeline.review.summary(seat)))


def print_all(timeline: Timeline, seat: int | None, terminal: Terminal, pace: float) -> None:
    for index in range(len(timeline.games)):
        time.sleep(pace if index else 0)
        terminal.show(_position(timeline, index, seat, terminal))
        terminal.show()


def step_through(
    timeline: Timeline,
    seat: int | None,
    terminal: Terminal,
    pace: float,
    *,
    play_once: bool = False,
) -> None:
    """With `play_once`, start playing at once, and leave at the end unless a key stopped it."""
    index, last, is_playing = 0, len(timeline.games) - 1, play_once
    with terminal.screen() as (draw, read_key):
        while True:
            draw(f"{_position(timeline, index, seat, terminal)}\n{KEYS}")
            key = read_key(pace if is_playing else None)
            if key in ("q", "escape") or (key is None and index == last and play_once):
                return
            if key is None:
                index, is_playing = min(index + 1, last), index < last
            elif key in ("v", "tab"):
                views = timeline.viewpoints
                seat = views[(views.index(seat) + 1) % len(views)]
            elif key == "space":
                is_playing, play_once = not is_playing, False
            else:
                moved = {"home": 0, "end": last}.get(key, index + _STEPS.get(key, 0))
                index, is_playing, play_once = max(0, min(moved, last)), False, False


def _position(timeline: Timeline, index: int, seat: int | None, terminal: Terminal) -> str:
    table = timeline.games[index].to_text(seat, names=timeline.names, color=terminal.has_color)
    if timeline.review:
        table = "\n".join([table, *map(sentence, timeline.review.lines_at(index, seat))])
    number = timeline.first + index
    return f"Move {number} of {timeline.last}{AFTER_A_HINT * (number in timeline.hinted)}\n{table}"

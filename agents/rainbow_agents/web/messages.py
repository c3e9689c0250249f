"""All that the server tells a page. Each message is made from one seat's view."""

from collections.abc import Iterable, Sequence
from typing import Any

from rainbow_agents.watching.controls import web_controls_for
from rainbow_agents.watching.hints import Adviser
from rainbow_agents.watching.live_game import Decision
from rainbow_agents.watching.review import amount
from rainbow_agents.web.table import Table
from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.core.game import picture_of
from rainbow_envs.render.clicks import Choice
from rainbow_envs.render.lettering import counted, letter, player_title
from rainbow_envs.render.shapes import Catalog
from rainbow_envs.render.theme import FACES, Look, ink_on

MAX_REVIEWED = 100  # the last of the moves on which the adviser differs

Message = dict[str, Any]


def welcome(table: Table, seat: int) -> Message:
    """What stays the same for as long as a page is open."""
    controls = web_controls_for(table.game, seat)
    return {
        "type": "welcome",
        "title": table.game.spec.title,
        "rules": controls.rules(),
        "fixed_buttons": controls.fixed_buttons,
        "colors": [(name, letter(name), FACES[name], ink_on(name)) for name in COLORS[:RAINBOW]],
        "code": table.series.code,
        "games": table.series.total,
        "simultaneous": table.game.spec.simultaneous,
        "has_adviser": table.series.adviser is not None,
        "may_set_pace": table.may_set_pace,
    }


def state(table: Table, number: int, look: Look) -> Message:
    seat, game, catalog = table.seats[number], table.game, Catalog()
    controls = web_controls_for(game, number)
    is_to_move = table.is_running and number in game.actors
    choices = controls.choices() if is_to_move else []
    chosen = table.live.chosen.get(number) if is_to_move and game.spec.simultaneous else None
    prompt = controls.prompt() if is_to_move else _waiting(table, number)
    if chosen:
        prompt = f"Your move: {controls.describe(chosen.move)}."
    if is_to_move and (reason := _why_no_tick(table, number)):
        prompt += f"\n{reason}"
    return {
        "type": "state",
        "step": table.step,
        "game": table.number,
        "is_fresh": table.number == 1 and not table.moves,
        "frame": catalog.frame(picture_of(game, number, _names(table), look)),
        "shapes": catalog.shapes,
        "spots": controls.spots(),
        "choices": choices,
        "chosen": chosen and chosen.move,
        "prompt": prompt,
        "hint": seat.hint and _marked(seat.hint, controls.describe(seat.hint), choices),
        "log": list(seat.log),
        "flights": seat.flights,
        "pace": table.pace,
        "is_ticking": table.is_running and table.is_real_time and not table.awaited,
        "is_ready": seat.is_ready,
        "result": _result(table, number),
        "may_go_on": table.is_over and table.has_next and not seat.wants_next,
    }


def review(table: Table, adviser: Adviser, decisions: Sequence[Decision], look: Look) -> Message:
    catalog, moves, opinions = Catalog(), [], adviser.review(decisions)
    differing = [(own, advised) for own, advised in opinions if advised != own.move]
    for decision, advised in differing[-MAX_REVIEWED:]:
        (game, seat, move), regret = decision, adviser.regret(decision)
        controls = web_controls_for(game, seat)
        moves.append(
            {
                "frame": catalog.frame(picture_of(game, seat, _names(table), look)),
                "spots": controls.spots(),
                "own": _marked(move, controls.describe(move), controls.choices()),
                "advice": _marked(advised, controls.describe(advised), controls.choices()),
                "regret": None if regret is None else amount(game.spec, regret),
            }
        )
    agreed = len(opinions) - len(differing)
    summary = f"{adviser.name} would have made {agreed} of your {counted(len(opinions), 'choice')}."
    if not opinions:
        summary = "You made no choice to review."
    ticks = " and ticks that ran out" if table.game.spec.simultaneous else ""
    summary += f" Forced moves{ticks} are left out."
    return {"type": "review", "summary": summary, "moves": moves, "shapes": catalog.shapes}


def refusal(reason: object) -> Message:
    text = str(reason)
    return {"type": "refusal", "text": f"{text[:1].upper()}{text[1:]}."}


def _marked(move: str, text: str, choices: Iterable[Choice]) -> Message:
    spots = {spot for choice in choices if choice.move == move for spot in choice.spots}
    return {"move": move, "text": text, "spots": sorted(spots)}


def _names(table: Table) -> list[str]:
    return [
        "" if seat in table.seats else "computer" if table.series.code else name
        for seat, name in enumerate(table.live.names)
    ]


def _result(table: Table, seat: int) -> tuple[str, str] | None:
    if table.failure:
        return "Sorry", table.failure
    if not table.is_over:
        return None
    controls = web_controls_for(table.game, seat)
    headline, detail = controls.result()
    # Praise or blame could change who stays in a study.
    return headline, detail if table.series.code else f"{controls.rating()} {detail}".strip()


def _waiting(table: Table, seat: int) -> str:
    if table.is_over and not table.has_next:
        return f"That was your last game. Thank you! Your code is {table.series.code}."
    if table.is_over:
        late = [number for number, each in table.seats.items() if not each.wants_next]
        return "" if seat in late else _waiting_for(late)
    if late := [number for number, each in table.seats.items() if not each.is_ready]:
        return "The game waits for you." if seat in late else _waiting_for(late)
    return f"{player_title(table.game.actors[0], seat)} is to move."


def _why_no_tick(table: Table, seat: int) -> str:
    """Somebody else at the table may have stopped the clock."""
    if not (others := [number for number in table.awaited if number != seat]):
        return ""
    if table.is_real_time:
        return f"{_waiting_for(others)} The clock stops for a hint."
    if seat in table.awaited:
        return "With no clock, a tick waits for everyone."
    return _waiting_for(others)


def _waiting_for(seats: list[int]) -> str:
    names = " and ".join(player_title(seat, None) for seat in seats)
    return f"Waiting for {names}." if seats else "Dealing."

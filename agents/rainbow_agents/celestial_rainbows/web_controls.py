"""Celestial Rainbows in a browser: what clicks mean, and the game in a player's words."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from rainbow_envs import IllegalMoveError
from rainbow_envs.celestial_rainbows.game import Game
from rainbow_envs.celestial_rainbows.notation import Card, Move, move_named, read_move
from rainbow_envs.celestial_rainbows.state import POWERS
from rainbow_envs.celestial_rainbows.view import View
from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.render.clicks import Choice, Flight
from rainbow_envs.render.lettering import counted, player_title, titled

_EFFECTS = {
    "second_wind": "two more actions",
    "prism": "the next color, without a card",
    "revelation": "all face-down cards are shown",
    "stillness": "no row grows this turn",
    "twilight": "one more final turn each",
}
#: As an instruction, and as it is told afterwards.
_WORDING = {
    "build": ("Build with {0}", "built with {0}"),
    "swap": ("Swap {0} with {1}", "swapped {0} with {1}"),
    "karma": ("Match {0} with {1}", "matched {0} with {1}"),
    "last-resort": ("Discard {0} and draw", "discarded {0} and drew"),
    "power": ("Use {0}", "used {0}"),
    "end": ("End your turn", "ended the turn"),
}
_PLACE = re.compile(r"(?<!-)\b(down|up\d|row\d)\b(?::(\w+))?")


class WebControls:
    fixed_buttons = ()

    def __init__(self, game: Game, seat: int) -> None:
        self._game, self._seat, self._view = game, seat, game.view(seat)

    def rules(self) -> list[tuple[str, str]]:
        return list(_rules(self._view))

    def spots(self) -> dict[str, str]:
        cards = (
            Card(place, color) for place, held in _places(self._view).items() for color in held
        )
        named = {str(card): self._card_in_words(card, self._seat) for card in cards}
        return named | {"rainbow": f"the rainbow, which needs {self._view.next_color}"}

    def choices(self) -> list[Choice]:
        choices, is_forced = [], self._is_forced()
        for move in self._game.legal_moves():
            text, spots = str(move), tuple(map(str, self._cards_of(move)))
            if move.kind == "build":
                choices += [Choice(text, (*spots, "rainbow"), "Build")]
                choices += [Choice(text, spots, "Build", True)]
                if is_forced:
                    choices += [Choice(text, (), f"Build {move.cards[0].color}", True, "b")]
            elif move.kind == "last-resort":
                choices += [Choice(text, spots, "Discard and draw", True)]
            elif move.kind == "end":
                choices += [Choice(text, (), "End turn", True, "e")]
            elif move.power:
                choices += [Choice(text, (), self.describe(text), True)]
            else:
                choices += [Choice(text, spots, "Swap" if move.kind == "swap" else "Match")]
        return choices

    def prompt(self) -> str:
        view = self._view
        if self._is_forced():
            return f"Your face-up {view.next_color} is the next color, so you must build with it."
        if not view.actions_left:
            return "You have no action left. Use a power, or end your turn."
        return f"Your turn, with {counted(view.actions_left, 'action')} left. Choose a card."

    def _is_forced(self) -> bool:
        return all(move.kind != "end" for move in self._game.legal_moves())

    def attempt(self, spots: Sequence[str]) -> str | None:
        cards = [spot for spot in spots if spot != "rainbow"]
        if any(card.startswith("down") and card[4] != str(self._seat) for card in cards):
            raise IllegalMoveError("only their owner can use face-down cards")
        cards = [re.sub(r"^down\d", "down", card) for card in cards]
        if not cards:
            raise IllegalMoveError(f"you have no {self._view.next_color} to build with now")
        if len(cards) == 1:
            return f"{'build' if 'rainbow' in spots else 'last-resort'} {cards[0]}"
        is_change_of_mind = cards[0].partition(":")[0] == cards[1].partition(":")[0]
        return None if is_change_of_mind else f"swap {cards[0]} {cards[1]}"

    def in_words(self, reason: str) -> str:
        def named(found: re.Match[str]) -> str:
            place = f"down{self._seat}" if found[1] == "down" else found[1]
            return self._card_in_words(Card(place, found[2] or "cards"), self._seat)

        return _PLACE.sub(named, reason)

    def describe(self, move: str) -> str:
        return self._move_in_words(move, is_past=False)

    def report(self, after: Game) -> tuple[list[str], list[Flight]]:
        text, later = after.last_move or "end", after.view(self._seat)
        told = f"{player_title(self._view.player, self._seat)} {self._move_in_words(text, True)}."
        move = move_named(read_move(text, self._view.player))
        return [told, *self._consequences(move, later)], list(self._flights(move, later))

    def result(self) -> tuple[str, str]:
        ending = "The table ran out of time." if self._game.is_truncated else ""
        return self._game.verdict.partition(": ")[0], ending

    def rating(self) -> str:
        return self._game.verdict.partition(": ")[2].capitalize()

    def _cards_of(self, move: Move) -> list[Card]:
        """With the mover's seat on a face-down place, as the picture's spots have it."""
        down = f"down{self._view.player}"
        return [card._replace(place=down) if card.place == "down" else card for card in move.cards]

    def _move_in_words(self, text: str, is_past: bool) -> str:
        move = move_named(read_move(text, self._view.player))
        parts = [self._card_in_words(card, self._view.player) for card in self._cards_of(move)]
        if move.power:
            parts = [f"{titled(move.power)}: {_EFFECTS[move.power]}"]
        return _WORDING[move.kind][is_past].format(*parts)

    def _card_in_words(self, card: Card, mover: int) -> str:
        kind, index = card.place[:-1], int(card.place[-1])
        if kind == "row":
            rows = self._view.rows
            name = f"the {titled(rows[index].power)} row" if index < len(rows) else "a missing row"
            return f"the {card.color} in {name}"
        owner = "their" if index == mover else f"{player_title(index, None)}'s"
        color = "card" if card.color == "hidden" else card.color
        return f"{'your' if index == self._seat else owner} face-{kind} {color}"

    def _consequences(self, move: Move, later: View) -> Iterator[str]:
        view = self._view
        if later.score > view.score:
            yield f"Rainbow {later.score} is complete!"
        earlier_rows, later_rows = ([row.power for row in each.rows] for each in (view, later))
        for power in earlier_rows:
            if power not in later_rows:
                is_earned = any(earned.power == power for earned in later.powers)
                fate = "is cleared, and its power is earned!" if is_earned else "is full, and lost."
                yield f"The {titled(power)} row {fate}"
        if begun := [titled(power) for power in later_rows if power not in earlier_rows]:
            yield f"New row{'s' * (len(begun) > 1)} from the deck: {', '.join(begun)}."
        if later.final_turns and view.final_turns is None:
            yield f"The deck is empty: {counted(later.final_turns, 'turn')} to go."

    def _flights(self, move: Move, later: View) -> Iterator[Flight]:
        before, after = _places(self._view), _places(later)
        # A row that leaves renumbers those after it.
        numbers = {row.power: f"row{index}" for index, row in enumerate(later.rows)}
        moved = {f"row{n}": numbers.get(row.power, "") for n, row in enumerate(self._view.rows)}
        expected = {moved.get(place, place): Counter(held) for place, held in before.items()}
        cards = self._cards_of(move)
        for card, other in zip(cards, cards[::-1], strict=True):
            seen = card if card.color in before[card.place] else card._replace(color="hidden")
            expected[moved.get(card.place, card.place)][seen.color] -= 1
            if move.kind == "swap":
                end = Card(moved.get(other.place, other.place), card.color)
                expected[end.place][end.color] += 1
                yield Flight(str(seen), str(end))
            elif move.kind == "build":
                is_last = self._view.built % RAINBOW == RAINBOW - 1
                yield Flight(str(seen), f"rainbow:{self._view.next_color}", vanishes=is_last)
            elif move.kind == "karma":
                yield Flight(str(seen), moved[cards[1].place] or "powers", vanishes=True)
            else:
                yield Flight(str(seen), card.place, vanishes=True)
        for place, held in after.items() if move.kind != "power" else ():
            for color in Counter(held) - expected.get(place, Counter()):
                yield Flight("deck", f"{place}:{color}", is_drawn=True)


def _places(view: View) -> dict[str, Sequence[str]]:
    places: dict[str, Sequence[str]] = {}
    for seat, hand in sorted(enumerate(view.hands), key=lambda entry: entry[0] != view.seat):
        places |= {f"up{seat}": hand.up, f"down{seat}": [card or "hidden" for card in hand.down]}
    return places | {f"row{index}": row.cards for index, row in enumerate(view.rows)}


def _rules(view: View) -> Iterator[tuple[str, str]]:
    options = view.options
    good_score = (
        "Three rainbows are respectable, four make a fine game, and seven are the most."
        if options.cards_per_color == RAINBOW
        else f"This deck is smaller than usual: {options.cards_per_color} rainbows are the most."
    )
    yield (
        "The goal",
        f"You all play on one team. Add cards to the rainbow in order, from {COLORS[0]} to "
        f"{COLORS[RAINBOW - 1]}, and finish as many rainbows as you can before the cards run out. "
        f"The one wild card, W, counts as any color. {good_score}",
    )
    hidden = (
        "In this game everyone sees the face-down ones too."
        if options.open_hands
        else "Only you see your face-down ones. A white dot marks one that everyone has seen."
    )
    yield "Your cards", f"You hold {options.hand_size} face up, and as many face down. {hidden}"
    yield (
        "Your turn",
        "Take up to two actions. Choose a card, and the table marks where it can go. When your "
        "turn ends, your hand is refilled from the deck.",
    )
    yield (
        "Build",
        "Put the next color on the rainbow, from your own cards. If that color lies face up in "
        "front of you, you must build with it before any other action. A wild or a face-down card "
        "never forces you.",
    )
    in_a_row = ", or a row" if options.num_powers else ""
    yield (
        "Swap",
        "Exchange two face-up cards of different colors that lie in different places: anyone's "
        f"hand{in_a_row}. So your own face-up cards cannot be swapped with each other. Or exchange "
        "one of your face-down cards and any face-up one, yours too. This is how you fetch a "
        "color, or hand one to the next player.",
    )
    yield (
        "Discard and draw",
        "This is the Last Resort: one of your cards leaves the game, and you draw another.",
    )
    if options.num_powers:
        yield (
            "Rows",
            "A Magic Power that comes off the deck starts a row. After every turn each row is fed "
            f"a card from the deck, and a row of {options.row_limit} is lost with all its cards. "
            '"Lost in 2" counts the cards until then. Once the deck is empty, a row is "not fed".',
        )
        yield (
            "Match",
            "This is Good Karma: match one of your cards with a row's card of the same color, or "
            "with a wild on either side. Both go beneath the row's power. Clear a row to earn "
            "that power, and to return the cards beneath it to the deck.",
        )
        effects = " ".join(f"{titled(p)}: {_EFFECTS[p]}." for p in POWERS[: options.num_powers])
        house = (
            "Whoever is to move may use an earned power, once and for free. "
            f"These are house rules. {effects}"
        )
        is_inert = options.magic_powers == "inert"
        yield "Powers", "In this game an earned power does nothing." if is_inert else house
    yield (
        "The end",
        "Once the deck is empty, everyone has two more turns, with no matching or discarding.",
    )

"""Celestial Rainbows in words, for language models."""

import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import product

from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.core.house_rules import rules_in_force
from rainbow_envs.core.record import MAX_PLAYERS
from rainbow_envs.render.lettering import counted
from rainbow_envs.support.errors import IllegalMoveError
from rainbow_envs.text.wording import UnreadableReplyError, Wording, listed, player_name
from .game import Game
from .history import PastMove
from .notation import Card, Move, move_named, read_move
from .options import Options
from .state import POWERS
from .view import Hand, View

_MAX_DESCRIPTION = 600


def rules(options: Options) -> Iterator[str]:
    yield (
        f"{options.num_players} players cooperate, without talking, to complete as many rainbows "
        f"as they can. A rainbow is built in this order: {listed(COLORS[:RAINBOW])}. There are "
        f"{options.cards_per_color} cards of each color, and one wild that stands for any color."
    )
    secrecy = (
        "All cards in hands are known to all."
        if options.open_hands
        else "Only you see your face-down cards, but one that was swapped there is known to all."
    )
    half = options.hand_size
    yield f"A hand is {half} face-up and {half} face-down cards. {secrecy}"
    rows = ", and rowN is row N" if options.num_powers else ""
    yield (
        "A card is written place:color. The place down is the mover's face-down cards, upN is "
        f"player N's face-up cards{rows}."
    )
    yield from _moves(options)
    yield (
        "If you have an action left and one of your own face-up cards is the next color, you must "
        "build it before any other action. A wild or a face-down card never forces a build."
    )
    yield "When your turn ends, you refill your hand from the deck."
    if options.num_powers:
        yield from _powers(options)
    yield (
        f"Once a turn ends with the deck empty, {2 * options.num_players} final turns follow. The "
        f"game also ends at {options.cards_per_color} rainbows, or after "
        f"{counted(options.max_cycles, 'round')} of the table."
    )


def _moves(options: Options) -> Iterator[str]:
    yield "A turn is up to two actions, and you are asked for one move at a time:"
    yield "- build CARD: add a card of your own to the rainbow, if it is the next color or wild."
    yield (
        "- swap CARD CARD: exchange two face-up cards of different colors and places, whoever has "
        "them, or one of your face-down cards and any face-up card."
    )
    if options.num_powers:
        yield (
            "- karma CARD CARD: put a card of your own and a row's card of the same color beneath "
            "that row. A wild matches any color. The deck must not be empty."
        )
    yield (
        "- last-resort CARD: discard a card of your own for good, and draw another. The deck must "
        "not be empty."
    )
    yield "- end: give up the rest of your turn."


def _powers(options: Options) -> Iterator[str]:
    yield (
        f"The deck also has {counted(options.num_powers, 'Magic Power')}. One that is drawn starts "
        "a row with one face-up card. After every turn, each row gains a card from the deck. A row "
        f"that reaches {options.row_limit} cards is lost, with its power and the cards beneath. "
        "Emptying a row by karma earns its power, and shuffles the cards beneath into the deck."
    )
    if options.magic_powers == "inert":
        yield "In this game an earned power cannot be used."
        return
    yield (
        "The move power NAME uses a power that anyone has earned, once. It costs no action, and "
        "may come before a forced build or after your last action. The effects are house rules, "
        "and not the publisher's:"
    )
    effects = {
        "second_wind": "two more actions this turn.",
        "prism": "the rainbow gains its next color without a card.",
        "revelation": "every face-down card now held becomes known to all.",
        "stillness": "no row gains its card after this turn. The deck must not be empty.",
        "twilight": f"{options.num_players} more final turns, once those have begun.",
    }
    for power in POWERS[: options.num_powers]:
        yield f"- {power}: {_replaced_effect(power) or effects[power]}"


def _replaced_effect(power: str) -> str:
    """Only its author can say what it does, in the function's docstring."""
    if not (rule := rules_in_force().get(power)):
        return ""
    described = inspect.getdoc(rule.effect) or "Its effect is not described."
    name = rule.label.rpartition(" ")[0]
    return textwrap.shorten(f"replaced by the house rule {name}. {described}", _MAX_DESCRIPTION)


def table(view: View) -> Iterator[str]:
    yield f"Rainbows completed: {view.score}. Next color: {view.next_color}."
    if not view.is_over:
        yield (
            f"Round {view.turn // view.options.num_players + 1}. "
            f"{player_name(view.player, view.seat)} is to move, with "
            f"{counted(view.actions_left, 'action')} left."
        )
    if view.picked:
        yield f"You have begun a move, and must complete it: {view.picked}."
    for seat, hand in enumerate(view.hands):
        down = _face_down(view, seat, hand)
        yield f"{player_name(seat, view.seat)}: up{seat} has {listed(hand.up)}; {down}."
    for number, row in enumerate(view.rows):
        yield f"row{number} ({row.power}) has {listed(row.cards)}; beneath: {listed(row.beneath)}."
    if view.powers:
        yield f"Earned powers: {listed(earned.power for earned in view.powers)}."
    if view.still:
        yield "No row gains its card after this turn."
    yield f"The deck has {counted(view.deck_size, 'card')}."
    if view.final_turns:
        yield f"Final turns left, this one included: {view.final_turns}."
    if view.options.memory and view.deck_powers:
        yield f"Powers in the deck: {listed(view.deck_powers)}."
    if view.options.memory:
        unseen = (f"{view.unseen.count(color)} {color}" for color in dict.fromkeys(view.unseen))
        yield f"Cards that you cannot see: {listed(unseen)}."


def _face_down(view: View, seat: int, hand: Hand) -> str:
    recalls = view.options.memory and not view.options.open_hands
    if seat == view.seat:
        known = f" (known to all: {listed(hand.known)})" if recalls and hand.known else ""
        return f"down has {listed(hand.down)}{known}"
    is_shown = recalls or view.options.open_hands
    return f"face-down: {listed(color if is_shown else None for color in hand.down)}"


def past_move(past: PastMove, reader: int) -> str:
    return f"- {player_name(past.player, reader)}: {past.move}"


def legal_moves(game: Game, seat: int) -> list[str]:
    return [str(move) for move in game.legal_moves()]


_PLACES = (
    "down",
    *(f"up{n}" for n in range(MAX_PLAYERS)),
    *(f"row{n}" for n in range(len(POWERS))),
)
_COLOR = f"(?:{'|'.join(COLORS)})"
_PLACE = r"(?:(?:face )?(?:down|up)(?: ?\d)?|row ?\d)"
_CARD = (
    rf"(?:(?:my|the|a) )?(?:{_PLACE} ?[: ] ?{_COLOR}(?: card)?"
    rf"|{_COLOR}(?: card)?(?: (?:in|from|at|of) (?:my )?{_PLACE})?)"
)
_POWER = "|".join(power.replace("_", " ?") for power in POWERS)
MENTION = (
    rf"(?:swap|karma):? \(?{_CARD},? (?:(?:with|and|for|to) )?{_CARD}"
    rf"|(?:build|last ?resort):? \(?{_CARD}"
    rf"|(?:power:? )?(?:{_POWER})(?: power)?"
    r"|(?<!the )end(?! of)(?:(?: my| the)? turn)?"
)


def notation(game: Game, seat: int, words: str) -> str:
    """A card may go without its place, if that leaves one legal move."""
    if power := re.search(_POWER, words):
        name = next(name for name in POWERS if name.startswith(power[0][:4]))
        return _checked(game, Move("power", power=name))
    kind = "last-resort" if words.startswith("last") else re.split("[: ]", words)[0]
    meanings = product(*(_cards_meant(card, seat) for card in re.findall(_CARD, words)))
    moves = [Move(kind, cards) for cards in meanings]
    if len(moves) == 1:
        return _checked(game, moves[0])
    meant = {move_named(read_move(move, seat)) for move in moves}
    fitting = [move for move in game.legal_moves() if move in meant]
    if not fitting:
        raise IllegalMoveError(f"{words} is not among the legal moves")
    if len(fitting) > 1:
        raise UnreadableReplyError(f"{words} could be {fitting[0]} or {fitting[1]}")
    return str(fitting[0])


def _cards_meant(words: str, seat: int) -> list[Card]:
    (color,) = re.findall(_COLOR, words)
    place = "".join(re.findall(_PLACE, words)).removeprefix("face").replace(" ", "")
    if place not in ("", "up"):
        return [Card("down" if place == f"down{seat}" else place, color)]
    places = ("down", f"up{seat}") if "my " in words else _PLACES
    return [Card(each, color) for each in places if each.startswith(place)]


def _checked(game: Game, move: Move) -> str:
    game.actions_for(move)
    return str(move_named(read_move(move, game.player)))


WORDING = Wording(rules, table, past_move, legal_moves, MENTION, notation)

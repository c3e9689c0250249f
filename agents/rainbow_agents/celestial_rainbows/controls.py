"""Choosing a move from short menus: what to do, then a card, then its partner."""

from itertools import groupby

from rainbow_envs import IllegalMoveError
from rainbow_envs.celestial_rainbows.game import Game
from rainbow_envs.celestial_rainbows.notation import KINDS, Card, Move
from rainbow_envs.core.cards import COLORS
from rainbow_envs.render.lettering import COLUMNS
from rainbow_envs.support.checks import normalized

HELP = """\
Together, build as many rainbows as you can, from red to violet: R O Y G B I V.
A turn is up to two actions. [W] is the wild, and [?] is hidden from you.
A * marks a face-down card that everyone has seen.
  build        add one of your cards; a face-up card that fits must be built
  swap         trade two face-up cards, or a face-down one of yours for one
  karma        match a card of yours with one in a row; empty a row to earn its
               power. Rows gain a card every turn, and are lost at seven
  last-resort  discard one of your cards and draw another
  end          give up the rest of the turn
  power        use an earned power, for free. Their effects are house rules:
               second_wind: two more actions    prism: a color without a card
               revelation: all hands are shown  stillness: no row is fed
               twilight: another round of final turns
Type a number from the menu, a kind of move (or its first letter), or a whole
move, such as: swap down:blue up1:red. An empty line goes back."""

_FORCED = "a face-up card that fits must be built"
_KINDS_BY_WORD = {word: kind for kind in KINDS[1:] for word in (normalized(kind), kind[0])}
_KINDS_WITH_MENUS = ("swap", "karma", "last-resort")


class Controls:
    help = HELP

    def __init__(self, game: Game, seat: int) -> None:
        self._legal = game.legal_moves()
        self._is_forced = all(move.kind != "end" for move in self._legal)
        self._kind: str | None = None
        self._card: Card | None = None

    def menu(self) -> str:
        numbered = list(enumerate(self._choices(), 1))
        if not isinstance(numbered[0][1], Card):
            entries = [f"{number} {_named(choice)}" for number, choice in numbered]
            return _packed([*entries, f"({_FORCED})"] if self._is_forced else entries)
        question = f"{self._card} with which card?" if self._card else "which card?"
        lines = [f"{self._kind} {question} (Enter goes back)"]
        cards = [(number, card) for number, card in numbered if isinstance(card, Card)]
        for place, in_place in groupby(cards, lambda entry: entry[1].place):
            colors = "  ".join(f"{number:2} {card.color:6}" for number, card in in_place)
            lines.append(f"  {place:4}  {colors}".rstrip())
        return "\n".join(lines)

    def read(self, text: str) -> str | None:
        choices = {str(number): choice for number, choice in enumerate(self._choices(), 1)}
        if text in choices:
            return self._choose(choices[text])
        if text.isdigit():
            raise IllegalMoveError(f"choose a number from 1 to {len(choices)}")
        if normalized(text) in _KINDS_BY_WORD:
            return self._choose(_KINDS_BY_WORD[normalized(text)])
        if text:
            return text
        self._kind, self._card = self._kind if self._card else None, None
        return None

    def _choose(self, choice: Move | Card | str) -> str | None:
        if isinstance(choice, Move):
            return str(choice)
        if isinstance(choice, Card):
            fitting = [move for move in self._moves() if choice in move.cards]
            if self._card or len(fitting[0].cards) == 1:
                return str(fitting[0])
            self._card = choice
            return None
        fitting = [move for move in self._legal if move.kind == choice]
        if choice == "end" or (len(fitting) == 1 and choice not in _KINDS_WITH_MENUS):
            return str(fitting[0]) if fitting else choice
        if not fitting:
            reason = _FORCED if self._is_forced else "type a whole move to learn why"
            raise IllegalMoveError(f"no {choice} is legal now; {reason}")
        self._kind, self._card = choice, None
        return None

    def _moves(self) -> list[Move]:
        """The legal moves that fit what has been chosen so far."""
        moves = [move for move in self._legal if self._kind in (None, move.kind)]
        return [move for move in moves if self._card is None or self._card in move.cards]

    def _choices(self) -> list[Move | Card | str]:
        moves = self._moves()
        if self._kind not in _KINDS_WITH_MENUS:
            return list(dict.fromkeys(m.kind if m.kind in _KINDS_WITH_MENUS else m for m in moves))
        # Karma's own card comes first in its notation, and is chosen first.
        reach = 2 if self._card or self._kind == "swap" else 1
        cards = {card for move in moves for card in move.cards[:reach] if card != self._card}
        return [*sorted(cards, key=_table_order)]


def _named(choice: Move | Card | str) -> str:
    return f"{choice}..." if choice in _KINDS_WITH_MENUS else str(choice)


def _table_order(card: Card) -> tuple[bool, str, int]:
    return card.place.startswith("row"), card.place, COLORS.index(card.color)


def _packed(entries: list[str]) -> str:
    """Entries on as few lines as the width allows, with none split."""
    lines = [f"  {entries[0]}"]
    for entry in entries[1:]:
        if len(longer := f"{lines[-1]}   {entry}") <= COLUMNS:
            lines[-1] = longer
        else:
            lines.append(f"  {entry}")
    return "\n".join(lines)

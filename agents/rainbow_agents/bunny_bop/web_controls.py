"""Rainbow Bunny Bop in a browser: what clicks mean, and the game in a player's words."""

import re
from collections.abc import Sequence

from rainbow_envs import IllegalMoveError
from rainbow_envs.bunny_bop.game import Game
from rainbow_envs.core.cards import COLORS
from rainbow_envs.render.clicks import Choice, Flight
from rainbow_envs.render.lettering import counted, player_title


class WebControls:
    fixed_buttons = ("Flip", "Play", "Wait")

    def __init__(self, game: Game, seat: int) -> None:
        self._game, self._seat, self._view = game, seat, game.view(seat)
        self._deck, self._pile = f"deck{seat}", f"pile{seat}"
        self._top = self._view.players[seat].top
        self._free = [place for place, height in enumerate(self._view.stacks) if not height]

    def rules(self) -> list[tuple[str, str]]:
        options = self._view.options
        wild = " A wild card, W, fits anywhere." if options.wild_cards else ""
        again = "shuffled" if options.reshuffle else "turned over, in the same order,"
        rules = {
            "The goal": f"Be the first to get rid of your {options.deck_size} cards.",
            "Flip": "Choose your deck to turn its next card onto your pile. Only the top of the "
            f"pile can be played. When the deck runs out, the pile is {again} as your new deck. "
            "The three dots beside a deck show its next cards, once they have been seen.",
            "Play": "Everyone shares the stacks. Each starts with red and grows one color at a "
            "time, and after violet its place is free again. Choose the stack that needs your top "
            f"card.{wild}",
            "The clock": "Everyone makes one move in each tick, and the bar shows the tick running "
            "out. Your last choice counts, and with none you wait. If two cards reach for one "
            "stack, chance picks the winner, so an early click is no better than a late one.",
            "Holding back": "You may keep a card that fits, so as not to open the way for a rival.",
        }
        if options.patience is not None:
            rules["Holding back"] += (
                f" But once no card has landed for {counted(options.patience, 'tick')}, everyone "
                "must play if they can, and flip if they cannot."
            )
        return list(rules.items())

    def spots(self) -> dict[str, str]:
        stacks = {
            f"stack{place}": f"Stack {place + 1}, which needs {COLORS[height]}"
            for place, height in enumerate(self._view.stacks)
        }
        pile = f"your {self._top}" if self._top else "your empty pile"
        return {self._deck: "your deck", self._pile: pile} | stacks

    def choices(self) -> list[Choice]:
        legal = self._game.legal_moves(self._seat)
        plays = [move for move in legal if move not in ("flip", "wait")]
        choices = [Choice(plays[0], (), "Play", True, "p")] if plays else []
        for move in plays:
            for place in self._free if move == "start" else [int(move[-1])]:
                choices += [Choice(move, (f"stack{place}",), "Play", key=str(place + 1))]
                choices += [Choice(move, (self._pile, f"stack{place}"), "Play")]
        if "wait" in legal:
            choices += [Choice("wait", (), "Wait", True, "w")]
        if "flip" in legal:
            choices += [
                Choice("flip", (self._deck,), "Flip"),
                Choice("flip", (), "Flip", True, "f"),
            ]
        return choices

    def prompt(self) -> str:
        legal = self._game.legal_moves(self._seat)
        if "wait" not in legal:
            duty = "flip" if "flip" in legal else f"play your {self._top}"
            return f"No card has landed for too long, so you must {duty}."
        if len(legal) > 2:
            return f"Your {self._top} fits!"
        return f"Your {self._top} fits nowhere. Flip, or wait." if self._top else "Flip a card."

    def attempt(self, spots: Sequence[str]) -> str | None:
        if spots[-1] == self._deck:
            return None if len(spots) > 1 else "flip"
        if spots[-1] == self._pile:
            raise IllegalMoveError(
                f"no stack needs your {self._top}" if self._top else "flip first"
            )
        return "start" if int(spots[-1][-1]) in self._free else spots[-1]

    def in_words(self, reason: str) -> str:
        return re.sub(r"stack(\d)", lambda found: f"Stack {int(found[1]) + 1}", reason)

    def describe(self, move: str) -> str:
        words = {"flip": "Flip", "wait": "Wait", "start": f"Start a stack with your {self._top}"}
        return words.get(move) or self.in_words(f"Play your {self._top} on {move}")

    def report(self, after: Game) -> tuple[list[str], list[Flight]]:
        news, flights, free = [], [], iter(self._free)
        later = after.view(self._seat)
        for seat, move in enumerate(after.last_move or ()):
            who, card = player_title(seat, self._seat), self._view.players[seat].top
            if move == "flip" and later.players[seat] != self._view.players[seat]:
                flights.append(Flight(f"deck{seat}", f"pile{seat}"))
            elif seat in after.landed:
                place = next(free) if move == "start" else int(move[-1])
                is_done = not later.stacks[place]
                news.append(
                    f"{who} played {card} on Stack {place + 1}{', which is done' * is_done}."
                )
                flights.append(Flight(f"pile{seat}", f"stack{place}:top", vanishes=is_done))
            elif move not in ("flip", "wait"):
                news.append(f"{who} lost the race to play {card}.")
        return news, flights

    def result(self) -> tuple[str, str]:
        winner, own = self._view.winner, self._view.players[self._seat]
        if winner == self._seat:
            return "You win!", f"You shed all your cards in {counted(self._view.tick, 'tick')}."
        left = f"You had {counted(len(own.pile) + len(own.deck), 'card')} left."
        if winner is None:
            return (
                "Nobody wins",
                f"{'Time ran out' if self._game.is_truncated else 'No card fits'}. {left}",
            )
        return f"{player_title(winner, None)} wins", left

    def rating(self) -> str:
        return ""

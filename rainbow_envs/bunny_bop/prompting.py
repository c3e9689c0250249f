"""Rainbow Bunny Bop in words, for language models."""

import re
from collections.abc import Iterator

from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.render.lettering import counted
from rainbow_envs.support.errors import IllegalMoveError
from rainbow_envs.text.wording import Wording, listed, player_name
from .game import Game
from .history import PastMove
from .notation import MOVES
from .options import Options, stacks_for
from .view import Player, View


def rules(options: Options) -> Iterator[str]:
    wild = " and one wild, which stands for any color" if options.wild_cards else ""
    first, fitting = ("red or wild", " or wild") if options.wild_cards else ("red", "")
    yield (
        f"{options.num_players} players race to get rid of their cards. The first with no card "
        f"left wins. Each begins with a shuffled face-down deck of "
        f"{counted(options.cards_per_color, 'card')} of each color{wild}."
    )
    yield (
        f"Cards go on shared stacks in this order: {listed(COLORS[:RAINBOW])}. There are "
        f"{stacks_for(options.num_players)} places for stacks. A finished stack leaves, and its "
        "place is free from the next tick."
    )
    yield "In each tick, all players choose one move, without seeing the others' choices:"
    refill = "shuffling your pile" if options.reshuffle else "turning your pile over, in order"
    yield (
        "- flip: turn your deck's top card onto your face-up pile. An empty deck is first "
        f"refilled by {refill}."
    )
    yield "- wait: do nothing."
    yield f"- start: begin a stack in the lowest free place with your top card, if it is {first}."
    yield f"- stackK: put your top card on stack K, if it is that stack's next color{fitting}."
    yield (
        "Only the top card of your pile can be played, and that uncovers the card below. Moves "
        f"arrive in a random order{_speeds(options)}. A place takes one card a tick, and a card "
        "that comes too late stays on its pile."
    )
    yield _patience(options.patience)
    if options.wild_cards:
        yield "If nobody holds a card that fits anywhere, the game is a draw."
    yield f"After {counted(options.max_cycles, 'tick')} the game stops with no winner."


def _speeds(options: Options) -> str:
    if options.speeds is None:
        return ""
    speeds = listed(f"player {seat} has {speed:g}" for seat, speed in enumerate(options.speeds))
    return f", and the chance to come first is in proportion to speed ({speeds})"


def _patience(patience: int | None) -> str:
    if patience is None:
        return "Nobody has to play a card that fits."
    duty = "a player whose top card fits must play it, and every other player must flip."
    if patience == 0:
        return f"Patience (a house rule): in every tick, {duty}"
    return (
        "You may hold back a card that fits. Patience (a house rule): once no card has landed for "
        f"{counted(patience, 'tick')}, and until one does, {duty}"
    )


def table(view: View) -> Iterator[str]:
    yield f"Ticks played: {view.tick}."
    if view.idle is not None:
        yield f"Ticks since a card landed: {view.idle}."
    for place, height in enumerate(view.stacks):
        yield f"stack{place}: {f'needs {COLORS[height]}' if height else 'free place'}."
    for seat, player in enumerate(view.players):
        yield (
            f"{player_name(seat, view.seat)}: top card {player.top or 'none'}; "
            f"{len(player.pile)} in the pile and {len(player.deck)} in the deck."
        )
        if view.options.memory:
            yield from _remembered(player)


def _remembered(player: Player) -> Iterator[str]:
    if player.pile[1:]:
        yield f"  Under the top card, downwards: {listed(player.pile[1:])}."
    if player.unseen:
        colors = (f"{player.unseen.count(color)} {color}" for color in dict.fromkeys(player.unseen))
        yield f"  The deck, in an unknown order: {listed(colors)}."
    elif player.deck:
        yield f"  The deck, next card first: {listed(player.deck)}."


def past_move(tick: tuple[PastMove, ...], reader: int) -> str:
    moves = (f"{player_name(past.player, reader)}: {past.move}{_outcome(past)}" for past in tick)
    return f"- {'; '.join(moves)}"


def _outcome(past: PastMove) -> str:
    if past.move in ("flip", "wait"):
        return ", passing up a card that fitted" if past.kept else ""
    return ", landed" if past.landed else ", too late"


_PLAYING = r"(?:(?:play|put|place) (?:[a-z]+ ){0,4}?(?:on|onto|to) )?"
MENTION = (
    r"flip(?: (?:a|the|my)(?: next| top| new)? card| it)?|wait"
    r"|start(?! (?:by|with|of|off)\b)(?:(?: a| the)?(?: new)? stack(?: ?\d)?)?"
    rf"|{_PLAYING}stack ?#?\d{{1,3}}"
)


def notation(game: Game, seat: int, words: str) -> str:
    move = words.split()[0]
    if move not in ("flip", "wait", "start"):
        move = "stack" + re.sub(r"\D", "", words)
    if move not in MOVES:
        raise IllegalMoveError(f"there is no {move} on the table")
    if move not in game.legal_moves(seat):
        raise IllegalMoveError(game.why_illegal(seat, MOVES.index(move)))
    return move


WORDING = Wording(rules, table, past_move, Game.legal_moves, MENTION, notation)

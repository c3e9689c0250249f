"""The table as a picture: the stacks, then each player's deck and pile."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.render import theme
from rainbow_envs.render.lettering import letter
from rainbow_envs.render.shapes import Box, Group, Label, Picture, Shape, disc, group
from rainbow_envs.render.theme import ALARM, FACES, FAINT, GAP, GOLD, MUTED, WHITE, Look
from .scene import FLIPS_SHOWN, Scene
from .state import MAX_STACKS, TITLE

PLAYER_HEIGHT, PLAYER_CARD = 176, 56
PADDING = 10
_PLAIN_OUTCOMES = {"flip": "flipped", "wait": "waited", "won": "won a race", "lost": "lost a race"}
_PLAIN_OUTCOMES |= {"too": "too late", "": ""}


class _Stack(NamedTuple):
    height: int
    card: int
    step: int  # from one card down to the next


def draw_picture(scene: Scene, look: Look = theme.WIDE) -> Picture:
    view, size = scene.view, _Stack(156, 48, 5) if look.narrow else _Stack(204, 72, 8)
    stacks = look.grid(len(view.stacks), 4 if look.narrow else MAX_STACKS, look.top, size.height)
    top, seats = stacks[-1][1] + size.height + GAP, look.seats(len(view.players), scene.seat)
    cells = look.grid(len(seats), 2 if look.narrow else 4, top, PLAYER_HEIGHT)
    content = [
        *(
            group(x, y, _stack(scene, look, place, width, size), f"stack{place}")
            for place, (x, y, width) in enumerate(stacks)
        ),
        *(
            group(x, y, _player(scene, look, seat, width))
            for seat, (x, y, width) in zip(seats, cells, strict=True)
        ),
    ]
    bottom = cells[-1][1] + PLAYER_HEIGHT
    return look.page(TITLE, scene.status, content, bottom, scene.news, scene.verdict)


# Cards


def _bunny(width: int, fur: str, ears: tuple[str, str]) -> Iterator[Shape]:
    unit = width // 8
    for x, lining in zip((2 * unit, width - 2 * unit - unit * 3 // 2), ears, strict=True):
        ear = Box(x, unit, unit * 3 // 2, 5 * unit, fur, unit)
        yield ear
        yield Box(x + unit // 2, 2 * unit, ear.width - unit // 2 * 2, 2 * unit, lining, unit // 3)
    yield disc(width // 2, 7 * unit, 3 * unit, fur)


@cache
def _face(color: str, width: int) -> tuple[Shape, ...]:
    """A bunny with a letter for a face. The wild is a dark bunny with ears of two colors."""
    fur, ink, ears = WHITE, theme.NIGHT, (FACES[color], FACES[color])
    if color == "wild":
        fur, ink, ears = theme.NIGHT, WHITE, (FACES["red"], FACES["blue"])
    mark = Label(width // 2, width // 8 * 7, letter(color), width // 2, ink, "middle")
    return theme.card_box(width, FACES[color]), *_bunny(width, fur, ears), mark


@cache
def _back(width: int) -> tuple[Shape, ...]:
    return theme.card_box(width, theme.BACK), *_bunny(width, FAINT, (theme.BACK, theme.BACK))


def _chip(color: str | None) -> tuple[Shape, ...]:
    shade, ink = (FACES[color], theme.ink_on(color)) if color else (FAINT, MUTED)
    return disc(9, 0, 9, shade), Label(9, 0, letter(color), 11, ink, "middle")


# The table


def _stack(scene: Scene, look: Look, place: int, width: int, size: _Stack) -> Iterator[Shape]:
    height, middle = scene.view.stacks[place], width // 2
    left, top, spot = middle - size.card // 2, 34, f"stack{place}:top"
    has_grown = any(scene.last_move[seat] == f"stack{place}" for seat in scene.landed)
    yield from theme.panel(width, size.height, GOLD if has_grown and not look.plain else None)
    name = f"Stack {place + 1}" if look.plain else f"stack{place}"
    yield Label(middle, 18, name, 14, WHITE, "middle")
    if not height:
        yield Group(left, top, (theme.card_box(size.card, FAINT, line=2),), spot)
    for index, color in enumerate(COLORS[:height]):
        is_top, covered = index == height - 1, (theme.card_box(size.card, FACES[color]),)
        parts = _face(color, size.card) if is_top else covered
        yield Group(left, top + index * size.step, parts, spot if is_top else "")
    wanted = f"needs {COLORS[height]}" if height or look.plain else "free"
    if has_grown and not height:
        wanted = f"all {RAINBOW}: done!"
    shade = GOLD if has_grown else MUTED
    yield Label(middle, size.height - 16, wanted, 13, shade, "middle", width - 4)


def _player(scene: Scene, look: Look, seat: int, width: int) -> Iterator[Shape]:
    player, is_winner = scene.view.players[seat], seat == scene.view.winner
    outcome = scene.outcome(seat)
    shade = GOLD if seat in scene.landed else ALARM if outcome.startswith("lost") else MUTED
    if look.plain:
        outcome = _PLAIN_OUTCOMES.get(outcome.partition(" ")[0], "played")
    is_outlined = seat == scene.seat if look.plain else seat in scene.landed
    yield from theme.panel(width, PLAYER_HEIGHT, GOLD if is_outlined else None)
    yield Label(PADDING, 15, look.seat_title(seat, scene.seat), 14, GOLD if is_winner else WHITE)
    yield Label(PADDING, 31, scene.names[seat], look.small, MUTED, room=width - 2 * PADDING)
    yield Label(width - PADDING, 15, "winner!" if is_winner else outcome, 13, shade, "end")
    yield group(width // 2 - 88, 44, _cards_of(scene, seat))

    left, room = len(player.pile) + len(player.deck), width - 2 * PADDING - 48
    bar = Box(PADDING, PLAYER_HEIGHT - 20, room, 8, FAINT, 4)
    yield bar
    if left:
        share = min(1, left / scene.view.options.deck_size)
        yield bar._replace(width=max(bar.height, round(room * share)), color=MUTED)
    yield Label(width - PADDING, PLAYER_HEIGHT - 16, f"{left} left", 13, WHITE, "end")


def _cards_of(scene: Scene, seat: int) -> Iterator[Shape]:
    """From left to right: the next flips, the deck and the pile."""
    player, below = scene.view.players[seat], theme.card_height(PLAYER_CARD) + 13
    empty = (theme.card_box(PLAYER_CARD, FAINT, line=1),)
    for index, color in enumerate(player.deck[:FLIPS_SHOWN]):
        yield Group(8, 13 + 25 * index, _chip(color))
    if player.deck:
        yield Label(17, below, "next", 12, MUTED, "middle")
    deck = _back(PLAYER_CARD) if player.deck else empty
    pile = _face(player.top, PLAYER_CARD) if player.top else empty
    for x, parts, name, cards in (42, deck, "deck", player.deck), (110, pile, "pile", player.pile):
        yield Group(x, 0, parts, f"{name}{seat}")
        yield Label(x + PLAYER_CARD // 2, below, f"{name} {len(cards)}", 12, MUTED, "middle")

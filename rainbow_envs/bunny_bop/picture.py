"""The table as a picture: the stacks, then each player's deck and pile."""

from collections.abc import Iterator
from functools import cache

from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.render import theme
from rainbow_envs.render.lettering import letter
from rainbow_envs.render.shapes import Box, Group, Label, Picture, Shape, disc, group
from rainbow_envs.render.theme import ALARM, FACES, FAINT, GAP, GOLD, MUTED, TOP, WHITE
from .scene import FLIPS_SHOWN, Scene
from .state import TITLE

STACK_HEIGHT, STACK_CARD, STACK_STEP = 204, 72, 8
PLAYERS_TOP, PLAYER_HEIGHT, PLAYER_CARD = TOP + STACK_HEIGHT + GAP, 176, 56
PADDING = 10


def draw_picture(scene: Scene) -> Picture:
    view = scene.view
    stacks = theme.grid(len(view.stacks), len(view.stacks), TOP, STACK_HEIGHT)
    cells = theme.grid(len(view.players), 4, PLAYERS_TOP, PLAYER_HEIGHT)
    content = [
        *(group(x, y, _stack(scene, place, width)) for place, (x, y, width) in enumerate(stacks)),
        *(group(x, y, _player(scene, seat, width)) for seat, (x, y, width) in enumerate(cells)),
    ]
    bottom = cells[-1][1] + PLAYER_HEIGHT
    return theme.page(TITLE, scene.status, content, bottom, scene.news, scene.verdict)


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


def _stack(scene: Scene, place: int, width: int) -> Iterator[Shape]:
    height, middle = scene.view.stacks[place], width // 2
    left, top = middle - STACK_CARD // 2, 34
    has_grown = any(scene.last_move[seat] == f"stack{place}" for seat in scene.landed)
    yield from theme.panel(width, STACK_HEIGHT, GOLD if has_grown else None)
    yield Label(middle, 18, f"stack{place}", 14, WHITE, "middle")
    if not height:
        yield Group(left, top, (theme.card_box(STACK_CARD, FAINT, line=2),))
    for index, color in enumerate(COLORS[:height]):
        covered = (theme.card_box(STACK_CARD, FACES[color]),)
        parts = _face(color, STACK_CARD) if index == height - 1 else covered
        yield Group(left, top + index * STACK_STEP, parts)
    wanted = f"needs {COLORS[height]}" if height else "free"
    if has_grown and not height:
        wanted = f"all {RAINBOW}: done!"
    yield Label(middle, STACK_HEIGHT - 16, wanted, 13, GOLD if has_grown else MUTED, "middle")


def _player(scene: Scene, seat: int, width: int) -> Iterator[Shape]:
    player, is_winner = scene.view.players[seat], seat == scene.view.winner
    outcome = scene.outcome(seat)
    shade = GOLD if seat in scene.landed else ALARM if outcome.startswith("lost") else MUTED
    yield from theme.panel(width, PLAYER_HEIGHT, GOLD if seat in scene.landed else None)
    yield Label(PADDING, 15, f"player {seat}", 14, GOLD if is_winner else WHITE)
    yield Label(PADDING, 31, scene.names[seat], 11, MUTED, room=width - 2 * PADDING)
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
    for x, parts, caption in (
        (42, deck, f"deck {len(player.deck)}"),
        (110, pile, f"pile {len(player.pile)}"),
    ):
        yield Group(x, 0, parts)
        yield Label(x + PLAYER_CARD // 2, below, caption, 12, MUTED, "middle")

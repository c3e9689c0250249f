"""The table as a picture: the rainbow and the rows, the deck and the powers, then the hands."""

from collections.abc import Iterator
from functools import cache

from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.render import theme
from rainbow_envs.render.lettering import counted, letter
from rainbow_envs.render.shapes import Arch, Box, Group, Label, Picture, Shape, disc, group
from rainbow_envs.render.theme import ALARM, FACES, FAINT, GAP, GOLD, MARGIN, MUTED, TOP, WHITE
from .notation import Card
from .scene import Scene, face_down
from .state import NUM_POWERS, TITLE

SKY_WIDTH, SKY_HEIGHT = 340, 272
ROWS_WIDTH, ROW_HEIGHT, ROW_CARD = theme.INNER - SKY_WIDTH - GAP, 52, 32
STRIP_TOP, STRIP_HEIGHT = TOP + SKY_HEIGHT + GAP, 52
HANDS_TOP, HAND_HEIGHT, HAND_CARD = STRIP_TOP + STRIP_HEIGHT + GAP, 124, 44
PADDING, CARD_GAP = 10, 5


def draw_picture(scene: Scene) -> Picture:
    cells = theme.grid(len(scene.view.hands), 4, HANDS_TOP, HAND_HEIGHT)
    beside_sky, ringed = MARGIN + SKY_WIDTH + GAP, _ringed(scene)
    content = [
        group(MARGIN, TOP, _rainbow(scene)),
        group(beside_sky, TOP, _rows(scene, ringed)),
        group(MARGIN, STRIP_TOP, _deck(scene)),
        group(beside_sky, STRIP_TOP, _powers(scene)),
        *(
            group(x, y, _hand(scene, ringed, seat, width))
            for seat, (x, y, width) in enumerate(cells)
        ),
    ]
    bottom = cells[-1][1] + HAND_HEIGHT
    return theme.page(TITLE, scene.status, content, bottom, scene.news, scene.verdict)


# Cards


@cache
def _face(color: str, width: int) -> tuple[Shape, ...]:
    """A letter under an arch. The wild's arch has three colors."""
    ink, middle, band = theme.ink_on(color), width // 2, max(2, width // 14)
    bands = [FACES[name] for name in ("red", "yellow", "blue")] if color == "wild" else [ink]
    return (
        theme.card_box(width, FACES[color]),
        *(
            Arch(middle, width // 2, width // 3 - index * band, band, shade)
            for index, shade in enumerate(bands)
        ),
        Label(middle, width * 15 // 16, letter(color), width * 9 // 16, ink, "middle"),
    )


@cache
def _back(color: str | None, width: int) -> tuple[Shape, ...]:
    """A face-down card: a crescent moon, or its letter if the viewer knows it."""
    x, y, radius = width // 2, theme.card_height(width) // 2, width * 3 // 8
    back = theme.card_box(width, theme.BACK)
    if color is None:
        moon = width // 4
        shadow = disc(x + moon // 2, y - moon // 3, moon - 1, back.color)
        return back, disc(x, y, moon, MUTED), shadow
    mark = Label(x, y, letter(color), width * 7 // 16, theme.ink_on(color), "middle")
    return back, disc(x, y, radius, FACES[color]), mark


def _ringed(scene: Scene) -> set[Card]:
    """The card picked for a half-made move, or where the last swap's cards now lie."""
    view, move = scene.view, scene.last_move
    if view.picked:
        mover, cards = view.player, list(view.picked.cards)
    elif move and move.kind == "swap":
        mover, (one, other) = scene.last_player, move.cards
        cards = [Card(one.place, other.color), Card(other.place, one.color)]
    else:
        return set()
    # The end of a turn may renumber the rows.
    cards = [card for card in cards if mover == view.player or not card.place.startswith("row")]
    return {Card(f"down{mover}" if place == "down" else place, color) for place, color in cards}


def _spread(
    ringed: set[Card], place: str, colors: tuple[str | None, ...], places: int, width: int
) -> Iterator[Shape]:
    """One place's cards side by side, then an outline for each missing one."""
    for index in range(places):
        parts: tuple[Shape, ...] = (theme.card_box(width, FAINT, line=1),)
        if index < len(colors):
            color = colors[index]
            is_up = color is not None and not place.startswith("down")
            parts = _face(color, width) if is_up else _back(color, width)
            if color and Card(place, color) in ringed and index == colors.index(color):
                parts = (*parts, theme.card_ring(width, WHITE))
        yield Group(index * (width + CARD_GAP), 0, parts)


# The table


def _rainbow(scene: Scene) -> Iterator[Shape]:
    view, middle, horizon = scene.view, SKY_WIDTH // 2, 176
    grown = view.built % RAINBOW
    # A rainbow stays whole for the move that finishes it.
    is_finished = view.score and not grown and scene.last_move and scene.last_move.kind == "build"
    yield from theme.panel(SKY_WIDTH, SKY_HEIGHT)
    for index, color in enumerate(COLORS[:RAINBOW]):
        shade = FACES[color] if index < grown or is_finished else FAINT
        yield Arch(middle, horizon, 154 - 13 * index, 12, shade)
    yield Label(middle, horizon - 36, str(view.score), 36, WHITE, "middle")
    yield Label(middle, horizon - 7, "rainbow" + "s" * (view.score != 1), 13, MUTED, "middle")
    for index, color in enumerate(COLORS[:RAINBOW]):
        parts = _face(color, 34)
        if index >= grown:
            shade, ink = (GOLD, GOLD) if index == grown and scene.next_up else (FAINT, MUTED)
            parts = theme.card_box(34, shade, 2), Label(17, 23, letter(color), 18, ink, "middle")
        yield Group(21 + 44 * index, horizon + 14, parts)
    yield Label(middle, SKY_HEIGHT - 18, scene.next_up, 14, GOLD, "middle")


def _rows(scene: Scene, ringed: set[Card]) -> Iterator[Shape]:
    yield from theme.panel(ROWS_WIDTH, SKY_HEIGHT)
    for index in range(len(scene.view.rows)):
        yield group(PADDING, 10 + index * ROW_HEIGHT, _row(scene, ringed, index))
    if not scene.view.rows:
        yield Label(ROWS_WIDTH // 2, SKY_HEIGHT // 2, "no rows on the table", 14, MUTED, "middle")


def _row(scene: Scene, ringed: set[Card], index: int) -> Iterator[Shape]:
    row, full = scene.view.rows[index], scene.view.options.row_limit
    beneath = f", {len(row.beneath)} beneath" if row.beneath else ""
    yield Label(2, 13, row.power, 15, WHITE)
    yield Label(2, 32, f"row{index}{beneath}", 12, MUTED)
    yield group(126, 0, _spread(ringed, f"row{index}", row.cards, full, ROW_CARD))
    shade = ALARM if scene.view.deck_size and len(row.cards) >= full - 2 else MUTED
    yield Label(ROWS_WIDTH - 2 * PADDING - 4, 22, scene.countdown(row), 15, shade, "end")


def _deck(scene: Scene) -> Iterator[Shape]:
    view, middle = scene.view, STRIP_HEIGHT // 2
    yield from theme.panel(SKY_WIDTH, STRIP_HEIGHT)
    yield Group(PADDING, 8, _back(None, 26) if view.deck_size else (theme.card_box(26, FAINT, 1),))
    yield Label(46, middle, f"deck: {counted(view.deck_size, 'card')}", 15, WHITE)
    note = scene.final_turns or ("no row is fed this turn" if view.still else "")
    yield Label(SKY_WIDTH - PADDING, middle, note, 14, ALARM if view.final_turns else GOLD, "end")


def _powers(scene: Scene) -> Iterator[Shape]:
    step = (ROWS_WIDTH - PADDING) // NUM_POWERS
    yield from theme.panel(ROWS_WIDTH, STRIP_HEIGHT)
    yield Label(PADDING + 2, 13, scene.powers_heading, 12, MUTED)
    if not scene.view.powers:
        yield Label(PADDING + 2, 35, "none to use", 14, MUTED)
    for index, earned in enumerate(scene.view.powers):
        x, width = PADDING + index * step, step - CARD_GAP
        yield Box(x, 24, width, 21, GOLD, 10)
        yield Label(x + width // 2, 34, earned.power, 12, theme.NIGHT, "middle")


def _hand(scene: Scene, ringed: set[Card], seat: int, width: int) -> Iterator[Shape]:
    hand, places = scene.view.hands[seat], scene.view.options.hand_size
    card = min(HAND_CARD, (width - 2 * PADDING) // (2 * places) - CARD_GAP)
    step, top = card + CARD_GAP, 42
    down_x, below = PADDING + places * step + CARD_GAP, top + theme.card_height(card) + 11
    is_to_move = scene.is_to_move(seat)
    yield from theme.panel(width, HAND_HEIGHT, GOLD if is_to_move else None)
    yield Label(PADDING, 15, f"player {seat}", 14, GOLD if is_to_move else WHITE)
    yield Label(PADDING, 31, scene.names[seat], 11, MUTED, room=width - 2 * PADDING)
    if is_to_move:
        actions = f"{counted(scene.view.actions_left, 'action')} left"
        yield Label(width - PADDING, 15, actions, 12, GOLD, "end")
    yield group(PADDING, top, _spread(ringed, f"up{seat}", hand.up, places, card))
    yield group(down_x, top, _spread(ringed, f"down{seat}", hand.down, places, card))
    yield Label(PADDING, below, f"up{seat}", 11, MUTED)
    yield Label(down_x, below, "down", 11, MUTED)
    for index, (_, is_known) in enumerate(face_down(hand)):
        if is_known:
            yield disc(down_x + index * step + card - 5, top + 5, 3, WHITE)

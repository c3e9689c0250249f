"""The table as a picture: the rainbow and the rows, the deck and the powers, then the hands."""

from collections.abc import Iterator
from functools import cache

from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.render import theme
from rainbow_envs.render.lettering import counted, letter, titled
from rainbow_envs.render.shapes import Arch, Box, Group, Label, Picture, Shape, disc, group
from rainbow_envs.render.theme import ALARM, FACES, FAINT, GAP, GOLD, MUTED, WHITE, Look
from .notation import Card
from .scene import Scene, face_down
from .state import NUM_POWERS, TITLE

SKY_WIDTH, SKY_HEIGHT, LOW_SKY_HEIGHT = 340, 272, 84
ROWS_WIDTH, ROW_HEIGHT, ROW_CARD = theme.WIDE.inner - SKY_WIDTH - GAP, 52, 32
STRIP_HEIGHT, NARROW_DECK = 52, 156
HAND_CARD, PLAYERS_CARD, AROUND_HAND = 44, 58, 64
PADDING, CARD_GAP = 10, 5


def draw_picture(scene: Scene, look: Look = theme.WIDE) -> Picture:
    content, bottom = (_narrow_table if look.narrow else _wide_table)(scene, look)
    return look.page(TITLE, scene.status, content, bottom, scene.news, scene.verdict)


def _wide_table(scene: Scene, look: Look) -> tuple[list[Group], int]:
    left, right, strip = look.margin, look.margin + SKY_WIDTH + GAP, look.top + SKY_HEIGHT + GAP
    hands, bottom = _hands(scene, look, 4, strip + STRIP_HEIGHT + GAP)
    return [
        group(left, look.top, _rainbow(scene), "rainbow"),
        group(right, look.top, _rows(scene, look, ROWS_WIDTH, SKY_HEIGHT)),
        group(left, strip, _deck(scene, look, SKY_WIDTH)),
        group(right, strip, _powers(scene, look, ROWS_WIDTH), "powers"),
        *hands,
    ], bottom


def _narrow_table(scene: Scene, look: Look) -> tuple[list[Group], int]:
    """The rows come last, so that nothing moves as they come and go."""
    left, strip, beside_deck = look.margin, look.top + LOW_SKY_HEIGHT + GAP, NARROW_DECK + GAP
    columns = 2 if scene.view.options.hand_size == 2 and len(scene.view.hands) > 2 else 1
    hands, bottom = _hands(scene, look, columns, strip + STRIP_HEIGHT + GAP)
    height = max(1, len(scene.view.rows)) * ROW_HEIGHT + 12
    return [
        group(left, look.top, _low_rainbow(scene, look.inner), "rainbow"),
        group(left, strip, _deck(scene, look, NARROW_DECK)),
        group(left + beside_deck, strip, _powers(scene, look, look.inner - beside_deck), "powers"),
        *hands,
        group(left, bottom + GAP, _rows(scene, look, look.inner, height)),
    ], bottom + GAP + height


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


def _ringed(scene: Scene, look: Look) -> set[Card]:
    """The card picked for a half-made move, or where the last swap's cards now lie."""
    view, move = scene.view, scene.last_move
    if look.plain:  # a player's page rings the cards that can be clicked
        return set()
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
        spot = ""
        if index < len(colors):
            color = colors[index]
            spot = f"{place}:{color or 'hidden'}"
            is_up = color is not None and not place.startswith("down")
            parts = _face(color, width) if is_up else _back(color, width)
            if color and Card(place, color) in ringed and index == colors.index(color):
                parts = (*parts, theme.card_ring(width, WHITE))
        yield Group(index * (width + CARD_GAP), 0, parts, spot)


# The table


def _rainbow(scene: Scene) -> Iterator[Shape]:
    score, middle, horizon = scene.view.score, SKY_WIDTH // 2, 176
    yield from theme.panel(SKY_WIDTH, SKY_HEIGHT)
    yield from _arches(scene, middle, horizon, 154, 13)
    yield Label(middle, horizon - 36, str(score), 36, WHITE, "middle")
    yield Label(middle, horizon - 7, "rainbow" + "s" * (score != 1), 13, MUTED, "middle")
    yield from _built_cards(scene, 21, horizon + 14, 34, 44)
    yield Label(middle, SKY_HEIGHT - 18, scene.next_up, 14, GOLD, "middle")


def _low_rainbow(scene: Scene, width: int) -> Iterator[Shape]:
    yield from theme.panel(width, LOW_SKY_HEIGHT)
    yield from _arches(scene, 70, LOW_SKY_HEIGHT - 12, 60, 6)
    yield Label(140, 18, counted(scene.view.score, "rainbow"), 15, WHITE)
    yield Label(width - PADDING, 18, scene.next_up, 14, GOLD, "end")
    yield from _built_cards(scene, 140, 34, 28, 32)


def _arches(scene: Scene, x: int, y: int, radius: int, band: int) -> Iterator[Shape]:
    grown, move = scene.view.built % RAINBOW, scene.last_move
    # A rainbow stays whole for the move that finishes it.
    is_finished = scene.view.score and not grown and move and move.kind == "build"
    for index, color in enumerate(COLORS[:RAINBOW]):
        shade = FACES[color] if index < grown or is_finished else FAINT
        yield Arch(x, y, radius - band * index, band - 1, shade)


def _built_cards(scene: Scene, x: int, y: int, width: int, step: int) -> Iterator[Shape]:
    grown, middle = scene.view.built % RAINBOW, (width // 2, theme.card_height(width) // 2)
    for index, color in enumerate(COLORS[:RAINBOW]):
        parts = _face(color, width)
        if index >= grown:
            shade, ink = (GOLD, GOLD) if index == grown and scene.next_up else (FAINT, MUTED)
            mark = Label(*middle, letter(color), width // 2 + 1, ink, "middle")
            parts = theme.card_box(width, shade, 2), mark
        yield Group(x + step * index, y, parts, f"rainbow:{color}")


def _rows(scene: Scene, look: Look, width: int, height: int) -> Iterator[Shape]:
    yield from theme.panel(width, height)
    for index in range(len(scene.view.rows)):
        yield group(PADDING, 10 + index * ROW_HEIGHT, _row(scene, look, index, width))
    if not scene.view.rows:
        yield Label(width // 2, height // 2, "no rows on the table", 14, MUTED, "middle")


def _row(scene: Scene, look: Look, index: int, width: int) -> Iterator[Shape]:
    row, full, place = scene.view.rows[index], scene.view.options.row_limit, f"row{index}"
    left = 98 if look.narrow else 126
    shade = ALARM if scene.view.deck_size and len(row.cards) >= full - 2 else MUTED
    beneath = f"{len(row.beneath)} beneath" if row.beneath else ""
    notes = ["" if look.plain else place, scene.countdown(row) if look.narrow else beneath]
    power = titled(row.power) if look.plain else row.power
    yield Label(2, 13, power, 13 if look.narrow else 15, WHITE, room=left - 6)
    note = ", ".join(filter(None, notes))
    yield Label(2, 32, note, 12, shade if look.narrow else MUTED, room=left - 6)
    yield group(left, 0, _spread(_ringed(scene, look), place, row.cards, full, ROW_CARD), place)
    if not look.narrow:
        yield Label(width - 2 * PADDING - 4, 22, scene.countdown(row), 15, shade, "end")


def _deck(scene: Scene, look: Look, width: int) -> Iterator[Shape]:
    view, middle = scene.view, STRIP_HEIGHT // 2
    top = _back(None, 26) if view.deck_size else (theme.card_box(26, FAINT, 1),)
    count = f"deck: {counted(view.deck_size, 'card')}"
    note = scene.final_turns or ("no row is fed this turn" if view.still else "")
    shade, room = ALARM if view.final_turns else GOLD, width - 50
    yield from theme.panel(width, STRIP_HEIGHT)
    yield Group(PADDING, 8, top, "deck")
    if look.narrow:
        yield Label(44, 17 if note else middle, count, 13, WHITE, room=room)
        yield Label(44, 36, note, 12, shade, room=room)
    else:
        yield Label(46, middle, count, 15, WHITE)
        yield Label(width - PADDING, middle, note, 14, shade, "end")


def _powers(scene: Scene, look: Look, width: int) -> Iterator[Shape]:
    powers = scene.view.powers
    step = (width - PADDING) // (max(2, len(powers)) if look.narrow else NUM_POWERS)
    yield from theme.panel(width, STRIP_HEIGHT)
    yield Label(PADDING + 2, 13, scene.powers_heading, 12, MUTED)
    if not powers:
        yield Label(PADDING + 2, 35, "none to use", 14, MUTED)
    for index, earned in enumerate(powers):
        x, chip = PADDING + index * step, step - CARD_GAP
        name = titled(earned.power) if look.plain else earned.power
        yield Box(x, 24, chip, 21, GOLD, 10)
        yield Label(x + chip // 2, 34, name, 12, theme.NIGHT, "middle", chip - 4)


def _hands(scene: Scene, look: Look, columns: int, top: int) -> tuple[list[Group], int]:
    """Each seat's panel, and where the last one ends."""
    seats = look.seats(len(scene.view.hands), scene.seat)
    room = look.grid(len(seats), columns, top, 0)[0][2] - 2 * PADDING
    largest = PLAYERS_CARD if look.plain and not look.narrow else HAND_CARD
    card = min(largest, room // (2 * scene.view.options.hand_size) - CARD_GAP)
    height = AROUND_HAND + theme.card_height(HAND_CARD if look == theme.WIDE else card)
    cells = look.grid(len(seats), columns, top, height)
    return [
        group(x, y, _hand(scene, look, seat, width, height, card))
        for seat, (x, y, width) in zip(seats, cells, strict=True)
    ], cells[-1][1] + height


def _hand(
    scene: Scene, look: Look, seat: int, width: int, height: int, card: int
) -> Iterator[Shape]:
    hand, places = scene.view.hands[seat], scene.view.options.hand_size
    step, top, ringed = card + CARD_GAP, 42, _ringed(scene, look)
    down_x, below = PADDING + places * step + CARD_GAP, top + theme.card_height(card) + 11
    is_to_move, up, down = scene.is_to_move(seat), f"up{seat}", f"down{seat}"
    yield from theme.panel(width, height, GOLD if is_to_move else None)
    yield Label(PADDING, 15, look.seat_title(seat, scene.seat), 14, GOLD if is_to_move else WHITE)
    yield Label(PADDING, 31, scene.names[seat], look.small, MUTED, room=width - 2 * PADDING)
    if is_to_move:
        actions = f"{counted(scene.view.actions_left, 'action')} left"
        yield Label(width - PADDING, 15, actions, 12, GOLD, "end")
    yield group(PADDING, top, _spread(ringed, up, hand.up, places, card), up)
    yield group(down_x, top, _spread(ringed, down, hand.down, places, card), down)
    yield Label(PADDING, below, "face up" if look.plain else up, look.small, MUTED)
    yield Label(down_x, below, "face down" if look.plain else "down", look.small, MUTED)
    for index, (_, is_known) in enumerate(face_down(hand)):
        if is_known:
            yield disc(down_x + index * step + card - 5, top + 5, 3, WHITE)

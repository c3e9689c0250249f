"""What the text and the pictures show, and that it fits."""

import re
from itertools import combinations

import numpy as np
import pytest

from helpers.samples import HOSTILE, crowded_tables, eager_replay, labels
from rainbow_envs import bunny_bop_v0, celestial_rainbows_v0
from rainbow_envs.core.catalog import GAME_IDS
from rainbow_envs.core.game import picture_of
from rainbow_envs.render.painting import pixels, pygame, stamps
from rainbow_envs.render.shapes import Box, Group, Label
from rainbow_envs.render.theme import PANEL, Look

pytestmark = pytest.mark.usefixtures("no_display")

LONG_NAMES = ["W" * 60 + " (cheating)"] * 8
ESCAPES = re.compile(r"\x1b\[[0-9;]*m")
TABLES = [
    *((game, players, {}) for game in GAME_IDS for players in range(2, 9)),
    ("celestial_rainbows_v0", 8, {"hand_size": 3}),
    ("bunny_bop_v0", 8, {"cards_per_color": 10, "wild_cards": True}),
]


def area(shapes, x=0, y=0):
    boxes = [image.get_bounding_rect().move(at) for image, at in stamps(shapes, x, y)]
    return boxes[0].unionall(boxes) if boxes else None


def pieces(shapes, x=0, y=0):
    """The area of every card, and of every label that is not on a card."""
    for shape in shapes:
        if not isinstance(shape, Group):
            if isinstance(shape, Label) and shape.text:
                yield shape.text, area([shape], x, y)
        elif isinstance(base := shape.parts[0], Box) and base.color != PANEL:
            yield "card", area([base], x + shape.x, y + shape.y)
        else:
            yield from pieces(shape.parts, x + shape.x, y + shape.y)


def assert_fits(game):
    lines = game.to_text(names=LONG_NAMES).splitlines()
    assert max(map(len, lines)) <= 80, "\n".join(lines)
    assert len(lines) <= 21  # with the controls, a terminal's 24

    assert_picture_fits(game, game.to_picture(names=LONG_NAMES))


def assert_picture_fits(game, picture):
    assert pygame.Rect(0, 0, picture.width, picture.height).contains(area(picture.parts))
    for first, second in combinations([area([part]) for part in picture.parts], 2):
        assert not (first and second and first.colliderect(second))
    for panel in (part for part in picture.parts if isinstance(part, Group)):
        assert area(panel.parts) == area(panel.parts[:1]), "something sticks out of its panel"
    for (one, first), (other, second) in combinations(pieces(picture.parts), 2):
        is_stack = one == other == "card" and first.x == second.x and game.spec.simultaneous
        assert is_stack or not first.colliderect(second), f"{one} overlaps {other}"


@pytest.mark.parametrize(("game_id", "players", "options"), TABLES)
def test_every_table_fits_a_frame_of_one_size(game_id, players, options):
    games = list(eager_replay(game_id, players, **options).games())
    for game in games[:: -len(games) // 5]:
        assert_fits(game)
    assert len({game.to_picture(seat)[:2] for game in games[::-7] for seat in (None, 1)}) == 1


@pytest.mark.parametrize("game", [*crowded_tables()], ids=["rows", "rows and hands", "powers"])
def test_the_most_crowded_tables_fit(game):
    assert_fits(game)


@pytest.mark.parametrize("look", [Look(True, False), Look(False, True), Look(True, True)], ids=str)
def test_the_phones_and_the_players_pictures_fit(look):
    sizes = [(game_id, players) for game_id in GAME_IDS[::2] for players in (2, 4, 8)]
    for game in [*crowded_tables(), *(list(eager_replay(*size).games())[30] for size in sizes)]:
        assert_picture_fits(game, picture_of(game, 1, LONG_NAMES, look))


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_hidden_cards_change_only_the_whole_table(game_id):
    games, changed = list(eager_replay(game_id, 3).games())[:40:4], 0
    for game in games:
        for seat in range(3):
            twin = game.from_dict(game.to_dict() | game.resample(seat, seed=1).to_dict())
            assert twin.to_text(seat) == game.to_text(seat)
            assert twin.to_picture(seat) == game.to_picture(seat)
            changed += twin.to_text() != game.to_text() and twin.to_picture() != game.to_picture()
    assert changed >= 6


def test_a_picked_card_shows_only_to_its_picker():
    game = celestial_rainbows_v0.Game(2, seed=3)
    before = game.clone()
    swap = next(move for move in game.legal_moves() if str(move).startswith("swap down"))
    game.step(game.actions_for(swap)[0])
    assert f"swap {swap.cards[0]} with ..." in game.to_text(0)
    assert (game.to_text(1), game.to_picture(1)) == (before.to_text(1), before.to_picture(1))


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_color_adds_nothing_that_the_letters_lack(game_id):
    game = list(eager_replay(game_id, 4).games())[30]
    colored = game.to_text(color=True)
    assert colored != game.to_text() == ESCAPES.sub("", colored)


@pytest.mark.parametrize("game_id", GAME_IDS)
def test_names_stay_text_and_keep_their_label(game_id):
    game = eager_replay(game_id, 2).start
    names = [HOSTILE[-20:] + "\0\ud800", "runs/a-very-long-folder-name/best (cheating)"]
    text = game.to_text(names=names)
    assert "[red]?[2J" in text
    assert "(cheating)" in text
    assert not np.array_equal(pixels(game.to_picture(names=names)), pixels(game.to_picture()))


@pytest.mark.parametrize(
    ("table", "countdown"),
    [
        ({"deck": [], "final_turns": 2}, "2 final turns left"),
        ({"deck": ["blue"], "rows": [{"power": "prism", "cards": ["blue"]}]}, "lost in 6"),
    ],
)
def test_a_finished_game_promises_nothing_more(table, countdown):
    hands = [
        {"up": ["violet", "red"], "down": ["red"] * 2},
        {"up": ["red"] * 2, "down": ["red"] * 2},
    ]
    position = {"game": "celestial_rainbows_v0", "options": {"num_players": 2}, "hands": hands}
    game = celestial_rainbows_v0.Game.from_dict(position | table | {"built": 48})
    assert countdown in game.to_text()
    game.play("build up0:violet")
    assert game.is_over
    for shown in (game.to_text(), " ".join(labels(game.to_picture().parts))):
        assert not re.search("next:|final turn|lost in", shown)


def test_celestial_rainbows_shows_the_whole_position():
    game = celestial_rainbows_v0.Game.from_dict(
        {
            "game": "celestial_rainbows_v0",
            "options": {"num_players": 2},
            "hands": [
                {"up": ["red", "blue"], "down": ["green", "wild"]},
                {"up": ["orange", "orange"], "down": ["indigo", "red"], "known": ["indigo"]},
            ],
            "rows": [{"power": "prism", "cards": ["yellow", "blue"], "beneath": ["red", "red"]}],
            "powers": [{"power": "twilight", "owner": 1}],
            "deck": ["violet", "stillness", "green"],
            "built": 9,
            "turn": 12,
        }
    )
    game.play("build down:wild")
    assert game.to_text(0).splitlines() == [
        "Celestial Rainbows: turn 13, player 0's view",
        "Rainbows 1  [R] [O] [Y]  .   .   .   .   next: green",
        "Deck 3",
        "> up0  [R] [B]  down [G]  1 action left",
        "  up1  [O] [O]  down [I]*[?]",
        "  row0 [Y] [B]  .   .   .   .   .   lost in 5  prism, 2 beneath",
        "Powers (house rules): twilight (player 1)",
        "Last: player 0: build down:wild",
    ]
    written = list(labels(game.to_picture(0).parts))
    rainbow, row, hands = "ROYGBIV", "YB", "RBG" + "OOI"
    assert "".join(text for text in written if len(text) == 1) == f"1{rainbow}{row}{hands}"
    assert set(written) >= {
        *("next: green", "deck: 3 cards", "lost in 5", "row0, 2 beneath", "1 action left"),
        *("Powers (house rules)", "twilight", "player 0: build down:wild"),
    }


def test_bunny_bop_shows_who_won_each_race():
    players = [{"deck": ["blue"], "pile": [top]} for top in ("green", "green", "red")]
    game = bunny_bop_v0.Game.from_dict(
        {
            "game": "bunny_bop_v0",
            "options": {"num_players": 3, "speeds": [1e-9, 1, 1]},
            "players": players,
            "stacks": [3, 0, 1],
        }
    )
    game.play(["stack0", "stack0", "start"])
    assert game.to_text(0).splitlines() == [
        "Rainbow Bunny Bop: tick 1, player 0's view",
        "  stack0    [R] [O] [Y] [G]  .   .   .   needs blue",
        "  stack1    [R]  .   .   .   .   .   .   needs orange",
        "  stack2    [R]  .   .   .   .   .   .   needs orange",
        "            top  pile deck next flips  last move",
        "> player 0  [G]     1    1 [?]         lost stack0",
        "  player 1   .      0    1 [?]         won stack0",
        "  player 2   .      0    1 [?]         start",
        "Last: stack0: player 1 beat 0; start: player 2",
    ]
    written = list(labels(game.to_picture(0).parts))
    assert "".join(text for text in written if len(text) == 1) == "GRR" + "?G" + "?" + "?"
    assert set(written) >= {"lost stack0", "won stack0", "needs blue", "2 left"}


def test_a_card_that_arrives_after_the_win_lost_no_race():
    players = [{"deck": [], "pile": [top]} for top in ("green", "orange")]
    options = {"num_players": 2, "speeds": [1e-9, 1]}
    position = {"game": "bunny_bop_v0", "options": options, "players": players}
    game = bunny_bop_v0.Game.from_dict(position | {"stacks": [3, 0, 1]})
    game.play(["stack0", "stack2"])
    assert game.to_text().splitlines()[5].endswith("too late")

"""What each game offers a page to click, and what it says of a move."""

import re
from itertools import pairwise, permutations

import pytest

from helpers.envs import BUNNY_V1, CELESTIAL
from helpers.samples import crowded_tables, eager_replay
from rainbow_agents.watching.controls import web_controls_for
from rainbow_envs import IllegalMoveError, celestial_rainbows_v0
from rainbow_envs.core.game import picture_of
from rainbow_envs.render.shapes import Group
from rainbow_envs.render.theme import Look

NOTATION = re.compile(r"\b(up|down|row|stack|pile|deck)\d|\w:\w|_")
TABLES = [(CELESTIAL, 3, {}), (BUNNY_V1, 3, {"wild_cards": True, "patience": 2})]


def spots_in(shapes):
    for shape in shapes:
        if isinstance(shape, Group):
            yield from (shape.spot, *spots_in(shape.parts))


def drawn(game, seat):
    return set(spots_in(picture_of(game, seat, (), Look(narrow=bool(seat), plain=True)).parts))


@pytest.mark.parametrize(("game_id", "players", "options"), TABLES)
def test_every_legal_move_can_be_clicked_and_is_told_in_words(game_id, players, options):
    games = list(eager_replay(game_id, players, **options).games())
    for game in [*games[:-1:4], *(crowded_tables() if game_id == CELESTIAL else ())]:
        seat = game.actors[-1]
        controls = web_controls_for(game, seat)
        legal = game.legal_moves(seat) if game.spec.simultaneous else game.legal_moves()
        assert {choice.move for choice in controls.choices()} == set(map(str, legal))
        used = {spot for choice in controls.choices() for spot in choice.spots}
        assert used <= controls.spots().keys() <= drawn(game, seat)
        words = [
            controls.prompt(),
            *controls.spots().values(),
            *map(controls.describe, map(str, legal)),
        ]
        assert not NOTATION.search(" ".join(words))
    flown = 0
    for before, after in pairwise(games):
        news, flights = web_controls_for(before, 1).report(after)
        assert not NOTATION.search(" ".join(news))
        assert {flight.start for flight in flights} <= drawn(before, 1)
        ends = drawn(after, 1)
        flown += sum(flight.end in ends for flight in flights)
    assert flown > len(games)
    assert not NOTATION.search(str([*controls.rules(), web_controls_for(games[-1], 0).result()]))


def test_any_two_clicks_that_make_no_move_are_explained_in_words():
    reasons = set()
    for game in list(eager_replay(CELESTIAL, 2).games())[:-1:5]:
        controls = web_controls_for(game, game.player)
        offered = {frozenset(choice.spots) for choice in controls.choices()}
        for pair in permutations(controls.spots(), 2):
            try:
                if frozenset(pair) not in offered and (move := controls.attempt(pair)):
                    game.actions_for(move)
                    pytest.fail(f"{move} is legal, and {pair} is not offered")
            except IllegalMoveError as error:
                reasons.add(controls.in_words(str(error).split(": ", 1)[-1]))
    assert not NOTATION.search(" ".join(reasons))
    assert "two face-up cards must differ in color to be swapped" in reasons
    assert any(reason.startswith("you must build your face-up") for reason in reasons)


def test_new_rows_are_told_at_once_in_the_tables_order():
    hands = [{"up": ["green"] * 2, "down": ["blue"] * 2}] * 2
    position = {"game": CELESTIAL, "options": {"num_players": 2}, "hands": hands}
    position |= {"rows": [{"power": "stillness", "cards": ["red"]}]}
    position |= {"deck": ["twilight", "prism", "second_wind", *["violet", "indigo"] * 6]}
    before = celestial_rainbows_v0.Game.from_dict(position)
    after = before.clone()
    after.play("end")
    news, _ = web_controls_for(before, 0).report(after)
    assert [row.power for row in after.view(0).rows[1:]] == ["twilight", "prism", "second_wind"]
    assert news[1:] == ["New rows from the deck: Twilight, Prism, Second Wind."]


def test_the_rules_introduce_the_tables_words_and_fit_its_options():
    def rules(**options):
        return dict(web_controls_for(celestial_rainbows_v0.Game(seed=0, **options), 0).rules())

    usual, small = rules(), rules(cards_per_color=3, num_powers=0)
    assert all(words in str(usual) for words in ("not fed", "Lost in", "beneath", "or a row"))
    assert usual["Match"].startswith("This is Good Karma")
    assert "own face-up cards cannot be swapped with each other" in usual["Swap"]
    assert "four make a fine game" in usual["The goal"]
    assert "3 rainbows are the most" in small["The goal"]
    assert not re.search(r"\brow", str(small))


def test_a_partners_move_and_what_follows_it_are_told():
    hands = [
        {"up": ["red", "red"], "down": ["red", "red"]},
        {"up": ["green"] * 2, "down": ["blue"] * 2},
    ]
    position = {"game": CELESTIAL, "options": {"num_players": 2}, "hands": hands, "player": 1}
    position |= {"rows": [{"power": "prism", "cards": ["blue"]}], "deck": ["violet"] * 3}
    before = celestial_rainbows_v0.Game.from_dict(position)
    after = before.clone()
    after.play("karma down:blue row0:blue")
    news, flights = web_controls_for(before, 0).report(after)
    assert news == [
        "Player 2 matched their face-down blue with the blue in the Prism row.",
        "The Prism row is cleared, and its power is earned!",
    ]
    assert [flight[:2] for flight in flights] == [
        ("down1:hidden", "powers"),
        ("row0:blue", "powers"),
    ]

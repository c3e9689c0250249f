"""Patience, the small Celestial Rainbows games, `history` and `pad_to`, on written positions."""

import pickle
from itertools import islice

import gymnasium
import numpy as np
import pytest

from helpers.envs import (
    BUNNY,
    BUNNY_V1,
    CELESTIAL,
    GYMNASIUM_IDS,
    MODULES,
    bunny_position,
    celestial,
    playthrough,
)
from rainbow_envs import IllegalMoveError, IllegalMoveWarning, InputError, make_batch
from rainbow_envs.core.batch import keep_history, records_of
from rainbow_envs.core.catalog import find_game
from rainbow_envs.core.game import view_with_history

every_game = pytest.mark.parametrize("game_id", MODULES)


def race(*players, idle, **keys):
    position = bunny_position(*players, **keys) | {"game": BUNNY_V1, "idle": idle}
    return MODULES[BUNNY_V1].Game.from_dict(position)


class TestPatience:
    def test_the_versions_differ_only_in_their_defaults(self):
        old, new = MODULES[BUNNY].Options(), MODULES[BUNNY_V1].Options()
        assert (old.patience, old.max_cycles) == (None, 1000)
        assert (new.patience, new.max_cycles) == (10, 100_000)
        assert find_game("bunny-bop").id == BUNNY
        assert find_game("Bunny-Bop-v1").id == BUNNY_V1
        as_v0 = playthrough(BUNNY_V1, 3, patience=None, max_cycles=1000)
        for one, other in zip(playthrough(BUNNY, 3), as_v0, strict=True):
            assert (one.state() == other.state()).all()

    def test_at_the_limit_a_seat_plays_if_it_can_and_flips_if_not(self):
        game = race("red / blue", "wild / blue", "green / blue", idle=9, **WILD_TABLE)
        game.play(["wait"] * 3)
        moves = [game.legal_moves(seat) for seat in range(3)]
        assert moves == [["start"], ["start", "stack1"], ["flip"]]
        assert "must play or flip" in game.to_text()
        with pytest.raises(IllegalMoveError, match=r"10 ticks.* must play your red"):
            game.play(["flip", "start", "flip"])
        with pytest.raises(IllegalMoveError, match="no card that fits, you must flip"):
            game.play(["start", "start", "wait"])
        game.play(["start", "stack1", "flip"])
        assert game.view(0).idle == 0
        assert "patience 10" in game.to_text()

    def test_flips_do_not_renew_it(self):
        game = race("green / blue red", "green / blue blue", idle=10)
        game.play(["flip", "flip"])
        assert (game.view(0).idle, game.legal_moves(0)) == (11, ["flip"])
        assert game.encoding.decode(game.observe(0))["idle"] == 10

    def test_a_forgiven_action_counts_as_the_forced_one(self):
        game = race("red / blue", "green / blue", idle=10)
        env = MODULES[BUNNY_V1].parallel_env(2)
        env.reset(options={"position": game})
        with pytest.warns(IllegalMoveWarning):
            env.step({"player_0": 1, "player_1": 1})
        assert env.game.last_move == ["start", "flip"]

        seat = gymnasium.make(GYMNASIUM_IDS[BUNNY_V1], num_players=2, seat=0)
        seat.reset(options={"position": game})
        with pytest.warns(IllegalMoveWarning):
            seen, *_ = seat.step(1)
        assert env.encoding.decode(seen)["cards_left"].tolist() == [1, 2]

    @pytest.mark.parametrize("word", [None, "none", " None ", "null"])
    def test_no_limit_can_be_typed(self, word):
        assert MODULES[BUNNY_V1].Options(patience=word).to_dict()["patience"] is None


WILD_TABLE = {"stacks": [0, 2, 0], "wild_cards": True}


class TestSmallGames:
    def test_the_deck_holds_what_the_options_say(self):
        game = MODULES[CELESTIAL].Game(2, seed=0, cards_per_color=4, num_powers=2)
        view = game.view(0)
        assert (view.deck_size, view.deck_powers) == (29 + 2 - 8, ("second_wind", "prism"))
        assert view.out_of_play == ()

    def test_the_game_ends_at_as_many_rainbows_as_the_deck_holds(self):
        options = {"cards_per_color": 3}
        game = celestial("violet red / red red", "blue blue / green green", **LAST, options=options)
        game.play("build up0:violet")
        assert (game.is_over, game.is_truncated, game.score) == (True, False, 3)
        assert "all that this deck holds" in game.verdict

    def test_a_row_leaves_at_its_limit(self):
        rows = ["prism / green green", "stillness / green"]
        game = celestial(*HANDS, rows=rows, options={"row_limit": 3})
        assert "lost in 1" in game.to_text()
        game.play("end")
        assert [row.power for row in game.view(0).rows] == ["stillness"]

    def test_open_hands_are_seen_and_never_force(self):
        game = celestial(*HANDS, options={"open_hands": True})
        assert game.view(1).hands[0].down == ("red", "red")
        game.play("last-resort down:red")
        assert game.view(1).hands[0].down == ("red", "indigo")
        assert game.resample(1, 0).view(0).hands == game.view(0).hands


HANDS = "blue blue / red red", "blue blue / yellow yellow"
LAST = {"built": 20, "deck": "indigo"}


@pytest.mark.parametrize(
    ("game_id", "options", "cause"),
    [
        (CELESTIAL, {"num_players": 6, "cards_per_color": 3}, "take 24 cards.* gives 22"),
        (CELESTIAL, {"cards_per_color": 8}, "from 3 to 7"),
        (CELESTIAL, {"num_powers": 6}, "from 0 to 5"),
        (CELESTIAL, {"row_limit": 2}, "from 3 to 7"),
        (CELESTIAL, {"open_hands": 1}, "true or false"),
        (CELESTIAL, {"history": 33}, "from 0 to 32"),
        (BUNNY, {"pad_to": 3}, "pad_to, if not none, must be a whole number from 4 to 8"),
        (BUNNY_V1, {"patience": 101}, "from 0 to 100"),
        (BUNNY_V1, {"patience": False}, "from 0 to 100"),
    ],
)
def test_a_bad_option_is_refused(game_id, options, cause):
    with pytest.raises(InputError, match=cause):
        MODULES[game_id].Options(**options)


@every_game
def test_history_and_padding_change_no_game(game_id):
    plain, dressed = (playthrough(game_id, 5, num_players=3, **o) for o in ({}, DRESSED))
    for one, other in zip(plain, dressed, strict=True):
        position, other_position = one.to_dict(), other.to_dict()
        kept = position.keys() - {"options", "version"}
        assert all(other_position[key] == position[key] for key in kept)


DRESSED = {"history": 8, "pad_to": 6}


@every_game
def test_padded_spaces_are_those_of_the_larger_table(game_id):
    full = MODULES[game_id].env(6)
    for players in range(2, 7):
        env = MODULES[game_id].env(players, pad_to=6)
        assert env.observation_space("player_0") == full.observation_space("player_0")
        assert env.action_space("player_0") == full.action_space("player_0")
        assert (env.state_space, len(env.possible_agents)) == (full.state_space, players)


def test_an_absent_seats_actions_are_explained():
    game = MODULES[CELESTIAL].Game(2, seed=0, pad_to=4)
    assert "absent" in game.why_illegal(0, game.encoding.action_from_text("swap up+2:wild"))


@every_game
def test_an_env_keeps_its_own_history_and_padding_for_a_position(game_id):
    *_, game = islice(playthrough(game_id, 0, num_players=3, **DRESSED), 30)
    for moves in (0, 2, 32):
        batch = make_batch(game_id, 2, num_players=3, history=moves)
        batch.reset(positions=game)
        assert batch.game(1).view(0).history == game.view(0).history[:moves]


def test_a_game_of_the_printed_rules_does_not_pass_for_a_variant():
    with pytest.raises(InputError, match="row_limit=7, and this environment 5"):
        make_batch(CELESTIAL, 1, row_limit=5).reset(positions=MODULES[CELESTIAL].Game(seed=0))


@every_game
def test_a_new_deal_has_no_history(game_id):
    batch = make_batch(game_id, 4, seed=0, history=8, max_cycles=2)
    step = batch.reset()
    while not step.truncated[0]:
        step = batch.step(batch.sample_actions())
    assert batch.game(0).view(0).history == ()
    assert np.array_equal(
        batch.game(0).state(), batch.game(0).from_dict(batch.game(0).to_dict()).state()
    )


@every_game
def test_a_batch_can_keep_a_history_that_it_does_not_show(game_id):
    quiet, plain, shown = (make_batch(game_id, 3, seed=0, history=k) for k in (0, 0, 6))
    keep_history(quiet)
    for batch in (quiet, plain, shown):
        batch.reset()
    for _ in range(70):
        actions, quiet = shown.sample_actions(), pickle.loads(pickle.dumps(quiet))
        steps = [batch.step(actions) for batch in (quiet, plain, shown)]
        assert np.array_equal(steps[0].observation, steps[1].observation)
        assert view_with_history(quiet.game(2), 1, 6) == shown.game(2).view(1)


@every_game
def test_a_game_that_kept_a_history_plays_on_in_a_batch_that_keeps_none(game_id):
    keeping, plain = (make_batch(game_id, 8, seed=0) for _ in range(2))
    keep_history(keeping)
    keeping.reset()
    for _ in range(20):
        keeping.step(keeping.sample_actions())
    plain.reset(positions=[keeping.game(index) for index in range(8)])
    assert not records_of(plain)["logs_moves"].any()
    for _ in range(40):
        actions = keeping.sample_actions()
        np.testing.assert_equal(plain.step(actions), keeping.step(actions))

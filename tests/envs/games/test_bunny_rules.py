"""Each rule and ruling of Rainbow Bunny Bop, on a written position."""

from collections import Counter

import pytest
from scipy.stats import chisquare

from helpers.envs import RAINBOW, bunny
from rainbow_envs import IllegalMoveError, make_batch
from rainbow_envs.bunny_bop_v0 import Game

IDLE = "/ red orange yellow green blue indigo violet"  # keeps any game alive


def cards(game, seat=0):
    player = game.to_dict()["players"][seat]
    return f"{' '.join(player['pile'])} / {' '.join(player['deck'])}".strip()


def flips(game, count):
    shown = []
    for _ in range(count):
        game.play(["flip", "wait"])
        shown.append(game.view(0).players[0].top)
    return shown


class TestSetup:
    @pytest.mark.parametrize(
        ("options", "deck"),
        [
            ({}, RAINBOW * 3),
            ({"wild_cards": True}, [*RAINBOW * 3, "wild"]),
            ({"cards_per_color": 10}, RAINBOW * 10),
        ],
    )
    def test_each_player_shuffles_a_deck_of_their_own(self, options, deck):
        players = Game(seed=0, **options).to_dict()["players"]
        assert all(
            Counter(player["deck"]) == Counter(deck) and not player["pile"] for player in players
        )
        assert len({tuple(player["deck"]) for player in players}) == 4

    def test_room_for_stacks(self):
        assert [len(Game(n, seed=0).view(0).stacks) for n in range(2, 9)] == [3, 3, 3, 4, 5, 6, 7]


class TestFlipping:
    def test_one_card_at_a_time_and_waiting_does_nothing(self):
        game = bunny("green / red blue", "green / red blue")
        game.play(["flip", "wait"])
        assert (cards(game, 0), cards(game, 1)) == ("red green / blue", "green / red blue")

    def test_turning_the_pile_over_repeats_the_order(self):
        assert flips(bunny("/ red blue green", IDLE), 7) == ["red", "blue", "green"] * 2 + ["red"]

    def test_reshuffle_changes_the_order_and_forgets_it(self):
        game = bunny(IDLE, IDLE, reshuffle=True)
        first, second = flips(game, 7), flips(game, 1)
        assert game.view(1).players[0].deck == (None,) * 6
        second += flips(game, 6)
        assert first == RAINBOW != second
        assert sorted(second) == sorted(first)

    def test_nobody_sees_a_card_before_its_flip_and_all_remember_it_after(self):
        game = bunny("/ red blue green", IDLE)
        assert game.view(0).players[0].deck == (None, None, None)
        flips(game, 4)
        assert game.view(1).players[0].deck == ("blue", "green")


class TestPlaying:
    @pytest.mark.parametrize("height", range(1, 7))
    def test_a_stack_takes_only_its_next_color(self, height):
        for color in RAINBOW:
            game = bunny(f"{color} /", IDLE, stacks=[0, height, 0])
            assert ("stack1" in game.legal_moves(0)) == (color == RAINBOW[height])
            assert ("start" in game.legal_moves(0)) == (color == "red")

    def test_any_stack_that_fits_and_nobody_has_to_play(self):
        game = bunny("orange /", IDLE, stacks=[1, 2, 1])
        assert game.legal_moves(0) == ["flip", "wait", "stack0", "stack2"]

    def test_a_start_takes_the_lowest_free_place(self):
        game = bunny("red / red", IDLE, stacks=[2, 0, 0])
        game.play(["start", "wait"])
        assert game.view(0).stacks == (2, 1, 0)

    def test_no_fourth_stack(self):
        assert bunny("red /", IDLE, stacks=[1, 1, 1]).legal_moves(0) == ["flip", "wait"]

    def test_only_the_top_card_and_then_the_one_it_uncovers(self):
        game = bunny("red orange / orange", IDLE, stacks=[1, 0, 0])
        assert "stack0" not in game.legal_moves(0)
        game.play(["start", "wait"])
        assert game.legal_moves(0) == ["flip", "wait", "stack0", "stack1"]

    def test_a_wild_is_any_color(self):
        game = bunny("wild / red", IDLE, stacks=[0, 3, 6], wild_cards=True)
        assert game.legal_moves(0) == ["flip", "wait", "start", "stack1", "stack2"]
        game.play(["stack1", "wait"])
        assert game.view(0).stacks == (0, 4, 6)

    def test_a_finished_stack_frees_its_place_from_the_next_tick(self):
        for seed in range(20):
            game = bunny("violet / red", "red / red", "red / red", stacks=[6, 0, 1], seed=seed)
            game.play(["stack0", "start", "start"])
            assert game.view(0).stacks == (0, 1, 1)
            (loser,) = {1, 2} - set(game.landed)
            assert "start" in game.legal_moves(loser)


class TestRaces:
    def test_the_later_card_stays_on_its_pile_even_a_wild(self):
        outcomes = set()
        for seed in range(20):
            game = bunny("orange / red", "wild / red", stacks=[1, 0, 0], wild_cards=True, seed=seed)
            game.play(["stack0", "stack0"])
            outcomes.add((cards(game, 0), cards(game, 1), game.view(0).stacks))
        assert outcomes == {
            ("/ red", "wild / red", (2, 0, 0)),
            ("orange / red", "/ red", (2, 0, 0)),
        }

    def test_starts_succeed_while_free_places_remain(self):
        game = bunny(*["red / blue"] * 4, stacks=[0, 4, 0])
        game.play(["start"] * 4)
        assert (game.view(0).stacks, len(game.landed)) == ((1, 4, 1), 2)

    @pytest.mark.parametrize("speeds", [None, [1, 2, 3, 6]])
    def test_chances_follow_the_speeds(self, speeds):
        batch = make_batch("bunny_bop", 6000, speeds=speeds, auto_reset=False)
        batch.reset(positions=bunny(*["orange /"] * 4, stacks=[1, 0, 0], speeds=speeds))
        batch.resample(0, seed=0)
        wins = batch.step([[3] * 4] * 6000).score.sum(axis=0)
        shares = speeds or [1] * 4
        assert chisquare(wins, [6000 * share / sum(shares) for share in shares]).pvalue > 0.001


class TestTheEnd:
    def test_the_winner_has_neither_deck_nor_pile(self):
        game = bunny("red / orange", IDLE, IDLE)
        game.play(["start", "wait", "wait"])
        game.play(["flip", "wait", "wait"])
        assert (game.is_over, game.winner) == (False, None)
        assert game.step(*game.actions_for(["stack0", "wait", "wait"])) == [1, -0.5, -0.5]
        assert (game.is_over, game.winner, game.scores) == (True, 0, (1, 0, 0))

    def test_arrivals_after_the_winner_do_not_happen(self):
        winners = set()
        for seed in range(20):
            game = bunny("red /", "red /", seed=seed)
            game.play(["start", "start"])
            assert (cards(game, 1 - game.winner), game.view(0).stacks) == ("red /", (1, 0, 0))
            winners.add(game.winner)
        assert winners == {0, 1}

    def test_a_dead_game_is_a_draw(self):
        game = bunny("wild / orange", "/ blue", stacks=[1, 0, 0], wild_cards=True)
        assert game.step(*game.actions_for(["stack0", "wait"])) == [0, 0]
        assert (game.is_over, game.is_truncated, game.winner) == (True, False, None)
        assert "draw" in game.verdict

    @pytest.mark.parametrize("card", ["wild", "red", "yellow"])
    def test_one_fitting_card_deep_in_a_deck_keeps_it_alive(self, card):
        assert not bunny("blue /", f"/ blue {card}", stacks=[2, 0, 0], wild_cards=True).is_over

    def test_truncation_pays_nothing(self):
        game = bunny(IDLE, IDLE, max_cycles=2)
        game.play(["wait", "wait"])
        assert not game.is_over
        assert (game.step([1, 1]), game.is_truncated, game.winner) == ([0, 0], True, None)

    def test_a_win_on_the_last_tick_is_no_truncation(self):
        game = bunny("red /", IDLE, max_cycles=1)
        game.play(["start", "wait"])
        assert (game.winner, game.is_truncated) == (0, False)


def test_the_cards_reward_pays_for_each_card_shed():
    game = bunny("red / red", IDLE, IDLE, reward="cards")
    assert game.step([2, 1, 1]) == pytest.approx([1 / 21, -1 / 42, -1 / 42])
    assert game.step([1, 1, 1]) == [0, 0, 0]


@pytest.mark.parametrize(
    ("player", "stacks", "move", "rule"),
    [
        ("/ red", [0, 0, 0], "start", "flip a card first"),
        ("blue /", [0, 0, 0], "start", "starts with red, and your top card is blue"),
        ("red /", [1, 1, 1], "start", "all 3 places are taken"),
        ("red /", [0, 0, 0], "stack1", "stack1 has not been started"),
        ("blue /", [2, 0, 0], "stack0", "needs yellow, and your top card is blue"),
        ("blue /", [4, 0, 0], "stack3", "room for 3 stacks"),
        ("/", [0, 0, 0], "flip", "the game is over"),
    ],
)
def test_a_refusal_names_the_rule_and_changes_nothing(player, stacks, move, rule):
    game = bunny(player, IDLE, stacks=stacks)
    before = game.to_dict()
    with pytest.raises(IllegalMoveError, match=f"player 0.*{rule}"):
        game.play([move, "flip"])
    assert game.to_dict() == before

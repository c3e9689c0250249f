"""Each rule and ruling of Celestial Rainbows, on a written position."""

from collections import Counter

import pytest

from helpers.envs import RAINBOW, celestial
from helpers.reference_rules import POWERS
from rainbow_envs import IllegalMoveError
from rainbow_envs.celestial_rainbows_v0 import Game

# Red is needed, and nobody in these hands can build.
MINE, THEIRS = "yellow green / blue blue", "orange green / yellow orange"


def moves(game, kind=""):
    return {str(move) for move in game.legal_moves() if str(move).startswith(kind)}


def after(game, *played):
    for move in played:
        game.play(move)
    return game.to_dict()


def rows(position):
    return [(row["power"], " ".join(row["cards"])) for row in position["rows"]]


class TestSetup:
    @pytest.mark.parametrize("players", range(2, 9))
    @pytest.mark.parametrize("hand_size", [2, 3])
    def test_hands_come_from_the_rainbow_cards_alone(self, players, hand_size):
        position = Game(players, seed=players, hand_size=hand_size).to_dict()
        halves = [hand[half] for hand in position["hands"] for half in ("up", "down")]
        assert [len(half) for half in halves] == [hand_size] * 2 * players
        assert set(POWERS) <= set(position["deck"])
        cards = Counter(card for cards in (*halves, position["deck"]) for card in cards)
        assert cards == Counter([*RAINBOW * 7, "wild", *POWERS])
        assert (position["rows"], position["built"], position["actions_left"]) == ([], 0, 2)

    def test_powers_are_shuffled_through_the_whole_deck(self):
        decks = [Game(8, seed=seed, hand_size=3).to_dict()["deck"] for seed in range(80)]
        assert {deck.index("prism") for deck in decks} == set(range(7))

    def test_first_player(self):
        assert Game(seed=0).player == 0
        assert Game(seed=0, first_player=3).player == 3
        assert {Game(3, seed=n, first_player="random").player for n in range(40)} == {0, 1, 2}

    def test_play_goes_round_the_table(self):
        game = celestial(MINE, THEIRS, MINE)
        assert [after(game, "end")["player"] for _ in range(4)] == [1, 2, 0, 1]


class TestWhoSeesWhat:
    def test_face_down_cards_are_secret(self):
        hands = celestial(MINE, THEIRS).view(0).hands
        assert hands[0].down == ("blue", "blue")
        assert (hands[1].up, hands[1].down) == (("orange", "green"), (None, None))

    def test_a_card_swapped_face_down_stays_known(self):
        game = celestial(MINE, THEIRS)
        after(game, "swap down:blue up1:orange", "end", "end")
        assert game.view(1).hands[0].down == ("orange", None)

    def test_of_two_alike_the_known_card_leaves_first(self):
        game = celestial("yellow green / blue blue / blue", THEIRS)
        game.play("last-resort down:blue")
        assert game.view(1).hands[0].down == (None, None)

    def test_a_face_up_card_leaving_forgets_nothing(self):
        game = celestial("blue green / blue yellow / blue", THEIRS)
        assert after(game, "last-resort up0:blue")["hands"][0]["known"] == ["blue"]

    def test_rows_and_what_has_left_play_are_public(self):
        game = celestial(MINE, THEIRS, rows=["prism / red / green green"])
        before = Counter(game.view(1).out_of_play)
        game.play("last-resort down:blue")
        view = game.view(1)
        assert Counter(view.out_of_play) - before == {"blue": 1}
        assert (view.rows[0].beneath, view.deck_size) == (("green", "green"), 7)


class TestTurn:
    def test_two_actions_end_it(self):
        game = celestial(MINE, THEIRS)
        assert after(game, "last-resort down:blue")["player"] == 0
        assert after(game, "last-resort down:blue")["player"] == 1

    def test_it_may_pass_with_no_action(self):
        position = after(celestial(MINE, THEIRS), "end")
        assert (position["player"], position["turn"], position["actions_left"]) == (1, 1, 2)


class TestBuild:
    @pytest.mark.parametrize("built", range(8))
    def test_colors_go_in_order(self, built):
        for color in RAINBOW:
            other = RAINBOW[(built + 3) % 7]
            game = celestial(f"{other} {other} / {color} {other}", THEIRS, deck="", built=built)
            assert moves(game, "build") == (
                {f"build down:{color}"} if color == RAINBOW[built % 7] else set()
            )

    def test_only_your_own_cards(self):
        game = celestial(MINE, "red wild / red red", rows=["prism / red"])
        assert not moves(game, "build")

    def test_violet_scores_and_red_follows_in_the_same_turn(self):
        game = celestial("violet red / blue blue", THEIRS, built=6)
        game.play("build up0:violet")
        assert (game.score, moves(game)) == (1, {"build up0:red"})

    @pytest.mark.parametrize("built", range(7))
    def test_the_wild_is_any_color(self, built):
        game = celestial("/ wild", THEIRS, built=built)
        assert after(game, "build down:wild")["built"] == built + 1

    def test_seven_rainbows_end_the_game_at_once(self):
        game = celestial("violet red / blue blue", THEIRS, built=48)
        game.play("build up0:violet")
        assert (game.is_over, game.is_truncated, game.score, moves(game)) == (True, False, 7, set())


class TestForcedBuild:
    def test_your_face_up_card_is_the_only_move(self):
        game = celestial("red wild / red blue", THEIRS, rows=["prism / blue"])
        assert moves(game) == {"build up0:red"}

    def test_the_wild_never_forces(self):
        assert {"build up0:wild", "end"} <= moves(celestial("wild green / blue blue", THEIRS))

    def test_a_face_down_card_never_forces(self):
        assert {"build down:red", "end"} <= moves(celestial("green green / red blue / red", THEIRS))

    def test_cards_of_others_never_force(self):
        assert "end" in moves(celestial(MINE, "red red / red red", rows=["prism / red"]))

    @pytest.mark.parametrize("move", ["swap up0:green up1:red", "last-resort up0:green"])
    def test_the_first_action_can_force_the_second(self, move):
        game = celestial(MINE, "red green / blue blue", deck="red violet")
        game.play(move)
        assert moves(game) == {"build up0:red"}

    def test_nothing_gives_a_third_action(self):
        game = celestial(MINE, "red green / blue blue", actions_left=1)
        position = after(game, "swap up0:green up1:red")
        assert (position["player"], position["built"]) == (1, 0)

    def test_powers_are_allowed_and_no_action_left_forces_nothing(self):
        game = celestial("red orange / blue blue", THEIRS, powers=["revelation"], actions_left=1)
        assert moves(game) == {"build up0:red", "power revelation"}
        game.play("build up0:red")
        assert moves(game) == {"end", "power revelation"}


class TestSwap:
    def test_any_two_face_up_cards_trade_places(self):
        game = celestial(
            MINE, THEIRS, "blue blue / red red", rows=["prism / red", "twilight / wild"]
        )
        position = after(game.clone(), "swap up1:orange up2:blue")
        assert [hand["up"] for hand in position["hands"][1:]] == [
            ["green", "blue"],
            ["orange", "blue"],
        ]
        assert rows(after(game.clone(), "swap row0:red row1:wild")) == [
            ("prism", "wild"),
            ("twilight", "red"),
        ]
        assert rows(after(game, "swap up2:blue row0:red"))[0] == ("prism", "blue")

    def test_face_up_cards_must_differ_in_place_and_color(self):
        swaps = moves(celestial(MINE, THEIRS), "swap up")
        assert swaps == {
            "swap up0:yellow up1:orange",
            "swap up0:yellow up1:green",
            "swap up0:green up1:orange",
        }

    def test_a_face_down_card_trades_with_any_face_up_card(self):
        game = celestial("blue green / blue blue", "orange orange / red red", rows=["prism / wild"])
        partners = {move.split()[2] for move in moves(game, "swap down:blue")}
        assert partners == {"up0:green", "up0:blue", "up1:orange", "row0:wild"}
        assert after(game, "swap down:blue up0:blue")["hands"][0]["known"] == ["blue"]

    def test_either_order_is_read(self):
        game = celestial(MINE, THEIRS)
        assert after(game.clone(), "swap up1:green down:blue") == after(
            game, "swap down:blue up1:green"
        )


class TestGoodKarma:
    def test_both_cards_go_beneath(self):
        game = celestial(MINE, THEIRS, rows=["prism / blue green red"])
        assert moves(game, "karma") == {"karma down:blue row0:blue", "karma up0:green row0:green"}
        position = after(game, "karma down:blue row0:blue")
        assert position["rows"] == [
            {"power": "prism", "cards": ["red", "green"], "beneath": ["blue", "blue"]}
        ]
        assert (position["hands"][0]["down"], position["powers"]) == (["blue"], [])

    def test_a_wild_on_either_side_matches(self):
        assert moves(celestial("/ wild", THEIRS, rows=["prism / red blue"]), "karma") == {
            "karma down:wild row0:red",
            "karma down:wild row0:blue",
        }
        assert len(moves(celestial(MINE, THEIRS, rows=["prism / wild"]), "karma")) == 3

    def test_clearing_a_row_earns_the_power_and_refills_the_deck(self):
        table = ["twilight / red", "prism / green / yellow yellow", "stillness / blue / red red"]
        game = celestial(MINE, THEIRS, rows=table, deck="violet", player=1)
        position = after(game, "karma up1:green row1:green")
        assert position["powers"] == [{"power": "prism", "owner": 1}]
        assert Counter(position["deck"]) == {"violet": 1, "yellow": 2, "green": 2}
        assert rows(position) == [("twilight", "red"), ("stillness", "blue")]
        assert position["rows"][1]["beneath"] == ["red", "red"]

    def test_the_cards_are_shuffled_in(self):
        games = (
            celestial(MINE, THEIRS, rows=["prism / blue"], deck="red", seed=n) for n in range(30)
        )
        assert {after(g, "karma down:blue row0:blue")["deck"].index("red") for g in games} == {
            0,
            1,
            2,
        }

    def test_not_once_the_deck_is_empty(self):
        game = celestial(MINE, THEIRS, rows=["prism / blue"], deck="violet")
        game.play("last-resort up0:green")
        assert not moves(game, "karma")


class TestLastResort:
    @pytest.mark.parametrize(
        ("card", "half", "held"), [("up0:green", "up", "yellow"), ("down:blue", "down", "blue")]
    )
    def test_the_replacement_comes_at_once_to_the_same_half(self, card, half, held):
        position = after(celestial(MINE, THEIRS, deck="violet red"), f"last-resort {card}")
        assert (position["hands"][0][half], position["deck"]) == ([held, "violet"], ["red"])

    def test_not_once_the_deck_is_empty(self):
        assert not moves(celestial(MINE, THEIRS, deck=""), "last-resort")


class TestDrawing:
    def test_a_power_starts_a_row_and_the_draw_goes_on(self):
        position = after(
            celestial(MINE, THEIRS, deck="prism red violet indigo"), "last-resort down:blue"
        )
        assert rows(position) == [("prism", "red")]
        assert position["hands"][0]["down"] == ["blue", "violet"]

    def test_each_power_begins_its_own_row(self):
        game = celestial(MINE, THEIRS, deck="prism twilight red orange violet indigo")
        position = after(game, "last-resort down:blue")
        assert rows(position) == [("prism", "orange"), ("twilight", "red")]
        assert position["hands"][0]["down"] == ["blue", "violet"]

    def test_a_row_left_empty_by_the_deck_is_not_earned(self):
        position = after(celestial(MINE, THEIRS, deck="prism"), "last-resort down:blue", "end")
        assert (rows(position), position["powers"]) == ([("prism", "")], [])
        assert position["hands"][0]["down"] == ["blue"]


class TestEndOfTurn:
    def test_face_up_then_face_down_then_rows_oldest_first(self):
        table = ["prism / red", "twilight / red"]
        game = celestial("yellow / yellow", THEIRS, rows=table, deck="green blue indigo violet red")
        position = after(game, "end")
        assert position["hands"][0] == {
            "up": ["yellow", "green"],
            "down": ["yellow", "blue"],
            "known": [],
        }
        assert rows(position) == [("prism", "red indigo"), ("twilight", "red violet")]

    def test_a_row_begun_this_turn_is_fed(self):
        game = celestial(MINE, THEIRS, deck="prism red violet indigo red")
        assert rows(after(game, "last-resort down:blue", "end")) == [("prism", "red indigo")]

    def test_a_row_begun_while_feeding_gets_two_cards(self):
        game = celestial(MINE, THEIRS, rows=["prism / red"], deck="twilight green blue indigo red")
        position = after(game, "end")
        assert rows(position) == [("prism", "red blue"), ("twilight", "green indigo")]
        assert position["deck"] == ["red"]

    def test_a_row_of_seven_leaves_with_its_power_and_the_cards_beneath(self):
        table = ["prism /" + " red" * 6 + "/ blue blue", "twilight /" + " indigo" * 5]
        game = celestial(MINE, THEIRS, rows=table, deck="green violet yellow")
        position = after(game, "end")
        assert rows(position) == [("twilight", "indigo " * 5 + "violet")]
        assert (position["deck"], position["powers"]) == (["yellow"], [])
        assert game.view(0).out_of_play.count("blue") == 5


class TestTheEnd:
    @pytest.mark.parametrize("players", [2, 3])
    def test_everyone_gets_two_more_turns_after_the_last_card(self, players):
        game = celestial(*[MINE, THEIRS, THEIRS][:players], deck="violet")
        after(game, "last-resort down:blue", "end")
        seats = []
        while not game.is_over:
            seats.append(game.player)
            game.play("end")
        assert seats == [*range(1, players), 0] * 2
        assert not game.is_truncated

    def test_stalling_is_truncated(self):
        game = celestial(MINE, THEIRS, options={"max_cycles": 3})
        after(game, *["end"] * 5)
        assert not game.is_over
        game.play("end")
        assert game.is_truncated

    def test_an_ending_by_the_rules_is_no_truncation(self):
        game = celestial(MINE, THEIRS, deck="", final_turns=1, turn=1, options={"max_cycles": 1})
        game.play("end")
        assert (game.is_over, game.is_truncated) == (True, False)

    def test_only_finished_rainbows_score_and_each_score_has_a_verdict(self):
        games = [celestial(MINE, THEIRS, built=min(7 * n + 6, 49)) for n in range(8)]
        assert [game.score for game in games] == list(range(8))
        assert len({game.verdict for game in games}) == 8


class TestHousePowers:
    def test_anyone_uses_a_power_once_and_for_no_action(self):
        game = celestial(MINE, THEIRS, powers=["prism"])  # seat 1 owns it
        position = after(game, "power prism")
        assert (position["built"], position["actions_left"], position["powers"]) == (1, 2, [])

    def test_second_wind(self):
        game = celestial(MINE, THEIRS, powers=["second_wind"], actions_left=1)
        assert after(game, "last-resort down:blue", "power second_wind")["actions_left"] == 2

    def test_revelation_shows_only_the_cards_now_held(self):
        game = celestial(MINE, THEIRS, powers=["revelation"])
        after(game, "power revelation", "last-resort down:blue")
        assert game.view(0).hands[1].down == ("orange", "yellow")
        assert game.view(1).hands[0].down == ("blue", None)

    def test_stillness_lasts_one_turn_and_a_new_row_still_starts(self):
        deck = "twilight green violet indigo blue red"
        game = celestial(
            "yellow / blue blue", THEIRS, rows=["prism / red"], powers=["stillness"], deck=deck
        )
        assert rows(after(game, "power stillness", "end")) == [
            ("prism", "red"),
            ("twilight", "green"),
        ]
        assert rows(after(game, "end")) == [("prism", "red indigo"), ("twilight", "green blue")]

    def test_stillness_needs_a_deck_and_twilight_the_final_turns(self):
        both = ["stillness", "twilight"]
        assert moves(celestial(MINE, THEIRS, powers=both), "power") == {"power stillness"}
        assert not moves(celestial(MINE, THEIRS, powers=both, deck=""), "power")
        game = celestial(MINE, THEIRS, powers=both, deck="", final_turns=1)
        assert moves(game, "power") == {"power twilight"}
        assert after(game, "power twilight")["final_turns"] == 3

    @pytest.mark.parametrize("move", ["end", "power prism"])
    def test_a_spent_turn_waits_while_a_power_is_usable(self, move):
        game = celestial(MINE, THEIRS, powers=["prism", "twilight"], actions_left=1)
        game.play("last-resort down:blue")
        assert moves(game) == {"end", "power prism"}
        assert after(game, move)["player"] == 1

    def test_inert_powers_are_earned_and_never_used(self):
        game = celestial(MINE, THEIRS, rows=["prism / blue"], options={"magic_powers": "inert"})
        assert after(game, "karma down:blue row0:blue")["powers"]
        assert not moves(game, "power")
        assert after(game, "last-resort down:blue")["player"] == 1


@pytest.mark.parametrize(("reward", "paid"), [("rainbows", [0, 1, 0]), ("cards", [1 / 7] * 3)])
def test_every_seat_gets_the_same_reward(reward, paid):
    game = celestial(
        "indigo red / blue blue", THEIRS, built=5, powers=["prism"], options={"reward": reward}
    )
    for move, amount in zip(
        ["build up0:indigo", "power prism", "build up0:red"], paid, strict=True
    ):
        assert game.step(*game.actions_for(move)) == [pytest.approx(amount)] * 2
    assert game.scores == (1, 1)


@pytest.mark.parametrize(
    ("changes", "move", "rule"),
    [
        ({"built": 2}, "end", "you must build your face-up yellow"),
        ({"built": 3}, "last-resort down:blue", "you must build your face-up green"),
        ({}, "build down:blue", "needs red or the wild"),
        ({}, "build down:red", "no red card in down"),
        ({"built": 1}, "build up1:orange", "not yours"),
        ({}, "last-resort row0:red", "not yours"),
        ({}, "swap up0:green up1:green", "differ in color"),
        ({}, "swap up0:green up0:yellow", "two different places"),
        ({}, "swap up0:green up2:red", "no up2 on the table"),
        ({}, "swap up0:green row1:red", "no row1 on the table"),
        ({}, "karma up0:green row0:red", "same color, or a wild"),
        ({}, "karma up0:green up1:green", "a card in a row"),
        ({"player": 1}, "karma up1:green up0:green", "a card in a row"),
        ({"deck": ""}, "karma down:blue row0:blue", "once the deck is empty"),
        ({"deck": ""}, "last-resort down:blue", "once the deck is empty"),
        ({}, "power revelation", "has not been earned"),
        ({"powers": ["twilight"]}, "power twilight", "before the final turns"),
        ({"powers": ["stillness"], "deck": ""}, "power stillness", "once the deck is empty"),
        (
            {"powers": ["revelation"], "options": {"magic_powers": "inert"}},
            "power revelation",
            "inert",
        ),
        ({"powers": ["revelation"], "actions_left": 0}, "last-resort down:blue", "no action left"),
        ({"picked": "swap down:blue"}, "end", "finish your swap with down:blue"),
        ({"built": 49}, "end", "the game is over"),
    ],
)
def test_a_refusal_names_the_rule_and_changes_nothing(changes, move, rule):
    game = celestial(MINE, THEIRS, rows=["prism / red blue"], **changes)
    before = game.to_dict()
    with pytest.raises(IllegalMoveError, match=rule):
        game.play(move)
    assert game.to_dict() == before

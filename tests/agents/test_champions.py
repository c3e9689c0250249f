import numpy as np
import pytest

from helpers.paths import ROOT
from rainbow_agents import evaluate, load_policy
from rainbow_agents.celestial_rainbows.afterstates import CHEATING, FAIR, choices_in, write_features
from rainbow_envs import Replay, bunny_bop_v0, celestial_rainbows_v0, make_batch
from rainbow_envs.celestial_rainbows.rules import begin_move
from rainbow_envs.seating.policy import Seated


def games_in_progress(game, count, steps, **options):
    batch = make_batch(game, count, seed=5, **options)
    batch.reset()
    for _ in range(steps):
        batch.step(batch.sample_actions())
    return [batch.game(index) for index in range(count)]


def choice_of(name, game, seat):
    policy = load_policy(name, game.spec.id, **game.options.to_dict())
    if hasattr(policy, "seed"):
        policy.seed(1)
    # The true game, not the resampled one that evaluation gives, so that any peek would show.
    return policy([Seated(game, seat)], game.observe(seat)["action_mask"][None])[0]


@pytest.mark.parametrize("name", ["celestial-rainbows", "bunny-bop"])
def test_the_champion_moves_alike_in_games_that_its_seat_cannot_tell_apart(name):
    choices = set()
    for game in games_in_progress(name, 30, 15):
        seat = game.actors[0]
        twin = game.resample(seat, seed=9)
        assert twin.to_dict() != game.to_dict()
        choices.add(choice := choice_of("champion", game, seat))
        assert choice == choice_of("champion", twin, seat)
    assert len(choices) > 2


def test_the_champions_features_hold_no_hidden_card_and_the_oracles_do():
    for game in games_in_progress("celestial-rainbows", 30, 15):
        pair = game, game.resample(game.player, seed=9)
        assert np.array_equal(*(choices_in(each._states, FAIR).tables for each in pair))
        assert not np.array_equal(*(choices_in(each._states, CHEATING).tables for each in pair))


@pytest.mark.parametrize("players", [2, 5])
def test_edited_tables_equal_the_features_of_the_move_really_played(players):
    for game in games_in_progress("celestial-rainbows", 6, 25, num_players=players):
        choices = choices_in(game._states, FAIR)
        for move, table, edits in zip(choices.moves, choices.table_of, choices.edits, strict=True):
            edited = choices.tables[table].copy()
            np.add.at(edited, edits, [-1, -1, -1, 1, 1, 1])
            after, direct = game.clone()._state, np.zeros(FAIR.size, np.int8)
            begin_move(after, int(move))
            write_features(after, direct)
            assert np.array_equal(edited[1:], direct[1:])


@pytest.mark.parametrize("players", range(2, 9))
def test_the_champions_play_every_table(players):
    options = {"num_players": players, "hand_size": 2 + players % 2, "first_player": "random"}
    (result,) = evaluate("celestial-rainbows", "champion@0.5", games=2, **options)
    assert result.mean >= 2
    options = {"num_players": players, "wild_cards": players % 2 == 1, "cards_per_color": 1}
    (result,) = evaluate("bunny-bop", "champion@0.1", games=4, reshuffle=players > 5, **options)
    assert result.truncations == 0


def test_the_bunny_bop_champion_holds_back_the_card_that_a_rival_needs():
    game = bunny_bop_v0.Game.from_dict(
        {
            "game": "bunny_bop_v0",
            "options": {"num_players": 2},
            "players": [
                {"deck": ["indigo"], "pile": ["orange"], "deck_seen": True},
                {"deck": [], "pile": ["yellow"]},
            ],
            "stacks": [1, 5, 0],
        }
    )
    assert "stack0" in game.legal_moves(0)
    assert game.encoding.action_to_text(choice_of("champion", game, 0)) == "flip"


def test_the_oracle_is_labelled_as_cheating():
    (result,) = evaluate("celestial-rainbows", "oracle@0", games=2)
    assert (result.policy, result.cheating) == ("oracle@0 (cheating)", True)
    (result,) = evaluate("celestial-rainbows", "greedy", against="oracle@0", games=1)
    assert (result.against, result.cheating) == ("oracle@0 (cheating)", True)


def test_the_champion_completes_a_move_that_someone_else_began():
    game = celestial_rainbows_v0.Game(seed=1)
    while not (
        picks := game.encoding.actions.decode(game.observe(game.player)["action_mask"])["swap"]
    ).any():
        game.play(game.legal_moves()[0])
    game.step([game.encoding.actions.slices["swap"].start + picks.argmax()])
    game.step([choice_of("champion", game, game.player)])
    assert game.last_move.startswith("swap")


def test_the_kept_seven_rainbow_game_is_a_real_deal():
    replay = Replay.load(ROOT / "docs" / "replays" / "seven-rainbows.jsonl")
    dealt = celestial_rainbows_v0.Game(seed=replay.start.seed, magic_powers="inert")
    assert replay.start.to_dict() == dealt.to_dict()
    assert (replay.final().score, replay.notes["players"]) == (7, ["champion"] * 4)

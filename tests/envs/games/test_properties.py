"""What holds throughout seeded random play, with every option."""

import random
from collections import Counter
from itertools import islice

import numpy as np
import pytest

from helpers import reference_rules as reference
from helpers.envs import (
    CELESTIAL,
    MODULES,
    RAINBOW,
    VARIANTS,
    celestial,
    eager_move,
    playthrough,
    variant_id,
)
from rainbow_envs import IllegalMoveError


def options_of(game_id):
    return pytest.mark.parametrize(
        "options", [o for g, o in VARIANTS if g == game_id], ids=variant_id
    )


every_bunny = pytest.mark.parametrize(
    ("game_id", "options"), [(g, o) for g, o in VARIANTS if g != CELESTIAL], ids=variant_id
)


every_variant = pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)


def legal_actions(game):
    return np.flatnonzero(game.observe(game.player)["action_mask"]).tolist()


def reachable_moves(game):
    reached = set()
    for action in legal_actions(game):
        (child := game.clone()).step([action])
        assert not child.is_mid_move or legal_actions(child), "a pick with no partner"
        reached |= reachable_moves(child) if child.is_mid_move else {child.last_move}
    return reached


def check_celestial_moves(game):
    listed = [str(move) for move in game.legal_moves()]
    assert sorted(listed) == sorted(reference.celestial_moves(game.to_dict()))
    assert reachable_moves(game) == set(listed)


@options_of(CELESTIAL)
def test_celestial_follows_the_reference_rules(options):
    for seed in range(6):
        game, rng = MODULES[CELESTIAL].Game(seed=seed, **options), random.Random(seed)
        while not game.is_over:
            position, move = game.to_dict(), eager_move(game, rng)
            assert set(map(str, game.legal_moves())) == reference.celestial_moves(position)
            expected = reference.celestial_after(position, move)
            game.play(move)
            if expected:
                assert game.to_dict() == expected | {
                    "last_move": move,
                    "last_player": position["player"],
                }


@options_of(CELESTIAL)
def test_actions_reach_exactly_the_legal_moves(options):
    for game in islice(playthrough(CELESTIAL, 10, **options), 0, None, 3):
        if not game.is_over and not game.is_mid_move:
            check_celestial_moves(game)


def test_actions_reach_exactly_the_legal_moves_on_nearly_bare_tables():
    rng = random.Random(0)

    def few():
        return " ".join(rng.choices(["green", "blue"], k=rng.choice([0, 0, 1, 1, 2])))

    for _ in range(300):
        rows = [f"prism / {few()}"] if rng.random() < 0.5 else []
        hands = f"{few()} / {few()}", f"{few()} /"
        check_celestial_moves(celestial(*hands, rows=rows, deck="", built=rng.randrange(7)))


@options_of(CELESTIAL)
def test_celestial_cards_are_conserved(options):
    for seed in range(3):
        game, rng = MODULES[CELESTIAL].Game(seed=seed, **options), random.Random(seed)
        gone = Counter()
        while not game.is_over:
            before, move = game.view(0), eager_move(game, rng)
            game.play(move)
            position = game.to_dict()
            piles = [hand[half] for hand in position["hands"] for half in ("up", "down")]
            piles += [row[part] for row in position["rows"] for part in ("cards", "beneath")]
            present = Counter(card for pile in (*piles, position["deck"]) for card in pile)
            now_gone = Counter([*RAINBOW * game.options.cards_per_color, "wild"]) - present
            assert now_gone >= gone
            assert now_gone == Counter(game.view(0).out_of_play)
            if game.view(0).turn == before.turn:  # only the end of a turn can burn a row
                is_spent = move.startswith(("build", "last-resort"))
                assert now_gone - gone == Counter([move.split(":")[-1]] * is_spent)
            gone = now_gone


@every_bunny
def test_bunny_follows_the_reference_rules(game_id, options):
    for seed in range(3):
        game = MODULES[game_id].Game(seed=seed, **options | {"reshuffle": False})
        rng, seats = random.Random(seed), range(game.num_players)
        while not game.is_over:
            position, moves = game.to_dict(), eager_move(game, rng)
            for seat in seats:
                assert set(game.legal_moves(seat)) == reference.bunny_moves(position, seat)
            assert sum(game.step(*game.actions_for(moves))) == pytest.approx(0)
            arrival = game._state.arrival[: game.num_players].tolist()
            assert sorted(arrival) == list(seats)
            now = game.to_dict()
            players = [(player["pile"], player["deck"]) for player in now["players"]]
            assert (players, now["stacks"]) == reference.bunny_after(position, moves, arrival)
            assert {key: now[key] for key in ("idle", "history") if key in now} == (
                reference.bunny_memory_after(position, moves, players)
            )


@every_bunny
def test_bunny_cards_are_conserved(game_id, options):
    for game in playthrough(game_id, 4, **options):
        view = game.view(0)
        shed = sum(game.options.deck_size - len(p.pile) - len(p.deck) for p in view.players)
        assert shed >= sum(view.stacks)
        assert (shed - sum(view.stacks)) % 7 == 0


@every_variant
def test_an_action_is_accepted_exactly_when_the_mask_allows_it(game_id, options):
    for game in islice(playthrough(game_id, 20, **options), 0, None, 7):
        before = game.to_dict()
        legal = [int(game.observe(seat)["action_mask"].argmax()) for seat in game.actors]
        for actor, seat in enumerate(game.actors):
            for action, is_legal in enumerate(game.observe(seat)["action_mask"]):
                actions = legal.copy()
                actions[actor] = action
                if is_legal:
                    game.clone().step(actions)
                else:
                    with pytest.raises(IllegalMoveError, match=r": \w+"):
                        game.step(actions)
        assert game.to_dict() == before


@every_variant
def test_arrays_stay_in_their_spaces_and_only_actors_have_moves(game_id, options):
    for game in playthrough(game_id, 30, **options):
        for seat in range(game.num_players):
            seen = game.observe(seat)
            assert seen["action_mask"].any() == (seat in game.actors)
            assert np.all(
                (seen["observation"] >= 0) & (seen["observation"] <= game.encoding.observation.high)
            )
        assert np.all((game.state() >= 0) & (game.state() <= game.encoding.state.high))

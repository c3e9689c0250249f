"""Celestial Rainbows' `expert`: its network, its restlessness and its search."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from rainbow_agents import evaluate, load_policy
from rainbow_agents.celestial_rainbows import restlessness, table_network
from rainbow_agents.celestial_rainbows.lookahead import Lookahead
from rainbow_agents.networks.weights import Network, shipped_file
from rainbow_envs import InputError, make_batch
from rainbow_envs.celestial_rainbows.game import SPEC
from rainbow_envs.seating.policy import Seated

GAME = "celestial-rainbows"


@pytest.fixture(scope="module")
def expert():
    return Network.load(shipped_file(SPEC, "expert"))


def played(games, steps, **options):
    batch = make_batch(GAME, games, seed=5, **options)
    step = batch.reset()
    for _ in range(steps):
        step = batch.step(batch.sample_actions())
    return batch, step


def passer(expert, lead, **changes):
    """A network that sees nothing, and whose logit for `end` leads all others by this much."""
    parts = {name: np.zeros_like(part) for name, part in expert.parts.items()}
    parts["logits.bias"][:-10] = -20  # all but the builds, the powers and `end`
    parts["logits.bias"][-1] = lead
    return replace(expert, parts=parts, is_shipped=False, **changes)


def test_both_steps_of_a_swap_follow_from_the_prices_of_the_cards_on_the_table():
    batch, step = played(40, 21, num_players=3, pad_to=5)
    shape, seen = (
        table_network.Shape.of(batch.encoding.num_actions),
        batch.encoding.decode(step.observation),
    )
    taking, putting = np.random.default_rng(0).normal(size=(2, 40, shape.places, 8))
    picks, partners = table_network._swap_logits(
        np, shape, taking, putting, step.observation.astype(float)
    )
    assert seen["picked_for"].any()
    for row, (take, put) in enumerate(zip(taking, putting, strict=True)):
        held = np.vstack([seen["face_down"][row], seen["face_up"][row], seen["rows"][row]])
        held[4:6] = 0  # the absent seats
        cards = [*zip(*held.nonzero(), strict=True)]
        for place, color in cards:
            swaps = [
                take[place, color] + take[p, c] + put[place, c] + put[p, color] for p, c in cards
            ]
            assert picks[row, place, color] == pytest.approx(
                logsumexp(swaps) - table_network.PARTNERS
            )
            if seen["picked_place"][row, place] and seen["picked_color"][row, color]:
                given = [partners[row][card] + take[place, color] for card in cards]
                assert given == pytest.approx(swaps)


@pytest.mark.parametrize("players", range(2, 9))
def test_it_finishes_its_games_and_keeps_up_with_the_heuristic_at_every_table(players):
    options = {"num_players": players, "magic_powers": "inert"}
    heuristic, expert = evaluate(GAME, ["heuristic", "expert"], games=150, workers=1, **options)
    assert expert.truncations == 0
    assert expert.mean > heuristic.mean + (0.3 if players <= 4 else -0.1)


def test_a_restless_network_stops_passing(expert, tmp_path):
    for restless in (False, True):
        passer(expert, 10, restless=restless).save(path := tmp_path / "passer.safetensors")
        (result,) = evaluate(GAME, path, games=20, workers=1, magic_powers="inert")
        assert (result.truncations == 0) if restless else (result.truncations > 5)


def test_warmth_counts_the_tables_turns_and_a_draw_ends_it():
    batch, step = played(1, 0, num_players=4, pad_to=8)
    layout, memory = batch.encoding.observation, np.zeros((1, restlessness.MEMORY_SIZE))
    found = [restlessness.warmth(layout, step.observation, memory)[0] for _ in range(5)]
    assert found == pytest.approx([(turns / 16) ** 4 for turns in (0, 4, 8, 12, 16)], abs=1e-6)
    step.observation[:, layout.slices["deck_size"]] -= 1
    assert restlessness.warmth(layout, step.observation, memory)[0] < 1e-6


def test_it_can_be_called_with_no_memory():
    _, step = played(30, 15)
    actions = load_policy("expert", GAME)(step.observation, step.action_mask)
    assert step.action_mask[np.arange(30), actions].all()


def test_only_a_game_with_a_shared_deck_can_be_restless(tmp_path):
    network = Network.load(shipped_file(SPEC, "expert").with_stem("bunny_bop_v0-ppo-4p"))
    replace(network, restless=True).save(path := tmp_path / "bunny.safetensors")
    with pytest.raises(InputError, match="has none"):
        load_policy(path, "bunny-bop")


def searched(policy, games):
    policy.seed(1)
    masks = np.stack([game.observe(game.player)["action_mask"] for game in games])
    return policy([Seated(game, game.player) for game in games], masks)


def test_the_search_moves_alike_in_games_that_its_seat_cannot_tell_apart():
    batch, _ = played(60, 15, num_players=3, history=2)
    games = [batch.game(index) for index in range(60)]
    search = load_policy("expert@1", GAME, num_players=3, history=2)
    twins = [game.resample(game.player, seed=9) for game in games]
    assert (searched(search, games) == searched(search, twins)).all()


def test_the_search_overrules_a_network_that_would_pass_up_a_build(expert):
    batch, step = played(300, 16, magic_powers="inert")
    rest = step.action_mask[:, batch.encoding.actions.slices["build"].start :]
    rows = np.flatnonzero((rest.sum(1) == 2) & (rest[:, -1] == 1))
    search = Lookahead(SPEC, batch.options, 1, passer(expert, 0.5, temperature=0))
    actions = searched(search, [batch.game(row) for row in rows])
    assert len(rows) > 10
    # Not always: after a pass, the next seat may be forced to build.
    assert np.mean([batch.encoding.action_names[a].startswith("build") for a in actions]) > 0.5


@pytest.mark.parametrize("options", [{"num_players": 2}, {"pad_to": 6, "memory": False}])
def test_the_search_plays_whole_games(options):
    (result,) = evaluate(GAME, "expert@0.2", games=6, workers=1, **options)
    assert result.mean >= 2.5
    assert result.truncations == 0

"""What a seat cannot see reaches it by no route, and resampling is fair."""

from collections import Counter
from itertools import islice, permutations

import numpy as np
import pytest
from scipy.stats import chisquare

from helpers.envs import (
    CELESTIAL,
    MODULES,
    VARIANTS,
    bunny,
    celestial,
    playthrough,
    snapshot,
    variant_id,
)


def all_that_shows(game, seat):
    env = MODULES[game.spec.id].parallel_env(
        **game.options.to_dict(), render_mode="ansi", render_seat=seat
    )
    seen, infos = env.reset(options={"position": game})
    agent = f"player_{seat}"
    return seen[agent], infos[agent], game.view(seat), env.render()


LOOKALIKES = [
    (
        celestial(
            "green blue / red red", "green blue / wild violet", deck="yellow prism indigo", player=1
        ),
        celestial(
            "green blue / red red",
            "green blue / yellow indigo",
            deck="prism wild violet",
            player=1,
            seed=9,
        ),
    ),
    (
        celestial(
            "green blue / red red", "green blue / wild violet", player=1, picked="swap down:violet"
        ),
        celestial("green blue / red red", "green blue / wild violet", player=1),
    ),
    (
        bunny("red / blue green yellow", "/ red orange"),
        bunny("red / yellow blue green", "/ orange red", seed=9),
    ),
]


@pytest.mark.parametrize(("game", "lookalike"), LOOKALIKES)
def test_hidden_cards_change_nothing_that_a_seat_is_shown(game, lookalike):
    assert game.state().tobytes() != lookalike.state().tobytes()
    np.testing.assert_equal(all_that_shows(game, 0), all_that_shows(lookalike, 0))


@pytest.mark.parametrize(("game", "lookalike"), LOOKALIKES)
def test_lookalikes_resample_identically_generator_included(game, lookalike):
    assert snapshot(game.resample(0, 3)) == snapshot(lookalike.resample(0, 3))


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_a_resampled_game_follows_from_the_view_alone(game_id, options):
    for step, game in enumerate(islice(playthrough(game_id, 2, **options), 0, None, 3)):
        seat = step % game.num_players
        sample = game.resample(seat, step)
        assert sample.view(seat) == game.view(seat)
        np.testing.assert_equal(sample.observe(seat), game.observe(seat))
        assert snapshot(type(game).from_view(game.view(seat), step)) == snapshot(sample)


def assert_fits(samples, exact):
    counts, total = Counter(samples), exact.total()
    assert counts.keys() == exact.keys()
    expected = [counts.total() * exact[outcome] / total for outcome in counts]
    assert chisquare(list(counts.values()), expected).pvalue > 0.001


def test_celestial_resampling_fits_the_exact_distribution():
    hands = (
        "green green / violet violet",
        "green green / red blue",
        "green green / indigo red / indigo",
    )
    game = celestial(*hands, deck="prism wild")
    exact = Counter(
        (*sorted(cards[:2]), *sorted([cards[2], "indigo"]), *cards[3:])
        for cards in permutations(["red", "red", "blue", "wild", "prism"])
        if "prism" not in cards[:3]
    )
    positions = (game.resample(0, seed).to_dict() for seed in range(2000))
    assert_fits(
        (
            (*sorted(p["hands"][1]["down"]), *sorted(p["hands"][2]["down"]), *p["deck"])
            for p in positions
        ),
        exact,
    )


def test_bunny_resampling_fits_the_exact_distribution():
    game = bunny("green / red red blue", "/ red orange")
    exact = Counter(
        a + b for a in permutations(["red", "red", "blue"]) for b in permutations(["red", "orange"])
    )
    tables = (game.resample(0, seed).to_dict()["players"] for seed in range(1000))
    assert_fits(((*first["deck"], *second["deck"]) for first, second in tables), exact)


def test_resampling_without_a_seed_draws_a_fresh_one():
    game = MODULES[CELESTIAL].Game(seed=0)
    assert game.resample(0).to_dict()["deck"] != game.resample(0).to_dict()["deck"]

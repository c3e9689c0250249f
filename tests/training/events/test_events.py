"""Each event against the game itself, move by move."""

import random
import re
from collections import Counter

import numpy as np
import pytest
import torch

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, MODULES, eager_move, run_python, variant_id
from helpers.paths import ROOT
from rainbow_envs.core.cards import COLORS
from rainbow_training.events import Played, events_of


def in_celestial_rainbows(before, move, after):
    """The events of each of the move's steps."""
    seat = before.player
    view, later = before.view(seat), after.view(seat)
    [move] = [each for each in before.legal_moves() if str(each) == move]
    builds = [each for each in before.legal_moves() if each.kind == "build"]
    is_build, is_idle = move.kind == "build", not view.rows and view.deck_size > 0
    chosen = {
        move.kind.replace("-", "_"): True,
        "built_face_down": is_build and move.cards[0].place == "down",
        "built_wild": is_build and move.cards[0].color == "wild",
        "forced_build": is_build and "end" not in map(str, before.legal_moves()),
        "completed_rainbow": after.score > before.score,
        "held_back": builds and move.kind not in ("build", "power"),
        "progress": move.kind in ("build", "last-resort"),
        "idle": is_idle,
    }
    if move.kind == "karma":
        return [chosen, {"cleared_row": len(later.powers) > len(view.powers), "idle": is_idle}]
    if move.kind != "swap":
        return [chosen]

    def holder(card):
        if card.place in ("down", f"up{seat}"):
            return "you"
        return "row" if card.place.startswith("row") else "partner"

    journeys = [(a.color, holder(a), holder(b)) for a, b in (move.cards, move.cards[::-1])]
    holders = set(map(holder, move.cards))
    needed = [(source, to) for color, source, to in journeys if color == view.next_color]
    done = {
        "swapped_face_down": any(card.place == "down" for card in move.cards),
        "swapped_with_partner": holders == {"you", "partner"},
        "took_from_row": holders == {"you", "row"},
        "gave_next_color": any(to == "partner" for _, to in needed),
        "took_next_color": any(source != "you" == to for source, to in needed),
        "idle": is_idle,
    }
    return [chosen, done]


def in_bunny_bop(before, moves, after, seat):
    view, later, move = before.view(seat), after.view(seat), moves[seat]
    own, is_play, landed = view.players[seat], move not in ("flip", "wait"), seat in after.landed
    height = view.stacks[int(move[-1])] if move.startswith("stack") else 0
    stayed = [other for other in range(before.num_players) if other not in (seat, *after.landed)]
    fitted = {view.players[other].top for other in stayed} & {COLORS[height], "wild"}
    is_still_free = any(old == new == 0 for old, new in zip(view.stacks, later.stacks, strict=True))
    following = COLORS[(height + 1) % 7], "wild"
    return {
        move.rstrip("0123456"): True,
        "landed": landed,
        "landed_wild": landed and own.top == "wild",
        "completed_rainbow": landed and height == 6,
        "held_back": not is_play and set(before.legal_moves(seat)) - {"flip", "wait"},
        "turned_pile": move == "flip" and not own.deck,
        "lost_race": is_play and not landed,
        "won_race": landed and fitted and not (move == "start" and is_still_free),
        "gave_next_color": landed and any(view.players[s].top in following for s in stayed),
    }


def seen_by(game, seat):
    return game.observe(seat)["observation"]


def steps_of(game, rng, alone):
    """Each step's observation, action, next observation and events.

    If `alone`, seat 0 sits among others, and is shown nothing until its next turn.
    """
    steps = []
    while not game.is_over:
        before, move = game.clone(), eager_move(game, rng)
        if game.spec.simultaneous:
            [actions] = game.actions_for(move)
            game.play(move)
            for seat, action in enumerate(actions):
                events = in_bunny_bop(before, move, game, seat)
                steps.append([seen_by(before, seat), action, seen_by(game, seat), events])
            continue
        own = []
        for [action] in game.actions_for(move):
            seen = seen_by(game, game.player)
            game.step([action])
            own.append([seen, action, seen_by(game, game.player)])
        if not alone or before.player == 0:
            events = in_celestial_rainbows(before, move, game)
            steps += [[*step, each] for step, each in zip(own, events, strict=True)]
        if alone and steps:
            steps[-1][2] = seen_by(game, 0)
    return steps


TABLES = {
    CELESTIAL: [
        {"num_players": 2},
        {"num_players": 3, "pad_to": 6, "history": 4, "hand_size": 3, "first_player": "random"},
        {"num_players": 8, "memory": False, "magic_powers": "inert"},
        {"num_players": 2, "cards_per_color": 3, "num_powers": 2, "row_limit": 3},
        {"num_players": 4, "open_hands": True, "max_cycles": 3},
    ],
    BUNNY: [
        {"num_players": 2, "wild_cards": True, "max_cycles": 80},
        {"num_players": 5, "pad_to": 8, "memory": False, "cards_per_color": 1, "reshuffle": True},
    ],
    BUNNY_V1: [
        {"num_players": 3, "pad_to": 7, "history": 3, "wild_cards": True, "cards_per_color": 1},
        {"num_players": 8, "wild_cards": True, "cards_per_color": 1, "patience": 1},
    ],
}


@pytest.mark.parametrize("game_id", TABLES)
def test_every_event_is_what_happened_in_the_game(game_id):
    events, totals = events_of(MODULES[game_id].SPEC), Counter()
    for options in TABLES[game_id]:
        games = [MODULES[game_id].Game(seed=seed, **options) for seed in range(4)]
        steps = [
            step
            for seed, game in enumerate(games)
            for step in steps_of(game, random.Random(seed), alone=seed % 2)
        ]
        *columns, wanted = zip(*steps[len(steps) % 2 :], strict=True)
        tensors = (torch.tensor(np.array(each)).unflatten(0, (-1, 2)) for each in columns)
        played = Played(games[0].encoding, *tensors)
        for name, event in events.items():
            found = event(played)
            assert (found.dtype, found.shape) == (torch.bool, played.actions.shape)
            assert found.flatten().tolist() == [bool(each.get(name)) for each in wanted], (
                name,
                options,
            )
            totals[name] += int(found.sum())
        assert set().union(*wanted) <= set(events)
    assert min(totals.values()) >= 2, totals


@pytest.mark.parametrize(("earned", "built"), [("prism", 6), ("prism", 5), ("revelation", 6)])
def test_a_power_completes_a_rainbow_only_if_it_adds_violet(earned, built):
    position = MODULES[CELESTIAL].Game(2, seed=0).to_dict()
    position["deck"].remove(earned)
    position |= {"powers": [{"power": earned, "owner": 0}], "built": built}
    game = MODULES[CELESTIAL].Game.from_dict(position)
    seen, [[action]] = seen_by(game, 0), game.actions_for(f"power {earned}")
    game.step([action])
    tensors = (torch.tensor(np.array([[each]])) for each in (seen, action, seen_by(game, 0)))
    found = events_of(game.spec)["completed_rainbow"](Played(game.encoding, *tensors))
    assert found.item() == (game.score == 1) == ((earned, built) == ("prism", 6))


@pytest.mark.parametrize("game_id", TABLES, ids=variant_id)
def test_no_event_reads_a_value_on_the_host(game_id):
    """A tensor on torch's `meta` device has no values, so any wait for a GPU would raise."""
    game = MODULES[game_id].Game()
    seen = torch.zeros(3, 2, game.encoding.observation.size, dtype=torch.int8, device="meta")
    played = Played(game.encoding, seen, seen[..., 0].long(), seen)
    assert all(event(played).is_meta for event in events_of(game.spec).values())


def test_events_are_named_without_torch():
    code = f"""if True:
        import sys
        from rainbow_envs.core.catalog import find_game
        from rainbow_training.events import events_of
        assert all(events_of(find_game(game)) for game in {list(TABLES)})
        assert "torch" not in sys.modules
    """
    run_python("-c", code)


@pytest.mark.parametrize("game_id", [CELESTIAL, BUNNY_V1])
def test_the_manual_lists_each_event_in_its_own_words(game_id):
    spec, page = MODULES[game_id].SPEC, (ROOT / "docs" / "events.md").read_text("utf-8")
    section = page.split(f"\n## {spec.title}\n")[1].split("\n## ")[0]
    listed = re.findall(r"^\| `(\w+)` \| (.*?) \|", section, re.MULTILINE)
    assert listed == [(name, event.__doc__) for name, event in events_of(spec).items()]

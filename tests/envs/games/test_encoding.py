"""Each named field of an observation says what the seat's view says."""

import numpy as np
import pytest

from helpers.envs import (
    CELESTIAL,
    MODULES,
    RAINBOW,
    VARIANTS,
    bunny,
    celestial,
    playthrough,
    variant_id,
)
from helpers.reference_rules import POWERS
from rainbow_envs import InputError
from rainbow_envs.celestial_rainbows_v0 import Move


def counts(cards, first):
    order = [*RAINBOW[first:], *RAINBOW[:first], "wild"]
    return [list(cards).count(color) for color in order]


def one_hot(index, size):
    return [int(index == place) for place in range(size)]


def celestial_fields(view):
    players, first = len(view.hands), view.built % 7
    absent = view.options.seats - players
    hands = view.hands[view.seat :] + view.hands[: view.seat]
    rows = [(row.power, row.cards, row.beneath) for row in view.rows]
    rows += [(None, (), ())] * (5 - len(rows))
    places = [
        "down",
        *(f"up{(view.seat + n) % players}" for n in range(players)),
        *["absent"] * absent,
        *(f"row{n}" for n in range(5)),
    ]
    kind, (place, color) = (view.picked.kind, *view.picked.cards) if view.picked else ("", ("", ""))
    return {
        "face_down": counts(hands[0].down, first),
        "face_up": [counts(hand.up, first) for hand in hands] + [[1] * 8] * absent,
        "rows": [counts(cards, first) for _, cards, _ in rows],
        "beneath": [counts(beneath, first) for _, _, beneath in rows],
        "known": [counts(hand.known, first) for hand in hands] + [[0] * 8] * absent,
        "unseen": counts(view.unseen, first),
        "picked_color": counts([color], first),
        "picked_place": [place == name for name in places],
        "picked_for": [kind == "swap", kind == "karma"],
        "row_powers": [[power == name for name in POWERS] for power, _, _ in rows],
        "row_sizes": [len(cards) for _, cards, _ in rows],
        "earned_powers": [any(e.power == name for e in view.powers) for name in POWERS],
        "deck_powers": [name in view.deck_powers for name in POWERS],
        "face_down_sizes": [len(hand.down) for hand in hands] + [0] * absent,
        "to_move": one_hot((view.player - view.seat) % players, players + absent),
        "next_color": one_hot(first, 7),
        "rainbows": view.score,
        "deck_size": view.deck_size,
        "actions_left": view.actions_left,
        "final_turns": view.final_turns or 0,
        "still": view.still,
        **(celestial_history(view, places) if view.options.history else {}),
    }


def celestial_history(view, places):
    players, first, nothing = len(view.hands), view.built % 7, (None, Move(""))
    past = [*view.history, *[nothing] * view.options.history][: view.options.history]
    cards = [[*move.cards, ("", ""), ("", "")][:2] for _, move in past]
    seats = [(view.seat + n) % players if n < players else -1 for n in range(view.options.seats)]
    kinds = ["build", "swap", "karma", "last-resort", "power", "end"]
    return {
        "past_players": [[player == seat for seat in seats] for player, _ in past],
        "past_kinds": [[move.kind == kind for kind in kinds] for _, move in past],
        "past_powers": [[move.power == power for power in POWERS] for _, move in past],
        "past_places": [[[at == name for name in places] for at, _ in two] for two in cards],
        "past_colors": [[counts([color], first) for _, color in two] for two in cards],
    }


def bunny_fields(view):
    players = view.players[view.seat :] + view.players[: view.seat]
    me, *rivals = players
    first = RAINBOW.index(me.top) if me.top in RAINBOW else 0

    absent = view.options.seats - len(players)
    stacks = max(3, view.options.seats - 1)

    def coming(player):
        again = () if view.options.reshuffle else (player.pile[::-1] + player.deck) * 3
        return [*player.deck, *again, None, None, None]

    return {
        "top": counts([me.top], 0),
        "wanted": counts([RAINBOW[height] for height in view.stacks], first),
        "rival_tops": [counts([rival.top], first) for rival in rivals] + [[1] * 8] * absent,
        "held": [counts(p.pile + p.deck + p.unseen, first) for p in players] + [[0] * 8] * absent,
        "under": counts(me.pile[1:2], first),
        "flips": [counts([card], first) for card in coming(me)[:3]],
        "rival_flips": [counts(coming(rival)[:1], first) for rival in rivals] + [[0] * 8] * absent,
        "cards_left": [len(p.pile) + len(p.deck) for p in players] + [0] * absent,
        "pile_sizes": [len(p.pile) for p in players] + [0] * absent,
        "heights": [*view.stacks, *[0] * stacks][:stacks],
        **({} if view.idle is None else {"idle": min(view.idle, view.options.patience)}),
        **(bunny_history(view) if view.options.history else {}),
    }


def bunny_history(view):
    moves = ["flip", "wait", "start", *(f"stack{n}" for n in range(7))]
    fields = np.zeros((3, view.options.history, view.options.seats), int)
    for age, tick in enumerate(view.history):
        for player, move, landed, kept in tick:
            offset = (player - view.seat) % len(view.players)
            fields[:, age, offset] = 1 + moves.index(move), landed, kept
    return dict(zip(("past_moves", "past_landed", "past_kept"), fields.tolist(), strict=True))


@pytest.mark.parametrize(("game_id", "options"), VARIANTS, ids=variant_id)
def test_observations_decode_to_the_view(game_id, options):
    fields_of = celestial_fields if game_id == CELESTIAL else bunny_fields
    for step, game in enumerate(playthrough(game_id, 1, **options)):
        for seat in {step % game.num_players, *game.actors[:1]}:
            expected = fields_of(game.view(seat))
            for field in game.encoding.observation.fields:
                is_open = field.name == "known" and game.options.open_hands
                if field.is_memory and not (game.options.memory or is_open):
                    expected[field.name] = np.zeros(field.shape).tolist()
            decoded = game.encoding.decode(game.observe(seat))
            for name in ("next_flips", "under_top"):  # test_foresight.py reckons these
                decoded.pop(name, None)
            assert {name: array.tolist() for name, array in decoded.items()} == expected


def test_the_celestial_state_shows_hands_and_deck():
    game = celestial(
        "green green / red red",
        "blue blue / wild orange",
        deck="orange prism red",
        built=1,
        player=1,
    )
    state = game.encoding.state.decode(game.state())
    assert state["all_face_down"].tolist() == [
        counts(["wild", "orange"], 1),
        counts(["red"] * 2, 1),
    ]
    assert state["player"].tolist() == [0, 1]
    assert state["deck"][:4].tolist() == [1, 10, 7, 0]


def test_the_bunny_state_shows_every_card():
    game = bunny("blue red / orange yellow", "violet /", cards_per_color=1)
    state = game.encoding.state.decode(game.state())
    assert state["cards"].tolist() == [[1, 5, 2, 3, 0, 0, 0], [7, 0, 0, 0, 0, 0, 0]]
    assert state["deck_seen"].tolist() == [0, 1]


def test_celestial_actions_count_seats_from_the_mover_and_colors_from_the_next():
    game = celestial("green green / red red", "blue blue / wild red", built=2, player=1)
    names = [
        game.encoding.action_to_text(a) for (a,) in game.actions_for("swap down:red up0:green")
    ]
    assert names == ["swap down:next+5", "with up+1:next+1"]


@pytest.mark.parametrize("game_id", MODULES)
def test_actions_convert_to_text_and_back(game_id):
    encoding = MODULES[game_id].Game(seed=0).encoding
    for action in range(encoding.num_actions):
        assert encoding.action_from_text(encoding.action_to_text(action).upper()) == action
    with pytest.raises(InputError):
        encoding.action_to_text(encoding.num_actions)
    with pytest.raises(InputError, match="last axis"):
        encoding.decode(np.zeros(3))

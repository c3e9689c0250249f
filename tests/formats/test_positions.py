"""Positions and notation, as people write and save them."""

import json

import pytest

from helpers.envs import BUNNY, BUNNY_V1, CELESTIAL, MODULES, bunny, celestial, snapshot
from rainbow_envs import IllegalMoveError, InputError

POSITIONS = {
    CELESTIAL: {
        "game": "celestial_rainbows_v0",
        "options": {"num_players": 2},
        "hands": [
            {"up": ["red", "blue"], "down": ["green", "wild"], "known": ["green"]},
            {"up": ["orange", "orange"], "down": ["red", "indigo"], "known": []},
        ],
        "rows": [{"power": "prism", "cards": ["yellow", "blue"], "beneath": []}],
        "powers": [{"power": "twilight", "owner": 1}],
        "deck": ["violet", "stillness", "green"],
        **{
            "built": 7,
            "player": 0,
            "actions_left": 2,
            "turn": 12,
            "final_turns": None,
            "still": False,
        },
    },
    BUNNY: {
        "game": "bunny_bop_v0",
        "options": {"num_players": 2},
        "players": [
            {"deck": ["red", "blue"], "pile": ["green"]},
            {"deck": [], "pile": ["orange", "red"]},
        ],
        "stacks": [3, 0, 1],
        "tick": 40,
    },
}
POSITIONS[BUNNY_V1] = POSITIONS[BUNNY] | {"game": BUNNY_V1, "idle": 3}
HAND = {"up": ["red", "blue"], "down": ["green", "green"]}
PAST = {"num_players": 2, "history": 2}
PLAYER = {"deck": ["red"], "pile": []}


def test_written_positions_are_read():
    game = MODULES[CELESTIAL].Game.from_dict(POSITIONS[CELESTIAL])
    kept = POSITIONS[CELESTIAL].keys() - {"options"}
    assert all(game.to_dict()[key] == POSITIONS[CELESTIAL][key] for key in kept)
    race = MODULES[BUNNY].Game.from_dict(POSITIONS[BUNNY])
    assert [race.legal_moves(seat)[2:] for seat in (0, 1)] == [["stack0"], ["stack2"]]


@pytest.mark.parametrize("game_id", MODULES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_as_people_save_them(tmp_path, game_id, encoding):
    text = json.dumps(POSITIONS[game_id], indent=2).replace("\n", "\r\n\r\n")
    for clean, typed in {
        "red": " RED ",
        "blue": "Blue",
        "deck": "Deck",
        "num_players": "Num Players",
    }.items():
        text = text.replace(f'"{clean}"', f'"{typed}"')
    path = tmp_path / "ma partie préférée.json"
    path.write_bytes(text.replace("_v0", "").encode(encoding))
    game_type = MODULES[game_id].Game
    assert snapshot(game_type.load(path)) == snapshot(game_type.from_dict(POSITIONS[game_id]))


@pytest.mark.parametrize(
    ("game_id", "changes", "cause"),
    [
        (CELESTIAL, {"deck": ["red"] * 6}, "hold 8 red cards, and the game has 7"),
        (CELESTIAL, {"deck": ["wild"]}, "2 wild cards"),
        (CELESTIAL, {"deck": ["prism"]}, "prism 2 times"),
        (CELESTIAL, {"deck": ["red", "purple"]}, r"deck\[1\]: 'purple' is not known"),
        (CELESTIAL, {"deck": "red"}, "deck must be a list"),
        (CELESTIAL, {"hands": [HAND]}, "hands.*must have 2 entries"),
        (CELESTIAL, {"hands": [HAND, HAND | {"up": ["red"]}]}, r"hands\[1\].up has 1 cards"),
        (CELESTIAL, {"hands": [HAND | {"down": ["red"] * 3}, HAND]}, r"hands\[0\].down has 3"),
        (CELESTIAL, {"hands": [HAND | {"up": ["second_wind"]}, HAND]}, r"hands\[0\].up\[0\]"),
        (CELESTIAL, {"hands": [HAND | {"known": ["red"]}, HAND]}, r"hands\[0\].known"),
        (CELESTIAL, {"rows": [{"power": "prism", "cards": ["yellow"] * 7}]}, r"rows\[0\].cards"),
        (CELESTIAL, {"rows": [{"power": "prism", "cards": []}]}, "empty only once the deck"),
        (CELESTIAL, {"powers": [{"power": "twilight", "owner": 2}]}, r"powers\[0\].owner"),
        (CELESTIAL, {"player": 2}, "player must be"),
        (CELESTIAL, {"actions_left": 0}, "actions_left"),
        (CELESTIAL, {"final_turns": 2}, "final_turns must be null"),
        (CELESTIAL, {"picked": "swap down:green"}, "picked"),
        (CELESTIAL, {"bulit": 3}, "did you mean 'built'"),
        (CELESTIAL, {"version": 3, "novelty": 0}, "upgrade"),
        (BUNNY, {"game": CELESTIAL}, "not of bunny_bop_v0"),
        (BUNNY, {"players": [PLAYER, PLAYER | {"pile": ["red"] * 3}]}, r"players\[1\] holds 4 red"),
        (BUNNY, {"players": [PLAYER | {"pile": ["wild"]}, PLAYER]}, "wild_cards"),
        (BUNNY, {"players": [PLAYER | {"deck": []}] * 2}, "only one player"),
        (BUNNY, {"players": [{"deck": ["red"]}, PLAYER]}, "needs the key 'pile'"),
        (BUNNY, {"stacks": [0, 7, 0]}, r"stacks\[1\]"),
        (BUNNY, {"stacks": [0, 0]}, "stacks must have 3"),
        (BUNNY, {"idle": 3}, "this game has none"),
        (BUNNY_V1, {"idle": -1}, "idle must be"),
        (BUNNY_V1, {"game": "bunny-bop"}, "a position of bunny_bop_v0"),
        (BUNNY_V1, {"options": PAST, "history": [{"move": ["flip"]}]}, r"history\[0\].move"),
        (BUNNY_V1, {"options": PAST, "history": [{"move": ["flip", "stack3"]}]}, "names a stack"),
        (
            CELESTIAL,
            {"options": PAST, "history": [{"player": 0, "move": "build up2:red"}]},
            "a seat",
        ),
        (CELESTIAL, {"options": PAST, "history": [{"player": 2, "move": "end"}]}, r"\[0\].player"),
        (CELESTIAL, {"options": {"num_players": 2, "num_powers": 4}}, "twilight is not in play"),
        (CELESTIAL, {"options": PAST, "history": [{"player": 1, "move": "build up0:red"}]}, "1's"),
        (BUNNY, {"options": PAST, "history": [{"move": ["flip"] * 2, "landed": [0]}]}, "no card"),
        (BUNNY, {"tick": -1}, "tick"),
        (BUNNY, {"Tick": 1}, "twice"),
    ],
)
def test_a_bad_position_is_refused_with_its_field(game_id, changes, cause):
    with pytest.raises(InputError, match=cause):
        MODULES[game_id].Game.from_dict(POSITIONS[game_id] | changes)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (b"", "not valid JSON"),
        (b'{"tick": 1,\n}', "line "),
        (b'{"tick": 1, "tick": 2}', "given twice"),
        (b"\x81\x8d\xff", "not a text file"),
        (b"[" * 200_000, "nested too deeply"),
        (b" " * (2 << 20), "limit of 1 MB"),
        (b"9" * 9000, "not valid JSON"),
        (b"[]", "must be a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_name(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "start.json").write_bytes(content)
    with pytest.raises(InputError, match=cause) as refusal:
        MODULES[BUNNY].Game.load(tmp_path / "start.json")
    assert "start.json" in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("  SWAP  Up1 : Orange\tdown:BLUE\n", "swap down:blue up1:orange"),
        ("Last Resort up0:green", "last-resort up0:green"),
        ("last_resort down:blue", "last-resort down:blue"),
        ("karma row0:blue down:blue", "karma down:blue row0:blue"),
        ("power Second Wind", "power second_wind"),
    ],
)
def test_notation_as_people_type_it(typed, meant):
    game = celestial(
        "green green / blue blue",
        "orange green / red red",
        rows=["prism / blue"],
        powers=["second_wind"],
    )
    game.play(typed)
    assert game.last_move == meant


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "the kind of move"),
        ("biuld up0:red", "did you mean 'build'"),
        ("build", "write it like 'build up0:red'"),
        ("end now", "write it like 'end'"),
        ("build up8:red", "the place"),
        ("build up0:pink", "the color"),
        (3, "legal_moves"),
    ],
)
def test_unreadable_notation(typed, cause):
    with pytest.raises(IllegalMoveError, match=cause):
        MODULES[CELESTIAL].Game(seed=0).play(typed)


def test_bunny_notation():
    game = bunny("orange / red", "/ red", stacks=[0, 1, 0])
    for moves in ("flip", ["flip"], ["flip", "jump"], ["flip", 0]):
        with pytest.raises(IllegalMoveError, match="the move"):
            game.play(moves)
    game.play((" Stack 1", "FLIP"))
    assert game.last_move == ["stack1", "flip"]

"""Both games again, in plain Python over written positions, to check the compiled rules against.

Nothing here may import `rainbow_envs`.
"""

import copy
from itertools import combinations, product

RAINBOW = ["red", "orange", "yellow", "green", "blue", "indigo", "violet"]
POWERS = ["second_wind", "prism", "revelation", "stillness", "twilight"]


# Celestial Rainbows


def _places(position):
    """The mover's face-down cards, then every face-up place, in the notation's order."""
    return {
        "down": position["hands"][position["player"]]["down"],
        **{f"up{seat}": hand["up"] for seat, hand in enumerate(position["hands"])},
        **{f"row{index}": row["cards"] for index, row in enumerate(position["rows"])},
    }


def _usable_powers(position):
    usable = {"stillness": position["deck"], "twilight": position["final_turns"] is not None}
    earned = [entry["power"] for entry in position["powers"]]
    is_house = position["options"]["magic_powers"] == "house"
    return [power for power in earned if is_house and usable.get(power, True)]


def celestial_moves(position):
    places, mine = _places(position), f"up{position['player']}"
    needed = RAINBOW[position["built"] % 7]
    moves = {f"power {power}" for power in _usable_powers(position)}
    if position["actions_left"] and needed in places[mine]:
        return moves | {f"build {mine}:{needed}"}
    moves.add("end")
    if not position["actions_left"]:
        return moves
    cards = [(place, color) for place, colors in places.items() for color in colors]
    own = [card for card in cards if card[0] in ("down", mine)]
    moves |= {f"build {place}:{color}" for place, color in own if color in (needed, "wild")}
    for (place, color), (other_place, other) in combinations(cards, 2):
        if place != other_place and (place == "down" or color != other):
            moves.add(f"swap {place}:{color} {other_place}:{other}")
    if position["deck"]:
        moves |= {f"last-resort {place}:{color}" for place, color in own}
        for (place, color), (row, other) in product(own, cards):
            if row.startswith("row") and (color == other or "wild" in (color, other)):
                moves.add(f"karma {place}:{color} {row}:{other}")
    return moves


def _draw_into(position, cards):
    while position["deck"]:
        card = position["deck"].pop(0)
        if card not in POWERS:
            cards.append(card)
            return
        position["rows"].append({"power": card, "cards": [], "beneath": []})
        _draw_into(position, position["rows"][-1]["cards"])


def _end_turn(position):
    hand, options = position["hands"][position["player"]], position["options"]
    for half in ("up", "down"):
        for _ in range(options["hand_size"] - len(hand[half])):
            _draw_into(position, hand[half])
    if not position["still"]:
        for row in position["rows"]:  # the loop reaches rows that begin on the way
            _draw_into(position, row["cards"])
    limit = options.get("row_limit", 7)
    position["rows"] = [row for row in position["rows"] if len(row["cards"]) < limit]
    if position["final_turns"] is not None:
        position["final_turns"] -= 1
    elif not position["deck"]:
        position["final_turns"] = 2 * options["num_players"]
    next_player = (position["player"] + 1) % options["num_players"]
    position.update(still=False, actions_left=2, turn=position["turn"] + 1, player=next_player)


def _use_power(position, power):
    position["powers"] = [entry for entry in position["powers"] if entry["power"] != power]
    position["actions_left"] += 2 * (power == "second_wind")
    position["built"] += power == "prism"
    position["still"] |= power == "stillness"
    if power == "twilight":
        position["final_turns"] += len(position["hands"])
    if power == "revelation":
        for hand in position["hands"]:
            hand["known"] = list(hand["down"])


def celestial_after(position, move):
    """The position after a legal move, or `None` if the move shuffles the deck."""
    position = copy.deepcopy(position)
    places, known = _places(position), position["hands"][position["player"]]["known"]
    kind, *words = move.split()
    past = {"player": position["player"], "move": move}
    cards = [word.split(":") for word in words if ":" in word]
    for place, color in cards:
        places[place].remove(color)
        if place == "down" and color in known:
            known.remove(color)
    if kind == "build":
        position["built"] += 1
    elif kind == "swap":
        for (place, _), (_, color) in zip(cards, cards[::-1], strict=True):
            places[place].append(color)
            known += [color] * (place == "down")
    elif kind == "karma":
        row = position["rows"][int(cards[1][0][3:])]
        row["beneath"] += [color for _, color in cards]
        if not row["cards"]:
            return None
    elif kind == "last-resort":
        _draw_into(position, places[cards[0][0]])
    elif kind == "power":
        _use_power(position, words[0])
    position["actions_left"] -= bool(cards)
    is_spent = not position["actions_left"] and not _usable_powers(position)
    options = position["options"]
    if position["built"] < 7 * options.get("cards_per_color", 7) and (kind == "end" or is_spent):
        _end_turn(position)
    for hand in position["hands"] if options.get("open_hands") else ():
        hand["known"] = list(hand["down"])
    if options.get("history"):
        position["history"] = [past, *position["history"]][: options["history"]]
    for group in (*position["hands"], *position["rows"]):
        for key in group.keys() - {"power"}:
            group[key].sort(key=[*RAINBOW, "wild"].index)
    return position


# Rainbow Bunny Bop


def bunny_moves(position, seat):
    moves = set()
    for top in position["players"][seat]["pile"][:1]:
        for place, height in enumerate(position["stacks"]):
            if top in (RAINBOW[height], "wild"):
                moves.add(f"stack{place}" if height else "start")
    patience = position["options"].get("patience")
    if patience is not None and position["idle"] >= patience:
        return moves or {"flip"}
    return moves | {"flip", "wait"}


def bunny_after(position, moves, arrival):
    """Each seat's pile and deck, and the stacks, after a tick with this order of arrival."""
    players = [(list(player["pile"]), list(player["deck"])) for player in position["players"]]
    stacks, used = list(position["stacks"]), set()
    free = [place for place, height in enumerate(stacks) if not height]
    for seat in arrival:
        (pile, deck), move = players[seat], moves[seat]
        if move == "flip":
            if not deck:
                deck[:], pile[:] = pile[::-1], []
            pile.insert(0, deck.pop(0))
        elif move != "wait":
            wanted = free if move == "start" else [int(move[5:])]
            for place in [place for place in wanted if place not in used][:1]:
                used.add(place)
                stacks[place] = (stacks[place] + 1) % 7
                pile.pop(0)
            if not pile and not deck:
                break
    return players, stacks


def bunny_memory_after(position, moves, players):
    """The keys `idle` and `history`, where the options have them, given `bunny_after`'s players."""
    options, before, memory = position["options"], position["players"], {}
    seats = range(len(before))
    held = [len(player["pile"]) + len(player["deck"]) for player in before]
    landed = [seat for seat in seats if sum(map(len, players[seat])) < held[seat]]
    could_play = [seat for seat in seats if bunny_moves(position, seat) - {"flip", "wait"}]
    if options.get("patience") is not None:
        memory["idle"] = 0 if landed else position["idle"] + 1
    if options.get("history"):
        tick = {"move": moves, "landed": landed, "kept": sorted({*could_play} - {*landed})}
        memory["history"] = [tick, *position["history"]][: options["history"]]
    return memory

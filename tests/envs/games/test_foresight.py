"""`foresight` shows what a spectator could work out from the public moves, and nothing else."""

import itertools

import numpy as np
import pytest

from helpers.envs import BUNNY, BUNNY_V1, RAINBOW, playthrough, variant_id
from rainbow_envs import InputError, bunny_bop_v1, make_batch

FIELDS = ["next_flips", "under_top"]
TABLES = [
    (BUNNY_V1, {"num_players": 4, "cards_per_color": 2, "foresight": 8}),
    (BUNNY_V1, {"num_players": 2, "cards_per_color": 1, "wild_cards": True, "foresight": 24}),
    (BUNNY_V1, {"num_players": 3, "cards_per_color": 1, "reshuffle": True, "foresight": 5}),
    (BUNNY, {"num_players": 5, "cards_per_color": 1, "foresight": 1, "history": 3, "pad_to": 8}),
]
every_table = pytest.mark.parametrize(("game_id", "options"), TABLES, ids=variant_id)


class Spectator:
    """Follows one seat by its moves and its top card alone. `None` is a card not yet seen."""

    def __init__(self, cards, reshuffle):
        self.deck, self.pile, self.reshuffle = [None] * cards, [], reshuffle

    def turned_over(self, pile):
        return [None] * len(pile) if self.reshuffle else pile[::-1]

    def flip(self, top):
        if not self.deck:
            self.deck, self.pile = self.turned_over(self.pile), []
        assert self.deck.pop(0) in (None, top)
        self.pile.insert(0, top)

    def land(self, top):
        self.pile.pop(0)
        assert self.pile[:1] == ([top] if top else [])

    def next_flips(self):
        later_passes = itertools.cycle(self.turned_over(self.deck[::-1] + self.pile))
        return itertools.chain(self.deck, later_passes)

    def under_top(self):
        return self.pile[1:]


def entries(card, own_top, heights):
    if card is None:
        return [0] * 10
    if card == "wild":
        return [0] * 7 + [1, 1, 1]
    color, first = RAINBOW.index(card), RAINBOW.index(own_top) if own_top in RAINBOW else 0
    one_hot = [int(steps == (color - first) % 7) for steps in range(8)]
    return [*one_hot, color in heights, (color - 1) % 7 in heights]


@every_table
def test_it_shows_what_the_public_moves_foretell(game_id, options):
    shown = dict.fromkeys(FIELDS, 0)
    for game in playthrough(game_id, 3, **options):
        view, players, cards = game.view(0), game.num_players, options["foresight"]
        tops = [player.top for player in view.players]
        if game.last_move is None:
            spectators = [Spectator(game.options.deck_size, game.options.reshuffle) for _ in tops]
        elif game.is_over:  # the win may have stopped a flip
            break
        for seat, move in enumerate(game.last_move or ()):
            if move == "flip":
                spectators[seat].flip(tops[seat])
            elif seat in game.landed:
                spectators[seat].land(tops[seat])
        for seat, name in itertools.product(range(players), FIELDS):
            expected = np.zeros((game.options.seats, cards, 10), np.int8)
            for offset in range(players):
                coming = getattr(spectators[(seat + offset) % players], name)()
                for depth, card in enumerate(itertools.islice(coming, cards)):
                    expected[offset, depth] = entries(card, tops[seat], view.stacks)
            np.testing.assert_array_equal(game.encoding.decode(game.observe(seat))[name], expected)
            shown[name] += expected.sum()
    assert shown["under_top"]
    assert bool(shown["next_flips"]) != game.options.reshuffle


@every_table
def test_hidden_cards_change_nothing(game_id, options):
    batch, redealt = make_batch(game_id, 32, seed=0, **options), 0
    step = batch.reset()
    for tick in range(40):
        twin = batch.clone()
        np.testing.assert_array_equal(twin.resample(0, tick).observation, step.observation)
        redealt += (twin.state() != batch.state()).any()
        step = batch.step(batch.sample_actions())
    assert redealt > 10


@every_table
@pytest.mark.parametrize("memory", [True, False])
def test_it_changes_no_rule_and_no_other_field(game_id, options, memory):
    seeing, plain = (
        make_batch(game_id, 8, seed=0, memory=memory, **options | changes)
        for changes in ({}, {"foresight": 0})
    )
    seeing.reset(), plain.reset()
    for _ in range(60):
        one, other = (batch.step(batch.sample_actions()) for batch in (seeing, plain))
        np.testing.assert_equal(one[1:-1], other[1:-1])
        seen, whole = seeing.encoding.decode(one[0]), seeing.encoding.state.decode(seeing.state())
        added = [(seen.pop(name), whole.pop(name)) for name in FIELDS]
        np.testing.assert_equal(seen, plain.encoding.decode(other[0]))
        np.testing.assert_equal(whole, plain.encoding.state.decode(plain.state()))
    assert added[1][1].any()  # the state always has memory
    for in_observation, in_state in added:
        np.testing.assert_array_equal(in_observation[:, 0], in_state * memory)


def test_positions_name_it_only_when_set_and_suit_any_table():
    plain, seeing = (bunny_bop_v1.Game(seed=0, foresight=cards) for cards in (0, 4))
    assert "foresight" not in plain.to_dict()["options"]
    assert bunny_bop_v1.Game.from_dict(seeing.to_dict()).options.foresight == 4
    for position, table in ((plain, seeing), (seeing, plain)):
        batch = make_batch(BUNNY_V1, 1, foresight=table.options.foresight)
        seen = batch.reset(positions=position.to_dict()).observation[0, 0]
        np.testing.assert_array_equal(seen, table.observe(0)["observation"])


@pytest.mark.parametrize("cards", [-1, 25, True, 1.5])
def test_a_wrong_amount_is_refused(cards):
    with pytest.raises(InputError, match="foresight"):
        make_batch(BUNNY_V1, foresight=cards)

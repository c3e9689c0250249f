"""Scripted partners to train with. None has the style of a held-out one."""

from rainbow_agents.celestial_rainbows.styles import RELUCTANTLY, WHEN_IDLE, Partner, Style


class Planner(Partner):
    """Deals the coming colors round the whole table, and never plays Good Karma."""

    style = Style(foresight=0.85)


class Rescuer(Partner):
    """Cares more for saving cards from rows than for who gets them."""

    style = Style(feeds=0.3, rescues=6.0, discards=RELUCTANTLY)


class Collector(Partner):
    """Puts its own hand first, and spends the wild at once."""

    style = Style(feeds=0.3, hoards=0.7, rescues=0.3, saves_wild=False)


class Idler(Partner):
    """Passes unless a swap gains much."""

    style = Style(feeds=0.8, least_gain=0.85, karma_rows=1)


class Digger(Partner):
    """Discards unless a swap gains much."""

    style = Style(least_gain=0.9, discards=WHEN_IDLE)


class Tidier(Partner):
    """Clears rows of one or two with Good Karma."""

    style = Style(karma_rows=2, foresight=0.4)


class Devotee(Partner):
    """Plays Good Karma on rows of up to five, and feeds its partners little."""

    style = Style(karma_rows=5, feeds=0.5)


class Dreamer(Partner):
    """Starts a move in ten at random."""

    style = Style(slips=10, hoards=0.2)


class Blunderer(Partner):
    """Starts almost half of its moves at random."""

    style = Style(slips=45, karma_rows=2, saves_wild=False)


class Hinter(Partner):
    """Ends a turn early only if it hides the color two past the next, and reads others so."""

    style = Style(signal=2, least_gain=0.5, karma_rows=2, hoards=0.4, rescues=0.0)


class Mimic(Partner):
    """Leans to its own hand, and plays Good Karma on short rows only while others do."""

    style = Style(follows=True, karma_rows=3, feeds=0.7, hoards=0.5, rescues=3.0)

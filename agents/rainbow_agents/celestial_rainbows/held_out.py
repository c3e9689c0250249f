"""The scripted partners that are held out for the benchmark. Nothing may train with them."""

from rainbow_agents.celestial_rainbows.styles import ALWAYS, RELUCTANTLY, Partner, Style


class Courier(Partner):
    """Works for the next seat alone, and leaves the rows be."""

    style = Style(feeds=1.5, foresight=0.0, rescues=0.0, discards=RELUCTANTLY)


class Hoarder(Partner):
    """Gathers the coming colors in its own hand, from rows and from partners."""

    style = Style(feeds=0.0, hoards=1.0)


class Passer(Partner):
    """Builds what it holds or can fetch, and otherwise passes."""

    style = Style(least_gain=2.0, discards=RELUCTANTLY)


class Discarder(Partner):
    """Discards whenever it cannot build or fetch, and spends the wild at once."""

    style = Style(discards=ALWAYS, saves_wild=False)


class Sweeper(Partner):
    """Plays Good Karma on rows of up to three, and swaps to make a match."""

    style = Style(karma_rows=3, rescues=4.0, hoards=0.25, saves_wild=False)


class Fumbler(Partner):
    """Feeds its partners and clears a row of one, but starts a move in four at random."""

    style = Style(karma_rows=1, slips=25)


class Signaler(Partner):
    """Ends a turn early only if it hides the color after the next, and reads others so."""

    style = Style(signal=1, least_gain=1.1, rescues=2.0, foresight=0.3)


class Reciprocator(Partner):
    """Feeds its partners while they swap cards into its hand, and otherwise hoards."""

    style = Style(reciprocates=True, karma_rows=1)


class Follower(Partner):
    """Plays Good Karma on any row, but only after another seat has."""

    style = Style(follows=True, karma_rows=6, foresight=1.2, rescues=0.0)

"""The partners of suite 3. Nothing may train with the held-out ones."""

from rainbow_agents.celestial_rainbows.roles import (
    ANY,
    FACE_DOWN,
    FACE_UP,
    PARTNERS,
    ROWS,
    Role,
    Specialist,
)

# Held out


class Loner(Specialist):
    """Never touches your hand."""

    role = Role(swaps=(FACE_DOWN, FACE_UP, ROWS))


class Finisher(Specialist):
    """Plays Good Karma only on rows of one or two cards."""

    role = Role(karma_row_sizes=(1, 2))


class Latecomer(Specialist):
    """Plays Good Karma only once the deck is down to 30 cards."""

    role = Role(karma_deck_sizes=(0, 30))


class Trader(Specialist):
    """Swaps between hands, and never with a row."""

    role = Role(swaps=(FACE_DOWN, FACE_UP, PARTNERS))


class Showman(Specialist):
    """Plays Good Karma only with its face-up cards."""

    role = Role(karma_from=(FACE_UP,))


class Opener(Specialist):
    """Shortens rows, and leaves their last card to you."""

    role = Role(karma_row_sizes=(2, ANY))


class Builder(Specialist):
    """Never plays Good Karma."""

    role = Role(karma_from=())


class Receiver(Specialist):
    """Never swaps, and so plays only what it draws or is given."""

    role = Role(swaps=())


# To train with


class Allrounder(Specialist):
    """Allows itself every move."""

    role = Role()


class Sitter(Specialist):
    """Never swaps its face-up cards."""

    role = Role(swaps=(FACE_DOWN, PARTNERS, ROWS))


class Closer(Specialist):
    """Plays Good Karma only on a row's last card."""

    role = Role(karma_row_sizes=(1, 1))


class Digger(Specialist):
    """Plays Good Karma only on rows of three cards or more."""

    role = Role(karma_row_sizes=(3, ANY))


class Hider(Specialist):
    """Plays Good Karma only with its face-down cards."""

    role = Role(karma_from=(FACE_DOWN,))


class Sprinter(Specialist):
    """Gives up Good Karma once the deck has under 25 cards."""

    role = Role(karma_deck_sizes=(25, ANY))


class Minder(Specialist):
    """Plays Good Karma only while there is a single row."""

    role = Role(karma_rows=1)


class Keeper(Specialist):
    """Never swaps its face-down cards."""

    role = Role(swaps=(FACE_UP, PARTNERS, ROWS))


class Hasty(Specialist):
    """Builds the next color as soon as it holds it."""

    role = Role(holds_back=False)


class Thrifty(Specialist):
    """Never discards, and never puts off a build."""

    role = Role(discards=False, holds_back=False)

"""Reading the words on the pictures that matplotlib saves."""

from contextlib import contextmanager
from unittest import mock

import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text


@contextmanager
def _words_drawn():
    """Gives a list, which gains each text of each picture that is saved."""
    texts, save = [], Figure.savefig

    def saving(figure, *arguments, **named):
        texts.extend(text.get_text() for text in figure.findobj(Text))
        save(figure, *arguments, **named)

    with mock.patch.object(Figure, "savefig", saving):
        yield texts


@pytest.fixture(scope="session")
def words_drawn():
    return _words_drawn

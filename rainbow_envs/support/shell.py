"""Commands that we print for a person to paste."""

import re
import shlex
import sys
from collections.abc import Iterable


def quoted(words: Iterable[object]) -> str:
    """One command line for this system's shell: PowerShell on Windows, and `sh` elsewhere."""
    quote = _for_powershell if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def _for_powershell(word: str) -> str:
    if re.fullmatch(r"[\w=:./\\-]+", word):
        return word
    # PowerShell also ends a string at a typographic single quote.
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"

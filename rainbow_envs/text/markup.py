"""Taking the wrapping off a model's reply: its private reasoning, JSON, tags and markdown."""

import json
import re
import unicodedata
from itertools import islice
from typing import Any

_THOUGHT = r"(?:[a-z]{1,20}[:_])?(?:think|thinking|thought|reasoning|scratchpad|analysis)"
#: How a thought begins and ends. A tokenizer that skips special tokens leaves the words among them.
_THOUGHT_MARKERS = [
    (rf"<\|?{_THOUGHT}\|?>", rf"<\|?/{_THOUGHT}\|?>"),  # DeepSeek, Qwen, Seed, MiniMax and most
    (r"\[think\]", r"\[/think\]"),  # Mistral
    (r"<\|channel\|>analysis", r"<\|channel\|>final(?:<\|message\|>)?"),  # gpt-oss
    (r"\A\s*(?:assistant)?analysis(?=\w)", r"assistantfinal"),  # the same, skipped
    (r"<\|channel>", r"<channel\|>"),  # Gemma
    (r"\u25c1think\u25b7", r"\u25c1/think\u25b7"),  # Kimi
    (
        r"<\|open\|>think<\|sep\|>",
        r"<\|close\|>think<\|sep\|>(?:<\|open\|>response)?|thinkresponse",
    ),
    (r"<\|start_thinking\|>", r"<\|end_thinking\|>"),  # Command
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"(?:\A\s*|assistant )to=self", r"assistant to=user"),  # Muse
    (r"\A\s*here is my thought process:", r"here is my response:"),  # Granite
    (r"\A\s*here are my reasoning steps:", r"\[begin final response\]"),  # Apriel
]
_THOUGHT_BEGINS, _THOUGHT_ENDS = (
    re.compile("|".join(markers), re.I) for markers in zip(*_THOUGHT_MARKERS, strict=True)
)
#: Where a skipped token joined a label to the word before it, as in "replyMove: 1".
_SEAM = re.compile(r"(?<=[^\s*_'\"`])(?=\**(?:Move|Action|Answer)\**:)")
_ANSWER_KEY = re.compile(r"(?:(?:final|best|chosen|my)[ _]?)?(?:move|action|answer|choice)", re.I)
_DETAIL_KEY = re.compile(r"cards?[ _]?\d?|power|stack", re.I)
_MAX_OBJECTS = 100

#: In order. Each is a pattern and what takes its place.
_REWRITES = [
    (r"\r\n?|<br ?/?>", "\n"),
    (r"<(?:final[ _])?(?:answer|move|action)>|\\boxed ?\{", "\nmove: "),
    (r"</[\w:]+>|<\|?[^\s<>|]+\|>|<\|\w+>|```\w*\n", "\n"),
    (r"<(?:\w+:)?(?:eos|pad|end_of_turn)>|\[end final response\]|responsemessage\Z", "\n"),
    (r"(<[a-z][\w-]*>)", r"\n\1\n"),  # an unknown tag, or else a move in brackets
    (r"\\(?:text|math)\w*|\\[()\[\]]|\\", ""),
    (r"<->|<=>|->|=>|[\u2190-\u21ff]", " "),
    (r"[\u2010-\u2015\u2212]", "-"),
    (r"\u2019", "'"),
    (r"(?m)^[ \t]*[*+\u2022] ", "- "),
    (r"(?m)^[ \t]*(?:#+ |>)", ""),
    (r"[*`\"$<>\u2018\u201c\u201d\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]", ""),
    (r"(?<![a-z])'|'(?![a-z])", ""),
    (r"_|(?<=[a-z])-(?=[a-z])", " "),
    # A token between two sentences was skipped.
    (r"(?<=[a-z]{2}[.!?])(?=\w)|(?<=[a-z]{3})(?=i(?:'ll| will| choose)\b)", "\n"),
    (r"[^\S\n]+", " "),
    (r" ?\n\s*", "\n"),
]


def without_thoughts(reply: str) -> str:
    """A chat template may have opened the thought, and a token limit may have left it open."""
    *earlier, latest = _THOUGHT_ENDS.split(reply)
    if earlier and _THOUGHT_BEGINS.search(earlier[0]):
        latest = f"{_THOUGHT_BEGINS.split(earlier[0])[0]}\n{latest}"
    return _THOUGHT_BEGINS.split(latest)[0]


def without_json(reply: str) -> str:
    """Each object that holds an answer becomes a line `move: ...`, and its other keys go."""
    parts, done = [], 0
    for opening in islice(re.finditer(r'\{\s*"', reply), _MAX_OBJECTS):
        if opening.start() < done:
            continue
        try:
            entries, end = json.JSONDecoder(strict=False).raw_decode(reply, opening.start())
            answers = _answers_in(entries)
        except (ValueError, RecursionError):
            continue
        if answers:
            parts += [reply[done : opening.start()], *answers]
            done = end
    return "\n".join([*parts, reply[done:]])


def _answers_in(entries: dict[str, Any]) -> list[str]:
    details = _words([value for key, value in entries.items() if _DETAIL_KEY.fullmatch(key)])
    return [
        f"move: {', '.join(map(_words, value)) if isinstance(value, list) else _words(value)} "
        + details
        for key, value in entries.items()
        if _ANSWER_KEY.fullmatch(key)
    ]


def _words(value: object) -> str:
    if isinstance(value, dict):
        value = list(value.values())
    return " ".join(map(_words, value)) if isinstance(value, list) else str(value)


def stressed(reply: str) -> set[str]:
    """What stands in bold, as code or in quotes, made `plain`."""
    return {plain(words) for _, words in re.findall(r'(\*\*|`|")([^*`"\n]{1,80})\1', reply)}


def plain(reply: str) -> str:
    """In lower case, with no markup, no empty lines, and spaces for `_` and `-` within names."""
    text = unicodedata.normalize("NFKC", _SEAM.sub("\n", reply)).lower()
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text.strip()

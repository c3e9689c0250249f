"""A figure: what every report is made from, in every format."""

from typing import Any, NotRequired, TypedDict


class Figure(TypedDict):
    """A mean with its interval, the games that it rests on, and all that a reader must be told.

    Only `Result.to_dict` and `results.figure_of` make one, so none lacks its games' caveats.
    """

    policy: str
    against: str | None
    games: int
    deals: int
    mean: float
    ci95: tuple[float, float]
    truncations: int
    draws: int
    cheating: bool
    house_rules: dict[str, str]
    replies: dict[str, float] | None
    others_replies: dict[str, float] | None
    caveats: tuple[str, ...]  # in sentences

    # Of one result:
    histogram: NotRequired[list[int]]
    seconds_per_move: NotRequired[float]
    differences: NotRequired[list["Figure"]]
    rating: NotRequired["Figure | None"]

    # With the members of a pool in turn:
    each: NotRequired[list["Figure"]]
    lowest: NotRequired["Figure"]
    share: NotRequired["Figure | None"]
    lowest_share: NotRequired["Figure | None"]
    best_response: NotRequired[dict[str, Any]]  # in one of `each`, or in a share of self-play
    tied: NotRequired[list[str]]  # in a lowest figure: every member that has it

    # Of a method in a comparison:
    runs: NotRequired[list["Figure"]]
    beats: NotRequired[list["Figure"]]
    cross_play: NotRequired["Figure"]
    gap: NotRequired["Figure"]


def marks(figure: Figure) -> str:
    """What goes beside a figure: its shares of truncated games and of random moves."""
    text = truncation_mark(figure["truncations"] / figure["games"])
    for whose, replies in (("", figure["replies"]), ("others: ", figure["others_replies"])):
        if replies:
            text += f" ({whose}{_percent(replies['fallback_rate'])} random moves)"
    return text


def deal_count(deals: int) -> str:
    return "1 deal" if deals == 1 else f"{deals:,} deals"


def truncation_mark(share: float) -> str:
    return f" ({_percent(share)} truncated)" if share else ""


def _percent(share: float) -> str:
    """Rounding never makes a few look like none, or most like all."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"

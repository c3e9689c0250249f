"""A replay as one HTML file that needs nothing else."""

from typing import Any

import jinja2

from rainbow_agents.watching.timeline import Timeline
from rainbow_envs.core.game import picture_of
from rainbow_envs.render.lettering import point_of_view, seat_names
from rainbow_envs.render.shapes import Catalog
from rainbow_envs.render.theme import Look


def viewer_of(timeline: Timeline, seat: int | None, pace: float) -> bytes:
    """The page holds every viewpoint, wide and narrow, and opens at `seat`'s."""
    catalog, start = Catalog(), timeline.games[0]

    def frames(look: Look) -> list[list[Any]]:
        return [
            [catalog.frame(picture_of(game, view, timeline.names, look)) for game in timeline.games]
            for view in timeline.viewpoints
        ]

    data: dict[str, Any] = {
        "wide": frames(Look()),
        "narrow": frames(Look(narrow=True)),
        "pace": pace,
    }
    if review := timeline.review:
        points = [
            [n, own, round(value, 3), round(lost, 3)] for n, own, value, lost in review.points()
        ]
        kind = {"isChance": review.is_chance, "isShared": start.spec.cooperative}
        data["review"] = {"points": points, **kind}
    names = ("", *seat_names(timeline.names, start.num_players))
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("viewer.html").render(
        title=start.spec.title,
        picture=start.to_picture(),
        timeline=timeline,
        views=list(zip(map(point_of_view, timeline.viewpoints), names, strict=True)),
        first_view=timeline.viewpoints.index(seat),
        data=data | {"shapes": catalog.shapes},
    )
    return page.encode()

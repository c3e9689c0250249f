"""A replay as one HTML file that needs nothing else."""

from typing import Any

import jinja2

from rainbow_agents.watching.timeline import Timeline
from rainbow_envs.render.lettering import point_of_view, seat_names
from rainbow_envs.render.shapes import Group, Shape


class _Catalog:
    """Each distinct shape once, as `[kind, *fields]`. Frames and groups list their numbers."""

    def __init__(self) -> None:
        self.shapes: list[list[Any]] = []
        self._numbers: dict[Shape, int] = {}

    def number(self, shape: Shape) -> int:
        if (number := self._numbers.get(shape)) is None:
            fields = list(shape)
            if isinstance(shape, Group):
                fields[-1] = [self.number(part) for part in shape.parts]
            number = self._numbers[shape] = len(self.shapes)
            self.shapes.append([type(shape).__name__, *fields])
        return number


def viewer_of(timeline: Timeline, seat: int | None, pace: float) -> bytes:
    """The page holds every viewpoint, and opens at `seat`'s."""
    catalog, start = _Catalog(), timeline.games[0]
    frames = [
        [
            list(map(catalog.number, game.to_picture(viewpoint, names=timeline.names).parts))
            for game in timeline.games
        ]
        for viewpoint in timeline.viewpoints
    ]
    names = ("", *seat_names(timeline.names, start.num_players))
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("viewer.html").render(
        title=start.spec.title,
        picture=start.to_picture(),
        timeline=timeline,
        views=list(zip(map(point_of_view, timeline.viewpoints), names, strict=True)),
        first_view=timeline.viewpoints.index(seat),
        data={"shapes": catalog.shapes, "frames": frames, "pace": pace},
    )
    return page.encode()

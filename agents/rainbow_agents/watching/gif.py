"""A replay as an animated GIF."""

import io

import numpy as np

from rainbow_agents.watching.timeline import Timeline, require_at_most
from rainbow_envs.support.errors import require_extra

MAX_MOVES = 1_000  # Pillow keeps every frame in memory, at half a megabyte each
_COLORS = 96
_SAMPLES = 8  # frames that the palette is chosen from
_SHORTEST_MS, _ENDING_MS = 20, 3_000  # browsers slow down any shorter frame


def gif_of(timeline: Timeline, seat: int | None, pace: float) -> bytes:
    require_extra("render", "pygame", "PIL")
    require_at_most(MAX_MOVES, len(timeline.games) - 1, "a GIF")
    from PIL import Image

    from rainbow_envs.render.painting import pixels

    pictures = [game.to_picture(seat, names=timeline.names) for game in timeline.games]
    # One palette and no dithering: pixels that stay the same then cost nothing.
    samples = pictures[:: -max(1, len(pictures) // _SAMPLES)]
    sheet = Image.fromarray(np.concatenate([pixels(picture) for picture in samples]))
    palette = sheet.quantize(_COLORS, Image.Quantize.FASTOCTREE)
    first, *rest = (
        Image.fromarray(pixels(picture)).quantize(palette=palette, dither=Image.Dither.NONE)
        for picture in pictures
    )
    durations = [max(_SHORTEST_MS, round(1000 * pace))] * len(rest) + [_ENDING_MS]
    data = io.BytesIO()
    first.save(data, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return data.getvalue()

"""The table as text, within 80 columns."""

from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.render.lettering import Pen, wrapped
from .scene import FLIPS_SHOWN, Scene
from .state import TITLE


def draw_text(scene: Scene, pen: Pen) -> str:
    lines = [
        f"{pen.bold(TITLE)}: {scene.status}",
        *(_stack(place, height, pen) for place, height in enumerate(scene.view.stacks)),
        "            top  pile deck next flips  last move",
        *(_player(scene, seat, pen) for seat in range(len(scene.view.players))),
    ]
    if scene.news:
        lines += wrapped(f"Last: {scene.news}")
    if scene.verdict:
        lines.append(pen.bold(scene.verdict))
    return "\n".join(line.rstrip() for line in lines)


def _stack(place: int, height: int, pen: Pen) -> str:
    wanted = f"needs {COLORS[height]}" if height else "free: start with red"
    return f"  stack{place}    {pen.cards(COLORS[:height], RAINBOW, ' . ')}  {wanted}"


def _player(scene: Scene, seat: int, pen: Pen) -> str:
    player = scene.view.players[seat]
    flips = pen.cards(player.deck[:FLIPS_SHOWN], FLIPS_SHOWN)
    marker = ">" if seat == scene.seat else " "
    return (
        f"{marker} player {seat}  {pen.cards(player.pile[:1], 1, ' . ')}"
        f"{len(player.pile):6}{len(player.deck):5} {flips}"
        f" {scene.outcome(seat):12}{scene.names[seat]}"
    )

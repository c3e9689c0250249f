"""The table as text."""

from rainbow_envs.bunny_bop.view import View
from rainbow_envs.core.cards import COLORS


def draw_text(view: View, last_move: list[str] | None) -> str:
    needs = ", ".join(COLORS[height] if height else "free" for height in view.stacks)
    lines = [f"tick {view.tick}, stacks need: {needs}"]
    for seat, player in enumerate(view.players):
        counts = f"pile {len(player.pile)}, deck {len(player.deck)}"
        move = f", played {last_move[seat]}" if last_move else ""
        lines.append(f"  player {seat}: top {player.top or '-'}, {counts}{move}")
    return "\n".join(lines)

"""The table as text."""

from rainbow_envs.celestial_rainbows.view import View


def draw_text(view: View, last_move: str | None) -> str:
    lines = [f"rainbows {view.score}, next {view.next_color}, deck {view.deck_size}"]
    for seat, hand in enumerate(view.hands):
        down = " ".join(color or "?" for color in hand.down)
        marker = ">" if seat == view.player else " "
        lines.append(f"{marker} up{seat}: {' '.join(hand.up)} | down: {down}")
    lines += [f"  row{n} {row.power}: {' '.join(row.cards)}" for n, row in enumerate(view.rows)]
    lines.append(f"actions left {view.actions_left}, last move {last_move}")
    return "\n".join(lines)

"""The table as text, within 80 columns."""

from rainbow_envs.core.cards import COLORS, RAINBOW
from rainbow_envs.render.lettering import Pen, counted, wrapped
from .scene import Scene, face_down
from .state import TITLE


def draw_text(scene: Scene, pen: Pen) -> str:
    view = scene.view
    rainbow = pen.cards(COLORS[: view.built % RAINBOW], RAINBOW, " . ")
    deck = ", ".join(filter(None, [f"Deck {view.deck_size}", scene.final_turns]))
    lines = [
        f"{pen.bold(TITLE)}: {scene.status}",
        f"Rainbows {view.score}  {rainbow}  {scene.next_up}",
        deck + (", no row is fed this turn" if view.still else ""),
        *(_hand(scene, seat, pen) for seat in range(len(view.hands))),
        *(_row(scene, index, pen) for index in range(len(view.rows))),
    ]
    if view.powers:
        earned = ", ".join(f"{each.power} (player {each.owner})" for each in view.powers)
        lines += wrapped(f"{scene.powers_heading}: {earned}")
    if scene.news:
        lines.append(f"Last: {scene.news}")
    if scene.verdict:
        lines.append(pen.bold(scene.verdict))
    return "\n".join(line.rstrip() for line in lines)


def _hand(scene: Scene, seat: int, pen: Pen) -> str:
    hand, places = scene.view.hands[seat], scene.view.options.hand_size
    down = "".join(pen.card(color) + ("*" if known else " ") for color, known in face_down(hand))
    down += "    " * (places - len(hand.down))
    cards = f"up{seat}  {pen.cards(hand.up, places)}  down {down} {scene.names[seat]}"
    if not scene.is_to_move(seat):
        return f"  {cards}"
    return f"> {cards.rstrip()}  {pen.bold(counted(scene.view.actions_left, 'action') + ' left')}"


def _row(scene: Scene, index: int, pen: Pen) -> str:
    row = scene.view.rows[index]
    beneath = f", {len(row.beneath)} beneath" if row.beneath else ""
    cards = pen.cards(row.cards, scene.view.options.row_limit, " . ")
    return f"  row{index} {cards}  {scene.countdown(row)}  {row.power}{beneath}"

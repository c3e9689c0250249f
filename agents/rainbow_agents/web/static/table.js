// The table: its picture, a button over each spot, and cards in motion.

import { byId, syncButtons } from "./dom.js";
import { element, paint } from "./painter.js";

const [table, picture, spots, flights] = ["table", "picture", "spots", "flights"].map(byId);
const stillness = matchMedia("(prefers-reduced-motion: reduce)");
let placed = []; // each spot of the picture that can be clicked

// Where a shape lies, in percent of the table, so that it holds when the window is resized.
function placeOf(shape) {
  const [box, whole] = [shape, table].map((each) => each.getBoundingClientRect());
  const percent = (length, of) => `${(100 * length) / of}%`;
  return {
    left: percent(box.left - whole.left, whole.width), width: percent(box.width, whole.width),
    top: percent(box.top - whole.top, whole.height), height: percent(box.height, whole.height),
  };
}

const shapeAt = (spot) => picture.querySelector(`[data-spot="${CSS.escape(spot)}"]`);

function copyOf(shape) {
  const { x, y, width, height } = shape.getBBox();
  const parts = shape.cloneNode(true).children;
  return element("svg", { viewBox: `${x} ${y} ${width} ${height}` }, ...parts);
}

// Each of `moving` is [start, end, vanishes, isDrawn], as `Flight` in render/clicks.py has it.
export function drawTable({ shapes, frame, spots: names }, moving = [], seconds = 0) {
  const departures = (stillness.matches ? [] : moving).flatMap(([start, ...rest]) => {
    const shape = shapeAt(start);
    return shape ? [[placeOf(shape), copyOf(shape), ...rest]] : [];
  });
  flights.replaceChildren();
  table.style.setProperty("--ratio", frame[0] / frame[1]);
  paint(picture, shapes, frame);
  for (const departure of departures) fly(1000 * seconds, ...departure);

  const copies = {};
  placed = [...picture.querySelectorAll("[data-spot]")].flatMap((shape) => {
    const spot = shape.dataset.spot;
    copies[spot] = (copies[spot] ?? 0) + 1;
    const [id, isFirst] = [`${spot} ${copies[spot]}`, copies[spot] === 1];
    if (!(spot in names)) return [];
    const isCard = !shape.querySelector("[data-spot]");
    return [{ id, spot, isFirst, isCard, name: names[spot], place: placeOf(shape) }];
  });
  const order = Object.keys(names); // which Tab follows
  placed.sort((one, other) => order.indexOf(one.spot) - order.indexOf(other.spot));
}

function fly(duration, start, leaving, end, vanishes, isDrawn) {
  const shape = shapeAt(end);
  if (!shape) return;
  const card = flights.appendChild(vanishes ? leaving : copyOf(shape));
  const timing = { duration, delay: isDrawn ? duration / 2 : 0, easing: "ease-in-out" };
  const { left, top } = placeOf(shape);
  const arrival = vanishes ? { ...start, left, top, opacity: 0.2 } : placeOf(shape);
  card.animate([start, arrival], { ...timing, fill: "both" }).onfinish = () => card.remove();
  if (!vanishes) shape.animate({ opacity: [0, 0] }, { ...timing, fill: "backwards" });
}

// `roleOf({ id, spot })` gives a button's `role`, which is its class, the `tag` that it wears,
// and the `verb` that a screen reader says.
export function markSpots(roleOf, onPick) {
  syncButtons(spots, placed, (button, item) => {
    const { role = "", tag = "", verb = tag } = roleOf(item);
    Object.assign(button.style, item.place);
    Object.assign(button.dataset, { spot: item.spot, tag });
    button.className = item.isCard ? `card ${role}` : role;
    button.ariaLabel = verb ? `${verb}: ${item.name}` : item.name;
    button.tabIndex = /usable|selected|target/.test(role) ? 0 : -1;
    button.onclick = (event) => onPick(item, event);
  });
}

// The arrows go to the nearest spot that way which can be chosen.
export function moveFocus(across, down) {
  const middle = (node) => {
    const box = node.getBoundingClientRect();
    return [box.left + box.width / 2, box.top + box.height / 2];
  };
  const usable = [...spots.querySelectorAll("[tabindex='0']")];
  if (!spots.contains(document.activeElement)) return usable[0]?.focus();
  const [x, y] = middle(document.activeElement);
  const distance = (node) => {
    const [dx, dy] = [middle(node)[0] - x, middle(node)[1] - y];
    const ahead = dx * across + dy * down;
    return ahead > 4 ? ahead + 2 * Math.abs(dx * down + dy * across) : Infinity;
  };
  const ahead = usable.filter((node) => distance(node) < Infinity);
  ahead.sort((one, other) => distance(one) - distance(other))[0]?.focus();
}

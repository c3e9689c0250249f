// A review's curve of the expected score. Each point is [position, seat, value, regret].
// It follows painter.js, whose `element` it uses.

const SEAT_COLORS = ["#ffd666", "#6ec6ff", "#8be08b", "#c9a7ff", "#ddd", "#ffa860", "#7fe3d6", "#f9d"];
const [CURVE_HEIGHT, LEFT, MARGIN] = [96, 40, 8];

// From a seat, it shows only that seat's points, and none that lie ahead.
function drawCurve(svg, { points, isChance, isShared }, seat, index, last) {
  const shown = points.filter(([at, own]) => seat < 0 || (own === seat && at <= index));
  const values = shown.map(([, , value]) => value);
  const low = isChance || !shown.length ? 0 : Math.floor(Math.min(...values));
  const high = isChance || !shown.length ? 1 : Math.max(Math.ceil(Math.max(...values)), low + 1);
  const width = svg.clientWidth - LEFT - MARGIN;
  const x = (at) => LEFT + (width * at) / Math.max(last, 1);
  const y = (value) => MARGIN + ((CURVE_HEIGHT - 2 * MARGIN) * (high - value)) / (high - low);

  const marks = isChance ? [0, 0.5, 1] : Array.from({ length: high - low + 1 }, (_, n) => low + n);
  const grid = marks.flatMap((mark) => [
    element("line", { class: "grid", x1: LEFT, x2: x(last), y1: y(mark), y2: y(mark) }),
    element("text", { x: LEFT - 5, y: y(mark) + 4 }, isChance ? `${100 * mark}%` : mark),
  ]);
  const regrets = shown.filter(([, , , regret]) => regret > 0).map(([at, , value, regret]) => element(
    "line", { class: "regret", x1: x(at), x2: x(at), y1: y(value), y2: y(Math.max(low, value - regret)) }));
  const lines = SEAT_COLORS.slice(0, isShared ? 1 : undefined).map((stroke, own) => element("polyline", {
    stroke,
    points: shown.filter((point) => isShared || point[1] === own)
      .map(([at, , value]) => `${x(at)},${y(value)}`).join(" "),
  }));
  const now = element("line", { class: "now", x1: x(index), x2: x(index), y1: 0, y2: CURVE_HEIGHT });
  svg.replaceChildren(...grid, ...regrets, ...lines, now);
  return (offset) => Math.round((Math.max(last, 1) * (offset - LEFT)) / width);
}

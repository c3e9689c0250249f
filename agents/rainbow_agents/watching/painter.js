// Paints a picture as SVG, for the viewer and for the page that people play on.

const SVG = "http://www.w3.org/2000/svg";

// Where the narrow picture is the easier one to read.
export const narrowScreen = matchMedia("(max-width: 740px), (max-height: 500px)");

export function element(tag, attributes, ...children) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// `shapes` and the frame come from `Catalog` in rainbow_envs/render/shapes.py.
export function paint(svg, shapes, [width, height, parts]) {
  // One function for each kind of shape, with its fields in order.
  const painters = {
    Box: (x, y, width, height, color, radius, line) => element("rect", {
      x: x + line / 2, y: y + line / 2, width: width - line, height: height - line,
      rx: Math.max(0, Math.min(radius, width / 2, height / 2) - line / 2),
      fill: line ? "none" : color, stroke: color, "stroke-width": line,
    }),
    Arch: (x, y, radius, line, color) => element("path", {
      d: `M ${x - radius + line / 2} ${y} a 1 1 0 0 1 ${2 * radius - line} 0`,
      fill: "none", stroke: color, "stroke-width": line,
    }),
    Label: (x, y, text, size, color, anchor, room) => element("text", {
      x, y, dy: "0.36em", "font-size": size, fill: color, "text-anchor": anchor, "data-room": room,
    }, text),
    Group: (x, y, parts, spot) => element("g", {
      transform: `translate(${x} ${y})`, ...(spot && { "data-spot": spot }),
    }, ...parts.map(shape)),
  };

  function shape(number) {
    const [kind, ...fields] = shapes[number];
    return painters[kind](...fields);
  }

  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.replaceChildren(...parts.map(shape));
  for (const text of svg.querySelectorAll("text")) {
    if (text.getComputedTextLength() <= Number(text.dataset.room)) continue;
    text.setAttribute("textLength", text.dataset.room);
    text.setAttribute("lengthAdjust", "spacingAndGlyphs");
  }
}

// The sheet that teaches the game.

import { byId, make } from "./dom.js";

export function writeRules({ title, rules, colors }) {
  byId("rules-title").textContent = `How to play ${title}`;
  byId("colors").replaceChildren(...colors.map(([name, letter, background, color]) => {
    const card = make("li", {}, make("b", {}, letter), name);
    Object.assign(card.style, { background, color });
    return card;
  }));
  byId("lessons").replaceChildren(...rules.map(([heading, text]) => (
    make("div", {}, make("dt", {}, heading), make("dd", {}, text)))));
}

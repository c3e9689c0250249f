// The page that people play on: it shows what the server sends, and sends back what they click.

import { Choosing } from "./choosing.js";
import { byId, make, syncButtons, write } from "./dom.js";
import { narrowScreen } from "./painter.js";
import { writeRules } from "./rules.js";
import { connect, send } from "./socket.js";
import { drawTable, markSpots, moveFocus } from "./table.js";

const DOUBLE_CLICK_MS = 300;
const PACES = [3, 2, 1, 0.5, 0];
const [rules, pace] = ["rules", "pace"].map(byId);
const choosing = new Choosing();
let game; // the server's welcome
let state; // its latest state
let review = null; // { summary, moves, shapes, index } while the person looks through one
let note = ""; // stands in for the prompt while an answer is awaited
let tick = null; // the animation of the clock
let shortcuts = {};
let usesKeyboard = false;
let clickedAt = 0;

// What the server says

const handlers = {
  welcome(message) {
    game = message;
    document.title = game.title;
    write("title", game.title);
    byId("buttons").classList.toggle("even", game.fixed_buttons.length > 0);
    writeRules(game);
  },

  state(message) {
    const earlier = state;
    const hasMoved = message.step !== earlier?.step;
    state = message;
    if (hasMoved && !game.simultaneous) choosing.picked = [];
    if (hasMoved && !state.is_ticking) write("refusal", "");
    if (!state.result) review = null;
    if (hasMoved || state.hint || !earlier.choices.length) note = "";
    choosing.offer(state.choices);
    if (!review && (hasMoved || state.frame[0] !== earlier.frame[0])) {
      const seconds = Math.min(0.6, Math.max(0.2, 0.5 * state.pace));
      drawTable(state, hasMoved && earlier ? state.flights : [], seconds);
    }
    if (hasMoved || state.is_ticking !== earlier.is_ticking) startClock();
    if (!earlier && state.is_fresh && !state.is_ready) rules.showModal();
    showSurroundings();
    render();
  },

  review(message) {
    review = message;
    note = "";
    showReviewed(0);
  },

  refusal({ text }) {
    note = "";
    write("refusal", text);
    if (state) render();
  },
};

function startClock() {
  tick?.cancel();
  if (!state.is_ticking) return;
  tick = byId("clock").animate({ transform: ["scaleX(1)", "scaleX(0)"] }, 1000 * state.pace);
}

function onLost(text) {
  if (state) handlers.state({ ...state, choices: [], is_ticking: false, prompt: text });
  else write("prompt", text);
}

// What the person does

function ask(what, more) {
  write("refusal", "");
  send({ do: what, step: state.step, ...more });
}

function play(move) {
  choosing.picked = [];
  ask("move", { move });
  render();
}

function askAndWait(what, text) {
  ask(what);
  note = text;
  render();
}

// The second click of a double click would land on the next position. On the clock it is harmless.
function isDouble(event) {
  const sinceLast = Date.now() - clickedAt;
  clickedAt += sinceLast;
  return event.detail > 1 && sinceLast < DOUBLE_CLICK_MS && !state.is_ticking;
}

function onPick(item, event) {
  if (review || isDouble(event)) return;
  const { move, refused } = choosing.pick(item);
  if (move) return play(move);
  if (refused) ask("why", { spots: refused });
  else write("refusal", "");
  render();
}

function putBack() {
  choosing.picked = [];
  render();
}

function showReviewed(index) {
  review.index = index;
  if (review.moves.length) drawTable({ shapes: review.shapes, ...review.moves[index] });
  render();
}

function endReview() {
  review = null;
  drawTable(state);
  render();
}

// What the panel below the table shows. Each gives its `news`, `prompt` and `buttons`.

function reviewing() {
  const { summary, moves, index } = review;
  const done = { id: "Done", key: "d", act: endReview };
  if (!moves.length) return { news: "", prompt: summary, buttons: [done] };
  const turnTo = (step) => () => showReviewed((index + step + moves.length) % moves.length);
  const lines = moves.map(({ own, advice, regret }) => (
    `You: ${own.text}${regret ? ` (regret ${regret})` : ""}.\nHint: ${advice.text}.`));
  return {
    news: `${summary} Difference ${index + 1} of ${moves.length}.`,
    prompt: lines[index],
    list: { title: "Differences", lines, current: index },
    own: moves[index].own,
    advice: moves[index].advice,
    buttons: [
      { id: "Previous", key: "p", act: turnTo(-1) },
      { id: "Next", key: "n", act: turnTo(1), isMain: true },
      done,
    ],
  };
}

function finished() {
  const [headline, detail] = state.result;
  const again = game.games ? "Next game" : "Play again";
  const askForReview = () => askAndWait("review", "Looking through your moves\u2026");
  return {
    headline,
    prompt: `${detail} ${state.prompt}`,
    buttons: [
      state.may_go_on && { id: again, key: "a", act: () => ask("next"), isMain: true },
      game.has_adviser && { id: "Review my game", key: "r", act: askForReview },
    ],
  };
}

function playing() {
  const { hint, choices, chosen, prompt } = state;
  const offered = choosing.buttons.map(({ move, verb, key }) => (
    { id: verb, key, act: () => play(move), isPressed: move === chosen }));
  if (choosing.picked.length) {
    const [one, other] = choosing.picked.map(({ name }) => name);
    const verbs = new Intl.ListFormat("en", { type: "disjunction" }).format(choosing.verbs);
    const onward = verbs ? ` Choose a dashed place to ${verbs}.` : "";
    const question = other ? ` and ${other}. Which move?` : `.${onward}`;
    const back = { id: "Put back", key: "esc", act: putBack };
    return { news: "", prompt: `You picked ${one}${question}`, buttons: [...offered, back] };
  }
  if (!state.is_ready) {
    return { prompt, buttons: [{ id: "Resume", act: () => send({ do: "ready" }), isMain: true }] };
  }
  const fixed = game.fixed_buttons.map((id) => offered.find((each) => each.id === id) ?? { id });
  const moves = fixed.length ? fixed : offered;
  if (hint && choices.length && !chosen) {
    const follow = { id: "Take hint", key: "y", act: () => play(hint.move), isMain: true };
    return { prompt: `Hint: ${hint.text}.`, advice: hint, buttons: [...moves, follow] };
  }
  const askForHint = () => askAndWait("hint", "Thinking of a hint\u2026");
  const mayAsk = game.has_adviser && choices.length > 0;
  return { prompt, buttons: [...moves, mayAsk && { id: "Hint", key: "h", act: askForHint }] };
}

function render() {
  const panel = review ? reviewing() : state.result ? finished() : playing();
  const { news = state.log.at(-1) ?? "", headline = "", prompt, own, advice, list } = panel;
  const buttons = panel.buttons.filter(Boolean);
  write("news", news);
  write("headline", headline);
  write("prompt", note || prompt);
  byId("panel").classList.toggle("my-move", state.choices.length > 0);
  document.body.dataset.step = state.step;
  showList(list ?? { title: "Moves so far", lines: [...state.log].reverse(), current: 0 });

  markSpots((item) => {
    const marks = choosing.roleOf(item);
    const [isOwn, isAdvised] = [own, advice].map((move) => (
      item.isFirst && move?.spots.includes(item.spot)));
    if (isOwn) return { role: "reviewed", tag: isAdvised ? "Both" : "You" };
    return isAdvised ? { role: `${marks.role} advised`, tag: "Hint" } : marks;
  }, onPick);
  syncButtons(byId("buttons"), buttons, (button, { id, key, act, isMain, isPressed }) => {
    if (button.textContent !== id) button.textContent = id;
    button.className = isMain ? "main" : "";
    button.disabled = !act;
    button.ariaPressed = isPressed || null;
    if (key) button.dataset.key = key;
    button.onclick = (event) => isDouble(event) || act();
  });

  const keyed = choosing.choices.map(({ key, move }) => [key, () => play(move)]);
  shortcuts = Object.fromEntries([...keyed, ...buttons.map(({ key, act }) => [key, act])]);
  // The button that had the focus may be gone.
  if (usesKeyboard && document.activeElement === document.body) {
    const first = document.querySelector("#spots [tabindex='0'], #buttons :enabled");
    first?.focus({ preventScroll: true });
  }
}

function showList({ title, lines, current }) {
  write("log-title", title);
  const item = (line, index) => make("li", { ariaCurrent: index === current }, line);
  byId("log").replaceChildren(...lines.map(item));
}

function showSurroundings() {
  if (game.games) write("progress", `Game ${state.game} of ${game.games}, code ${game.code}`);
  pace.hidden = !game.may_set_pace;
  if (pace.value === String(state.pace)) return;
  const [unit, none] = game.simultaneous ? ["tick", "No clock"] : ["move", "No waiting"];
  const paces = [...new Set([...PACES, state.pace])].sort((one, other) => other - one);
  const option = (seconds) => new Option(seconds ? `${seconds} s a ${unit}` : none, seconds);
  pace.replaceChildren(...paces.map(option));
  pace.value = state.pace;
}

function openRules() {
  if (state?.is_ticking) send({ do: "pause" });
  rules.showModal();
}

const keys = {
  "?": openRules,
  arrowleft: () => moveFocus(-1, 0),
  arrowright: () => moveFocus(1, 0),
  arrowup: () => moveFocus(0, -1),
  arrowdown: () => moveFocus(0, 1),
};
document.addEventListener("keydown", (event) => {
  usesKeyboard = true;
  const key = event.key.toLowerCase().replace("escape", "esc");
  const act = event.target === pace ? shortcuts[key] : keys[key] ?? shortcuts[key];
  if (!act || rules.open || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (!event.repeat || key in keys) act();
});
document.addEventListener("pointerdown", () => { usesKeyboard = false; });
byId("open-rules").onclick = openRules;
rules.onclose = () => send({ do: "ready" });
pace.onchange = () => send({ do: "pace", seconds: Number(pace.value) });
narrowScreen.onchange = () => send({ do: "look", narrow: narrowScreen.matches });
connect((message) => handlers[message.type](message), onLost);

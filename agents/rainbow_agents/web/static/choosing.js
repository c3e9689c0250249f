// Making a move by clicks. It knows no game: the server lists the choices, each with its spots.

export class Choosing {
  picked = []; // the spots clicked so far, each as { id, spot, name }

  // Each choice is as `Choice` in render/clicks.py has it.
  offer(choices) {
    this.choices = choices.map(([move, spots, verb, isButton, key]) => (
      { move, spots, verb, isButton, key }));
    if (!this.#fitting(this.picked).length) this.picked = [];
  }

  #fitting(picked) {
    return this.choices.filter(({ spots }) => picked.every(({ spot }) => spots.includes(spot)));
  }

  #complete(picked) {
    return this.#fitting(picked).filter(({ spots }) => spots.length === picked.length);
  }

  // Gives the `move` that this click completes, or the spots that are `refused` together.
  pick(item) {
    if (this.picked.some(({ spot }) => spot === item.spot)) {
      this.picked = [];
      return {};
    }
    const picked = [...this.picked.slice(0, 1), item];
    if (!this.#fitting(picked).length) {
      this.picked = this.#fitting([item]).length ? [item] : [];
      return { refused: picked.map(({ spot }) => spot) };
    }
    const complete = this.#complete(picked);
    const isPlain = complete.length === 1 && !complete[0].isButton;
    this.picked = isPlain ? [] : picked;
    return isPlain ? { move: complete[0].move } : {};
  }

  // The moves that the spots clicked so far leave to be chosen by name.
  get buttons() {
    return this.#complete(this.picked);
  }

  // What a further click can do with the spot that is picked.
  get verbs() {
    const { picked } = this;
    const onward = this.#fitting(picked).filter(({ spots }) => spots.length > picked.length);
    return [...new Set(onward.map(({ verb }) => verb.toLowerCase()))];
  }

  roleOf({ id, spot }) {
    if (this.picked.some((each) => each.id === id)) return { role: "selected" };
    const isTwin = this.picked.some((each) => each.spot === spot);
    const fitting = isTwin ? [] : this.#fitting([...this.picked, { spot }]);
    if (!this.picked.length) return { role: fitting.length ? "usable" : "" };
    if (!fitting.length) return { role: "dimmed" };
    // Where one kind of move is possible almost everywhere, the rarer kind is the one to point out.
    const count = (verb) => this.choices.filter((choice) => choice.verb === verb).length;
    const [tag] = fitting.map(({ verb }) => verb).sort((one, other) => count(one) - count(other));
    return { role: "target", verb: tag, tag: 2 * count(tag) > this.choices.length ? "" : tag };
  }
}

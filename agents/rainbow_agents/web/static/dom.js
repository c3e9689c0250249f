// Small helpers for the page. Text from the server only ever goes in as text.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A screen reader repeats whatever is written, so the same words are not written twice.
export function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

// Gives `parent` one button for each item. A button stays for as long as its `id` does, so that a
// tick which passes takes neither the focus nor a half-made click.
export function syncButtons(parent, items, update) {
  const { children } = parent;
  const wanted = new Set(items.map((item) => item.id));
  for (const button of [...children]) if (!wanted.has(button.dataset.id)) button.remove();
  items.forEach((item, index) => {
    const button = [...children].find((each) => each.dataset.id === item.id) ?? make("button");
    button.dataset.id = item.id;
    if (children[index] !== button) parent.insertBefore(button, children[index] ?? null);
    update(button, item);
  });
}

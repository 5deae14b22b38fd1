// Building the page. Whatever comes from the service is set as text, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Makes a node for each item. There may be more than a call takes arguments. */
export function fragment(items, make) {
  const made = new DocumentFragment();
  items.forEach((item, i) => made.append(make(item, i)));
  return made;
}

/** Leaves unchanged text alone, which a screen reader would read again. */
export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

/** Shows one of the service's messages as a sentence, or hides the notice. */
export function setNotice(id, message) {
  byId(id).hidden = !message;
  setText(id, message ? message.replace(/^[a-z](?=[a-z']*\s)/, (first) => first.toUpperCase()).replace(/\.?$/, ".") : "");
}

export function setLink(id, text, href) {
  setText(id, text);
  if (/^https?:/.test(href)) byId(id).href = href;
  else byId(id).removeAttribute("href");
}

export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const day = (time) => time.slice(0, "2001-01-15".length);
export const editorOf = ({ editor }) => element("bdi", {}, editor || "(hidden)");

const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

export function duration(seconds) {
  const [unit, length] = units.find(([, length]) => seconds >= length) ?? ["second", 1];
  return count(Math.floor(seconds / length), unit);
}

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  return seconds < 60 ? "just now" : `${duration(seconds)} ago`;
}

/** Has a list show some items. Rows stay as long as their key does, and with them the focus. */
export function showRows(id, items, key, make, update = () => {}) {
  const rows = new Map([...byId(id).children].map((row) => [row.dataset.key, row]));
  const keys = items.map((item) => String(key(item)));
  for (const [key, row] of rows) if (!keys.includes(key)) row.remove();
  items.forEach((item, i) => {
    const row = rows.get(keys[i]) ?? make(item);
    row.dataset.key = keys[i];
    if (byId(id).children[i] !== row) byId(id).insertBefore(row, byId(id).children[i] ?? null);
    update(row, item);
  });
}

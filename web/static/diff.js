// The words that two revisions differ in.

import { byId, count, element, fragment, setNotice } from "./dom.js";
import { describe } from "./revisions.js";

/** About how many characters are shown on each side of a change. */
const context = 200;

/** Hides the middle of a long unchanged text behind a button. */
function fold(text, isFirst, isLast) {
  const characters = [...text];
  const near = (at, step) => {
    for (let i = at; Math.abs(i - at) < context / 4; i += step) if (/\s/.test(characters[i])) return i;
    return at;
  };
  const [start, end] = [isFirst ? 0 : near(context, 1), isLast ? characters.length : near(characters.length - context, -1) + 1];
  if (end - start < context) return text;
  const part = (from, to) => characters.slice(from, to).join("");
  const onclick = ({ target }) => target.replaceWith(part(start, end));
  return element("span", {}, part(0, start), element("button", { type: "button", className: "fold", onclick }, `Show ${count(end - start, "unchanged character")}`), part(end));
}

export async function showDiff(page, query, signal) {
  const { from, to, next, changes } = await page.read("diff", query, signal);
  const side = (label, edit) => element("li", {}, element("span", { className: "side" }, label), ...describe(edit, page, "text", { rev: edit.revision }));
  byId("diff-sides").replaceChildren(...(from ? [side("From", from)] : []), side("To", to));
  setNotice("diff-uncertain", to.uncertain && "the text of the revision just before is hidden or missing, so some of these changes may be its editor’s");
  for (const [id, revision] of [["diff-previous", from?.revision], ["diff-next", next]]) {
    Object.assign(byId(id), { hidden: !revision, href: page.link("diff", { to: revision }) });
  }
  const piece = ({ op, text }, i) => (op === "kept" ? fold(text, i === 0, i === changes.length - 1) : element(op === "added" ? "ins" : "del", {}, text));
  byId("diff").replaceChildren(changes.every(({ op }) => op === "kept") ? "The two texts are the same." : fragment(changes, piece));
}

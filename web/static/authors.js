// The main authors, and a text in their colours.

import { byId, count, day, editorOf, element, fragment } from "./dom.js";

const colours = 8;

/** The authors of the last text have the same colours in every revision. */
const coloursOf = (page) => new Map(page.blame.authors.slice(0, colours).map(({ editor }, rank) => [editor, `author-${rank}`]));

export function showAuthors(page) {
  const { authors } = page.blame;
  const [colour, main, rest] = [coloursOf(page), authors.slice(0, colours), authors.slice(colours)];
  const sum = (name) => rest.reduce((total, author) => total + author[name], 0);
  const row = (className, name, { words, share }) => element("li", { className, title: count(words, "word") },
    name, element("meter", { value: share, max: Math.max(main[0].share, sum("share")), ariaHidden: true }), element("span", {}, `${(100 * share).toFixed(1)}%`));
  const named = (author) => (author.editor ? element("a", { href: page.link("revisions", { editor: author.editor }) }, editorOf(author)) : editorOf(author));
  byId("authors").replaceChildren(...main.map((author) => row(colour.get(author.editor), named(author), author)));
  if (rest.length) byId("authors").append(row("", element("span", {}, count(rest.length, "other")), { words: sum("words"), share: sum("share") }));
}

export async function showText(page, { rev }, signal) {
  const { of, passages } = rev || !page.blame.of ? await page.read("blame", { rev }, signal) : page.blame;
  const version = `${page.mirror.head} ${of.revision}`;
  if (byId("text").dataset.version === version) return;
  const [colour, diff] = [coloursOf(page), page.link("diff")];
  byId("text-note").replaceChildren(`${rev ? "The" : "The last"} text, of revision ${of.revision} on ${day(of.time)}. Click a word for the edit that wrote it.`);
  byId("text").dataset.version = version;
  const link = (passage) => element("a", {
    className: colour.get(passage.editor) ?? "",
    href: `${diff}?to=${passage.revision}`,
    title: `${passage.editor || "(hidden)"}, ${day(passage.time)}${passage.uncertain ? ", or a hidden revision just before" : ""}`,
    draggable: false,
  }, passage.text);
  byId("text").replaceChildren(fragment(inBlocks(passages), (block) => element("div", {}, fragment(block, link))));
}

/** Groups passages into whole lines, which the browser lays out only when they come into view. */
function inBlocks(passages) {
  const blocks = [];
  for (const passage of passages) {
    const block = blocks.at(-1);
    if (!block || (block.length > 100 && block.at(-1).text.endsWith("\n"))) blocks.push([passage]);
    else block.push(passage);
  }
  return blocks;
}

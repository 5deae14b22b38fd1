// The paged list of revisions, where any two can be picked for a diff.

import { byId, count, day, editorOf, element, number } from "./dom.js";

const pageSize = 50;

/** The revisions that are ticked, on any page of the list. */
let picked = [];
let pickedIn;

const badge = (tone, text) => element("span", { className: `badge ${tone}` }, text);

/** Describes an edit, with a link to one of its views. */
export function describe(edit, page, view, query) {
  const time = `${day(edit.time)} ${edit.time.slice(11, 16)}`;
  const facts = edit.has_text ? `+${number(edit.words_added)} −${number(edit.words_removed)} words · ${count(edit.size, "byte")}` : "its text is hidden or missing";
  const badges = [
    edit.restores && badge("bad", "revert"),
    edit.reverted && badge("", "reverted"),
    edit.citations_added && badge("good", `+${count(edit.citations_added, "citation")}`),
    edit.citations_removed && badge("warn", `−${count(edit.citations_removed, "citation")}`),
  ];
  return [
    element("div", { className: "edit" },
      edit.has_text ? element("a", { href: page.link(view, query) }, time) : time, " ", editorOf(edit),
      element("span", { className: "hint" }, element("bdi", {}, edit.summary)),
      element("span", { className: "hint" }, `Revision ${edit.revision} · ${facts}${edit.minor ? " · minor" : ""}`)),
    element("span", { className: "badges" }, ...badges.filter(Boolean)),
  ];
}

function showPicks(page) {
  for (const box of byId("revisions").querySelectorAll("input")) box.checked = picked.some((edit) => String(edit.revision) === box.value);
  const [from, to] = picked.toSorted((a, b) => a.time.localeCompare(b.time) || a.revision - b.revision);
  byId("compare").disabled = !to;
  byId("compare").textContent = to ? "Compare these two" : `Tick ${from ? "one more" : "two"} to compare`;
  byId("compare").onclick = () => (location.hash = page.link("diff", { from: from.revision, to: to.revision }));
}

export async function showRevisions(page, query, signal) {
  const { revisions, total } = await page.read("revisions", { ...query, limit: pageSize }, signal);
  if (pickedIn !== page.mirror.id) [picked, pickedIn] = [[], page.mirror.id];
  const row = (edit) => {
    const onchange = ({ target }) => {
      picked = [...picked.filter((other) => other.revision !== edit.revision), ...(target.checked ? [edit] : [])].slice(-2);
      showPicks(page);
    };
    return element("li", {},
      element("input", { type: "checkbox", value: edit.revision, disabled: !edit.has_text, ariaLabel: `Compare revision ${edit.revision}`, onchange }),
      ...describe(edit, page, "diff", { to: edit.revision }));
  };
  byId("revisions").replaceChildren(...revisions.map(row));
  showPicks(page);

  const offset = Number(query.offset ?? 0);
  const filters = [query.editor && ` by ${query.editor}`, query.before && ` before ${day(query.before)}`].filter(Boolean).join("");
  byId("revisions-note").textContent = revisions.length ? `${number(offset + 1)} to ${number(offset + revisions.length)} of ${count(total, "revision")}${filters}` : `No revisions${filters}`;
  const pages = { newer: offset > 0 && Math.max(offset - pageSize, 0), older: offset + pageSize < total && offset + pageSize, oldest: offset + 2 * pageSize < total && total - pageSize };
  for (const [id, to] of Object.entries(pages)) Object.assign(byId(id), { hidden: to === false, href: page.link("revisions", { ...query, offset: to }) });
}

// The searchable list of mirrors.

import { call } from "./api.js";
import { ago, byId, count, element, setText } from "./dom.js";
import { hostOf, stateOf } from "./mirror.js";

const pageSize = 20;
let loading = new AbortController();

function row(mirror) {
  const { label, tone } = stateOf(mirror);
  const facts = [hostOf(mirror), mirror.commits && count(mirror.commits, "commit"), ago(mirror.updated_at)];
  return element("li", {},
    element("div", {},
      element("a", { href: `#/mirrors/${mirror.id}`, dir: "auto" }, mirror.title),
      element("span", { className: "hint" }, facts.filter(Boolean).join(" · "))),
    element("span", { className: `badge ${tone}` }, label));
}

export async function loadList(offset = 0) {
  loading.abort();
  const { signal } = (loading = new AbortController());
  const q = byId("search").value.trim();
  try {
    const { mirrors, more } = await call(`mirrors?${new URLSearchParams({ q, offset, limit: pageSize })}`, { signal });
    const rows = mirrors.map(row);
    byId("mirrors")[offset ? "append" : "replaceChildren"](...rows);
    if (offset) rows[0]?.querySelector("a").focus();
    byId("more").hidden = !more;
    const none = q ? `No mirror matches “${q}”. Paste the page’s address above to make one.` : "There are none yet. Yours will be the first.";
    setText("mirrors-note", offset + rows.length ? "" : none);
  } catch {
    if (!signal.aborted) setText("mirrors-note", "The list cannot be loaded just now.");
  }
}

let typing;
byId("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(loadList, 150);
});
byId("more").addEventListener("click", () => loadList(byId("mirrors").children.length));

// The rows that show works, citations and deltas.

import { ago, count, element } from "./dom.js";

const typeNames = { arxiv: "arXiv", bibcode: "Bibcode", doi: "DOI", handle: "Handle", isbn: "ISBN", pmc: "PMC", pmid: "PMID" };
const causes = { delete: "page deleted", restore: "page restored", move: "page moved" };

const day = (time) => new Date(time).toLocaleDateString("en", { dateStyle: "medium", timeZone: "UTC" });
const search = (text) => `#/citations/${encodeURIComponent(text)}`;
const badge = (text, tone) => element("span", { className: `badge ${tone}` }, text);
const facts = (...parts) => element("span", { className: "hint" }, ...parts.filter(Boolean).flatMap((part) => [part, " · "]).slice(0, -1));
const person = (name) => (name ? element("bdi", {}, name) : "");
const phrase = (...parts) => element("span", {}, ...parts);

function workRow({ type, id, url, work }, where, ...badges) {
  const name = `${typeNames[type]} ${id}`;
  const retraction = work?.retracted && work.notices.findLast((notice) => /^(retraction|withdrawal|removal)$/.test(notice.type));
  return element("li", {},
    element("div", {},
      element("a", { href: search(`${type}:${id}`), dir: "auto" }, work?.title || name),
      facts(work?.journal, work?.year && String(work.year), element("a", { href: url, rel: "noreferrer" }, work?.title ? name : new URL(url).host),
        retraction?.date && `retracted on ${day(retraction.date)}`),
      where),
    element("span", { className: "badges" }, ...badges, work?.retracted ? badge("Retracted", "warn") : ""));
}

const pageLink = ({ title, page_url }) => element("a", { href: search(page_url), dir: "auto" }, title);
const hostLink = ({ wiki, page_url }, revision) =>
  element("a", { href: revision ? `${page_url}&diff=${revision}` : page_url, rel: "noreferrer" }, wiki.split("/")[0]);

export const deltaRow = (d) => workRow(d,
  facts(pageLink(d), hostLink(d, d.cause === "edit" && d.revision), causes[d.cause], person(d.editor), ago(d.time)),
  d.action === "add" ? badge("Added", "good") : badge("Removed", "bad"));

export const citationRow = (c) => workRow(c, facts(pageLink(c), hostLink(c, c.cause === "edit" && c.revision),
  c.cause ? `since ${day(c.since)}` : `since ${day(c.since)} or earlier`, causes[c.cause], c.editor && phrase("by ", person(c.editor))));

export const favouriteRow = (f) => workRow(f, "", badge(count(f.pages, "page"), "busy"));

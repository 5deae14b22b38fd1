// The citations page: the live feed, the chart, the lists of works, and the search.

import { call, pause, stream } from "./api.js";
import { drawBars } from "./chart.js";
import { byId, number, setNotice, setText, showRows } from "./dom.js";
import { citationRow, deltaRow, favouriteRow } from "./works.js";

const refreshEvery = 5000;
const pageSize = 20;

const query = (route, parameters) => `${route}?${new URLSearchParams(parameters)}`;
const replaceRows = (id, items, make) => showRows(id, items, (item) => JSON.stringify(item) + Math.floor(Date.now() / 60_000), make);

async function showSummary(signal) {
  const period = document.querySelector("[name=period]:checked").value;
  const { series, most_added } = await call(query("citations/summary", { period }), { signal });
  const format = period === "month" ? { month: "short", day: "numeric", timeZone: "UTC" } : { weekday: "short", hour: "numeric", minute: "2-digit" };
  const when = (time) => new Date(time).toLocaleString("en", format);
  const total = (side) => number(series.reduce((sum, step) => sum + step[side], 0));
  drawBars(byId("chart"), series.map(({ time, added, removed }) => ({ up: added, down: removed, label: `${when(time)}: ${added} added, ${removed} removed` })));
  setText("added-total", `${total("added")} added`);
  setText("removed-total", `${total("removed")} removed`);
  setText("chart-start", when(series[0].time));
  replaceRows("most-added", most_added, favouriteRow);
}

/** Shows a list of citations, with a button for more. It returns what loads the list again. */
function citationList(id, filter, signal) {
  let pages = 1;
  const load = async () => {
    const lists = await Promise.all(Array.from({ length: pages }, (_, i) => call(query("citations", { ...filter, offset: i * pageSize, limit: pageSize }), { signal })));
    replaceRows(id, lists.flatMap((list) => list.citations), citationRow);
    byId(`${id}-more`).hidden = !lists.at(-1).more;
  };
  byId(`${id}-more`).onclick = () => (pages++, load());
  return load;
}

/** Shows the latest deltas, and adds new ones as they come. It returns what loads them again, with what Crossref has said since. */
function liveFeed(filter, signal) {
  const feedLength = filter.page || filter.identifier ? pageSize : 8;
  let shown = [];
  const show = (deltas) => {
    const byNumber = new Map(deltas.map((delta) => [delta.number, delta]));
    shown = [...byNumber.values()].sort((a, b) => b.number - a.number).slice(0, feedLength);
    if (byId("feed-pause").ariaPressed !== "true") replaceRows("feed", shown, deltaRow);
  };
  const load = async () => {
    const newest = shown[0]?.number ?? 0;
    const { deltas } = await call(query("citations/deltas", { ...filter, limit: feedLength }), { signal });
    show([...shown.filter((delta) => delta.number > newest), ...deltas]);
  };
  (async () => {
    for (; !signal.aborted; await pause(refreshEvery, signal)) {
      try {
        for await (const deltas of stream(query("citations/feed", filter), signal)) deltas.length ? show([...shown, ...deltas]) : await load();
      } catch {} // the next refresh says that the service is away
    }
  })();
  return load;
}

async function filterFor(text, signal) {
  try {
    await call(query("citations", { identifier: text, limit: 1 }), { signal });
    return { identifier: text };
  } catch (error) {
    if (error.status !== 400 || !text.includes("/")) throw error.status === 400 ? new Error("give an identifier such as 10.1038/nature14539 or pmid:26017442, or a page’s address") : error;
    return { page: text };
  }
}

/** Shows all citations, or those of the identifier or the page that is searched for. */
export async function showCitations(text, signal) {
  document.title = `${text || "Citations"} · wikiflow`;
  byId("find").value = text;
  for (const section of document.querySelectorAll(".overview")) section.hidden = Boolean(text);
  byId("cited-section").hidden = !text;
  for (const id of ["feed", "cited"]) byId(id).replaceChildren();
  const report = (error) => signal.aborted || setNotice("citations-error", error?.message);
  try {
    byId("untracked").hidden = (await call("service", { signal })).citations;
    const filter = text ? await filterFor(text, signal) : {};
    setText("cited-title", filter.page ? "What the page cites" : "Pages that cite it");
    const loads = [liveFeed(filter, signal), ...(text ? [citationList("cited", filter, signal)] : [citationList("retracted", { retracted: true }, signal), () => showSummary(signal)])];
    byId("periods").onchange = () => showSummary(signal).catch(report);
    for (let first = true; !signal.aborted; first = false) {
      if (first || !document.hidden) await Promise.all(loads.map((load) => load())).then(() => report(), report);
      await pause(refreshEvery, signal);
    }
  } catch (error) {
    report(error);
  }
}

byId("find-form").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = `#/citations/${encodeURIComponent(byId("find").value.trim())}`;
});
byId("feed-pause").addEventListener("click", ({ target }) => (target.ariaPressed = target.ariaPressed !== "true"));

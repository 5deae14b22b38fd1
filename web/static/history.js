// A mirror's history: the overview, and which of its views the address shows.

import { call, pause } from "./api.js";
import { showAuthors, showText } from "./authors.js";
import { showDiff } from "./diff.js";
import { byId, count, number, setNotice, setText } from "./dom.js";
import { showRevisions } from "./revisions.js";
import { drawTimeline } from "./timeline.js";

const views = { text: showText, revisions: showRevisions, diff: showDiff };

/** The mirror whose overview is shown, and the view that the address asks for. */
let page;
let wanted = { view: "text", query: {} };
let viewing = new AbortController();

const withQuery = (path, query = {}) => `${path}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value))}`.replace(/\?$/, "");

function open(mirror) {
  return {
    mirror,
    link: (view, query) => withQuery(`#/mirrors/${mirror.id}/${view}`, query),
    /** Asks until the service has read the history, which the first visitor has to wait for. */
    async read(route, query, signal) {
      for (;;) {
        const reply = await call(withQuery(`mirrors/${encodeURIComponent(mirror.id)}/${route}`, query), { signal });
        byId("history-wait").hidden = !("done" in reply);
        if (!("done" in reply)) return reply;
        byId("history-progress").value = reply.done / reply.total;
        await pause(100, signal);
      }
    },
  };
}

function showFailure(error, signal) {
  if (signal.aborted) return;
  byId("history-wait").hidden = true;
  setNotice("history-error", error.message);
}

export function hideHistory() {
  page = undefined;
  viewing.abort();
  byId("history").hidden = byId("history-wait").hidden = true;
  setNotice("history-error", "");
}

export async function showHistory(mirror, signal) {
  if (page?.mirror.head === mirror.head) return;
  const opened = open(mirror);
  try {
    // A page whose texts are all hidden still has its revisions.
    const withoutText = (error) => (error.status === 404 ? { authors: [] } : Promise.reject(error));
    const [overview, blame] = await Promise.all([opened.read("history", {}, signal), opened.read("blame", {}, signal).catch(withoutText)]);
    page = { ...opened, blame };
    setText("history-title", `${count(overview.revisions, "revision")} by ${count(overview.editors, "editor")}`);
    setText("legend-reverts", `Reverts (${number(overview.reverts)})`);
    drawTimeline(overview, page);
    showAuthors(page);
    byId("history").hidden = false;
    await showView(wanted.view, wanted.query);
  } catch (error) {
    showFailure(error, signal);
  }
}

/** Shows a view now, or once the overview is there. */
export async function showView(view, query) {
  const asked = page && (view !== wanted.view || query !== wanted.query);
  wanted = { view: Object.hasOwn(views, view) ? view : "text", query };
  if (!page) return;
  viewing.abort();
  const { signal } = (viewing = new AbortController());
  setNotice("history-error", "");
  for (const tab of byId("tabs").children) {
    tab.href = page.link(tab.dataset.view);
    tab.ariaCurrent = tab.dataset.view === wanted.view ? "page" : null;
  }
  const shown = await views[wanted.view](page, query, signal).then(() => wanted.view, (error) => showFailure(error, signal));
  if (signal.aborted) return;
  for (const name of Object.keys(views)) byId(`${name}-view`).hidden = name !== shown;
  if (asked || wanted.view !== "text") {
    byId("views").focus({ preventScroll: true });
    byId(shown ? "views" : "history-error").scrollIntoView();
  }
}

// The card of one mirror, which follows its sync to the end.

import { call, pause } from "./api.js";
import { ago, byId, count, number, setLink, setNotice, setText } from "./dom.js";

const states = {
  queued: { label: "Queued", tone: "busy" },
  syncing: { label: "Syncing", tone: "busy" },
  current: { label: "Up to date", tone: "good" },
  failed: { label: "Failed", tone: "bad" },
  withdrawn: { label: "Withdrawn", tone: "warn" },
};

export const stateOf = (mirror) => (mirror.imported ? { label: "Imported", tone: "" } : states[mirror.state]);
export const hostOf = (mirror) => mirror.wiki.split("/")[0];
const isBusy = (mirror) => states[mirror.state].tone === "busy";

/** What is happening, which is announced, and the figures, which change too often for that. */
function describe(mirror) {
  const existence = mirror.exists ? "The repository exists and can be cloned." : "The repository does not exist yet.";
  switch (mirror.state) {
    case "queued":
      return [`${existence} Waiting for a turn.`, ""];
    case "syncing":
      if (mirror.detail) return [`${existence} Waiting.`, ""];
      if (mirror.total === 0) return [`${existence} Listing the history.`, mirror.done ? `${count(mirror.done, "revision")} so far.` : ""];
      if (mirror.done === mirror.total) return [`${existence} Finishing.`, ""];
      return [`${existence} Fetching revisions.`, `${number(mirror.done)} of ${number(mirror.total)}.`];
    case "current":
      if (!mirror.exists) return ["This mirror is not public. Submit its page to bring it up to date.", ""];
      if (mirror.imported) return [existence, `${count(mirror.commits, "commit")}.`];
      return ["The repository is up to date.", `${count(mirror.commits, "commit")}, checked ${ago(mirror.updated_at)}.`];
    case "failed":
      return [`The sync has stopped. ${mirror.exists ? "What was stored is kept." : ""}`, ""];
    default:
      return ["The repository is closed.", ""];
  }
}

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`);

function render(mirror) {
  const { label, tone } = stateOf(mirror);
  document.title = `${mirror.title} · ${label} · wikiflow`;
  byId("mirror").hidden = false;
  byId("mirror").dataset.state = mirror.state;
  setText("mirror-title", mirror.title);
  setText("mirror-state", label);
  byId("mirror-state").className = `badge ${tone}`;
  setLink("mirror-page", hostOf(mirror), mirror.page_url);

  const bar = byId("mirror-progress");
  bar.hidden = !isBusy(mirror);
  if (mirror.total > 0) bar.value = mirror.done / mirror.total;
  else bar.removeAttribute("value");
  const [status, figures] = describe(mirror);
  setText("mirror-status", status);
  setText("mirror-count", figures);
  setNotice("mirror-detail", mirror.detail);
  byId("mirror-detail").className = `notice ${mirror.state === "failed" ? "bad" : "warn"}`;
  byId("mirror-retry").hidden = mirror.state !== "failed";
  byId("mirror-retry").value = mirror.page_url;

  byId("mirror-addresses").hidden = !mirror.exists && !isBusy(mirror);
  const command = `git clone ${shellWord(mirror.clone_url)}`;
  if (byId("clone-command").value !== command) byId("clone-command").value = command;
  const hostedHere = mirror.repo_url.includes("#");
  setText("repo-label", hostedHere ? "Link to this mirror:" : mirror.exists ? "Browse it at" : "It will be at");
  setLink("repo-link", mirror.repo_url, hostedHere || mirror.exists ? mirror.repo_url : "");
}

/**
 * Shows a mirror until its sync ends or the signal aborts, and calls changed with each new state,
 * and with whether that is the first or the last. It throws if there is no such mirror.
 */
export async function follow(id, submitted, signal, changed) {
  setText("mirror-redirect", submitted?.redirected_from ? `(redirected from ${submitted.redirected_from})` : "");
  let state;
  for (let mirror = submitted, delay = 150; !signal.aborted; mirror = undefined, delay = Math.min(delay * 1.5, 1000)) {
    try {
      mirror ??= await call(`mirrors/${encodeURIComponent(id)}`, { signal });
      render(mirror);
      if (!state) byId("mirror-title").focus();
      if (state !== mirror.state) changed(mirror, !state || !isBusy(mirror));
      state = mirror.state;
      if (!isBusy(mirror)) return;
    } catch (error) {
      if (signal.aborted) return;
      if (!state || error.status === 404) throw error;
      setNotice("mirror-detail", "the service does not answer; this page keeps trying, and no work is lost");
    }
    await pause(document.hidden ? 5000 : delay, signal);
  }
}

byId("clone-command").addEventListener("focus", (event) => event.target.select());
byId("copy").addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(byId("clone-command").value);
  } catch {
    // Browsers have no clipboard API on plain HTTP.
    byId("clone-command").select();
    document.execCommand("copy");
    byId("copy").focus();
  }
  setText("copy", "Copied");
  setTimeout(() => setText("copy", "Copy"), 2000);
});

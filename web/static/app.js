// The form, and which view the address shows.

import { address, call } from "./api.js";
import { showCitations } from "./citations.js";
import { byId, element, setNotice, setText } from "./dom.js";
import { hideHistory, showHistory, showView } from "./history.js";
import { loadList } from "./list.js";
import { follow } from "./mirror.js";
import { operate } from "./operator.js";

let view = new AbortController();
let shownMirror;

function showError(message) {
  setNotice("submit-error", message);
  byId("address").setAttribute("aria-invalid", Boolean(message));
}

async function route(submitted) {
  const [, id, part, query] = location.hash.match(/^#\/mirrors\/([^/?]+)\/?([^?]*)(.*)/) ?? [];
  const stays = id && id === shownMirror && !submitted;
  if (!stays) hideHistory();
  showView(part, Object.fromEntries(new URLSearchParams(query)));
  if (stays) return;
  view.abort();
  const { signal } = (view = new AbortController());
  shownMirror = id;
  document.title = "wikiflow";
  showError("");
  byId("mirror").hidden = true;
  const [, section = "", rest = ""] = location.hash.match(/^#\/(operator|citations)\/?(.*)/) ?? [];
  for (const div of document.querySelectorAll("main > div")) div.hidden = div.id !== (section || "home");
  for (const link of document.querySelectorAll("nav a[href^='#']")) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  if (section === "operator") return operate(signal);
  if (section === "citations") return showCitations(new URLSearchParams(`=${rest.replace(/[+&]/g, encodeURIComponent)}`).get(""), signal);
  const changed = (mirror, worthReading) => {
    loadList();
    if (!mirror.commits) hideHistory();
    else if (worthReading) showHistory(mirror, signal);
  };
  try {
    if (id) return await follow(id, submitted, signal, changed);
  } catch (error) {
    byId("mirror").hidden = true;
    setNotice("submit-error", error.message);
  }
  loadList();
}

async function submit(url, noFollow) {
  const button = document.querySelector("#submit .primary");
  if (button.ariaDisabled === "true") return;
  showError("");
  try {
    if (!url.trim()) throw new Error("paste the address of a wiki page first");
    Object.assign(button, { ariaDisabled: true, textContent: "Looking…" });
    const mirror = await call("mirrors", { method: "POST", body: { url, no_follow: noFollow } });
    if (location.hash !== `#/mirrors/${mirror.id}`) history.pushState(null, "", `#/mirrors/${mirror.id}`);
    route(mirror);
  } catch (error) {
    showError(error.message);
    byId("address").focus();
  } finally {
    Object.assign(button, { ariaDisabled: false, textContent: "Mirror it" });
  }
}

function example(url) {
  const title = decodeURIComponent(url.split(/\/wiki\/|title=/).at(-1)).replaceAll("_", " ");
  return element("button", { type: "button", className: "link", onclick: () => submit((byId("address").value = url)) }, title);
}

async function describeService() {
  const { wikis, examples } = await call("service");
  if (wikis.length) setText("wikis", `Any public page of ${wikis.join(", ")}, Wikipedia or its sister projects.`);
  if (examples.length) byId("examples").append("Try ", ...examples.flatMap((url) => [example(url), ", "]).slice(0, -1), ".");
}

byId("api-link").href = address("openapi.yaml");
byId("submit").addEventListener("submit", (event) => {
  event.preventDefault();
  submit(byId("address").value);
});
byId("mirror-retry").addEventListener("click", (event) => submit(event.target.value, true));
addEventListener("hashchange", () => route());
route();
describeService().catch(() => {}); // the list says that the service is away

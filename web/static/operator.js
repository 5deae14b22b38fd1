// The operator's page: rules, parked events and sources.

import { call, hasToken, pause, setToken } from "./api.js";
import { ago, byId, count, duration, element, number, setNotice, setText, showRows } from "./dom.js";

const refreshEvery = 2000;
const shownBytes = 100_000;
const tones = { running: "good", paused: "warn", waiting: "bad", removed: "warn" };

const button = (label, onclick) => element("button", { type: "button", onclick }, label);

function panel(title, ...actions) {
  return element("li", {},
    element("div", { className: "heading" }, element("h3", {}, title), element("span", { className: "badge", hidden: true }), element("span", { className: "actions" }, ...actions)),
    element("dl", { className: "figures" }),
    element("p", { className: "notice", hidden: true }));
}

function fill(row, figures, notice, tone = "bad") {
  row.querySelector("dl").replaceChildren(
    ...Object.entries(figures).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value))));
  Object.assign(row.querySelector(".notice"), { hidden: !notice, textContent: notice ?? "", className: `notice ${tone}` });
}

async function act(route, body) {
  try {
    await call(route, { method: "POST", body });
    await refresh();
  } catch (error) {
    setNotice("operator-error", error.message);
  }
}

const rulePanel = (rule) => panel(rule.name, button("", (event) => act(`rules/${rule.name}/${event.target.value}`)));

function fillRule(row, rule) {
  Object.assign(row.querySelector(".badge"), { hidden: false, textContent: rule.state, className: `badge ${tones[rule.state]}` });
  const [value, textContent] = rule.state === "paused" ? ["resume", "Resume"] : ["pause", "Pause"];
  Object.assign(row.querySelector("button"), { value, textContent, ariaLabel: `${textContent} ${rule.name}`, hidden: rule.state === "removed" });
  fill(row, {
    Backlog: number(rule.backlog), Oldest: rule.backlog ? duration(rule.oldest_seconds) : "–", Rate: `${number(rule.rate)}/s`,
    Done: number(rule.done), Failures: number(rule.failures), Parked: number(rule.parked),
    ...Object.fromEntries(Object.entries(rule.outcomes ?? {}).map(([name, n]) => [name[0].toUpperCase() + name.slice(1).replace("_", " "), number(n)])),
  }, rule.state === "removed" ? "This rule is not in the configuration. Its events wait until it is again." : rule.detail);
}

function fillSource(row, source) {
  fill(row, {
    Received: number(source.received), Dropped: number(source.dropped), Invalid: number(source.invalid), Unmatched: number(source.unmatched),
    Heard: source.heard_at ? ago(source.heard_at) : "never",
  }, source.problem ?? (source.last_invalid && `Last invalid: ${source.last_invalid}`), source.problem ? "bad" : "warn");
}

function parkedPanel(parked) {
  const bytes = element("pre", { hidden: true, tabIndex: 0 });
  const settle = (verb) => act(`parked/${verb}`, { ids: [parked.id] }).then(() => byId("parked-title").focus());
  const show = async (event) => {
    bytes.hidden = !bytes.hidden;
    event.target.textContent = bytes.hidden ? "Show" : "Hide";
    const text = await call(`parked/${parked.id}`, { asText: true }).catch((error) => error.message);
    bytes.textContent = text.length > shownBytes ? `${text.slice(0, shownBytes)}\n… wikiflow parked show ${parked.id} prints all of it.` : text;
  };
  const row = panel(`${parked.id} · ${parked.topic}`, button("Show", show), button("Retry", () => settle("retry")),
    button("Drop", () => confirm(`Delete event ${parked.id} for good?`) && settle("drop")));
  row.append(bytes);
  return row;
}

const fillParked = (row, parked) => fill(row, { Rule: parked.rule, Attempts: number(parked.attempts), Parked: ago(parked.parked_at) }, parked.error);

async function refresh() {
  try {
    if (hasToken()) {
      const [{ rules, sources }, { parked, more }] = await Promise.all([call("status"), call("parked")]);
      showRows("rules", rules, (rule) => rule.name, rulePanel, fillRule);
      showRows("sources", sources, (source) => source.name, (source) => panel(source.name), fillSource);
      showRows("parked", parked, (event) => event.id, parkedPanel, fillParked);
      const total = rules.reduce((sum, rule) => sum + rule.parked, 0);
      setText("parked-note", more ? `These are the first ${parked.length} of ${count(total, "event")}. wikiflow parked list shows all.` : "");
      byId("retry-all").hidden = !parked.length;
      setNotice("operator-error", "");
    }
  } catch (error) {
    setNotice("operator-error", error.message);
  }
  byId("sign-in").hidden = hasToken();
  byId("operations").hidden = byId("sign-out").hidden = !hasToken();
}

/** Keeps the page current until the signal aborts. */
export async function operate(signal) {
  document.title = "Operator · wikiflow";
  await refresh();
  byId(hasToken() ? "operator-title" : "token").focus();
  while (!signal.aborted) {
    await pause(refreshEvery, signal);
    if (!signal.aborted && !document.hidden) await refresh();
  }
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value.trim());
  byId("token").value = "";
  refresh();
});
byId("sign-out").addEventListener("click", () => {
  setToken("");
  refresh();
});
byId("retry-all").addEventListener("click", () => act("parked/retry", { all: true }));

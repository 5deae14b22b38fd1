// The chart of a page's size, edits, reverts and citations over time.

import { shape } from "./chart.js";
import { byId, count, day, number, setText } from "./dom.js";

// The bands of the chart, from its top, in hundredths of its height.
const sizeBase = 50;
const citationsMiddle = 58;
const editsBase = 100;
const editsHeight = 33;

export function drawTimeline({ periods, unit }, page) {
  const highest = (name) => Math.max(...periods.map((period) => period[name]));
  const [size, edits] = [highest("size"), highest("edits")];
  const citations = Math.max(highest("citations_added"), highest("citations_removed"));
  const name = ({ start }) => day(start).slice(0, { year: 4, month: 7 }[unit]);
  const outline = periods.map((period, x) => `V${sizeBase - ((sizeBase - 2) * period.size) / (size || 1)}H${x + 1}`).join("");
  // Anything at all is tall enough to see.
  const scaled = (n, most, height) => n && Math.max((height * n) / most, 1);

  const column = (period, x) => {
    const bar = (tone, y, height) => shape("rect", { class: tone, x: x + 0.1, y, width: 0.8, height });
    const [all, reverts] = [scaled(period.edits, edits, editsHeight), scaled(period.reverts, edits, editsHeight)];
    const [added, removed] = [period.citations_added, period.citations_removed].map((n) => scaled(Math.sqrt(n), Math.sqrt(citations), 6));
    const facts = [count(period.size, "byte"), count(period.edits, "edit"), count(period.reverts, "revert"),
      `${count(period.citations_added, "citation")} added`, `${number(period.citations_removed)} removed`];
    return shape("a", { href: page.link("revisions", { before: period.end }), tabindex: -1 },
      shape("title", {}, `${name(period)}: ${facts.join(", ")}`),
      shape("rect", { class: "slot", x, y: 0, width: 1, height: editsBase }),
      bar("good", citationsMiddle - added, added), bar("warn", citationsMiddle, removed),
      bar("plain", editsBase - all, all), bar("bad", editsBase - reverts, reverts));
  };
  byId("timeline").setAttribute("viewBox", `0 0 ${periods.length} ${editsBase}`);
  byId("timeline").replaceChildren(...periods.map(column), shape("path", { d: `M0 ${sizeBase}${outline}V${sizeBase}Z` }));
  setText("timeline-start", name(periods[0]));
  setText("timeline-end", name(periods.at(-1)));
  setText("legend-size", `Size, up to ${size < 10000 ? count(size, "byte") : `${number(Math.round(size / 1000))} kB`}`);
  setText("legend-edits", `Edits, up to ${number(edits)} a ${unit}`);
}

// Charts, as SVG that stretches to its box. Their labels are HTML, so they keep their size.

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** Draws a bar up and a bar down for each item, on one scale. */
export function drawBars(svg, items) {
  const highest = (side) => Math.max(...items.map((item) => item[side]));
  const margin = Math.max(highest("up"), highest("down"), 1) / 12;
  const [top, bottom] = [highest("up") + margin, highest("down") + margin];
  svg.setAttribute("viewBox", `0 ${-top} ${items.length} ${top + bottom}`);
  svg.replaceChildren(
    ...items.map(({ up, down, label }, x) => shape("g", {}, shape("title", {}, label),
      shape("rect", { class: "slot", x, y: -top, width: 1, height: top + bottom }),
      shape("rect", { class: "good", x: x + 0.12, y: -up, width: 0.76, height: up }),
      shape("rect", { class: "bad", x: x + 0.12, y: 0, width: 0.76, height: down }))),
    shape("line", { x1: 0, x2: items.length, y1: 0, y2: 0 }));
}

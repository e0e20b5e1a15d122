"use strict";
// Rows are made only as they are shown, since a study may have 50,000 sources.
const FIRST_ROWS = 15;
const { columns, names, colours, middle } = JSON.parse(document.getElementById("source-data").textContent);
const table = document.getElementById("source-table");
const search = document.getElementById("search");
const more = document.getElementById("more");
const alphabet = new Intl.Collator("en", { numeric: true, sensitivity: "base" });

const sources = columns.name.map((_, rank) => {
  const source = Object.fromEntries(Object.entries(columns).map(([key, values]) => [key, values[rank]]));
  const anchor = source.anchor ? "anchor" : null;
  const bloc = source.bloc ? `bloc ${source.bloc}` : null;
  const note = [anchor, bloc, middle === null && source.camp ? null : source.reason].filter(Boolean).join("; ");
  const width = source.score_low === null ? null : source.score_high - source.score_low;
  const camp = source.camp && names[source.camp];
  const text = `${source.name} ${source.user_id ?? ""} ${note} ${camp ?? ""}`.toLowerCase();
  return { ...source, rank, note, width, camp, colour: colours[source.camp], text };
});
const reach = sources.reduce((most, source) => Math.max(most, Math.abs((source.score ?? middle) - middle)), 0) || 1;
let limit = FIRST_ROWS;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function signed(score) {
  return score === null ? "–" : (score < 0 ? "−" : "+") + Math.abs(score).toFixed(2);
}

function position(score) {
  return 50 + 50 * Math.max(-1, Math.min(1, (score - middle) / reach));
}

function scale(source) {
  if (source.score === null) return "";
  const [dot, interval] = [element("i", "dot"), element("i", "interval")];
  dot.style.left = `${position(source.score)}%`;
  interval.style.left = `${position(source.score_low ?? source.score)}%`;
  interval.style.right = `${100 - position(source.score_high ?? source.score)}%`;
  const drawn = element("span", "scale", interval, dot);
  drawn.style.color = source.colour;
  return drawn;
}

function camp(source) {
  if (source.camp === null) return ["–"];
  const swatch = element("i", "swatch");
  swatch.style.background = source.colour;
  const chance = source.confidence > 0.99 ? "over 99%" : `${Math.round(100 * source.confidence)}%`;
  return [swatch, source.camp, source.anchor ? "" : element("small", "", chance)];
}

function row(source) {
  const interval = source.width === null || source.anchor ? "–" : `${signed(source.score_low)}, ${signed(source.score_high)}`;
  const scores = [element("td", "figure", signed(source.score)), element("td", "figure", interval), element("td", "desk", scale(source))];
  return element(
    "tr",
    "",
    element("td", "", element("bdi", "", source.name), source.note ? element("small", "", source.note) : ""),
    element("td", "", ...camp(source)),
    ...(middle === null ? [] : scores),
    element("td", "figure desk", source.retweets?.toLocaleString("en") ?? "–"),
    element("td", middle === null ? "figure" : "figure desk", source.retweeters?.toLocaleString("en") ?? "–"),
  );
}

function show() {
  const wanted = search.value.trim().replace(/^@/, "").toLowerCase();
  const found = sources.filter((source) => source.text.includes(wanted));
  table.tBodies[0].replaceChildren(...found.slice(0, limit).map(row));
  more.hidden = found.length <= limit;
  const [visible, all] = [Math.min(limit, found.length), found.length].map((count) => count.toLocaleString("en"));
  document.getElementById("found").textContent = found.length ? `${visible} of ${all}` : "No source matches";
}

function sortBy(header) {
  const key = header.dataset.key;
  const before = header.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : !key.startsWith("retweet");
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const compare = ["name", "camp"].includes(key) ? alphabet.compare : (one, other) => one - other;
  // What has no value stays last in either direction.
  sources.sort(
    (one, other) =>
      (one[key] === null) - (other[key] === null) ||
      (ascending ? 1 : -1) * compare(one[key], other[key]) ||
      one.rank - other.rank,
  );
  show();
}

for (const header of table.querySelectorAll("[data-key]")) header.addEventListener("click", () => sortBy(header));
search.addEventListener("input", () => {
  limit = FIRST_ROWS;
  show();
});
more.addEventListener("click", () => {
  limit = Math.min(limit * 4, limit + 2000);
  show();
});
show();

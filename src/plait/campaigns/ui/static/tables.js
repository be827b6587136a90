// Sorting, showing all rows, and fitting a table to its place. Each row is a `tbody`.

import { el } from "../shared/dom.js";

const words = new Intl.Collator(undefined, { numeric: true });
/** What the user chose for each table that has an id, which outlasts a redraw. */
const remembered = new Map();
const views = new WeakMap();

function valueOf(body, column) {
  const cell = body.rows[0].cells[column];
  const { value, currency } = cell.dataset;
  if (cell.classList.contains("number")) return value ? { number: Number(value), currency } : null;
  return cell.textContent.trim() || null;
}

/** Unknown figures come last in both directions, and amounts are ranked only within their currency. */
function compare(a, b, sign) {
  if (a === null || b === null) return (a === null) - (b === null);
  if (typeof a === "string") return sign * words.compare(a, b);
  return words.compare(a.currency, b.currency) || sign * (a.number - b.number);
}

function arrange(table) {
  const { choice, bodies, more } = views.get(table);
  const headers = [...table.tHead.rows[0].cells];
  const column = headers.findIndex((header) => header.textContent === choice.by);
  const sorted = [...bodies];
  if (column >= 0) sorted.sort((a, b) => compare(valueOf(a, column), valueOf(b, column), choice.sign));
  for (const [index, header] of headers.entries()) {
    header.ariaSort = index !== column ? null : choice.sign > 0 ? "ascending" : "descending";
  }
  const shown = choice.all ? bodies.length : Number(table.dataset.first);
  for (const [index, body] of sorted.entries()) {
    body.hidden = index >= shown;
    if (column >= 0) table.append(body);
  }
  more.hidden = bodies.length <= shown;
  fit(table);
}

/** A table too wide for its place becomes one small card for each row, so that no figure is cut off. */
function fit(table) {
  table.classList.remove("stacked");
  table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth + 1);
}

const widths = new WeakMap();
const resized = new ResizeObserver((entries) => {
  for (const { target, contentRect } of entries) {
    if (!target.isConnected) resized.unobserve(target);
    if (widths.get(target) === contentRect.width) continue;
    widths.set(target, contentRect.width);
    requestAnimationFrame(() => fit(target.firstElementChild));
  }
});

function prepare(table) {
  const choice = remembered.get(table.id) ?? {};
  if (table.id) remembered.set(table.id, choice);
  const bodies = [...table.tBodies];
  const choose = (changes) => {
    Object.assign(choice, changes);
    arrange(table);
  };
  const more = el("button", { class: "link all", click: () => choose({ all: true }) }, `Show all ${bodies.length} rows`);
  table.parentElement.after(more);
  for (const [column, header] of [...table.tHead.rows[0].cells].entries()) {
    const by = header.textContent;
    for (const body of bodies) body.rows[0].cells[column].dataset.label = by;
    const firstSign = header.classList.contains("number") ? -1 : 1;
    const click = () => choose({ by, sign: choice.by === by ? -choice.sign : firstSign });
    if (bodies.length > 1 && by) header.replaceChildren(el("button", { type: "button", click }, by));
  }
  views.set(table, { choice, bodies, more });
  arrange(table);
  resized.observe(table.parentElement);
}

export function prepareTables(root) {
  for (const table of root.querySelectorAll("table[data-first]")) if (!views.has(table)) prepare(table);
}

// Adding a budget, and editing or removing one in its own row.

import { el } from "../shared/dom.js";
import { $, change, rendered, request } from "./page.js";

/** The open editors by their budget's key. They are moved into each redrawn page, with what was typed. */
const editors = new Map();

function termsOf(data) {
  const given = ["amount", "kind", "start", "end", "pacing"].filter((name) => data.get(name));
  return { ...Object.fromEntries(given.map((name) => [name, data.get(name)])), weekdays: data.getAll("weekdays") };
}

function place(form) {
  const row = $(`.actions[data-key="${form.dataset.key}"]`)?.closest("tr");
  if (row) row.after(el("tr", {}, el("td", { colspan: row.cells.length }, form)));
  else $("#stray-editors")?.append(form);
}

function close(form) {
  editors.delete(form.dataset.key);
  (form.closest("tr") ?? form).remove();
  $(`#edit-${form.dataset.key}`)?.focus();
}

export const actions = {
  async editBudget(button) {
    const { key } = button.parentElement.dataset;
    const html = await (await request("GET", `/budgets/${key}`)).text();
    if (!editors.has(key)) {
      editors.set(key, rendered(html).firstElementChild);
      place(editors.get(key));
    }
    editors.get(key).elements.amount.focus();
  },
  closeBudget: (button) => close(button.form),
  async removeBudget(button) {
    const { key, which } = button.parentElement.dataset;
    if (!confirm(`Remove the budget of ${which}? Its other flights stay.`)) return;
    const before = () => editors.has(key) && close(editors.get(key));
    await change("The budget is removed.", "DELETE", `/budgets/${key}`, { before });
  },
};

export const forms = {
  saveBudget(form) {
    const json = termsOf(new FormData(form));
    return change("The budget is saved.", "POST", `/budgets/${form.dataset.key}`, { json, before: () => close(form) });
  },
  addBudget(form) {
    const data = new FormData(form);
    const isShared = data.get("holder") === "shared";
    const holders = data.getAll(isShared ? "covers" : "holder").map((value) => JSON.parse(value));
    const json = { ...termsOf(data), holders, label: isShared ? data.get("label") : "" };
    // The campaign and the terms stay, since the next budget is often its next flight.
    const before = () => ($("#new-budget").elements.amount.value = "");
    return change("The budget is added.", "POST", "/budgets", { json, before });
  },
};

document.addEventListener("refreshed", () => editors.forEach(place));

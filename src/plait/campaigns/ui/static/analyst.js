// Connects the page's controls to what they do: `data-action` on buttons, `data-submit` on forms.

import * as chat from "./chat.js";
import * as imports from "./imports.js";
import { $, NO_FILTERS, notify, refresh, refreshIfChanged, request, select, selection, showTab } from "./page.js";

const POLL_MS = 4000;
const TYPING_MS = 600;

async function attempt(work) {
  try {
    await work();
  } catch (error) {
    notify(error.message, "bad");
  }
}

function show(changes) {
  notify("");
  select(changes);
  return refresh();
}

async function change(done, ...asked) {
  await request(...asked);
  await refresh();
  notify(done);
}

const actions = {
  ...chat.actions,
  ...imports.actions,
  openSample() {
    history.pushState(null, "", "#brief");
    return show({ ...NO_FILTERS, sample: "true" });
  },
  leaveSample: () => show({ ...NO_FILTERS, sample: "" }),
  resetFilters: () => show({ campaign: "", as_of: "" }),
  forget: ({ dataset }) => change("Forgotten.", "DELETE", `/learnings/${dataset.id}`),
  unsetBudget: ({ dataset: { name } }) =>
    confirm(`Forget the budgets and goals that were set by hand for ${name}?`) &&
    change("Unset. Those in reports apply again.", "DELETE", "/budgets", { query: { name } }),
};

const forms = {
  ...chat.forms,
  ...imports.forms,
  setBudget(form) {
    const json = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
    return change("The budget is set.", "POST", "/budgets", { json });
  },
};

document.addEventListener("click", ({ target }) => {
  const pressed = target.closest("[data-action]");
  if (pressed) attempt(() => actions[pressed.dataset.action](pressed));
  if (target.closest("nav a")) chat.uncover();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(() => forms[event.target.dataset.submit](event.target));
});

// Only a daily budget may be open-ended.
document.addEventListener("change", ({ target: { id, form, value } }) => {
  if (id === "budget-kind") form.elements.start.required = form.elements.end.required = value !== "daily";
});

let typing;
document.addEventListener("change", ({ target: { dataset, value, type, validity } }) => {
  if (!dataset.filter) return;
  clearTimeout(typing); // A date field reports a change at each digit.
  if (!validity.valid) return;
  const others = dataset.filter === "account" ? NO_FILTERS : { account: $("#account")?.value };
  const apply = () => show({ ...others, [dataset.filter]: value });
  typing = setTimeout(() => attempt(apply), type === "date" ? TYPING_MS : 0);
});

addEventListener("hashchange", () => {
  notify("");
  showTab();
  scrollTo(0, 0);
});
addEventListener("popstate", () => location.search.slice(1) !== String(selection) && location.reload());

async function poll() {
  const isInUse = $("#views").ariaBusy === "true" || $("#views form:focus-within, .upload.working");
  if (!document.hidden && !isInUse) await attempt(() => Promise.all([refreshIfChanged(), chat.catchUp()]));
  setTimeout(poll, POLL_MS);
}

imports.acceptFiles(attempt);
chat.start(attempt);
showTab();
await attempt(refresh);
setTimeout(poll, POLL_MS);

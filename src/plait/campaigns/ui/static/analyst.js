// Connects the page's controls to what they do: `data-action` on buttons, `data-submit` on forms.

import * as budgets from "./budgets.js";
import * as chat from "./chat.js";
import * as imports from "./imports.js";
import * as names from "./names.js";
import { $, NO_FILTERS, change, notify, refresh, refreshIfChanged, select, selection, showTab } from "./page.js";
import * as questions from "./questions.js";

const POLL_MS = 4000;
const TYPING_MS = 600;
const IN_USE_MS = 30_000;
/** The filters that lose their meaning when another is changed. */
const NARROWER = { client: { account: "", campaign: "" }, account: { campaign: "" } };

/** A failure is shown in `place`, if there is one, and otherwise at the top of the page. */
async function attempt(work, place) {
  try {
    await work();
  } catch (error) {
    if (place?.isConnected) place.textContent = error.message;
    else notify(error.message, "bad");
  }
}

function show(changes) {
  notify("");
  select(changes);
  return refresh();
}

function openBrief(changes) {
  history.pushState(null, "", "#brief");
  scrollTo(0, 0);
  return show(changes);
}

const actions = {
  ...budgets.actions,
  ...chat.actions,
  ...imports.actions,
  ...names.actions,
  closeDialog: (button) => button.closest("dialog").close(),
  openClient: (button) => {
    // A tab that is only waiting for a client stays open.
    const stays = button.closest("table") && location.hash !== "#portfolio";
    return (stays ? show : openBrief)({ ...NARROWER.client, client: button.dataset.client });
  },
  openSample: () => openBrief({ ...NO_FILTERS, sample: "true" }),
  leaveSample: () => show({ ...NO_FILTERS, sample: "" }),
  resetFilters: () => show({ account: "", campaign: "", as_of: "" }),
  forget: ({ dataset }) => change("Forgotten.", "DELETE", `/learnings/${dataset.id}`),
};

const forms = { ...budgets.forms, ...chat.forms, ...imports.forms, ...names.forms, ...questions.forms };

document.addEventListener("click", ({ target }) => {
  const pressed = target.closest("[data-action]");
  if (pressed) attempt(() => actions[pressed.dataset.action](pressed));
  if (target.closest("nav a")) chat.uncover();
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const failure = $(".failure", event.target);
  failure?.replaceChildren();
  attempt(() => forms[event.target.dataset.submit](event.target), failure);
});

let typing;
document.addEventListener("change", ({ target: { dataset, value, type, validity } }) => {
  if (!dataset.filter) return;
  clearTimeout(typing); // A date field reports a change at each digit.
  if (!validity.valid) return;
  const apply = () => attempt(() => show({ ...NARROWER[dataset.filter], [dataset.filter]: value }));
  if (type === "date") typing = setTimeout(apply, TYPING_MS);
  else apply();
});

addEventListener("hashchange", () => {
  notify("");
  showTab();
  scrollTo(0, 0);
});
addEventListener("popstate", () => location.search.slice(1) !== String(selection) && location.reload());

let lastUse = 0;
for (const type of ["focusin", "keydown"]) document.addEventListener(type, () => (lastUse = Date.now()));

async function poll() {
  // A redraw keeps what was typed, but would close an open list or drop half a date.
  const isTyping = $("#views :is(input, select):focus:not([data-filter])") && Date.now() - lastUse < IN_USE_MS;
  const isInUse = isTyping || $("#views").ariaBusy === "true" || $(".upload.working");
  if (!document.hidden && !isInUse) await attempt(() => Promise.all([refreshIfChanged(), chat.catchUp()]));
  setTimeout(poll, POLL_MS);
}

imports.acceptFiles(attempt);
chat.start(attempt);
showTab();
await attempt(refresh);
setTimeout(poll, POLL_MS);

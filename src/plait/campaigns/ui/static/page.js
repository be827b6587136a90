// What every part of the page shares: the filters, requests, notices and the views.

import { el } from "../shared/dom.js";
import { prepareTables } from "./tables.js";

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Only for what the server's templates have rendered, and so escaped. */
export const rendered = (html) => Object.assign(el("template"), { innerHTML: html }).content;

/** The filters live in the address, so that a reload or a bookmark keeps them. */
export const selection = new URLSearchParams(location.search);

export const OFFLINE = "The analyst is not answering. It may have been stopped; this page reconnects by itself.";

export const withSelection = (path, more = {}) =>
  `${path}?${new URLSearchParams({ ...Object.fromEntries(selection), ...more })}`;

export async function request(method, path, { query, json, body } = {}) {
  const options = { method, body: json ? JSON.stringify(json) : body };
  const response = await fetch(withSelection(path, query), options).catch(() => {
    throw new Error(OFFLINE);
  });
  if (response.ok) return response;
  const { detail, ...more } = await response.json();
  throw Object.assign(new Error(detail), more);
}

export function notify(text, tone = "accent") {
  Object.assign($("#notice"), { textContent: text, className: tone });
}

export function showTab() {
  const links = $$("nav a");
  const current = links.find((link) => link.hash === location.hash) ?? $('nav a[href="#brief"]');
  for (const link of links) link.ariaCurrent = link === current ? "page" : null;
  for (const part of $$("[data-tab]")) part.hidden = !part.dataset.tab.includes(current.hash.slice(1));
}

/** Takes everything from the tree of `twin` but `kept`: a new date field would forget which part was being typed. */
function replaceAround(kept, twin, root) {
  for (; kept !== root; kept = kept.parentNode, twin = twin.parentNode) {
    const siblings = [...twin.parentNode.childNodes];
    for (const old of [...kept.parentNode.childNodes]) if (old !== kept) old.remove();
    kept.before(...siblings.slice(0, siblings.indexOf(twin)));
    kept.after(...siblings.slice(siblings.indexOf(twin) + 1));
  }
}

/** Notes what is typed into forms and which sections are open, and returns the function that puts that back. */
function keepInput(views) {
  const isTick = (field) => field.type === "checkbox";
  const fieldsOf = (id) => $$(":is(input, select)[name]", document.getElementById(id) ?? el("form"));
  const open = $$("details[id]", views).map(({ id, open }) => ({ id, open }));
  const forms = $$("form[id][data-edited]", views).map(({ id }) => ({ id, data: new FormData($(`#${id}`)) }));
  return () => {
    for (const each of open) document.getElementById(each.id)?.toggleAttribute("open", each.open);
    for (const { id, data } of forms) {
      const values = Object.fromEntries([...data.keys()].map((name) => [name, data.getAll(name)]));
      for (const field of fieldsOf(id)) {
        // A list that has lost the chosen option is left with none, and never moves on to another.
        if (isTick(field)) field.checked = values[field.name]?.includes(field.value);
        else field.value = values[field.name]?.shift() ?? "";
        field.form.dataset.edited = "";
      }
    }
  };
}

document.addEventListener("input", ({ target }) => target.form?.toggleAttribute("data-edited", true));
document.addEventListener("reset", ({ target }) => target.removeAttribute("data-edited"));

let latest = 0;

export async function refresh() {
  const views = $("#views");
  const mine = ++latest;
  views.ariaBusy = "true";
  try {
    const html = await (await request("GET", "/views")).text();
    if (mine !== latest) return;
    const focused = views.contains(document.activeElement) && document.activeElement;
    const formId = focused.form?.id;
    const restoreInput = keepInput(views);
    const fresh = rendered(html);
    const twin = focused.type === "date" && fresh.getElementById(focused.id);
    if (twin) replaceAround(focused, twin, views);
    else views.replaceChildren(fresh);
    restoreInput();
    showTab();
    prepareTables(views);
    document.dispatchEvent(new Event("refreshed"));
    for (const link of $$("[data-download]")) link.href = withSelection(link.pathname);
    const alerts = Number($("[data-alerts]").dataset.alerts);
    $("#alert-count").textContent = alerts || "";
    if (!focused) return;
    const heading = $$("h1", views).find((each) => each.offsetParent);
    heading.tabIndex = -1;
    const sameField = formId && focused.name && $(`#${formId} [name="${focused.name}"]`);
    const next = focused.isConnected ? focused : document.getElementById(focused.id) || sameField || heading;
    next.focus({ preventScroll: true });
  } finally {
    if (mine === latest) views.ariaBusy = "false";
  }
}

/** Sends a change and shows its effect. `before` runs once it has succeeded, before the page is redrawn. */
export async function change(done, method, path, { before, ...options } = {}) {
  await request(method, path, options);
  before?.();
  await refresh();
  notify(done);
}

/** Changes the filters; an empty value clears one. */
export function select(changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value) selection.set(name, value);
    else selection.delete(name);
  }
  history.replaceState(null, "", `${selection.size ? `?${selection}` : location.pathname}${location.hash}`);
  document.dispatchEvent(new Event("selected"));
}

export const NO_FILTERS = { client: "", account: "", campaign: "", as_of: "" };

/** Picks up what the chat, another tab or the command line has changed. */
export async function refreshIfChanged() {
  const revision = await (await request("GET", "/revision")).json();
  if ($("#notice").textContent === OFFLINE) notify("");
  if (revision !== $("[data-revision]")?.dataset.revision) await refresh();
}

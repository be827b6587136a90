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
  const { detail, html } = await response.json();
  throw Object.assign(new Error(detail), { html });
}

export function notify(text, tone = "accent") {
  Object.assign($("#notice"), { textContent: text, className: tone });
}

export function showTab() {
  const links = $$("nav a");
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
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

let latest = 0;

export async function refresh() {
  const views = $("#views");
  const mine = ++latest;
  views.ariaBusy = "true";
  try {
    const html = await (await request("GET", "/views")).text();
    if (mine !== latest) return;
    const focused = views.contains(document.activeElement) && document.activeElement;
    const fresh = rendered(html);
    const twin = focused.type === "date" && fresh.getElementById(focused.id);
    if (twin) replaceAround(focused, twin, views);
    else views.replaceChildren(fresh);
    showTab();
    prepareTables(views);
    document.dispatchEvent(new Event("refreshed"));
    for (const link of $$("[data-download]")) link.href = withSelection(link.pathname);
    const heading = $$("h1", views).find((each) => each.offsetParent);
    heading.tabIndex = -1;
    if (focused) (document.getElementById(focused.id) ?? heading).focus({ preventScroll: true });
  } finally {
    if (mine === latest) views.ariaBusy = "false";
  }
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

export const NO_FILTERS = { account: "", campaign: "", as_of: "" };

/** Picks up what the chat, another tab or the command line has changed. */
export async function refreshIfChanged() {
  const revision = await (await request("GET", "/revision")).json();
  if ($("#notice").textContent === OFFLINE) notify("");
  if (revision !== $("[data-revision]")?.dataset.revision) await refresh();
}

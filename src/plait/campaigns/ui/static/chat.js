// The chat. The server keeps the conversations; this tab remembers only which one is open for each client.

import { el } from "../shared/dom.js";
import { $, $$, refreshIfChanged, rendered, request, selection } from "./page.js";
import { prepareTables } from "./tables.js";

const RETRY_MS = 2000;
const docked = matchMedia("(min-width: 1100px)");
let key, conversation;
let latestRequest = Promise.resolve();

/** One request at a time, so that the server receives questions in the order of asking. */
const inOrder = (work) => (latestRequest = latestRequest.catch(() => {}).then(work));
const keyOfSelection = () => `conversation ${selection.has("sample")} ${selection.get("client") ?? ""}`;
const isWaiting = (turn) => $(".answer", turn).ariaBusy === "true";
const html = async (...asked) => rendered(await (await request(...asked)).text());

export function showChat(open) {
  $("#chat").hidden = !open;
  $("#chat-toggle").ariaExpanded = String(open);
  if (open) revealLatest();
}

/** On a narrow screen the chat covers the page. */
export const uncover = () => docked.matches || showChat(false);

function showHistory(open) {
  $("#history").hidden = !open;
  $("#thread").hidden = open;
  $("#history-toggle").ariaExpanded = String(open);
}

function revealLatest() {
  const latest = $("#turns").lastElementChild;
  $("#starters").hidden = Boolean(latest);
  // A number means something only as a reply to the latest question.
  for (const option of $$("#turns > :not(:last-child) .options button")) option.disabled = true;
  prepareTables($("#turns"));
  if (latest) $("#thread").scrollTop = latest.offsetTop - 12;
}

function put(fresh, turn) {
  const twin = fresh.firstElementChild;
  turn.replaceWith(twin);
  revealLatest();
  return twin;
}

/** Redraws a turn until it is answered, or is no longer on the page. */
async function follow(turn, id) {
  while (turn.isConnected && isWaiting(turn)) {
    try {
      const fresh = await html("GET", `/conversations/${id}/turns/${turn.dataset.turn}`);
      if (turn.isConnected && !fresh.firstElementChild.isEqualNode(turn)) turn = put(fresh, turn);
    } catch (error) {
      $(".answer", turn).replaceChildren(el("p", { class: "failure" }, error.message));
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
  await refreshIfChanged();
}

/** Fetches the conversation if it has turns that this page lacks, as after a reload or from another tab. */
export const catchUp = () =>
  inOrder(async () => {
    const id = conversation;
    const query = { shown: $$(".turn[data-turn]").length };
    const response = await request("GET", `/conversations/${id}`, { query });
    const turns = rendered(await response.text());
    if (id !== conversation) return;
    if (response.status === 204) return void ($("#starters").hidden = $("#turns").childElementCount > 0);
    for (const shown of $$(".turn[data-turn]")) shown.remove();
    $("#turns").prepend(turns);
    revealLatest();
    for (const turn of $$(".turn[data-turn]").filter(isWaiting)) follow(turn, id).catch(() => {});
  });

function open(id) {
  key = keyOfSelection();
  conversation = id ?? sessionStorage.getItem(key) ?? crypto.randomUUID();
  sessionStorage.setItem(key, conversation);
  $("#turns").replaceChildren();
  showHistory(false);
  return catchUp();
}

async function ask(question) {
  const [id, query] = [conversation, Object.fromEntries(selection)];
  const answer = el("div", { class: "answer", "aria-busy": "true" }, el("ol", { class: "steps working" }));
  const turn = el("div", { class: "turn" }, el("p", { class: "question" }, question), answer);
  $("#turns").append(turn);
  showHistory(false);
  showChat(true);
  $("#question").focus();
  const send = () => html("POST", `/conversations/${id}/turns`, { query, json: { text: question } });
  let fresh;
  try {
    fresh = await inOrder(send);
  } catch (error) {
    const again = el("button", { class: "link", "data-action": "ask", "data-question": question }, "Ask again");
    answer.replaceChildren(el("p", { class: "failure" }, error.message), again);
    answer.ariaBusy = "false";
    return;
  }
  if (turn.isConnected) await follow(put(fresh, turn), id);
}

async function listConversations() {
  $("#history").replaceChildren(await html("GET", "/conversations"));
}

export const actions = {
  ask: (button) => ask(button.dataset.question),
  openChat() {
    showChat(true);
    $("#question").focus();
  },
  toggleChat() {
    showChat($("#chat").hidden);
    $("#question").focus();
  },
  widenChat(button) {
    button.ariaPressed = String($("#chat").classList.toggle("wide"));
  },
  newChat() {
    $("#question").focus();
    return open(crypto.randomUUID());
  },
  async toggleHistory() {
    if ($("#history").hidden) await listConversations();
    showHistory($("#history").hidden);
  },
  openConversation(button) {
    $("#question").focus();
    return open(button.closest("li").dataset.id);
  },
  async deleteConversation(button) {
    const { id } = button.closest("li").dataset;
    if (!confirm("Delete this conversation? What you asked the analyst to remember stays.")) return;
    await request("DELETE", `/conversations/${id}`);
    if (id === conversation) await open(crypto.randomUUID());
    await listConversations();
    showHistory(true);
  },
};

export const forms = {
  ask(form) {
    const question = $("#question").value.trim();
    form.reset();
    return question && ask(question);
  },
};

export function start(attempt) {
  document.addEventListener("selected", () => key !== keyOfSelection() && attempt(open));
  document.addEventListener("refreshed", () => ($("#chat-scope").textContent = $("[data-scope]").dataset.scope));
  docked.addEventListener("change", uncover);
  $("#chat").addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    showChat(false);
    $("#chat-toggle").focus();
  });
  showChat(docked.matches);
  attempt(open);
}

// The threads of one graph, the latest first, and the search through them.
import { $, el, show } from "../dom.js";
import { addressOf } from "./address.js";
import { post } from "./api.js";
import { remembered } from "./drafts.js";
import { badge, guarded, moment } from "./widgets.js";

const PAGE = 25, BATCH = 100, TYPING_MS = 200;

export class ThreadList {
  #graph = null;
  #open = null;
  #limit = PAGE;
  #turn = 0; // a listing that has been overtaken stops, and draws nothing
  #digests = new Map(); // by thread, time of change and words
  #words = remembered($("search"), "search");

  constructor() {
    const search = () => {
      this.#limit = PAGE;
      guarded($("problem"), () => this.refresh())();
    };
    let timer;
    $("search").addEventListener("input", () => {
      clearTimeout(timer);
      timer = setTimeout(search, TYPING_MS);
    });
    $("status-filter").onchange = search;
    $("more-threads").onclick = guarded($("problem"), () => {
      this.#limit += PAGE;
      return this.refresh();
    });
  }

  turnTo(graph, thread) {
    if (graph !== this.#graph) this.#limit = PAGE;
    this.#graph = graph;
    this.#open = thread;
    return this.refresh();
  }

  /** A search may read every thread, so it is not repeated until the words or the open thread change. */
  async poll() {
    if (!this.#words.value.trim()) await this.refresh();
  }

  async refresh() {
    const turn = ++this.#turn, words = this.#words.value.trim(), status = $("status-filter").value || null;
    const size = words ? BATCH : Math.min(this.#limit + 1, BATCH), rows = [];
    const wanted = { metadata: { graph_id: this.#graph }, status, sort_by: "updated_at", select: ["thread_id", "status", "updated_at", "metadata"] };
    for (let offset = 0, isOver = false; !isOver; offset += size) {
      const threads = await this.#digested(await post("threads/search", { ...wanted, limit: size, offset }), words);
      if (turn !== this.#turn) return;
      rows.push(...threads.filter((thread) => !words || thread.excerpt || labelsOf(thread).includes(words.toLowerCase())));
      isOver = threads.length < size || rows.length > this.#limit;
      if (isOver || words) this.#draw(rows, isOver ? words || status : null, isOver);
    }
  }

  async #digested(threads, words) {
    const keyOf = (thread) => JSON.stringify([thread.thread_id, thread.updated_at, words]);
    const unknown = threads.filter((thread) => !this.#digests.has(keyOf(thread)));
    const digests = unknown.length ? await post("inspector/threads/digests", { ids: unknown.map((thread) => thread.thread_id), words }) : [];
    digests.forEach((digest, place) => {
      // A run that has only just been accepted has not stored its input yet.
      if (digest.title || unknown[place].status !== "busy") this.#digests.set(keyOf(unknown[place]), digest);
    });
    return threads.map((thread) => ({ ...thread, ...this.#digests.get(keyOf(thread)) }));
  }

  #draw(rows, filter, isOver) {
    $("more-threads").hidden = rows.length <= this.#limit;
    $("no-threads").textContent = !isOver ? "Searching…" : rows.length ? "" : filter ? "No thread matches." : "No threads yet.";
    const shown = rows.slice(0, this.#limit);
    show($("threads"), [shown, this.#open], () => shown.map(({ thread_id: thread, status, updated_at: updated, title, excerpt }) => el("li", {},
      el("a", { href: addressOf({ graph: this.#graph, thread }), "aria-current": thread === this.#open && "page", "data-key": thread },
        el("span", { class: "title" }, title || thread),
        excerpt && excerpt !== title && el("span", { class: "title muted small" }, excerpt),
        el("span", { class: "row muted" }, moment(updated), status !== "idle" && badge(status))))));
  }
}

function labelsOf({ thread_id: thread, title, metadata: { graph_id: _, assistant_id: __, ...metadata } }) {
  return [thread, title ?? "", ...Object.values(metadata).map((value) => JSON.stringify(value))].join("\n").toLowerCase();
}

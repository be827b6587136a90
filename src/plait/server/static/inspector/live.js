// Replies as their tokens arrive. Each gives way to its step once the timeline has that.
import { el } from "../dom.js";
import { partsOf } from "./messages.js";

export class LiveReplies {
  #replies = new Map(); // by message id

  constructor(element) {
    this.element = element;
  }

  /** Returns whether this is the start of a reply. */
  add(message, { langgraph_checkpoint_ns: place = "", langgraph_node: node }, namespace) {
    if (!["ai", "AIMessageChunk"].includes(message.type)) return false;
    const calls = (message.tool_call_chunks ?? []).map(({ name, args }) => ({ kind: "call", text: `${name ? `\n${name} ` : ""}${args ?? ""}` }));
    const parts = [...partsOf(message).filter(({ kind }) => ["text", "reasoning"].includes(kind)), ...calls].filter(({ text }) => text);
    if (!parts.length) return false;
    const isNew = !this.#replies.has(message.id);
    if (isNew) {
      const names = place.split("|").filter((part) => !/^\d+$/.test(part)).map((part) => part.split(":")[0]);
      const card = el("div", { class: "card" }, el("p", { class: "author" }, names.join(" › ") || node));
      this.#replies.set(message.id, { card, node, namespace, task: place.split(":").at(-1), isOver: false });
      this.element.append(card);
    }
    const { card } = this.#replies.get(message.id);
    for (const { kind, text } of parts) {
      if (card.lastChild.dataset.kind === kind) card.lastChild.append(text);
      else card.append(el("p", { class: `text ${kind}`, "data-kind": kind }, text.trimStart()));
    }
    return isNew;
  }

  /** A task of this node has finished. It may be another than the one that is still writing a reply. */
  nodeFinished(node, namespace) {
    for (const reply of this.#replies.values()) {
      const isInside = reply.namespace.startsWith(`${namespace}${namespace && "|"}${node}:`);
      if (isInside || (reply.node === node && reply.namespace === namespace)) reply.isOver = true;
    }
  }

  /** `unfinished` has the ids of the tasks that the timeline still shows at work. */
  dropFinished(unfinished) {
    for (const [id, { card, task, isOver }] of this.#replies) {
      if (!isOver || unfinished.has(task)) continue;
      card.remove();
      this.#replies.delete(id);
    }
  }

  clear() {
    this.#replies.clear();
    this.element.replaceChildren();
  }
}

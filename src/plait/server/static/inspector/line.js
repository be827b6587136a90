// The steps that have been fetched of one branch, or of one call to a subgraph. Steps never change, so only
// those that are new, or earlier than any so far, are asked for.
import { get, path } from "./api.js";
import { callsOf, isMessage, partsOf } from "./messages.js";

const PAGE = 100, LARGE_PAGE = 1000;

const signatureOf = (message) => JSON.stringify([message.id, message.content, message.tool_calls]);

export class Line {
  steps = [];
  pending = [];
  branches = [];
  tip = null;
  hasEarlier = false;
  isKnown = true;
  canFork = true;
  #firstWrites = new Map(); // by a message's signature, the lowest number of a step that wrote it
  #messages = new Map();
  #toolNames = new Map();
  #queue = Promise.resolve();

  /** `path` is that of the graph in the drawing. */
  constructor(thread, namespace = "", path = "") {
    Object.assign(this, { thread, namespace, path });
  }

  /** `end` is {tip} or {branch}, or empty for the newest branch. */
  moveTo(end) {
    return this.#inTurn(async () => {
      const last = this.steps.at(-1)?.id;
      const { page, tip, branches, can_fork: canFork } = await this.#fetch({ ...end, since: last, limit: PAGE });
      const goesOn = last && (page.steps.length ? page.steps[0].parent === last : tip === last);
      if (!goesOn) {
        this.#firstWrites.clear();
        Object.assign(this, { steps: [], hasEarlier: page.has_earlier });
      }
      Object.assign(this, { steps: [...this.steps, ...page.steps], pending: page.pending, isKnown: page.is_known, tip, branches, canFork });
      this.#learn(page.steps);
    });
  }

  loadEarlier({ toTheStart = false } = {}) {
    return this.#inTurn(async () => {
      while (this.hasEarlier) {
        const { page } = await this.#fetch({ tip: this.steps[0].parent, limit: toTheStart ? LARGE_PAGE : PAGE });
        Object.assign(this, { steps: [...page.steps, ...this.steps], hasEarlier: page.has_earlier });
        this.#learn(page.steps);
        if (!toTheStart) return;
      }
    });
  }

  stateAt(checkpoint) {
    return get(path`inspector/threads/${this.thread}/state`, { namespace: this.namespace, checkpoint });
  }

  /** What is known of the messages before the step with this number. */
  pastAt(number) {
    return {
      toolNames: this.#toolNames,
      isOld: (message) => this.#firstWrites.get(signatureOf(message)) < number,
      gist: (id) => this.#messages.has(id) ? partsOf(this.#messages.get(id)).find((part) => part.kind === "text")?.text.slice(0, 100) : undefined,
    };
  }

  #fetch(query) {
    return get(path`inspector/threads/${this.thread}/timeline`, { namespace: this.namespace, ...query });
  }

  /** Two fetches at once would each add their steps to the same list. */
  #inTurn(work) {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => {});
    return result;
  }

  #learn(steps) {
    for (const step of steps) {
      const written = step.tasks.flatMap((task) => task.writes).flatMap((write) => write.value);
      for (const message of written.filter((value) => isMessage(value) && value.id && value.type !== "remove")) {
        const signature = signatureOf(message);
        this.#firstWrites.set(signature, Math.min(step.number, this.#firstWrites.get(signature) ?? Infinity));
        this.#messages.set(message.id, message);
        for (const call of callsOf(message)) this.#toolNames.set(call.id, call.name);
      }
    }
  }
}

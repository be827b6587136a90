// What `plait dev` has noted of a thread's tasks: tracebacks and model calls. Any other server has none.
import { get, path } from "./api.js";

export class Notes {
  #byTask = new Map();
  #last = 0;

  constructor(thread, areKept) {
    Object.assign(this, { thread, areKept });
  }

  /** A note is made before its step is saved. So call this after fetching steps, and before drawing them. */
  async catchUp() {
    if (!this.areKept) return;
    for (const note of await get(path`dev/threads/${this.thread}/notes`, { after: this.#last })) {
      if (note.number <= this.#last) continue; // another call has overtaken this one
      this.#last = note.number;
      const key = `${note.checkpoint}/${note.task}`;
      this.#byTask.set(key, [...(this.#byTask.get(key) ?? []), note]);
    }
  }

  modelCalls(checkpoint, task) {
    return this.#of(checkpoint, task, "model_call");
  }

  /** With "" for the task, that of the run. */
  traceback(checkpoint, task) {
    return this.#of(checkpoint, task, "traceback").at(-1)?.summary;
  }

  detailOf({ number }) {
    return get(path`dev/threads/${this.thread}/model-call`, { number });
  }

  #of(checkpoint, task, kind) {
    return (this.#byTask.get(`${checkpoint}/${task}`) ?? []).filter((note) => note.kind === kind);
  }
}

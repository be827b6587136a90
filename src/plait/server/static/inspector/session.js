// One visit to one thread: keeping up with the server, and starting and following runs. It draws nothing.
//
// `listener` is {onChange, onToken, onNodeFinished, onStream}.
import { events, get, path, post } from "./api.js";
import { parse, same } from "./json.js";
import { Line } from "./line.js";
import { Notes } from "./notes.js";
import { openQuestions } from "./tasks.js";

const SETTLE_MS = 80; // events that come closer together than this share a refresh

// Saving each step before the next, even one that wrote nothing, is what lets the page say which node is running.
const WATCHED = { stream_mode: ["updates", "messages-tuple"], stream_subgraphs: true, durability: "sync", multitask_strategy: "reject" };

const isUnfinished = (run) => ["pending", "running"].includes(run?.status);

/** Null if there is no such thread, or it is someone else's. */
export async function findThread(thread) {
  const [found] = await post("threads/search", { ids: [thread], select: ["thread_id", "status", "updated_at", "metadata"] });
  return found ?? null;
}

export class ThreadChanged extends Error {}

let visits = 0;

export class Session {
  visit = ++visits;
  about = null; // the thread's status and time of change
  run = null; // the one under way, or else the latest
  error = null; // of that run
  stillAtWork = []; // the nodes whose threads have outlived a cancelled run
  isMissing = false;
  isStarting = false;
  #leaving = new AbortController();
  #refreshing = Promise.resolve();
  #timer = null;
  #followed = null;

  /** `thread` is null until the first run. `branch` is null to follow the newest. */
  constructor({ graph, thread, branch, isDev }, listener) {
    Object.assign(this, { graph, branch, isDev, listener });
    this.#adopt(thread);
  }

  #adopt(thread) {
    Object.assign(this, { thread, line: new Line(thread), notes: new Notes(thread, this.isDev) });
  }

  get isRunning() {
    return isUnfinished(this.run);
  }

  /** Whether the branch on show is the one that a run would carry on. */
  get isAtHead() {
    return this.line.branches.every((branch) => !branch.is_newest || branch.tip === this.line.tip);
  }

  /** The latest run, unless the branch on show is not the one that it left. */
  get lastRun() {
    const tip = this.line.steps.at(-1);
    return this.isAtHead && (!tip || Date.parse(tip.created_at) <= Date.parse(this.run?.updated_at)) ? this.run : null;
  }

  close() {
    this.#leaving.abort();
    clearTimeout(this.#timer);
  }

  /** Refreshes take turns, so that an older answer cannot replace a newer one. */
  refresh() {
    const result = this.#refreshing.then(() => this.#load());
    this.#refreshing = result.catch(() => {});
    return result;
  }

  async poll() {
    if (!this.thread) return;
    if (this.isRunning || this.stillAtWork.length || !same(await findThread(this.thread), this.about)) await this.refresh();
  }

  async #load() {
    const { thread } = this;
    const about = thread && (await findThread(thread));
    this.isMissing = Boolean(thread) && !about;
    if (about) {
      // The run is read before the steps, so the steps of a run that is seen to be over are all there.
      const runs = await get(path`threads/${thread}/runs`, { limit: 50 });
      const run = runs.findLast(isUnfinished) ?? runs[0] ?? null;
      const hasFailed = ["error", "timeout"].includes(run?.status);
      const known = this.run?.run_id === run?.run_id && this.error;
      const error = hasFailed ? known || (await get(path`threads/${thread}/runs/${run.run_id}/join`)).__error__ : null;
      const stillAtWork = run?.status === "interrupted" ? await get(path`inspector/threads/${thread}/at-work`) : [];
      await this.line.moveTo({ branch: this.branch });
      await this.notes.catchUp();
      Object.assign(this, { about, run, error, stillAtWork });
    } else {
      Object.assign(this, { about: null, run: null, error: null, stillAtWork: [] });
      this.#adopt(thread);
    }
    if (this.#leaving.signal.aborted) return;
    if (this.isRunning && this.#followed !== this.run.run_id) this.#follow(this.run.run_id);
    this.listener.onChange();
  }

  #refreshSoon() {
    const done = () => (this.#timer = null);
    this.#timer ??= setTimeout(() => this.#refreshing.then(done).then(() => this.refresh()).catch(() => {}), SETTLE_MS);
  }

  async #follow(run) {
    this.#followed = run;
    this.listener.onStream();
    try {
      for await (const { event, text } of events(path`threads/${this.thread}/runs/${run}/stream`, this.#leaving.signal)) {
        const [mode, ...parts] = event.split("|"), namespace = parts.join("|");
        if (mode === "updates") Object.keys(parse(text) ?? {}).forEach((node) => this.listener.onNodeFinished(node, namespace));
        if (mode !== "messages" || this.listener.onToken(...parse(text), namespace)) this.#refreshSoon();
      }
      await this.refresh();
    } catch {
      // The connection broke. The next poll finds the run, and follows it again from its start.
    }
    if (this.#followed === run) this.#followed = null;
  }

  /** `prepare` gets the thread's id and gives the rest of the run's request. Only one start is under way at a time. */
  async #start(settings, prepare) {
    if (this.isStarting || this.isRunning) throw new Error("A run is under way. Wait for it, or stop it.");
    this.isStarting = true;
    this.listener.onChange();
    try {
      if (!this.thread || this.isMissing) this.#adopt((await post("threads", { metadata: { graph_id: this.graph.id } })).thread_id);
      const request = { assistant_id: this.graph.id, ...settings };
      await post(path`threads/${this.thread}/runs`, { ...request, ...WATCHED, ...(await prepare(request)) });
      this.branch = null;
      await this.refresh().catch(() => {}); // the run has started, whatever happens here
    } finally {
      this.isStarting = false;
      if (!this.#leaving.signal.aborted) this.listener.onChange();
    }
  }

  /** With null for `input`, the branch on show goes on from where it stands. */
  send(input, settings) {
    const from = this.isAtHead ? {} : { checkpoint_id: this.line.tip };
    return this.#start(settings, () => ({ input, ...from }));
  }

  answer(answers, settings) {
    const asked = () => [this.line.tip, this.isAtHead, openQuestions(this.line.pending, this.line.tip)];
    const seen = asked();
    return this.#start(settings, async () => {
      // A question can be asked anew under its old id, as after a fork from another tab.
      await this.refresh();
      if (!same(asked(), seen)) throw new ThreadChanged("The thread changed after those questions were shown, so nothing was sent.");
      return { command: { resume: answers } };
    });
  }

  /** `change` is {namespace, checkpoint, values, goto}. */
  fork(change, settings) {
    return this.#start(settings, async (run) => ({ checkpoint: await post(path`inspector/threads/${this.thread}/fork`, { ...change, run }) }));
  }

  async stop() {
    await post(`${path`threads/${this.thread}/runs/${this.run.run_id}/cancel`}?wait=true`);
    await this.refresh();
  }
}

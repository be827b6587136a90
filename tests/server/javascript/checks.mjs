// The JavaScript clients against the project in ../project. URLS lists its replicas, which take requests in turn.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("", { url: "http://localhost" });
Object.assign(globalThis, { window, document: window.document });
globalThis.navigator ??= window.navigator; // Node has its own only from version 21
const { createElement, useState } = await import("react");
const { createRoot } = await import("react-dom/client");
const { Client } = await import("@langchain/langgraph-sdk");
const classic = await import("@langchain/langgraph-sdk/react");
const current = await import("@langchain/react");

const replicas = process.env.URLS.split(",");
const plainFetch = fetch;
let turn = 0;
globalThis.fetch = (url, options) =>
  plainFetch(String(url).replace(replicas[0], replicas[turn++ % replicas.length]), options);
const connection = { apiUrl: replicas[0], apiKey: null, defaultHeaders: { Authorization: "Bearer ann" } };
const client = new Client(connection);
after(() => setTimeout(() => process.exit(), 100)); // the hooks keep their streams open

const GREETING = "Hello there, trader.";
const APPROVAL = { decisions: [{ type: "approve" }] };
const say = (content) => ({ messages: [{ type: "human", content }] });

async function until(condition) {
  for (const deadline = Date.now() + 60_000; !condition(); await new Promise((go) => setTimeout(go, 20))) {
    assert.ok(Date.now() < deadline, `never: ${condition}`);
  }
}

/** Renders a component that uses the hook, and gives what it last returned. */
async function chat({ useStream }, startingThread = null, options = {}) {
  const page = { texts: () => page.stream.messages.map((message) => message.text ?? message.content) };
  function Chat() {
    const [threadId, onThreadId] = useState(startingThread);
    page.stream = useStream({ ...connection, assistantId: "agent", threadId, onThreadId, ...options });
    page.threadId = threadId;
    return page.texts().join();
  }
  const root = createRoot(document.createElement("div"));
  root.render(createElement(Chat));
  page.close = () => root.unmount();
  page.settled = (last) => until(() => !page.stream.isLoading && page.texts().at(-1) === last);
  await until(() => page.stream);
  return page;
}

function gate(name) {
  const path = `${process.env.FOLDER}/${name}`;
  return { prompt: `gate=${path}`, open: () => writeFileSync(path, "") };
}

test("the classic hook pauses, is reloaded, approves and edits", async () => {
  const options = { fetchStateHistory: { limit: 100 } }; // each middleware hook is a step
  const first = await chat(classic, null, options);
  await first.stream.submit(say("budget"));
  first.close();
  const page = await chat(classic, first.threadId, options);
  await until(() => page.stream.interrupt);
  await page.stream.submit({}, { command: { resume: APPROVAL } });
  await page.settled("Result: Spring sale now spends 450 a day.");
  const asked = () => page.stream.getMessagesMetadata(page.stream.messages[0]);
  await page.stream.submit(say("hi"), { checkpoint: asked().firstSeenState.parent_checkpoint });
  await page.settled(GREETING);
  assert.deepEqual(page.texts(), ["hi", GREETING]);
  await until(() => asked().branchOptions?.length === 2);
});

for (const [name, hook, options] of [
  ["classic", classic, { reconnectOnMount: true }],
  ["current", current, {}],
]) {
  test(`the ${name} hook takes up a reply after a reload`, async () => {
    const { prompt, open } = gate(name);
    const first = await chat(hook, null, options);
    first.stream.submit(say(prompt));
    await until(() => first.texts()[1]?.startsWith("Hello"));
    first.close();
    const page = await chat(hook, first.threadId, options);
    await until(() => page.stream.isLoading && page.texts().at(-1)?.startsWith("Hello"));
    open();
    await page.settled(GREETING);
    assert.deepEqual(page.texts(), [prompt, GREETING]);
  });
}

test("the current hook pauses, is reloaded, answers and goes on", async () => {
  const first = await chat(current);
  await first.stream.submit(say("budget"));
  await until(() => first.stream.interrupt);
  first.close();
  const page = await chat(current, first.threadId);
  // The hook shows the question from the thread's state, but can answer it only once the stream has told of it.
  await until(() => page.stream.interrupt && page.stream.getThread()?.interrupts.length);
  await page.stream.respond(APPROVAL);
  await page.settled("Result: Spring sale now spends 450 a day.");
  await page.stream.submit(say("hi"));
  await page.settled(GREETING);
  assert.equal(page.texts().length, 6);
  assert.equal(page.stream.interrupt, undefined);
});

test("the current hook stops a reply, and shows a failure", async () => {
  const { prompt, open } = gate("stopped");
  const page = await chat(current);
  page.stream.submit(say(prompt));
  await until(() => page.texts()[1]?.startsWith("Hello"));
  await page.stream.stop();
  const [run] = await client.runs.list(page.threadId);
  await client.runs.join(page.threadId, run.run_id);
  open();
  assert.equal((await client.runs.get(page.threadId, run.run_id)).status, "interrupted");

  const failing = await chat(current, null, { assistantId: "notes" });
  await failing.stream.submit({ log: ["fail"] }).catch(() => {});
  await until(() => /no such campaign/.test(failing.stream.error?.message));
});

test("a thread's stream gives each run's own output, and the project's views", async () => {
  const { thread_id } = await client.threads.create();
  for (const log of [[0], [0, 1]]) {
    const thread = client.threads.stream(thread_id, { assistantId: "counted" });
    // All in one go, since the client ends a view that it opens while such a short run is ending.
    const [, ...heard] = await Promise.all([thread.run.start({ input: { log: [] } }), thread.output, thread.extensions.steps]);
    assert.deepEqual(heard, [{ log }, "count"]);
    await thread.close();
  }
});

test("assistants, batches and copies", async () => {
  const { assistant_id } = await client.assistants.create({ graphId: "notes", context: { tone: "warm" } });
  await client.assistants.update(assistant_id, { context: { tone: "brisk" } });
  const [run] = await client.runs.createBatch([
    { assistantId: assistant_id, input: { log: ["a"] }, onCompletion: "keep" },
  ]);
  const seen = (await client.runs.join(run.thread_id, run.run_id)).log.at(-1);
  assert.deepEqual([seen.tone, seen.user[1]], ["brisk", "badge of ann"]);
  const copy = await client.threads.copy(run.thread_id);
  assert.deepEqual(copy.values.log.at(-1), seen);
  await client.assistants.delete(assistant_id, { deleteThreads: true });
  assert.deepEqual(await client.threads.search({ ids: [run.thread_id, copy.thread_id] }), []);
});

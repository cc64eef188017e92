// Keeps a view fresh, and says so whenever it is not. No fault ends the updates.

import { ApiError } from "./api.js";
import { show } from "./dom.js";
import { sentence } from "./format.js";
import { problem } from "./parts.js";

const POLL_MS = 1500;
// A service that is slow to answer is asked less often: a tab takes at most a tenth of one thread's time.
const REST_PER_WORK = 9;
const LONGEST_REST_MS = 10_000;
const LONGEST_RETRY_AFTER_MS = 60_000;
const SLOW_MS = 4000;

const trouble = document.querySelector("#trouble");

/**
 * Call `refresh` until `signal` aborts, or nothing more can change. `ready` is called after the first that succeeds, and
 * until then `refused` is called with the reason whenever the service says that the view is missing or forbidden.
 */
export async function keepFresh(refresh, signal, { ready, refused }) {
  let freshAt = null;
  const say = (text) => signal.aborted || showTrouble(text);
  const warn = (why) => say(`${sentence(why)}${freshAt ? ` What you see is from ${freshAt.toLocaleTimeString()}.` : ""} Still trying…`);
  signal.addEventListener("abort", () => showTrouble(null));
  while (!signal.aborted) {
    const began = performance.now();
    const slow = setTimeout(() => trouble.hasChildNodes() || warn("The service is slow to answer"), SLOW_MS);
    let pause;
    try {
      const isLive = await refresh();
      if (signal.aborted) return;
      say(null);
      if (!freshAt) ready();
      freshAt = new Date();
      if (isLive === false) return;
      pause = Math.min((performance.now() - began) * REST_PER_WORK, LONGEST_REST_MS);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) reportError(error);
      if (error.isRefusal && !freshAt) {
        say(null);
        refused(error.message);
      } else warn(error.message);
      pause = Math.min(error.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
    } finally {
      clearTimeout(slow);
    }
    await rest(Math.max(POLL_MS, pause));
  }
}

const showTrouble = (text) => show(trouble, text, () => text && problem(text));

async function rest(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}

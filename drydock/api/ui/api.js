// Calls to the API. The token is kept for this tab alone and sent as a header, so no other site can use it.

const TOKEN = "drydock-token";
// A call that reads is made again, so it is given up soon. One that makes a plan may have a large design to fetch.
const PATIENCE_MS = { GET: 20_000, POST: 120_000 };

export class ApiError extends Error {
  /** `status` is null unless the service itself gave the answer: a proxy's 404 says nothing of what exists. */
  constructor(message, status = null, retryAfterMs = 0) {
    super(message);
    this.status = status;
    this.retryAfterMs = retryAfterMs;
  }

  get isRefusal() {
    return this.status === 403 || this.status === 404;
  }
}

/** Sends `refused`, with the service's reason as its `detail`, when any call finds that the token does not count. */
export const session = new EventTarget();

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  set: (value) => sessionStorage.setItem(TOKEN, value),
  drop: () => sessionStorage.removeItem(TOKEN),
};

/** A template tag for paths: each value stays one segment, whatever it holds. */
export const path = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export const get = (route) => call(route, { method: "GET" });

export const post = (route, body = {}, headers = {}) =>
  call(route, { method: "POST", body: JSON.stringify(body) }, { "Content-Type": "application/json", ...headers });

/** For a part of a view that may be missing or forbidden: `{ value }`, or `{ refusal }` with the reason. */
export async function getPart(route) {
  try {
    return { value: await get(route) };
  } catch (error) {
    if (error.isRefusal) return { refusal: error.message, status: error.status };
    throw error;
  }
}

async function call(route, options, headers = {}) {
  const sent = token.get();
  let response, text;
  try {
    response = await fetch(`../api/v1.0${route}`, {
      ...options,
      headers: sent ? { ...headers, "X-Auth-Token": sent } : headers,
      cache: "no-store",
      redirect: "error",
      signal: AbortSignal.timeout(PATIENCE_MS[options.method]),
    });
    text = await response.text();
  } catch {
    throw new ApiError("The service does not answer");
  }
  const body = parsed(text);
  if (response.ok && body) return body;
  const error = errorIn(response, body);
  // A late answer about an earlier token must not sign its successor out.
  if (error.status === 401 && sent === token.get()) session.dispatchEvent(new CustomEvent("refused", { detail: error.message }));
  throw error;
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function errorIn({ status, headers }, body) {
  const retryAfterMs = 1000 * (Number(headers.get("Retry-After")) || 0);
  if (body?.type !== "error") return new ApiError(`The answer (HTTP ${status}) is not the API's, and may be a proxy's`, null, retryAfterMs);
  return new ApiError(body.message === "Forbidden" ? "The policy does not allow you this" : body.message, status, retryAfterMs);
}

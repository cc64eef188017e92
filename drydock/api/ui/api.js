// Calls to the API. The token is kept for this tab alone and sent as a header, so no other site can use it.

const TOKEN = "drydock-token";
const PATIENCE_MS = 60_000;

export class ApiError extends Error {
  /** `status` is 0 if there was no answer. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return this.status === 0 || this.status >= 500;
  }
}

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
    if (error.status === 403 || error.status === 404) return { refusal: error.message, status: error.status };
    throw error;
  }
}

async function call(route, options, headers = {}) {
  let response, text;
  try {
    response = await fetch(`../api/v1.0${route}`, {
      ...options,
      headers: token.get() ? { ...headers, "X-Auth-Token": token.get() } : headers,
      cache: "no-store",
      redirect: "error",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The service does not answer");
  }
  if (response.ok) return JSON.parse(text);
  throw new ApiError(response.status, response.status === 403 ? "The policy does not allow you this" : cause(response, text));
}

function cause(response, text) {
  const plain = `The service answered ${response.status}`;
  try {
    const body = JSON.parse(text);
    return body.message ?? body.description ?? plain;
  } catch {
    return plain; // A proxy's own error page.
  }
}

// Calls to the service.

const configured = document.querySelector('meta[name="wikiflow-service"]').content;

/** The address of a route, relative to the service, which may be under a path. */
export function address(route) {
  return new URL(`api/v1/${route}`, configured ? configured.replace(/\/*$/, "/") : location.href).href;
}

export class ApiError extends Error {
  /** The status is 0 if the service has not answered. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

// Other sites' pages can share an origin with these, as on GitHub Pages, so the token stays in its tab.
const tokenKey = `token ${address("")}`;
export const hasToken = () => Boolean(sessionStorage.getItem(tokenKey));
export const setToken = (token) => sessionStorage.setItem(tokenKey, token);

const credentials = () => (hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem(tokenKey)}` } : {});

/** Returns the reply's JSON, or with asText its text. */
export async function call(route, { method = "GET", body, signal, asText } = {}) {
  const headers = { ...credentials(), ...(body && { "Content-Type": "application/json" }) };
  let response, reply;
  try {
    response = await fetch(address(route), { method, headers, signal, body: body && JSON.stringify(body) });
    reply = await (asText && response.ok ? response.text() : response.json());
  } catch {
    signal?.throwIfAborted();
    throw new ApiError("the service cannot be reached; check your connection, and try again", 0);
  }
  if (response.status === 401) setToken("");
  if (!response.ok) throw new ApiError(reply.error, response.status);
  return reply;
}

/** Yields the JSON of server-sent events as they arrive, and none at first. EventSource cannot send the token. */
export async function* stream(route, signal) {
  const response = await fetch(address(route), { headers: credentials(), signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  yield [];
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    const events = lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice("data:".length)));
    if (events.length) yield events;
  }
}

export function pause(milliseconds, signal) {
  return new Promise((resolve) => {
    const limit = AbortSignal.any([signal, AbortSignal.timeout(milliseconds)]);
    if (limit.aborted) resolve();
    limit.addEventListener("abort", resolve);
  });
}

// Calls to /v1. The key travels in a header and never in a cookie, so no other site can send it.

class Problem extends Error {
  constructor({ detail, code, status }) {
    super(detail);
    Object.assign(this, { code, status });
  }
}

export const session = {
  me: null,
  get canWrite() {
    return this.me.role !== "read";
  },
};

export async function signIn(key = sessionStorage.getItem("key"), scope = sessionStorage.getItem("scope")) {
  if (/[^!-~]/.test(key)) throw new Problem({ detail: "That is not a Kith key. Keys start with kith_." });
  if (/[^ -~]/.test(scope ?? "")) throw new Problem({ detail: "A scope's name is plain ASCII." });
  session.me = await send("GET", "/me", undefined, key, scope);
  sessionStorage.setItem("key", key);
  sessionStorage.setItem("scope", session.me.scope);
}

export function signOut() {
  sessionStorage.clear();
  session.me = null;
  dispatchEvent(new Event("sessionchange"));
}

async function send(method, path, body, key = sessionStorage.getItem("key"), scope = session.me?.scope) {
  const headers = { Authorization: `Bearer ${key}`, ...(scope && { "Kith-Scope": scope }) };
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`/v1${path}`, { method, headers, body, cache: "no-store" }).catch(() => {
    throw new Problem({ detail: "Kith did not answer. Check that the server is running." });
  });
  if (response.ok) return response.json();
  if (response.status === 401 && session.me) signOut();
  // A proxy in front of Kith answers in a form of its own.
  const isProblem = response.headers.get("Content-Type")?.includes("problem+json");
  throw new Problem(
    isProblem ? await response.json() : { detail: `The server answered ${response.status}.` },
  );
}

export function withQuery(path, params = {}) {
  const query = new URLSearchParams(
    Object.entries(params).filter(([, value]) => value != null && value !== ""),
  );
  return query.size ? `${path}?${query}` : path;
}

export const get = (path, params) => send("GET", withQuery(path, params));
export const post = (path, body, params) => send("POST", withQuery(path, params), body);
export const erase = (path) => send("DELETE", path);

export const recordPath = (ref, rest = "") => `/records/${encodeURIComponent(ref)}${rest}`;

// The record, or null where the ref names none or several.
export async function findRecord(ref, when) {
  try {
    return await get(recordPath(ref), when);
  } catch (error) {
    if (error.status === 404 || error.code === "ambiguous") return null;
    throw error;
  }
}

// One page of records whose name holds the text. The record that has it as a key comes first.
export async function searchRecords(text, { type, isStub, limit, cursor }) {
  const where = text ? [{ property: "name", op: "contains", value: text }] : [];
  const [page, exact] = await Promise.all([
    post("/records/search", { type, isStub, limit, cursor, where, sort: "name" }),
    text && !cursor && findRecord(text),
  ]);
  const fits = exact && (!type || exact.type === type) && (!isStub || exact.isStub);
  if (!fits || exact.name?.toLowerCase().includes(text.toLowerCase())) return page;
  return { ...page, items: [exact, ...page.items], total: page.total + 1 };
}

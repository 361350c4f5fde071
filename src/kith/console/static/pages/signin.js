import { get, session, signIn } from "../api.js";
import { html } from "../dom.js";
import { field, form } from "../parts/controls.js";
import { failure } from "../parts/layout.js";
import { brand } from "../parts/sidebar.js";

async function submit({ key }) {
  await signIn(key.trim(), null);
  // An org that keeps everything in named scopes should not open on an empty one.
  const { items, nextCursor } = await get("/scopes", { limit: 1000 });
  const exists = items.some(({ name }) => name === session.me.scope);
  if (items.length && !nextCursor && !exists) await signIn(undefined, items[0].name);
  dispatchEvent(new Event("sessionchange"));
}

export function signInPage(error) {
  const input = {
    type: "password",
    name: "key",
    required: true,
    placeholder: "kith_…",
    autocomplete: "off",
    "data-focus": true,
  };
  return html(
    "main.signin",
    brand(),
    form(
      "form.card.stack",
      submit,
      html("h1", "Sign in"),
      html("p.muted", "See what your agents remember, and why."),
      error && failure(error),
      field("API key", input),
      html("button.primary", "Sign in"),
    ),
    html(
      "p.muted.small",
      html("code", "kith serve"),
      " prints a key at its first start, and ",
      html("code", "kith key create"),
      " makes more. The key stays in this tab.",
    ),
  );
}

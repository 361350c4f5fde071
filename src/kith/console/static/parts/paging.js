// Lists that grow on request.

import { fill, html } from "../dom.js";
import { button } from "./controls.js";

// `load(cursor)` gives a page as the API does, and `draw(item)` a child of `list`.
export function paged(first, load, draw, { list = html("ul.rows"), frame = list } = {}) {
  let cursor;
  const foot = html("div.more");
  const more = button("Show more", async () => add(await load(cursor)));
  function add(page) {
    list.append(...page.items.map(draw));
    cursor = page.nextCursor;
    if (!cursor) fill(foot);
  }
  fill(foot, more);
  add(first);
  return [frame, foot];
}

// Shows items `size` at a time. `load(cursor)` is asked only when those of `first` have run out.
export function inSteps(first, size, draw, { load, ...options } = {}) {
  const waiting = [...first.items];
  let cursor = first.nextCursor;
  const take = () => ({ items: waiting.splice(0, size), nextCursor: waiting.length > 0 || cursor });
  async function next() {
    if (!waiting.length) {
      const page = await load(cursor);
      waiting.push(...page.items);
      cursor = page.nextCursor;
    }
    size = Math.min(size * 2, 100);
    return take();
  }
  return paged(take(), next, draw, options);
}

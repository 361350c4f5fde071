// Ending and rejecting edges, and merging records.

import { erase, get, post, recordPath, searchRecords } from "../api.js";
import { fill, html } from "../dom.js";
import { relation, words } from "../format.js";
import { refresh } from "../route.js";
import { button, dialog, field, toast } from "./controls.js";
import { failure } from "./layout.js";
import { avatar, gist, keyText, keysOf, nameOf, nameText } from "./names.js";

const CHOICES = 10;

const statement = (edge) =>
  html("p", html("strong", nameText(edge.from)), ` ${relation(edge)} `, html("strong", nameText(edge.to)));

export function changed(text) {
  toast(text);
  refresh();
}

export function edgeActions(edge) {
  const path = `/edges/${encodeURIComponent(edge.edgeId)}`;
  const end = () =>
    dialog({
      title: "End this edge",
      body: [
        statement(edge),
        html("p.muted", "It was true, and stopped. History keeps it."),
        field("Last day (leave empty for now)", { type: "date", name: "at" }),
      ],
      confirm: "End edge",
      submit: ({ at }) =>
        post(`${path}/end`, { at: at || null }).then(() => changed("The edge has been ended.")),
    });
  const reject = () =>
    dialog({
      title: "Reject this edge",
      body: [
        statement(edge),
        html("p.muted", "It was never true. Inference will not bring it back; declaring it will."),
      ],
      confirm: "Reject edge",
      kind: "danger",
      submit: () => erase(path).then(() => changed("The edge has been rejected.")),
    });
  return [button("End", end, "quiet"), button("Reject", reject, "quiet")];
}

export const merge = (id, into) => post(recordPath(id, "/merge"), { into });
export const unmerge = (id) =>
  post(recordPath(id, "/unmerge")).then(() => changed("The merge has been undone."));

export function offerUndo(id, survivor) {
  toast(`Merged into ${nameOf(survivor)}.`, { action: button("Undo", () => unmerge(id)) });
}

function choice(record) {
  const details = [gist(record), keysOf(record).map(keyText)[0]].filter(Boolean).join(" · ");
  const radio = html("input", { type: "radio", name: "into", value: record.recordId });
  return html(
    "label.who.choice",
    radio,
    avatar(record),
    html("div", nameOf(record), html("div.muted.small", details)),
  );
}

// Until the user types, the record's likely duplicates.
async function candidates({ recordId, type }, text) {
  const isOther = (record) => record.recordId !== recordId;
  if (text) return (await searchRecords(text, { type, limit: CHOICES })).items.filter(isOther);
  const { items } = await get("/duplicates", { record: recordId, limit: CHOICES });
  return Promise.all(items.map((pair) => get(recordPath(pair.records.find(isOther).recordId))));
}

export function mergeButton(record, then) {
  function open() {
    const choices = html("div.choices");
    const input = html("input", {
      type: "search",
      "aria-label": "Find a record",
      placeholder: "Name, email or domain",
      oninput: search,
    });
    async function search() {
      const text = input.value;
      const found = await candidates(record, text.trim()).then((others) => {
        const none = text
          ? `No other ${words(record.type)} fits.`
          : "It has no likely duplicate. Search for a record.";
        return others.length ? others.map(choice) : html("p.muted", none);
      }, failure);
      if (text === input.value) fill(choices, found);
    }
    async function submit({ into }) {
      if (!into) throw new Error("Choose the record to keep.");
      const survivor = await merge(record.recordId, into);
      offerUndo(record.recordId, survivor);
      then(survivor);
    }
    const lead = html(
      "p.muted",
      "The record you choose keeps its name, and gains this one's keys, text and facts. You can undo it.",
    );
    dialog({
      title: `Merge ${nameOf(record)} into…`,
      body: [lead, input, choices],
      confirm: "Merge",
      submit,
    });
    return search();
  }
  return button("Merge into…", open);
}

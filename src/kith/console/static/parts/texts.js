// Memories, documents and the evidence for facts.

import { get } from "../api.js";
import { html } from "../dom.js";
import { CHANNELS, count, day, value, words } from "../format.js";
import { button } from "./controls.js";
import { badge, meta } from "./layout.js";
import { recordLink } from "./names.js";

export function memoryText(memory, shownOn) {
  const elsewhere = memory.recordId && memory.recordId !== shownOn;
  return [
    html("p.text", { class: memory.superseded && "muted" }, memory.text),
    meta(
      day(memory.timestamp),
      elsewhere && html("span", "on ", recordLink({ recordId: memory.recordId })),
      memory.documentId && documentButton(memory.documentId, "in a document"),
      memory.speaker && `said by ${memory.speaker}`,
      memory.superseded && badge("superseded", "warn"),
      memory.tags.map((tag) => badge(tag)),
    ),
  ];
}

export function documentButton(id, label) {
  async function open() {
    const { name, value: text } = await get(`/context/${encodeURIComponent(id)}`);
    const head = html(
      "header",
      html("h2", name),
      button("Close", () => element.close()),
    );
    const element = html(
      "dialog.wide",
      { "aria-label": name, onclose: () => element.remove() },
      head,
      html("pre", text),
    );
    document.body.append(element);
    element.showModal();
  }
  return button(label, open, "link");
}

export const quote = (text) => text && html("blockquote", text);

function evidenceItem(one) {
  const origin = one.documentId
    ? documentButton(one.documentId, "Open the document")
    : html("code", one.saveId);
  return html("li", quote(one.quote), meta(CHANNELS[one.channel], day(one.timestamp), origin));
}

// The newest quote in view, and every source one step away.
export function evidence(fact, ...details) {
  const list = html("ul.sources", { hidden: true }, fact.evidence.map(evidenceItem));
  const toggle = button(
    count(fact.evidenceCount ?? fact.evidence.length, "source"),
    () => {
      list.hidden = !list.hidden;
      toggle.ariaExpanded = String(!list.hidden);
    },
    "link",
  );
  toggle.ariaExpanded = "false";
  const doubt = fact.confidence < 1 && `${Math.round(fact.confidence * 100)}% confidence`;
  return [
    quote(fact.evidence.findLast((one) => one.quote)?.quote),
    meta(details, CHANNELS[fact.source], doubt, toggle),
    list,
  ];
}

export function conflictNote(conflict, action) {
  const other = conflict.to
    ? recordLink(conflict.to)
    : conflict.value != null && html("strong", value(conflict.value));
  const about = conflict.property && `${words(conflict.property)}: `;
  const claim = conflict.stance === "ended" ? [other || "this", " has ended"] : other;
  const says = html(
    "div.body",
    html("p", `Text of ${day(conflict.timestamp)} says `, about, claim),
    quote(conflict.quote),
  );
  return html("div.notice.warn.conflict", says, action);
}

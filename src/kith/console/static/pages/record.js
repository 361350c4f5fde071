// One record: its graph, edges, properties, text and timeline, at any date.

import { findRecord, get, recordPath, session } from "../api.js";
import { fill, html } from "../dom.js";
import { number, period, relation, value, words } from "../format.js";
import { button, form } from "../parts/controls.js";
import { edgeActions, mergeButton, unmerge } from "../parts/corrections.js";
import { backToNow, dateFields } from "../parts/dates.js";
import { graph } from "../parts/graph.js";
import { badge, card, empty, heading, meta, row } from "../parts/layout.js";
import { avatar, keyText, keysOf, nameOf, recordLink, stubBadge } from "../parts/names.js";
import { inSteps, paged } from "../parts/paging.js";
import { conflictNote, documentButton, evidence, memoryText } from "../parts/texts.js";
import { timeline } from "../parts/timeline.js";
import { go, href, moment, recordHref } from "../route.js";

const MOST = 1000;

function dateBar(params) {
  const { id } = params;
  const apply = (values) => go(href("record", { id, ...values }));
  return form(
    "form.bar.dates",
    apply,
    dateFields(params),
    html("button", "Show"),
    backToNow(params, href("record", { id })),
  );
}

function header(record, params, editable) {
  const ask = html(
    "a.button",
    { href: href("ask", { ...params, id: null, about: record.recordId }) },
    "Ask about",
  );
  const title = html(
    "div.bar",
    html("h1", { tabindex: -1 }, nameOf(record)),
    badge(words(record.type)),
    stubBadge(record),
  );
  return html(
    "header.profile",
    avatar(record),
    html("div.body", title, meta(keysOf(record).slice(0, 4).map(keyText))),
    html(
      "div.actions",
      ask,
      editable && mergeButton(record, (survivor) => go(recordHref(survivor.recordId))),
    ),
  );
}

function graphCard(record, edges, neighbours) {
  const mentioned = neighbours.items.filter((one) => !one.edges).map((one) => one.record);
  const drawing =
    edges.items.length || mentioned.length
      ? graph(record, edges.items, mentioned)
      : empty("No neighbours", "Edges come from declared relations, property rules and text.");
  return card("Graph", { note: edges.nextCursor && `the first ${number(MOST)} edges` }, drawing);
}

function edgesCard(record, first, load, editable) {
  const leaves = (edge) => edge.from.recordId === record.recordId;
  const other = (edge) => (leaves(edge) ? edge.to : edge.from);
  const wording = (edge) => `${relation(edge)} ${other(edge).name ?? ""}`.toLowerCase();
  function edgeRow(edge) {
    const [verb, link] = [html("span.muted", relation(edge)), recordLink(other(edge))];
    const line = html(
      "p",
      leaves(edge) ? [verb, " ", link] : [link, " ", verb, html("span.muted", ` ${nameOf(record)}`)],
      " ",
      stubBadge(other(edge)),
    );
    return row(
      [line, evidence(edge, period(edge)), edge.conflicts.map((one) => conflictNote(one))],
      editable && edgeActions(edge),
    );
  }
  const body = html("div");
  function show(text) {
    const sifted = ({ items, nextCursor }) => ({
      items: items
        .filter((edge) => wording(edge).includes(text))
        .sort((a, b) => leaves(b) - leaves(a) || wording(a).localeCompare(wording(b))),
      nextCursor,
    });
    const page = sifted(first);
    const some = page.items.length || page.nextCursor;
    fill(
      body,
      some
        ? inSteps(page, 6, edgeRow, { load: (cursor) => load(cursor).then(sifted) })
        : html("p.none", "No edges."),
    );
  }
  show("");
  const oninput = ({ target }) => show(target.value.trim().toLowerCase());
  const tools =
    first.items.length > 6 &&
    html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter edges", oninput });
  return card("Edges", { note: `${number(first.items.length)}${first.nextCursor ? "+" : ""}`, tools }, body);
}

function valueText(given) {
  const isLink = typeof given === "string" && /^https?:\/\/\S+$/i.test(given);
  return isLink
    ? html("a", { href: given, target: "_blank", rel: "noopener noreferrer" }, given)
    : value(given);
}

function propertiesCard(record) {
  const pairs = [
    ...Object.entries(record.properties)
      .sort()
      .map(([name, given]) => [words(name), valueText(given)]),
    ...keysOf(record)
      .slice(4)
      .map((key) => ["key", keyText(key)]),
    record.aliases.length > 0 && ["also called", record.aliases.join(", ")],
    record.createdBy && [
      "made by",
      record.createdBy.documentId
        ? documentButton(record.createdBy.documentId, "a document")
        : html("code", record.createdBy.saveId),
    ],
    ["id", html("code", record.recordId)],
  ].filter(Boolean);
  return card(
    "Properties",
    {},
    record.description && html("p.none", record.description),
    html(
      "dl.properties",
      pairs.map(([name, shown]) => html("div", html("dt", name), html("dd", shown))),
    ),
    record.conflicts.map((conflict) => conflictNote(conflict)),
  );
}

function mergedCard({ mergedIds }, editable) {
  const merged = (id) => row(html("code", id), editable && button("Undo merge", () => unmerge(id)));
  return mergedIds.length > 0 && card("Merged into this record", {}, html("ul.rows", mergedIds.map(merged)));
}

export async function recordPage(params) {
  const when = moment(params);
  const record = params.id && (await findRecord(params.id, when));
  if (!record) {
    const reason = when.knownAt
      ? "Kith did not know it at that time."
      : "It may have been erased, or belong to another scope.";
    return [
      heading("No such record"),
      when.knownAt && dateBar(params),
      empty(reason, html("a", { href: href("records") }, "See all records")),
    ];
  }
  const id = record.recordId;
  // A correction changes the present, so it is not offered on a view of the past.
  const editable = session.canWrite && !when.asOf && !when.knownAt;
  const loadEdges = (cursor) => get("/edges", { record: id, limit: MOST, cursor, ...when });
  const loadMemories = (cursor) =>
    get(recordPath(id, "/memories"), { includeRetired: true, limit: 5, cursor, ...when });
  const loadDocuments = (cursor) => get("/context", { record: id, limit: 8, cursor });
  const [edges, neighbours, memories, documents, history] = await Promise.all([
    loadEdges(),
    get(recordPath(id, "/neighbours"), { limit: MOST, ...when }),
    loadMemories(),
    loadDocuments(),
    timeline(record, when),
  ]);
  const memoryList = memories.items.length
    ? paged(memories, loadMemories, (memory) => row(memoryText(memory, id)))
    : html("p.none", "No text is saved on this record or names it.");
  const documentRow = (one) => row([documentButton(one.documentId, one.name), meta(one.type)]);
  // The list of documents takes no date.
  const linked = !when.asOf && !when.knownAt && documents.items.length > 0;
  return [
    header(record, params, editable),
    dateBar(params),
    graphCard(record, edges, neighbours),
    html(
      "div.columns",
      html("div.stack", edgesCard(record, edges, loadEdges, editable)),
      html(
        "div.stack",
        propertiesCard(record),
        card("Memories", {}, memoryList),
        linked && card("Documents", {}, paged(documents, loadDocuments, documentRow)),
        mergedCard(record, editable),
      ),
    ),
    history,
  ];
}

// Importing a file: a preview by dry run, then progress and the report.

import { get, post, session } from "../api.js";
import { fill, html } from "../dom.js";
import { count, number, time, words } from "../format.js";
import { button, form } from "../parts/controls.js";
import { icon } from "../parts/icons.js";
import {
  badge,
  card,
  cells,
  empty,
  failure,
  figures,
  heading,
  meta,
  row,
  table,
  warnings,
} from "../parts/layout.js";
import { mappingTable } from "../parts/mapping.js";
import { inSteps, paged } from "../parts/paging.js";
import { go, href } from "../route.js";

const TONES = { done: "good", failed: "bad" };

const running = (report) => ["queued", "running"].includes(report.status);

function upload(file, mapping, dryRun) {
  const body = new FormData();
  body.append("file", file);
  body.append("mapping", mapping);
  return post("/imports", body, { dryRun });
}

function listCard(title, total, columns, items, draw) {
  const list = html("tbody");
  return (
    items.length > 0 &&
    card(title, { note: number(total) }, inSteps({ items }, 10, draw, { list, frame: table(columns, list) }))
  );
}

function findings(report) {
  const rejected = (one) => cells(one.row, one.column, one.reason, one.rowStored ? "the cell" : "the row");
  const unmatched = (one) => cells(one.row, one.column, one.value);
  return [
    warnings(report.warnings),
    listCard(
      "Rejected",
      report.rejectedRows + report.rejectedCells,
      ["Row", "Column", "Reason", "Left out"],
      report.rejected,
      rejected,
    ),
    listCard(
      "Ids that match no record",
      report.unmatchedIds,
      ["Row", "Column", "Id"],
      report.unmatched,
      unmatched,
    ),
  ];
}

function preview(file, holder) {
  const result = html("div.stack");
  const editor = html(
    "textarea",
    { name: "mapping", rows: 14, spellcheck: "false", "aria-label": "Mapping as JSON" },
    "{}",
  );
  const editing = html(
    "details.card",
    html("summary", "Edit the mapping"),
    form(
      "form.stack.tight.padded",
      () => check(editor.value),
      editor,
      html("div", html("button", "Preview again")),
    ),
  );

  async function check(given) {
    fill(result, html("p.muted", { role: "status" }, `Reading ${file.name}…`));
    let report;
    try {
      report = await upload(file, given, true);
    } catch (error) {
      editing.open = true;
      return fill(result, failure(error));
    }
    const mapping = JSON.stringify(report.mapping, null, 2);
    editor.value = mapping;
    async function start() {
      if (editor.value !== mapping) throw new Error("The mapping has been edited. Preview it again first.");
      go(href("import", { id: (await upload(file, mapping)).importId }));
    }
    const summary = figures([
      ["Rows", report.rows],
      ["Record type", words(report.mapping.type)],
      ["Skipped", report.skipped],
      ["Rejected rows", report.rejectedRows],
      ["Rejected cells", report.rejectedCells],
    ]);
    const tools = button(
      `Import ${count(report.rows - report.skipped - report.rejectedRows, "row")}`,
      start,
      "primary",
    );
    fill(
      result,
      card("Preview", { note: `${file.name}, not stored yet`, tools }, summary, mappingTable(report.mapping)),
      findings(report),
    );
  }

  fill(holder, result, editing);
  check("{}");
}

function picker() {
  const holder = html("div.stack");
  const onchange = ({ target }) => {
    if (target.files.length) preview(target.files[0], holder);
    // Or choosing the same file after editing it would do nothing.
    target.value = "";
  };
  // The input covers the whole zone, so the browser itself takes a dropped file.
  const input = html("input", { type: "file", "aria-label": "File to import", onchange });
  const zone = html(
    "div.empty.drop",
    input,
    icon("import"),
    html("strong", "Drop a file here, or choose one"),
    html("p", "CSV, TSV, XLSX or JSON Lines, up to 200 MB. You see a preview before anything is stored."),
  );
  return [zone, holder];
}

async function reportPage(id) {
  const path = `/imports/${encodeURIComponent(id)}`;
  const holder = html("div.stack");
  function draw(report) {
    const tools =
      report.status === "done" &&
      html("a.button.primary", { href: href("records", { type: report.mapping.type }) }, "See the records");
    const progress = html(
      "div.padded.bar",
      html("progress", { max: report.rows, value: report.rowsDone, "aria-label": "Rows done" }),
      badge(report.status, TONES[report.status]),
    );
    const tally = figures([
      ["Created", report.created],
      ["Updated", report.updated],
      ["Unchanged", report.unchanged],
      ["Skipped", report.skipped],
      ["Rejected", report.rejectedRows],
    ]);
    fill(
      holder,
      report.error &&
        html("p.notice.bad", report.error, " ", html("a", { href: href("overview") }, "See failed jobs")),
      card(
        "Report",
        { note: `${number(report.rowsDone)} of ${count(report.rows, "row")}`, tools },
        progress,
        tally,
      ),
      findings(report),
      card("Mapping", {}, mappingTable(report.mapping)),
    );
    if (running(report))
      get(path, { wait: 1 }).then(
        (next) => holder.isConnected && draw(next),
        (error) => holder.prepend(failure(error)),
      );
  }
  const report = await get(path);
  // The holder is on the page only after this returns, and polling stops when it is not.
  requestAnimationFrame(() => draw(report));
  return [heading("Import", `Started ${time(report.createdAt)}`), holder];
}

function importRow(report) {
  const link = html(
    "a.name",
    { href: href("import", { id: report.importId }) },
    `${count(report.rows, "row")} of type ${words(report.mapping.type)}`,
  );
  const details = meta(
    time(report.createdAt),
    `${number(report.created)} created`,
    `${number(report.updated)} updated`,
    `${number(report.rejectedRows)} rejected`,
  );
  return row([link, details], badge(report.status, TONES[report.status]));
}

export async function importPage({ id }) {
  if (id) return reportPage(id);
  const load = (cursor) => get("/imports", { limit: 5, cursor });
  const earlier = await load();
  return [
    heading(
      "Import",
      `Into the scope “${session.me.scope}”. Importing a file again stores only what changed.`,
    ),
    session.canWrite
      ? picker()
      : empty("This key can only read", "Sign in with a write key to import a file."),
    earlier.items.length > 0 && card("Earlier imports", {}, paged(earlier, load, importRow)),
  ];
}

// The graph's shape, background work and usage.

import { get, post, session } from "../api.js";
import { html } from "../dom.js";
import { CHANNELS, count, day, number, time, words } from "../format.js";
import { button } from "../parts/controls.js";
import { changed } from "../parts/corrections.js";
import { card, cells, figures, heading, meta, row, table, warnings } from "../parts/layout.js";
import { recordLink } from "../parts/names.js";
import { inSteps, paged } from "../parts/paging.js";
import { href } from "../route.js";
import { nothingSaved } from "./records.js";

const USAGE_DAYS = 30;
const RETRY_WAIT_SECONDS = 5;

const dollars = (amount) =>
  amount.toLocaleString("en", { style: "currency", currency: "USD", maximumFractionDigits: 4 });

function bars(title, pairs, label) {
  const items = pairs.toSorted((a, b) => b[1] - a[1]);
  const bar = ([key, amount]) =>
    html(
      "li",
      html("span.what", label(key)),
      html("div.track", html("i.span", { style: { width: `${(amount / items[0][1]) * 100}%` } })),
      html("span", number(amount)),
    );
  return card(
    title,
    {},
    items.length ? inSteps({ items }, 6, bar, { list: html("ul.bars") }) : html("p.none", "None yet."),
  );
}

function shapeCards(shape) {
  if (!shape.nodes) return nothingSaved();
  return [
    html(
      "div.card",
      figures([
        ["Records", shape.nodes],
        ["Stubs", shape.stubs],
        ["Edges", shape.entityEdges],
        ["Co-mentions", shape.coMentionEdges],
        ["With no edge", shape.isolated],
        ["Most hops", `${shape.maxHops}${shape.maxHopsIsLowerBound ? "+" : ""}`],
      ]),
    ),
    html(
      "div.grid",
      bars(
        "Best connected",
        shape.hubs.map((hub) => [hub.record, hub.edges]),
        recordLink,
      ),
      bars("Edges by relation", Object.entries(shape.byRelation), words),
      bars("Records by type", Object.entries(shape.byType), (type) =>
        html("a.name", { href: href("records", { type }) }, words(type)),
      ),
      bars("Edges by channel", Object.entries(shape.bySource), (channel) => CHANNELS[channel]),
    ),
  ];
}

function jobRow(job) {
  async function retry() {
    const { status } = await post(`/jobs/${encodeURIComponent(job.jobId)}/retry`, undefined, {
      wait: RETRY_WAIT_SECONDS,
    });
    changed(
      { done: "The job is done.", failed: "The job failed again." }[status] ?? "The job is running again.",
    );
  }
  const details = meta(time(job.createdAt), count(job.attempts, "attempt"), html("code", job.jobId));
  return row([html("p.text", job.error), details], session.canWrite && button("Retry", retry));
}

function usageCard(usage, load) {
  const { calls, inputTokens, outputTokens, costUsd } = usage.total;
  const body = html("tbody");
  const frame = table(["Day", "Channel", "Calls", "Tokens", "Edges", "Cost"], body);
  const line = (one) =>
    cells(
      day(one.day),
      html("code", one.channel),
      number(one.calls),
      number(one.inputTokens + one.outputTokens),
      one.edges == null ? "–" : number(one.edges),
      dollars(one.costUsd),
    );
  return card(
    "Usage",
    { note: `the whole org, last ${USAGE_DAYS} days` },
    figures([
      ["Model calls", calls],
      ["Input tokens", inputTokens],
      ["Output tokens", outputTokens],
      ["Cost", dollars(costUsd)],
    ]),
    usage.items.length > 0 && paged(usage, load, line, { list: body, frame }),
  );
}

export async function overviewPage() {
  const since = new Date(Date.now() - (USAGE_DAYS - 1) * 86_400_000).toISOString().slice(0, 10);
  const loadUsage = (cursor) => get("/usage", { since, cursor });
  const loadJobs = (cursor) => get("/jobs", { status: "failed", limit: 10, cursor });
  // Usage is the org's, which a key bound to one scope may not read.
  const [shape, status, failed, usage] = await Promise.all([
    get("/graph/shape"),
    get("/status"),
    loadJobs(),
    !session.me.bound && loadUsage(),
  ]);
  const { embedder, llm } = status.models;
  return [
    heading("Overview", `Embedder: ${embedder} · Language model: ${llm ?? "none"}`),
    warnings(status.warnings),
    shapeCards(shape),
    card(
      "Jobs",
      { note: `${number(status.pendingJobs)} pending, ${number(status.failedJobs)} failed` },
      failed.items.length
        ? paged(failed, loadJobs, jobRow)
        : html("p.none", "No job has failed. One that does is listed here with its error."),
    ),
    usage && usageCard(usage, loadUsage),
  ];
}

// Starts the console, and shows the page that the address names.

import { session, signIn } from "./api.js";
import { fill, html } from "./dom.js";
import { askPage } from "./pages/ask.js";
import { importPage } from "./pages/import.js";
import { overviewPage } from "./pages/overview.js";
import { recordPage } from "./pages/record.js";
import { recordsPage } from "./pages/records.js";
import { reviewPage } from "./pages/review.js";
import { signInPage } from "./pages/signin.js";
import { button } from "./parts/controls.js";
import { empty, failure, heading } from "./parts/layout.js";
import { forgetNames } from "./parts/names.js";
import { markSection, sidebar } from "./parts/sidebar.js";
import { current, go, href, refresh } from "./route.js";
import { applyTheme } from "./theme.js";

const PAGES = new Map([
  ["", askPage],
  ["ask", askPage],
  ["records", recordsPage],
  ["record", recordPage],
  ["review", reviewPage],
  ["overview", overviewPage],
  ["import", importPage],
]);

const app = document.getElementById("app");
const main = html("main");
let latest = 0;

const missingPage = async () => [
  heading("No such page"),
  empty("Nothing here", "Pick a page from the menu."),
];

async function show({ moved }) {
  if (!session.me) return;
  const turn = ++latest;
  const { page, params } = current();
  markSection(page);
  forgetNames();
  main.ariaBusy = "true";
  const content = await (PAGES.get(page) ?? missingPage)(params).catch((error) => [
    heading("This page did not load"),
    failure(error),
    html("p", button("Try again", refresh)),
  ]);
  if (turn !== latest) return;
  fill(main, content).ariaBusy = "false";
  const title = main.querySelector("h1");
  document.title = `${title.textContent} · Kith`;
  if (moved) scrollTo(0, 0);
  (main.querySelector("[data-focus]") ?? title).focus({ preventScroll: true });
}

function start(error) {
  // Nothing of the last key or scope may stay on the screen, or arrive late.
  latest++;
  fill(main);
  fill(document.getElementById("toasts"));
  closeDialog();
  document.title = "Kith";
  fill(app, session.me ? html("div.shell", sidebar(), main) : signInPage(error));
  app.querySelector("[data-focus]")?.focus();
  show({ moved: true });
}

const closeDialog = () => document.querySelector("dialog")?.close();

addEventListener("sessionchange", () => start());
addEventListener("refresh", () => show({ moved: false }));
addEventListener("hashchange", () => {
  closeDialog();
  show({ moved: true });
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !session.me) return;
  if (event.target.closest("input, textarea, select, dialog")) return;
  event.preventDefault();
  const search = main.querySelector(".search input");
  if (!search) return go(href("records"));
  search.focus();
  search.select();
});

applyTheme();
if (sessionStorage.getItem("key")) signIn().then(() => start(), start);
else start();

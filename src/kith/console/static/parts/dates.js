// The controls for asOf and knownAt. They sit in a form of the page's.

import { html } from "../dom.js";
import { field } from "./controls.js";

export function dateFields({ asOf, knownAt }) {
  return [
    field("True on", {
      type: "date",
      name: "asOf",
      value: asOf,
      max: "9999-12-31",
      title: "What was true at the end of that day (asOf)",
    }),
    field("As known at (UTC)", {
      type: "datetime-local",
      name: "knownAt",
      value: knownAt,
      step: 1,
      max: "9999-12-31T23:59:59",
      title: "What Kith had been told by then (knownAt)",
    }),
  ];
}

export const backToNow = ({ asOf, knownAt }, target) =>
  (asOf || knownAt) && html("a.button.past", { href: target }, "Back to now");

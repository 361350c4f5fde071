import { svg } from "../dom.js";

const PATHS = {
  ask: "M4 5h16v11H11l-4 4v-4H4z",
  records: "M9 11a3.5 3.5 0 1 0 0-7 3.5 3.5 0 0 0 0 7M3 20c0-7 12-7 12 0M16 5c4 1 4 5 0 6M18 15c2 1 3 3 3 5",
  review: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18M8 12l3 3 5-6",
  overview: "M5 20v-8M12 20V4M19 20V9",
  import: "M12 15V4M8 8l4-4 4 4M4 15v5h16v-5",
  search: "M11 18a7 7 0 1 0 0-14 7 7 0 0 0 0 14M16 16l5 5",
  theme: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10",
  docs: "M6 3h9l4 4v14H6zM10 12h5M10 16h5",
  out: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

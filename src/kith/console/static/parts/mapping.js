// How an import reads each column.

import { html } from "../dom.js";
import { words } from "../format.js";
import { badge, cells, table } from "./layout.js";

export function mappingTable(mapping) {
  const uses = new Map();
  function add(columns, role, detail) {
    for (const column of [columns].flat().filter(Boolean)) {
      uses.set(column, [...(uses.get(column) ?? []), html("span.use", role, detail)]);
    }
  }
  const key = () => badge("key", "good");
  add(mapping.key?.column, key(), mapping.key?.name);
  for (const [kind, text] of [
    ["email", "email"],
    ["phone", "phone"],
    ["websiteUrl", "website"],
    ["linkedinUrl", "LinkedIn"],
  ]) {
    for (const column of [mapping[kind]].flat()) add(column, key(), text);
  }
  for (const column of mapping.name) add(column, badge("name", "good"));
  for (const one of mapping.relations) {
    add(one.column, badge("edge", "accent"), words(one.relationType));
    add(one.nameColumn, badge("edge", "accent"), `name for ${words(one.relationType)}`);
  }
  for (const [column, { name, type }] of Object.entries(mapping.properties)) {
    add(column, badge("property"), [html("code", name), type && html("span.muted", type)]);
  }
  add(mapping.validFrom, badge("time"), "true from");
  add(mapping.validTo, badge("time"), "true until");
  add(mapping.deleted, badge("flag"), "rows to skip");
  for (const column of mapping.ignore) add(column, badge("ignored", "warn"));
  return table(
    ["Column", "Read as"],
    html(
      "tbody",
      [...uses].map(([column, roles]) => cells(column, roles)),
    ),
  );
}

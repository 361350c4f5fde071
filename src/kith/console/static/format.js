// Numbers, times and the API's words, for people. All times are UTC, as in the API.

const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const TIME = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium", timeZone: "UTC" });

export const CHANNELS = {
  declared: "Declared",
  property_inference: "Property rule",
  llm_inference: "Model",
  pattern_inference: "Text pattern",
};

export const day = (when) => DAY.format(new Date(when));
export const time = (when) => `${TIME.format(new Date(when))} UTC`;
export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const words = (name) => name.replaceAll("_", " ");
export const relation = (edge) => edge.label ?? words(edge.relationType);

export function period({ validFrom, validTo }) {
  if (!validTo) return validFrom ? `since ${day(validFrom)}` : "always";
  // The end is exclusive, and people name the last day.
  const last = day(Date.parse(validTo) - 1);
  return validFrom ? `${day(validFrom)} – ${last}` : `until ${last}`;
}

export function value(given) {
  if (Array.isArray(given)) return given.map(value).join(", ");
  return typeof given === "object" ? JSON.stringify(given) : String(given);
}

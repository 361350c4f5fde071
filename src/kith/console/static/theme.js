// Light or dark: the system's choice, until the user picks the other.

const root = document.documentElement;
const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme() {
  root.dataset.theme = localStorage.getItem("theme") ?? "system";
}

export function toggleTheme() {
  const next = (localStorage.getItem("theme") ?? system()) === "dark" ? "light" : "dark";
  if (next === system()) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
  applyTheme();
}

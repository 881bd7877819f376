// Follows the system's theme until the reader picks one, which is then remembered.
// This runs in the head, so that a long page is never painted in the wrong theme first.
const Theme = {
  KEY: "mwrap-theme",
  system: matchMedia("(prefers-color-scheme: dark)"),
  chosen: null,

  isDark: () => (Theme.chosen ? Theme.chosen === "dark" : Theme.system.matches),

  recall() {
    try {
      Theme.chosen = ["light", "dark"].find((name) => name === localStorage.getItem(Theme.KEY));
    } catch {
      // Sandboxed pages, and file: pages in some browsers, have no storage.
    }
    Theme.apply();
  },

  toggle() {
    Theme.chosen = Theme.isDark() ? "light" : "dark";
    try {
      localStorage.setItem(Theme.KEY, Theme.chosen);
    } catch {
      // The choice then lasts as long as the page.
    }
    Theme.apply();
  },

  // The event tells canvases, which ignore CSS, to repaint.
  apply() {
    document.documentElement.dataset.theme = Theme.isDark() ? "dark" : "light";
    document.dispatchEvent(new Event("themechange"));
  },
};

function showThemeButton() {
  const button = document.querySelector("#theme");
  const label = () => (button.textContent = Theme.isDark() ? "Light theme" : "Dark theme");
  button.addEventListener("click", Theme.toggle);
  document.addEventListener("themechange", label);
  label();
}

Theme.system.addEventListener("change", Theme.apply);
// The choice may change in another tab, or while this page waits in the history.
addEventListener("storage", ({ key }) => key === Theme.KEY && Theme.recall());
addEventListener("pageshow", ({ persisted }) => persisted && Theme.recall());
Theme.recall();

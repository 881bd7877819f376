// Follows the system's theme until the reader picks one. The event tells canvases, which ignore CSS, to repaint.
function showTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = null;
  const isDark = () => chosen ?? system.matches;

  function apply() {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    find("#theme").textContent = isDark() ? "Light theme" : "Dark theme";
    document.dispatchEvent(new Event("themechange"));
  }

  find("#theme").addEventListener("click", () => {
    chosen = !isDark();
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

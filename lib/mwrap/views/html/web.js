// The live pages arrive complete. This fits their locations and tables to the screen.
{
  const all = (selector) => document.querySelectorAll(selector);

  showThemeButton();
  for (const node of all("td.location :is(a, summary, details > div), h1")) {
    node.replaceChildren(Path.label(node.textContent, node.title || node.textContent));
  }
  for (const node of all(":is(.detail, .note, h2):not(:has(*))")) node.replaceChildren(...prose(node.textContent));
  for (const table of all("table:has(th.main)")) allowCards(table);
}

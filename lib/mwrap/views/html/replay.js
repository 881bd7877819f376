// The page of `mwrap replay`. Its chart's x axis is calls, because a trace has no timestamps.
class CallsChart extends Chart {
  unit() {
    return [[1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([length]) => this.span >= length) ?? [1, ""];
  }

  tickLabel(number, unit) {
    return number ? super.tickLabel(number, unit) : "0 calls";
  }

  moment(calls) {
    return `After ${Format.plural(calls, "call")}`;
  }

  figures({ bytes }) {
    return [element("span", "", "peak ", sizeLabel(Math.max(...bytes)))];
  }
}

{
  const { title, summary, legend, notes, headings, rows } = JSON.parse(find("#data").textContent);
  const column = ({ curve }, index) => [0, ...curve.map((point) => point[index])];
  const setting = ({ library, variables }) => [Path.label(Format.name(library)), ...variables.map(Format.name)]
    .map((line) => element("li", "setting", line));
  const series = rows.map((row, index) =>
    ({ name: Format.name(row.name), bytes: column(row, 1), colour: `var(--series-${index % 6})` }));

  showThemeButton();
  document.title = find("#title").textContent = `Allocators for ${Format.name(title)}`;
  find("#summary").append(...prose(summary));
  find("#legend").textContent = legend;
  find("#notes").append(...notes.map((note) => element("li", "note", Format.name(note))));
  find("thead").append(headingRow(["allocator", ...headings], { allocator: "text subject", [headings[0]]: "main" }));
  find("tbody").append(...rows.map((row, index) => element("tr", "",
    element("td", "code", element("ul", "", Chart.key(series[index]), ...setting(row))),
    ...row.cells.map((cell) => element("td", "", cell)))));
  allowCards(find("table"));
  new CallsChart(find("#along"), column(rows[0], 0), [...series,
    { name: "Live (allocated and not yet freed)", bytes: column(rows[0], 2), colour: "var(--quiet)", filled: true }]);
}

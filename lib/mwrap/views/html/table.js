// The table of rows. Sorting and filtering cover all rows, but only the first few are put in the DOM.
class Table {
  static FIRST = 25;
  static MORE = 500;

  constructor({ rows, by, diff, objects_estimated }) {
    this.rows = rows.map((row) => ({ ...row, location: Format.name(row.location) }));
    this.diff = diff;
    this.estimated = objects_estimated;
    this.most = rows.reduce((most, row) => Math.max(most, Math.abs(row.memory_bytes)), 1);
    // With blocks alone, the sum needs no parts.
    const has = (key) => rows.some((row) => row[key]);
    const parts = { live_bytes: has("object_bytes") || has("mapped_bytes"), object_bytes: has("object_bytes"),
      mapped_bytes: has("mapped_bytes"), nonresident_bytes: rows.some((row) => Math.abs(row.nonresident_bytes) >= 1e6) };
    this.columns = this.allColumns().filter(({ key }) => parts[key] ?? rows.some((row) => row[key] != null));
    this.limit = Table.FIRST;

    find("#rows h2").textContent = `${diff ? "Change" : "Memory"} by ${Format.name(by)}`;
    find("#rows thead tr").append(...this.columns.map((column) => this.heading(column)));
    find("#filter").hidden = rows.length === 0;
    find("#filter").addEventListener("input", () => {
      this.limit = Table.FIRST;
      this.draw();
    });
    find("#more").addEventListener("click", () => {
      this.limit += Table.MORE;
      this.draw();
    });
    this.draw();
  }

  allColumns() {
    const size = (bytes) => sizeLabel(bytes, this.diff);
    const part = (isEstimate) => (bytes) => (bytes ? estimateLabel(bytes, this.diff, isEstimate) : "");
    const count = (number) => (this.diff ? Format.signed(number, Format.count) : Format.count(number));
    return [
      ["location", "Location", "Where the memory was allocated", (location) => element("div", "", ...Path.labels(location))],
      ["memory_bytes", "Live", "Bytes not yet freed, of every kind, with any garbage", (_, row) => this.live(row)],
      ["bytes_per_hour", "Trend", "Change in live bytes an hour", (rate, row) => this.trend(rate, row.trend)],
      ["live_bytes", "Malloc", "Bytes of blocks", part(false)],
      ["nonresident_bytes", "Not resident", "Bytes of blocks that were never used, or are in swap", part(false)],
      ["object_bytes", "Objects", "Bytes of Ruby's slots", part(this.estimated)],
      ["mapped_bytes", "Mapped", "Resident bytes of anonymous mappings", part(false)],
      ["live_blocks", "Blocks", "Blocks not yet freed", count],
      ["peak_bytes", "At peak", "Live bytes when the process had most", size],
      ["total_bytes", "Total", "Bytes ever allocated", size],
      ["allocations", "Allocations", "Blocks ever allocated", count],
      ["frees", "Frees", "Blocks freed", count],
      ["temporary", "Temporary", "Blocks freed before the next GC", count],
    ].map(([key, label, meaning, show]) => ({ key, label, meaning, show }));
  }

  heading({ key, label, meaning }) {
    const cell = element("th", { location: "text subject", memory_bytes: "main" }[key], titled(element("button", "", label), meaning));
    cell.dataset.key = key;
    cell.addEventListener("click", () => this.sort(key, cell));
    return cell;
  }

  live({ memory_bytes: bytes, object_bytes }) {
    const bar = element("span", bytes < 0 ? "down" : "");
    bar.style.width = `${(100 * Math.abs(bytes)) / this.most}%`;
    return element("div", "live", element("span", "meter", bar),
      estimateLabel(bytes, this.diff, this.estimated && object_bytes));
  }

  // A plateau's rate is only noise, so it is shown on hover alone.
  trend(rate, trend) {
    const figure = trend === "plateau" ? [] : [sizeLabel(rate, true), "/h"];
    const word = trend ? [element("span", `trend ${trend}`, trend)] : [];
    return titled(element("span", "", ...figure, ...word), `${Format.signed(rate, Format.exact)} an hour`);
  }

  // Names sort ascending at first, and figures descending. Rows with no figure come last either way.
  sort(key, cell) {
    const current = cell.getAttribute("aria-sort");
    const ascending = current ? current === "descending" : key === "location";
    find("th[aria-sort]")?.removeAttribute("aria-sort");
    cell.setAttribute("aria-sort", ascending ? "ascending" : "descending");

    const compare = key === "location" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => a - b;
    this.rows.sort(({ [key]: a }, { [key]: b }) =>
      (a == null || b == null ? (a == null) - (b == null) : compare(a, b) * (ascending ? 1 : -1)));
    this.draw();
  }

  draw() {
    const wanted = find("#filter").value.toLowerCase();
    const rows = this.rows.filter((row) => row.location.toLowerCase().includes(wanted) || row.trend === wanted);
    const shown = rows.slice(0, this.limit);
    const cell = (row, { key, show }) =>
      element("td", key === "location" ? "code" : "", row[key] == null ? "" : show(row[key], row));
    find("#rows tbody").replaceChildren(
      ...shown.map((row) => element("tr", "", ...this.columns.map((column) => cell(row, column)))));
    allowCards(find("#rows table"));
    find("#more").hidden = shown.length === rows.length;
    find("#count").replaceChildren(...this.summary(rows, shown));
  }

  summary(rows, shown) {
    if (this.rows.length === 0) return [this.diff ? "Nothing changed" : "Nothing was recorded"];
    if (rows.length === 0) return ["No rows match"];

    const part = shown.length < rows.length ? `First ${Format.count(shown.length)} of ` : "";
    const live = rows.reduce((sum, row) => sum + row.memory_bytes, 0);
    return [`${part}${Format.plural(rows.length, "row")}, with `, sizeLabel(live, this.diff), " live"];
  }
}

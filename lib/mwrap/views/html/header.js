// The title, the headline figures, the notes and the processes.
function showHeader(data) {
  document.title = find("#title").textContent = Format.name(data.title) || "mwrap report";
  showFigures(data);
  showProcesses(data.processes, data.ended ?? []);

  const notes = data.notes.map(Format.name);
  if (data.estimated && !notes.some((note) => /\bestimates\b/i.test(note))) {
    notes.unshift("These figures are estimates, made from a sample of the allocations.");
  }
  find("#notes").append(...notes.map((note) => element("li", "note", note)));
}

function showFigures({ rows, flame, processes, diff, estimated }) {
  const sum = (list, key) => list.reduce((total, item) => total + (item[key] ?? 0), 0);
  const top = (list, key) => list.reduce((best, row) => (row[key] > (best?.[key] ?? 0) ? row : best), null);

  function add(label, figure, detail) {
    find("#figures").append(element("div", "", element("dt", "", label), element("dd", "figure", ...figure),
      titled(element("dd", "detail", detail), detail)));
  }

  // The total comes from the flame graph, which has every byte. The table may have been truncated.
  const live = flame.nodes.length ? sum(flame.nodes, 2) : sum(rows, "live_bytes");
  const blocks = sum(rows, "live_blocks");
  const scope = live === sum(rows, "live_bytes") ? "" : " in the table";
  add(`${diff ? "Change in live memory" : "Live memory"}${estimated ? " (estimated)" : ""}`,
    [sizeLabel(live, diff)], `${diff && blocks > 0 ? "+" : ""}${Format.plural(blocks, "block")}${scope}`);

  // A diff may list a process twice, before and after.
  if (processes.length && !diff) {
    add("Resident memory", [sizeLabel(sum(processes, "rss"))],
      processes.length > 1 ? `the sum of ${processes.length} processes` : `process ${processes[0].pid}`);
  }

  const largest = top(rows, "live_bytes");
  if (largest) add(diff ? "Grew most" : "Largest", [sizeLabel(largest.live_bytes, diff)], Format.name(largest.location));

  const fastest = top(rows.filter((row) => row.trend === "growing"), "bytes_per_hour");
  if (fastest) add("Growing fastest", [sizeLabel(fastest.bytes_per_hour, true), "/h"], Format.name(fastest.location));
}

// The ended processes are listed, but are in no figure.
function showProcesses(processes, ended) {
  const details = find("#processes");
  details.hidden = processes.length === 0;
  details.open = processes.length + ended.length <= 4;
  find("#processes summary").textContent = Format.plural(processes.length, "process", "processes") +
    (ended.length ? `, and ${ended.length} ended and not counted` : "");

  const headings = ["Pid", "Command", "Snapshot", "Resident", "Live"];
  const table = find("#processes table");
  table.append(element("tr", "", ...headings.map((text) => element("th", text === "Command" ? "text" : "", text))));
  for (const process of [...processes, ...ended]) {
    const { pid, title, time, rss, live_bytes } = process;
    const figures = [Format.time(time), sizeLabel(rss), live_bytes === undefined ? "not counted" : sizeLabel(live_bytes)];
    table.append(element("tr", process.ended ? "quiet" : "", element("td", "", process.ended ? `${pid} (ended)` : pid),
      element("td", "code", Format.name(title)), ...figures.map((value) => element("td", "", value))));
  }
}

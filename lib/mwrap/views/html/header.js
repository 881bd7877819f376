// The title, the headline figures, the notes and the processes.
function showHeader(data) {
  document.title = find("#title").textContent = find("#title").title = Format.name(data.title) || "mwrap report";
  showFigures(data);
  showProcesses(data.processes, data.ended ?? []);

  const notes = data.notes.map(Format.name);
  if (data.estimated && !notes.some((note) => /\bestimates\b/i.test(note))) {
    notes.unshift("These figures are estimates, made from a sample of the allocations.");
  }
  find("#notes").append(...notes.map((note) => element("li", "note", ...prose(note))));
}

function showFigures({ rows, total, processes, diff, estimated, objects_estimated }) {
  const sum = (list, key) => list.reduce((total, item) => total + (item[key] ?? 0), 0);
  const top = (list, key) => list.reduce((best, row) => (row[key] > (best?.[key] ?? 0) ? row : best), null);

  function add(label, figure, detail) {
    find("#figures").append(element("div", "", element("dt", "", label), element("dd", "figure", ...figure),
      element("dd", "detail", ...(detail.nodeType ? [detail] : prose(detail)))));
  }

  const memory = (row) => estimateLabel(row.memory_bytes, diff, objects_estimated && row.object_bytes);
  const place = (row) => Path.brief(Format.name(row.location));
  const counted = (number, noun) => `${diff && number > 0 ? "+" : ""}${Format.plural(number, noun)}`;
  const blocks = counted(total.live_blocks, "block") +
    (Math.abs(total.nonresident_bytes) >= 1e6 ? `; ${Format.size(total.nonresident_bytes)} not resident` : "");
  const hasParts = total.object_bytes || total.mapped_bytes;
  add(`${diff ? "Change in live memory" : "Live memory"}${estimated ? " (estimated)" : ""}`,
    [memory(total)], `${hasParts ? "malloc, objects and mappings" : blocks}, with any garbage`);
  if (hasParts) add("From malloc", [sizeLabel(total.live_bytes, diff)], blocks);
  if (total.object_bytes) {
    add("Ruby objects", [estimateLabel(total.object_bytes, diff, objects_estimated)], counted(total.objects, "object"));
  }
  if (total.mapped_bytes) add("Mappings", [sizeLabel(total.mapped_bytes, diff)], "their resident part");

  // A diff may list a process twice, before and after.
  if (processes.length && !diff) {
    add("Resident memory", [sizeLabel(sum(processes, "rss"))],
      processes.length > 1 ? `the sum of ${processes.length} processes` : `process ${processes[0].pid}`);
  }

  const largest = top(rows, "memory_bytes");
  if (largest && !diff) add("Largest", [memory(largest)], place(largest));

  const fastest = top(rows.filter((row) => row.trend === "growing"), "bytes_per_hour");
  if (fastest) add("Growing fastest", [sizeLabel(fastest.bytes_per_hour, true), "/h"], place(fastest));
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
  table.append(headingRow(headings, { Command: "text subject", Live: "main" }));
  for (const process of [...processes, ...ended]) {
    const { pid, title, time, rss, memory_bytes } = process;
    const figures = [Format.time(time), sizeLabel(rss), memory_bytes === undefined ? "not counted" : sizeLabel(memory_bytes)];
    table.append(element("tr", process.ended ? "quiet" : "", element("td", "", process.ended ? `${pid} (ended)` : pid),
      element("td", "code", Format.name(title)), ...figures.map((value) => element("td", "", value))));
  }
  allowCards(table);
}

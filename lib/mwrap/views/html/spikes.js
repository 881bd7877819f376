// The table of spikes. The timeline marks them with the same numbers.
function showSpikes({ spikes = [] }) {
  find("#spikes").hidden = spikes.length === 0;

  const headings = ["", "Peak", "Took", "At", "Tag", "Location", "Pid"];
  const table = find("#spikes table");
  table.append(headingRow(headings, { Location: "text subject", Peak: "main" }));
  spikes.forEach(({ peak_bytes, seconds, finished, time, tag, location, pid }, index) => {
    const took = seconds === null ? "" : `${seconds.toFixed(2)} s${finished ? "" : " so far"}`;
    const cells = [index + 1, estimateLabel(peak_bytes, false, true), took, Format.time(time), Format.name(tag ?? "(no tag)")];
    table.append(element("tr", "", ...cells.map((value) => element("td", "", value)),
      element("td", "code", Path.label(Format.name(location))), element("td", "", pid)));
  });
  allowCards(table);
}

// A diff's largest gains, and its largest losses beside them.
function showChanges({ diff, rows, objects_estimated }) {
  const LENGTH = 10;
  find("#changes").hidden = !diff || rows.length === 0;
  if (find("#changes").hidden) return;

  for (const [verb, sign] of [["grew", 1], ["shrank", -1]]) {
    const changed = rows.filter((row) => row.memory_bytes * sign > 0).sort((a, b) => (b.memory_bytes - a.memory_bytes) * sign);
    const items = changed.slice(0, LENGTH).map(({ location, memory_bytes, object_bytes }) =>
      element("li", "key", element("span", "name code", Path.brief(Format.name(location))),
        estimateLabel(memory_bytes, true, objects_estimated && object_bytes)));
    find(`#${verb}`).append(items.length ? element("ol", "", ...items) : element("p", "quiet", `Nothing ${verb}.`));
  }
}

// What `mwrap diagnose` says of the same snapshots.
function showFindings({ findings = [] }) {
  find("#findings").hidden = findings.length === 0;

  const code = (text) => element("span", "code", Format.name(text));
  for (const { kind, amount, location, summary, facts, advice } of findings) {
    const place = location === null ? [] : [", at ", code(location)];
    find("#findings ol").append(element("li", "",
      element("p", "", element("b", "", kind), ": ", ...prose(amount), ...place),
      element("p", "", ...prose(summary)),
      element("p", "", ...facts.flatMap(([label, text], index) => [`${index ? ", " : ""}${label} `, code(text)])),
      element("p", "quiet", `To do: ${advice}`)));
  }
}

// Numbers, times and names as text. The reader's locale is ignored, so that a report reads the same for all.
const Format = {
  count: (number) => Math.round(number).toLocaleString("en-US"),
  exact: (bytes) => `${Format.count(bytes)} ${Math.abs(bytes) === 1 ? "byte" : "bytes"}`,
  plural: (number, one, many = `${one}s`) => `${Format.count(number)} ${number === 1 ? one : many}`,
  signed: (number, format) => (number > 0 ? "+" : "") + format(number),
  percent: (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`,
  time: (milliseconds) => {
    const date = new Date(milliseconds);
    return Number.isNaN(date.getTime()) ? "" : `${date.toISOString().slice(0, 19).replace("T", " ")} UTC`;
  },

  size(bytes) {
    const units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
    let unit = 0;
    for (; Math.abs(bytes) >= 999.5 && unit < units.length - 1; unit++) bytes /= 1000;
    return `${bytes.toFixed(unit === 0 || Math.abs(bytes) >= 99.95 ? 0 : 1)} ${units[unit]}`;
  },

  duration(milliseconds) {
    const [length, unit] = Format.timeUnit(milliseconds);
    return `${Number((milliseconds / length).toFixed(1))} ${unit}`;
  },

  timeUnit(milliseconds) {
    const units = [[86400000, "d"], [3600000, "h"], [60000, "min"]];
    return units.find(([length]) => milliseconds >= 3 * length) ?? [1000, "s"];
  },

  // Escapes the characters that would hide, break or reorder the text around them.
  name: (text) =>
    String(text ?? "").replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu, (character) => {
      const code = character.charCodeAt(0).toString(16).toUpperCase();
      return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
    }),
};

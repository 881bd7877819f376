// Cuts long locations in the middle, so that both their start and their file:line can be read.
const Path = {
  LEAST_HEAD: 10,
  LONGEST_TAIL: 44,

  // The tail is the file and line, or else the last word. The limits above may move its first characters to the head.
  split(text) {
    const characters = [...text];
    const start = characters.includes("/") ? characters.lastIndexOf("/") : characters.lastIndexOf(" ");
    const at = Math.max(start, Path.LEAST_HEAD, characters.length - Path.LONGEST_TAIL);
    return [characters.slice(0, at), characters.slice(at)];
  },

  // The fewest characters that show the start and the whole tail.
  shortest(text) {
    const [head, tail] = Path.split(text);
    return Math.min(head.length, Path.LEAST_HEAD) + tail.length;
  },

  // For a canvas, where the room is a known number of characters.
  cut(text, room) {
    const [head, tail] = Path.split(text);
    const all = [...head, ...tail];
    if (all.length <= room) return text;

    const end = room < 10 ? 0 : Math.min(Math.max(tail.length, Math.floor(room / 2.5)), room - 5);
    return `${all.slice(0, room - end - 1).join("")}…${all.slice(all.length - end).join("")}`;
  },

  // For the page, where the style sheet does the cutting, at any width.
  label(text, title = text) {
    const [head, tail] = Path.split(text).map((characters) => characters.join(""));
    const parts = tail ? [element("span", "head", head), element("span", "tail", tail)] : [head];
    return titled(element("span", "path", ...parts), title);
  },

  // A row's location may be a whole stack, which gets a line for each frame.
  labels: (location) => location.split(/(?= <- )/).map((frame) => Path.label(frame, frame.replace(/^ <- /, ""))),

  // One line, for a legend or a card: of a stack, only the innermost frame.
  brief: (location) => Path.label(location.split(" <- ")[0], location),
};

// Browsers copy a line break between flex items, which would split a path in two.
document.addEventListener("copy", (event) => {
  if (event.target.tagName === "INPUT" || getSelection().isCollapsed) return;

  document.body.classList.add("copying");
  event.clipboardData.setData("text/plain", getSelection().toString());
  document.body.classList.remove("copying");
  event.preventDefault();
});

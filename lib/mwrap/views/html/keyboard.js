// The flame graph's keys, and the frame that they act on. A canvas has no parts that can take the focus,
// so an element is laid over that frame, and a status line says what it is.
class FlameKeyboard {
  constructor(flame) {
    Object.assign(this, { flame, node: 0, ring: find("#ring") });
    flame.viewport.addEventListener("keydown", (event) => this.press(event));
    flame.viewport.addEventListener("focus", () => {
      this.show();
      if (flame.viewport.matches(":focus-visible")) this.reveal();
    });
    flame.viewport.addEventListener("blur", () => this.show());
    document.addEventListener("keydown", ({ key, target, defaultPrevented }) => {
      if (key === "Escape" && target.tagName !== "INPUT" && !defaultPrevented) flame.back();
    });
  }

  press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;

    const { flame, box } = this;
    const row = flame.rows[box.depth];
    const action = {
      ArrowLeft: () => this.move(row[row.indexOf(box) - 1]),
      ArrowRight: () => this.move(row[row.indexOf(box) + 1]),
      ArrowUp: () => this.move(box.above),
      ArrowDown: () => this.move(flame.rows[box.depth + 1]?.find((other) => other.above === box)),
      Home: () => this.move(row[0]),
      End: () => this.move(row.at(-1)),
      Enter: () => flame.choose(box),
      " ": () => flame.choose(box),
      Escape: () => flame.back(),
      Backspace: () => flame.back(),
    }[event.key];
    if (!action) return;

    event.preventDefault();
    Tip.hide();
    action();
    this.reveal();
  }

  move(box) {
    if (!box) return;

    Object.assign(this, { box, node: box.node });
    this.show();
  }

  // Finds the frame in a new layout. If it has become too narrow to draw, the nearest frame above it takes over.
  relocate() {
    const { rows, tree } = this.flame;
    const boxes = new Map(rows.flat().flatMap((box) => (box.folded ?? [box.node]).map((node) => [node, box])));
    let { node } = this;
    while (node > 0 && !boxes.has(node)) node = tree.parent[node];
    this.move(boxes.get(node) ?? rows[0][0]);
  }

  // In percent, because a scroll bar makes the canvas narrower than its layout.
  show() {
    const { flame, box } = this;
    Object.assign(this.ring.style, { left: `${(100 * box.x) / flame.width}%`, width: `${(100 * box.width) / flame.width}%`,
      top: `${box.depth * Flame.ROW}px`, height: `${Flame.ROW}px` });
    find("#frame").replaceChildren(...(document.activeElement === flame.viewport ? this.describe() : []));
  }

  describe() {
    const { flame, box } = this;
    const row = flame.rows[box.depth];
    const what = box.folded ? [`${Format.plural(box.folded.length, "more frame")}; Enter shows them`]
      : [element("span", "code", flame.tree.name(box.node)), ...prose(`: ${flame.size(box.node)}`)];
    return [...what, element("span", "quiet", `. Level ${box.depth + 1}, frame ${row.indexOf(box) + 1} of ${row.length}.`)];
  }

  reveal() {
    this.ring.scrollIntoView({ block: "nearest" });
  }
}

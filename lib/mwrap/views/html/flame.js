// The flame graph, with callers on top or, inverted, allocating lines.
// The canvas is only as tall as its viewport, and paints the visible rows.
function showFlame({ flame, diff, objects_estimated }) {
  const tree = new Tree(flame);
  find("#flame").hidden = tree.weight[0] === 0;
  if (!find("#flame").hidden) new Flame(tree, flame.lines ?? [], diff, objects_estimated);
}

class Flame {
  static ROW = 22;
  static MOST_ROWS = 24;

  constructor(tree, lines, diff, estimated) {
    Object.assign(this, { diff, estimated, canvas: find("canvas"), viewport: find("#viewport") });
    // A folded chain shows more of the end that is nearer to the allocation.
    this.layouts = { upright: new Layout(tree, 2, 4), inverted: new Layout(new InvertedTree(tree, lines), 5, 2) };
    this.shades = this.layouts.inverted.tree.names.map((name) =>
      [...name.slice(0, 80)].reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 9973, 0));
    this.keyboard = new FlameKeyboard(this);
    this.listen();
    this.orient(false);
  }

  listen() {
    this.canvas.addEventListener("click", (event) => this.choose(this.boxAt(event)));
    this.canvas.addEventListener("mousemove", (event) => this.point(event));
    this.canvas.addEventListener("mouseleave", Tip.hide);
    this.viewport.addEventListener("scroll", () => this.paint());
    find("#back").addEventListener("click", () => this.back());
    find("#invert").addEventListener("click", () => this.orient(!this.inverted));
    find("#reset").addEventListener("click", () => this.zoom([0]));
    find("#search").addEventListener("input", (event) => this.search(event.target.value));
    document.addEventListener("themechange", () => this.paint());
    addEventListener("resize", () => this.arrange());
  }

  amount(bytes, format = Format.size) {
    return this.diff ? Format.signed(bytes, format) : format(bytes);
  }

  tilde(node) {
    return this.estimated && this.tree.objects[node] ? "~" : "";
  }

  // Empty if all of the node's memory is from malloc.
  parts(node) {
    const [objects, mapped] = [this.tree.objects[node], this.tree.mapped[node]];
    const parts = [[this.tree.bytes[node] - objects - mapped, "", "from malloc"],
      [objects, this.tilde(node), "in Ruby objects"], [mapped, "", "mapped"]];
    return objects || mapped
      ? parts.filter(([bytes]) => bytes).map(([bytes, tilde, words]) => `${tilde}${this.amount(bytes)} ${words}`).join(", ") : "";
  }

  share(bytes) {
    return this.diff ? "" : ` (${Format.percent(bytes, this.tree.bytes[0])})`;
  }

  size(node) {
    const bytes = this.tree.bytes[node];
    return `${this.tilde(node)}${this.amount(bytes)}${this.share(bytes)}`;
  }

  orient(inverted) {
    this.inverted = inverted;
    this.layout = this.layouts[inverted ? "inverted" : "upright"];
    this.tree = this.layout.tree;
    this.keyboard.node = 0;
    find("#invert").setAttribute("aria-pressed", inverted);
    find("#flame h2").textContent = `${this.diff ? "Change" : "Live memory"} by ${inverted ? "allocating line" : "stack"}`;
    this.zoom([0]);
    this.search(find("#search").value);
  }

  // `trail` lists every node that has been zoomed to, so that Back can undo each zoom.
  zoom(trail) {
    this.trail = trail;
    const node = trail.at(-1);
    const meaning = this.diff ? "Red grew and blue shrank; width is the bytes that changed" : "Width is live bytes";
    const order = this.inverted ? "Allocating lines are on top, with their callers below" : "Callers are above";
    find("#focus").replaceChildren(...prose(node === 0 ? `${meaning}. ${order}. Click a frame to zoom.`
      : `Zoomed to ${this.tree.name(node)}: ${this.size(node)}`));
    this.viewport.scrollTop = 0;
    this.arrange();

    // A button that is disabled would lose the keyboard's focus.
    const buttons = [find("#back"), find("#reset")];
    if (node === 0 && buttons.includes(document.activeElement)) this.viewport.focus({ preventScroll: true });
    for (const button of buttons) button.disabled = node === 0;
  }

  back() {
    if (this.trail.length === 1) return;

    this.keyboard.node = this.trail.at(-1);
    this.zoom(this.trail.slice(0, -1));
  }

  choose(box) {
    Tip.hide();
    this.keyboard.move(box);
    if (box?.folded) {
      this.layout.unfolded.add(box.end);
      this.arrange();
    } else if (box && box.node !== this.trail.at(-1)) {
      this.zoom([...this.trail, box.node]);
    }
  }

  search(text) {
    const { count, noun, bytes } = this.tree.search(text);
    const found = count ? `${Format.plural(count, noun)}: ${this.amount(bytes)}${this.share(bytes)}` : "No frames match";
    this.searching = text !== "";
    titled(find("#matches"), Format.exact(bytes)).textContent = text && found;
    this.paint();
  }

  // Uses the outer width, because the inner one depends on a scroll bar, which depends on this layout.
  arrange() {
    this.width = this.viewport.offsetWidth;
    this.rows = this.layout.rows(this.trail.at(-1), this.width);
    find("#extent").style.height = `${this.rows.length * Flame.ROW}px`;
    this.canvas.style.height = `${Math.min(this.rows.length, Flame.MOST_ROWS) * Flame.ROW}px`;
    this.keyboard.relocate();
    this.paint();
  }

  paint() {
    const { canvas, viewport: { scrollTop } } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const style = getComputedStyle(canvas);
    const names = ["text", "quiet", "dim", "match", "near", "up-fill", "down-fill", "flames", "mono"];
    const theme = Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
    theme.flames = theme.flames.split(" ");

    const pen = canvas.getContext("2d");
    pen.scale(canvas.width / this.width, devicePixelRatio);
    pen.font = `12px ${theme.mono}`;
    const letter = pen.measureText("m").width;
    const first = Math.max(0, Math.floor(scrollTop / Flame.ROW));
    this.rows.slice(first, first + Flame.MOST_ROWS + 1).forEach((row, index) => {
      const y = (first + index) * Flame.ROW - scrollTop;
      for (const box of row) {
        pen.fillStyle = this.colour(box, theme);
        pen.fillRect(box.x, y, Math.max(box.width - 1, 0.7), Flame.ROW - 1);
        const room = Math.floor((box.width - 10) / letter);
        if (room < 4) continue;

        pen.fillStyle = box.folded ? theme.quiet : theme.text;
        pen.fillText(this.label(box, room), box.x + 5, y + 15, box.width - 10);
      }
    });
  }

  colour({ node, folded }, theme) {
    const { tree } = this;
    if (this.searching) {
      if ((folded ?? [node]).some((one) => tree.isMatch(one))) return theme.match;
      return tree.leadsToMatch(node) ? theme.near : theme.dim;
    }
    if (folded || node === 0 || tree.bytes[node] === 0) return theme.dim;
    if (this.diff) return theme[tree.bytes[node] > 0 ? "up-fill" : "down-fill"];
    return theme.flames[this.shades[tree.nameIndex[node]] % theme.flames.length];
  }

  // The size is left out if it would leave too little of the name.
  label({ node, folded }, room) {
    if (folded) return Path.cut(`… ${Format.plural(folded.length, "more frame")}`, room);

    const name = this.tree.name(node);
    const size = `  ${this.tilde(node)}${this.amount(this.tree.bytes[node])}`;
    return room - size.length >= Path.shortest(name) ? Path.cut(name, room - size.length) + size : Path.cut(name, room);
  }

  boxAt({ offsetX, offsetY }) {
    const x = (offsetX * this.width) / this.canvas.clientWidth;
    const row = this.rows[Math.floor((offsetY + this.viewport.scrollTop) / Flame.ROW)];
    return row?.find((box) => x >= box.x && x < box.x + box.width);
  }

  point(event) {
    const box = this.boxAt(event);
    this.canvas.style.cursor = box ? "" : "default";
    if (!box) return Tip.hide();
    if (box.folded) return Tip.show(event, `Click to show ${Format.plural(box.folded.length, "more frame")}`);

    const [bytes, own] = [this.tree.bytes[box.node], this.inverted ? 0 : this.tree.own[box.node]];
    Tip.show(event, element("p", "code", this.tree.name(box.node)),
      element("p", "", `${this.tilde(box.node)}${this.amount(bytes, Format.exact)}${this.share(bytes)}`),
      element("p", "", this.parts(box.node)),
      element("p", "quiet", own ? `${this.amount(own, Format.exact)} in this frame itself` : ""));
  }
}

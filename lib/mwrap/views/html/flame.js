// The flame graph, with callers on top. The canvas is only as tall as its viewport, and paints the visible rows.
function showFlame({ flame, diff, objects_estimated }) {
  const tree = new Tree(flame);
  find("#flame").hidden = tree.weight[0] === 0;
  find("#flame h2").textContent = diff ? "Change by stack" : "Live memory by stack";
  if (!find("#flame").hidden) new Flame(tree, diff, objects_estimated);
}

class Flame {
  static ROW = 22;
  static MOST_ROWS = 24;

  constructor(tree, diff, estimated) {
    Object.assign(this, { tree, diff, estimated, canvas: find("canvas"), viewport: find("#viewport") });
    this.shades = tree.names.map((name) => [...name.slice(0, 80)].reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 9973, 0));
    this.listen();
    this.zoom([0]);
  }

  listen() {
    const back = () => this.trail.length > 1 && this.zoom(this.trail.slice(0, -1));
    this.canvas.addEventListener("click", (event) => this.choose(this.boxAt(event)));
    this.canvas.addEventListener("mousemove", (event) => this.point(event));
    this.canvas.addEventListener("mouseleave", Tip.hide);
    this.viewport.addEventListener("scroll", () => this.paint());
    find("#back").addEventListener("click", back);
    find("#reset").addEventListener("click", () => this.zoom([0]));
    find("#search").addEventListener("input", (event) => this.search(event.target.value));
    document.addEventListener("keydown", ({ key, target }) => key === "Escape" && target.tagName !== "INPUT" && back());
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

  // `trail` lists every node that has been zoomed to, so that Back can undo each zoom.
  zoom(trail) {
    this.trail = trail;
    const node = trail.at(-1);
    const bytes = this.tree.bytes[node];
    const meaning = this.diff ? "Red grew and blue shrank; width is the bytes that changed" : "Width is live bytes";
    find("#back").disabled = find("#reset").disabled = trail.length === 1;
    find("#focus").textContent = node === 0 ? `${meaning}. Callers are above. Click a frame to zoom.`
      : `Zoomed to ${this.tree.name(node)}: ${this.amount(bytes)}${this.share(bytes)}`;
    this.viewport.scrollTop = 0;
    this.arrange();
  }

  choose(box) {
    Tip.hide();
    if (box?.folded) {
      this.tree.unfolded.add(box.end);
      this.arrange();
    } else if (box && box.node !== this.trail.at(-1)) {
      this.zoom([...this.trail, box.node]);
    }
  }

  search(text) {
    const { frames, bytes } = this.tree.search(text);
    const found = frames ? `${Format.plural(frames, "frame")}: ${this.amount(bytes)}${this.share(bytes)}` : "No frames match";
    titled(find("#matches"), Format.exact(bytes)).textContent = text && found;
    this.paint();
  }

  // Uses the outer width, because the inner one depends on a scroll bar, which depends on this layout.
  arrange() {
    this.width = this.viewport.offsetWidth;
    this.rows = this.tree.layout(this.trail.at(-1), this.width);
    find("#extent").style.height = `${this.rows.length * Flame.ROW}px`;
    this.canvas.style.height = `${Math.min(this.rows.length, Flame.MOST_ROWS) * Flame.ROW}px`;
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
    if (tree.searching) {
      if ((folded ?? [node]).some((one) => tree.matches[one])) return theme.match;
      return tree.leads[node] ? theme.near : theme.dim;
    }
    if (folded || node === 0 || tree.bytes[node] === 0) return theme.dim;
    if (this.diff) return theme[tree.bytes[node] > 0 ? "up-fill" : "down-fill"];
    return theme.flames[this.shades[tree.nameIndex[node]] % theme.flames.length];
  }

  // A long label is cut in the middle, to keep the method at its start and the line at its end.
  label({ node, folded }, room) {
    const name = folded ? `… ${Format.plural(folded.length, "more frame")}` : this.tree.name(node);
    const full = folded ? name : `${name}  ${this.tilde(node)}${this.amount(this.tree.bytes[node])}`;
    if (name.length <= room) return full.length <= room ? full : name;

    const tail = room < 20 ? 0 : Math.floor(room / 2.5);
    return `${name.slice(0, room - tail - 1)}…${name.slice(name.length - tail)}`;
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

    const [bytes, own] = [this.tree.bytes[box.node], this.tree.own[box.node]];
    Tip.show(event, element("p", "code", this.tree.name(box.node)),
      element("p", "", `${this.tilde(box.node)}${this.amount(bytes, Format.exact)}${this.share(bytes)}`),
      element("p", "", this.parts(box.node)),
      element("p", "quiet", own ? `${this.amount(own, Format.exact)} in this frame itself` : ""));
  }
}

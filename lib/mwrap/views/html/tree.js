// The stacks behind the flame graph, in flat arrays. Node 0 is the root, and a parent comes before
// its children, so every total takes one loop and no depth can overflow the JavaScript stack.
class Tree {
  static LONGEST_RUN = 8;

  constructor({ names, nodes }) {
    this.names = [...names.map(Format.name), "all"];
    this.size = nodes.length + 1;
    this.parent = new Int32Array(this.size);
    this.nameIndex = new Int32Array(this.size).fill(names.length);
    this.own = new Float64Array(this.size);
    this.objects = new Float64Array(this.size);
    this.mapped = new Float64Array(this.size);
    nodes.forEach(([parent, name, bytes, objects = 0, mapped = 0], index) => {
      this.parent[index + 1] = parent + 1;
      this.nameIndex[index + 1] = name;
      this.own[index + 1] = bytes;
      this.objects[index + 1] = objects;
      this.mapped[index + 1] = mapped;
    });

    // In a diff, growth and shrinkage cancel out in `bytes`, but both add to a box's width.
    this.bytes = this.own.slice();
    this.weight = this.own.map(Math.abs);
    this.children = new Array(this.size);
    for (let node = this.size - 1; node > 0; node--) {
      const parent = this.parent[node];
      for (const sums of [this.bytes, this.weight, this.objects, this.mapped]) sums[parent] += sums[node];
      if (this.weight[node] > 0) (this.children[parent] ??= []).push(node);
    }
    for (const siblings of this.children) siblings?.sort((a, b) => this.weight[b] - this.weight[a] || a - b);
    this.unfolded = new Set();
    this.search("");
  }

  name(node) {
    return this.names[this.nameIndex[node]];
  }

  // Marks the nodes that match and those that lead to one. Nested matches are counted once.
  search(text) {
    const wanted = text.toLowerCase();
    const named = this.names.map((name) => wanted !== "" && name.toLowerCase().includes(wanted));
    const found = { frames: 0, bytes: 0 };
    const inside = new Uint8Array(this.size);
    this.searching = wanted !== "";
    this.matches = new Uint8Array(this.size);
    for (let node = 1; node < this.size; node++) {
      this.matches[node] = named[this.nameIndex[node]] && this.weight[node] > 0;
      inside[node] = this.matches[node] | inside[this.parent[node]];
      found.frames += this.matches[node];
      if (inside[node]) found.bytes += this.own[node];
    }
    this.leads = this.matches.slice();
    for (let node = this.size - 1; node > 0; node--) this.leads[this.parent[node]] |= this.leads[node];
    return found;
  }

  // The boxes under `focus`, by row. Those too narrow to see are left out, which bounds the drawing.
  layout(focus, width) {
    const scale = width / this.weight[focus];
    const rows = [];
    const pending = [[focus, 0, 0]];
    while (pending.length) {
      const [first, x, top] = pending.pop();
      const run = this.run(first);
      let depth = top;
      for (const box of this.fold(run)) (rows[depth++] ??= []).push({ ...box, x, width: this.weight[first] * scale });

      let left = x;
      for (const child of this.children[run.at(-1)] ?? []) {
        if (this.weight[child] * scale < 1) break;
        pending.push([child, left, depth]);
        left += this.weight[child] * scale;
      }
    }
    return rows;
  }

  // The chain of frames from `node` in which each only calls the next, up to the one that does more.
  run(node) {
    const run = [node];
    while (this.own[node] === 0 && this.children[node]?.length === 1) run.push((node = this.children[node][0]));
    return run;
  }

  // Collapses a long chain, because a framework's hundred frames would push the interesting ones off the screen.
  fold(run) {
    const boxes = (nodes) => nodes.map((node) => ({ node }));
    if (run.length <= Tree.LONGEST_RUN || this.unfolded.has(run.at(-1))) return boxes(run);

    const folded = run.slice(2, -4);
    return [...boxes(run.slice(0, 2)), { node: folded[0], folded, end: run.at(-1) }, ...boxes(run.slice(-4))];
  }
}

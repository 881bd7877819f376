// Places the nodes of a Tree or an InvertedTree as rows of boxes.
class Layout {
  static LONGEST_RUN = 8;

  // A folded chain still shows its first `head` frames and its last `tail`.
  constructor(tree, head, tail) {
    Object.assign(this, { tree, head, tail, unfolded: new Set() });
  }

  // The boxes under `top`, by row and from the left. Those too narrow to see are left out, which bounds the drawing.
  rows(top, width) {
    const { tree } = this;
    const scale = width / tree.weight[top];
    const rows = [];
    const pending = [[top, 0, null]];
    while (pending.length) {
      let [first, x, above] = pending.pop();
      const run = this.run(first);
      for (const box of this.fold(run)) {
        above = { ...box, x, width: tree.weight[first] * scale, depth: above ? above.depth + 1 : 0, above };
        (rows[above.depth] ??= []).push(above);
      }
      for (const child of tree.childrenOf(run.at(-1))) {
        if (tree.weight[child] * scale < 1) break;
        pending.push([child, x, above]);
        x += tree.weight[child] * scale;
      }
    }
    return rows.map((row) => row.sort((a, b) => a.x - b.x));
  }

  // The chain of frames from `node` in which each passes all its bytes to the next.
  run(node) {
    const run = [node];
    for (;;) {
      const children = this.tree.childrenOf(node);
      if (children.length !== 1 || this.tree.weight[children[0]] !== this.tree.weight[node]) return run;
      run.push((node = children[0]));
    }
  }

  // Collapses a long chain, because a framework's hundred frames would push the interesting ones off the screen.
  fold(run) {
    const boxes = (nodes) => nodes.map((node) => ({ node }));
    if (run.length <= Layout.LONGEST_RUN || this.unfolded.has(run.at(-1))) return boxes(run);

    const folded = run.slice(this.head, -this.tail);
    return [...boxes(run.slice(0, this.head)), { node: folded[0], folded, end: run.at(-1) }, ...boxes(run.slice(-this.tail))];
  }
}

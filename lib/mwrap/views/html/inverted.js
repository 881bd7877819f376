// The stacks of a Tree read the other way: under the root are the allocating lines, and under each are its callers.
// Built whole, it could have a node for every frame of every stack, so children are made when they are first needed.
class InvertedTree {
  // In place of a Tree's node, as the caller of a line whose stack was too light for the page.
  static LEFT_OUT = -1;

  constructor(tree, lines) {
    Object.assign(this, { tree, parent: [], nameIndex: [], stacks: [], children: [] });
    Object.assign(this, { bytes: [], weight: [], objects: [], mapped: [] });
    this.names = [...tree.names, "(callers too small to keep)"];
    // A stack's `name` is that of the frame to show next, and `outer` is the Tree's node for that frame's caller.
    this.add(0, tree.nameIndex[0], lines.map(([outer, name, bytes, objects = 0, mapped = 0]) =>
      ({ name, outer: outer + 1, bytes, weight: Math.abs(bytes), objects, mapped })));
  }

  add(parent, name, stacks) {
    for (const figure of ["bytes", "weight", "objects", "mapped"]) {
      this[figure].push(stacks.reduce((sum, stack) => sum + stack[figure], 0));
    }
    this.parent.push(parent);
    this.nameIndex.push(name);
    return this.stacks.push(stacks) - 1;
  }

  name(node) {
    return this.names[this.nameIndex[node]];
  }

  childrenOf(node) {
    return (this.children[node] ??= this.expand(node));
  }

  expand(node) {
    const byName = new Map();
    for (const stack of this.stacks[node]) {
      if (stack.name === null || stack.weight === 0) continue;

      if (!byName.has(stack.name)) byName.set(stack.name, []);
      byName.get(stack.name).push(this.stepOut(stack));
    }
    return [...byName].map(([name, stacks]) => this.add(node, name, stacks))
      .sort((a, b) => this.weight[b] - this.weight[a] || a - b);
  }

  stepOut(stack) {
    const { outer } = stack;
    if (outer === 0) return { ...stack, name: null };
    if (outer === InvertedTree.LEFT_OUT) return { ...stack, name: this.names.length - 1, outer: 0 };
    return { ...stack, name: this.tree.nameIndex[outer], outer: this.tree.parent[outer] };
  }

  // Counts stacks, because the frames are not all built.
  search(text) {
    this.tree.search(text);
    const found = this.stacks[0].filter((stack) => this.hasMatch(stack));
    return { count: found.length, noun: "stack", bytes: found.reduce((sum, stack) => sum + stack.bytes, 0) };
  }

  hasMatch({ name, outer }) {
    return this.tree.named[name] || this.tree.inside[outer];
  }

  isMatch(node) {
    return node > 0 && this.tree.named[this.nameIndex[node]];
  }

  leadsToMatch(node) {
    return this.stacks[node].some((stack) => this.hasMatch(stack));
  }
}

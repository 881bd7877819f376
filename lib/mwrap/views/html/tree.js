// The stacks behind the flame graph, in flat arrays. Node 0 is the root, and a parent comes before
// its children, so every total takes one loop and no depth can overflow the JavaScript stack.
class Tree {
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
    this.search("");
  }

  name(node) {
    return this.names[this.nameIndex[node]];
  }

  childrenOf(node) {
    return this.children[node] ?? [];
  }

  isMatch(node) {
    return this.matches[node];
  }

  leadsToMatch(node) {
    return this.leads[node];
  }

  // Marks the nodes that match and those that lead to one. Nested matches are counted once.
  search(text) {
    const wanted = text.toLowerCase();
    const named = this.named = this.names.map((name) => wanted !== "" && name.toLowerCase().includes(wanted));
    const found = { count: 0, noun: "frame", bytes: 0 };
    const inside = this.inside = new Uint8Array(this.size);
    this.matches = new Uint8Array(this.size);
    for (let node = 1; node < this.size; node++) {
      this.matches[node] = named[this.nameIndex[node]] && this.weight[node] > 0;
      inside[node] = this.matches[node] | inside[this.parent[node]];
      found.count += this.matches[node];
      if (inside[node]) found.bytes += this.own[node];
    }
    this.leads = this.matches.slice();
    for (let node = this.size - 1; node > 0; node--) this.leads[this.parent[node]] |= this.leads[node];
    return found;
  }
}

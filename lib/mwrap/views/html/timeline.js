// Charts of memory over time. Growing rows have their own chart, or a slow leak would look flat beside the RSS.
function showTimeline({ timeline, spikes = [] }) {
  find("#timeline").hidden = !timeline || timeline.times.length < 2;
  if (find("#timeline").hidden) return;

  const colour = (index) => `var(--series-${index % 6})`;
  const growers = timeline.growers.map(({ location, bytes }, index) =>
    ({ name: Format.name(location), bytes, colour: colour(index), style: "code" }));
  find("#growers").hidden = growers.length === 0;

  new Chart(find("#memory"), timeline.times, [
    { name: "Resident (RSS)", bytes: timeline.rss, colour: "var(--quiet)", filled: true },
    { name: "Live (allocated and not yet freed)", bytes: timeline.live, colour: colour(1), filled: true },
  ], spikes);
  if (growers.length) new Chart(find("#growers"), timeline.times, growers);
}

class Chart {
  static MARGIN = { left: 58, right: 18, top: 10, bottom: 22 };
  static TICK_WIDTH = 56;

  constructor(figure, times, series, spikes = []) {
    Object.assign(this, { svg: figure.querySelector("svg"), times, series, spikes });
    this.span = Math.max(1, times.at(-1) - times[0]);
    const most = [...series.flatMap(({ bytes }) => bytes), ...spikes.map((spike) => spike.peak_bytes)]
      .reduce((a, b) => Math.max(a, b), 4);
    this.step = Chart.roundStep(most / 4);
    this.ceiling = Math.ceil(most / this.step) * this.step;

    figure.querySelector("ul").append(...series.map((one) => Chart.key(one, ...this.figures(one))));
    this.svg.addEventListener("mousemove", (event) => this.point(event));
    this.svg.addEventListener("mouseleave", () => {
      this.cursor.remove();
      Tip.hide();
    });
    addEventListener("resize", () => this.draw());
    this.draw();
  }

  static roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  }

  static key({ name, colour, style = "" }, ...figures) {
    const swatch = element("span", "swatch");
    swatch.style.color = colour;
    const label = style === "code" ? Path.brief(name) : name;
    return element("li", "key", swatch, titled(element("span", `name ${style}`, label), name), ...figures);
  }

  figures({ bytes }) {
    return [sizeLabel(bytes.at(-1)), element("span", "change", sizeLabel(bytes.at(-1) - bytes[0], true))];
  }

  unit() {
    return Format.timeUnit(this.span);
  }

  tickLabel(number, unit) {
    return `${Number(number.toPrecision(6))} ${unit}`;
  }

  moment(time) {
    return `${Format.time(time)}, after ${Format.duration(time - this.times[0])}`;
  }

  draw() {
    const { left, right, top, bottom } = Chart.MARGIN;
    const { width, height } = this.svg.getBoundingClientRect();
    this.x = (time) => left + ((time - this.times[0]) / this.span) * (width - left - right);
    this.y = (bytes) => height - bottom - (bytes / this.ceiling) * (height - top - bottom);
    this.cursor = shape("line", { class: "cursor", y1: top, y2: height - bottom });
    this.svg.replaceChildren();

    for (let bytes = 0; bytes <= this.ceiling; bytes += this.step) {
      const y = this.y(bytes);
      this.svg.append(shape("line", { class: "grid", x1: left, x2: width - right, y1: y, y2: y }),
        shape("text", { x: left - 8, y: y + 4, "text-anchor": "end" }, Format.size(bytes).replace(".0 ", " ")));
    }
    const [length, unit] = this.unit();
    const ticks = Math.min(7, Math.max(2, (width - left - right) / Chart.TICK_WIDTH));
    const step = Chart.roundStep(this.span / length / ticks);
    for (let tick = 0; tick * step * length <= this.span; tick++) {
      const x = this.x(this.times[0] + tick * step * length);
      const label = this.tickLabel(tick * step, unit);
      this.svg.append(shape("text", { x, y: height - 5, "text-anchor": "middle" }, label));
    }
    // The first series is drawn last, on top.
    for (const one of [...this.series].reverse()) this.svg.append(this.curve(one));
    this.spikes.forEach((spike, index) => this.svg.append(this.marker(spike, index + 1)));
  }

  // A spike may have come and gone between two snapshots, or before the first.
  marker({ time, peak_bytes, tag }, number) {
    const x = this.x(Math.min(Math.max(time, this.times[0]), this.times.at(-1)));
    const y = this.y(Math.min(peak_bytes, this.ceiling));
    return shape("g", { class: "spike" }, shape("title", {}, `${Format.name(tag ?? "(no tag)")}: ~${Format.size(peak_bytes)}`),
      shape("line", { x1: x, x2: x, y1: this.y(0), y2: y }), shape("text", { x: x + 4, y: y + 8 }, String(number)));
  }

  curve({ bytes, colour, filled }) {
    const points = this.times.map((time, index) => `${this.x(time)},${this.y(bytes[index])}`).join(" ");
    const group = shape("g", {}, shape("polyline", { class: "curve", points }));
    const floor = [this.times.at(-1), this.times[0]].map((time) => `${this.x(time)},${this.y(0)}`).join(" ");
    if (filled) group.append(shape("polygon", { class: "area", points: `${points} ${floor}` }));
    group.style.color = colour;
    return group;
  }

  point(event) {
    const x = event.clientX - this.svg.getBoundingClientRect().left;
    const distance = (index) => Math.abs(this.x(this.times[index]) - x);
    const nearest = this.times.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0);
    const time = this.times[nearest];
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, this.x(time));
    this.svg.append(this.cursor);
    Tip.show(event, element("p", "quiet", this.moment(time)),
      element("ul", "", ...this.series.map((one) => Chart.key(one, Format.exact(one.bytes[nearest])))));
  }
}

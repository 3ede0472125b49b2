// The live front: its choice of axes, the chart, a tooltip, and the slider through the past.

const REACH_PIXELS = 14;
const MOST_BESIDE_GOALS = 5; // objectives; with more, the chart takes the whole width
const LEGEND = ["preferable", "archive", "population", "recommended", "selected"];

class Front {
  constructor(model, root) {
    this.model = model;
    [this.under, this.marks, this.over, this.layer] = [0, 1, 2, 3].map(() => svg("g"));
    this.ring = svg("path", { class: "wb-hovered" });
    this.chart = svg(
      "svg",
      {
        tabindex: 0,
        role: "group",
        "aria-label": "The front. The arrow keys go from model to model.",
        onpointermove: (event) => this.hover(this.nearest(event)),
        onpointerleave: () => this.hover(null),
        onblur: () => this.hover(null),
        onpointerdown: (event) => event.button || this.select(this.nearest(event)),
        onkeydown: (event) => this.press(event),
      },
      [this.under, this.marks, this.ring, this.over, this.layer],
    );
    this.handles = new Handles(this.layer, () => this.draw(), (goal, value) =>
      act(model, "move_goal", goal.objective, goal.priority, value),
    );
    this.tools = html("div", { class: "wb-tools" });
    this.tip = html("div", { class: "wb-tip", hidden: true });
    this.empty = html("p", { class: "wb-empty" });
    this.slider = html("input", {
      type: "range",
      min: 0,
      "aria-label": "Replay earlier generations",
      oninput: () => act(model, "replay", this.frame.moments[this.slider.value] ?? null),
      onpointerdown: () => (this.sliding = true),
      onlostpointercapture: () => (this.sliding = false),
      onpointerup: () => (this.sliding = false),
    });
    this.changes = html("div", { class: "wb-changes" });
    this.moment = html("span", { class: "wb-moment" });
    this.back = html("button", { onclick: () => act(model, "replay", null) }, "Now");
    this.legend = html("div");
    fill(
      root,
      this.tools,
      html("div", { class: "wb-stage" }, this.chart, this.empty, this.tip),
      this.legend,
      html("div", { class: "wb-replay" }, "Replay", html("div", {}, this.changes, this.slider), this.moment, this.back),
    );
  }

  /** Take up the frame that Python sent last. */
  receive() {
    const frame = this.model.get("frame");
    if (!frame.objectives) return;
    if (frame.steered !== this.frame?.steered) this.handles.settle();
    const [scores, count] = [doubles(frame.scores), frame.objectives.length];
    this.rows = Array.from({ length: frame.kinds.byteLength }, (_, row) => ({
      row,
      number: frame.number,
      kind: frame.kinds.getUint8(row),
      scores: Array.from(scores.subarray(row * count, (row + 1) * count)),
    }));
    this.frame = frame;
    this.drawTools();
    this.drawReplay();
    this.draw();
  }

  /** The user's choices, where they still apply, over the defaults. */
  get view() {
    const chosen = this.model.get("view");
    const { objectives } = this.frame;
    const index = (name, otherwise) => {
      const found = objectives.findIndex((each) => each.name === name);
      return found < 0 ? Math.min(otherwise, objectives.length - 1) : found;
    };
    const many = objectives.length > 2;
    const usual = objectives.filter((each) => each.ranked).length > 2 ? "trade-off" : "front";
    return {
      many,
      chart: many ? (chosen.chart ?? usual) : "front",
      pair: [index(chosen.x, 1), index(chosen.y, 0)],
      logs: objectives.map((each) => chosen.log?.[each.name] ?? each.log),
    };
  }

  choose(change) {
    this.model.set("view", { ...this.model.get("view"), ...change });
    this.model.save_changes();
  }

  drawTools() {
    const { view } = this;
    const { objectives } = this.frame;
    const state = JSON.stringify([view, objectives.map((each) => each.label)]);
    if (state === this.toolState) return;
    this.toolState = state;
    this.drawLegend(view.chart === "trade-off");
    this.tools.classList.toggle("wb-crowded", objectives.length > MOST_BESIDE_GOALS);
    const log = (index, text) => {
      const { name, label } = objectives[index];
      const onclick = () => this.choose({ log: { ...this.model.get("view").log, [name]: !view.logs[index] } });
      const pressed = String(view.logs[index]);
      return html("button", { "aria-pressed": pressed, "aria-label": `Log scale for ${label}`, "data-key": `log ${name}`, onclick }, text);
    };
    const axis = (name, index) => {
      const options = objectives.map((each, i) => html("option", { value: each.name, selected: i === index }, each.name));
      const onchange = (event) => this.choose({ [name]: event.target.value });
      return html("span", {}, name, html("select", { "aria-label": `${name} axis`, "data-key": name, onchange }, options), log(index, "log"));
    };
    refill(
      this.tools,
      html("h3", {}, "Front"),
      view.many && segments("Chart", { front: "Two axes", "trade-off": "Trade-off" }, view.chart, (chart) => this.choose({ chart })),
      view.chart === "front"
        ? [axis("x", view.pair[0]), axis("y", view.pair[1])]
        : html("span", {}, "log", objectives.map((each, i) => log(i, each.name))),
    );
  }

  drawLegend(lines) {
    const key = (kind) => {
      const mark = svg("path", { class: `wb-${kind}`, d: lines ? "M2,10h14" : MARKS[kind](10, 10, 7) });
      return html("span", {}, svg("svg", { width: 20, height: 20 }, mark), kind);
    };
    fill(set(this.legend, { class: `wb-legend ${lines ? "wb-lines" : ""}` }), LEGEND.map(key));
  }

  drawReplay() {
    const { moments, changes, past, generation } = this.frame;
    if (!this.sliding) {
      set(this.slider, { max: moments.length, disabled: !moments.length });
      this.slider.value = past === null ? moments.length : moments.indexOf(past);
    }
    const text = `generation ${past ?? generation}`;
    set(this.slider, { "aria-valuetext": text });
    write(this.moment, text);
    this.back.disabled = past === null;
    const state = JSON.stringify([changes, moments.length]);
    if (state === this.replayState) return;
    this.replayState = state;
    const mark = ({ place, text }) =>
      html("i", {
        title: text,
        style: `left: ${(100 * place) / (moments.length || 1)}%`,
        onpointerdown: () => act(this.model, "replay", moments[place] ?? null),
      });
    fill(this.changes, changes.map(mark));
  }

  /** An axis for the objective at `index`. Its scale stands still while a goal is being moved. */
  axis(index, from, to, spacing) {
    const objective = this.frame.objectives[index];
    const goals = objective.goals.map((goal) => ({ ...goal, objective: objective.name, key: `${goal.priority} ${objective.name}` }));
    const key = `${index} ${from}`;
    if (!this.handles.busy || !this.scales?.[key]) {
      const values = this.rows.filter((each) => each.kind).map((each) => each.scores[index]);
      const wanted = goals.map((goal) => goal.value).filter((value) => value !== null);
      const kind = { log: this.view.logs[index], whole: objective.whole };
      this.scales = { ...this.scales, [key]: makeScale(values, wanted, kind, from, to, spacing) };
    }
    return { objective, goals, scale: this.scales[key] };
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.chart;
    if (!this.frame || !width) return;
    const { frame, view, rows } = this;
    const [axisOf, valueOf] = [this.axis.bind(this), (goal) => this.handles.valueOf(goal)];
    const plot = (this.plot =
      view.chart === "front"
        ? scatter(axisOf, view.pair, width, height, valueOf)
        : tradeOff(axisOf, frame.objectives.length, width, height, valueOf));
    const backdrop = JSON.stringify([width, height, plot.axes.map((axis) => [axis.objective.label, axis.scale.ticks, axis.goals.map(valueOf)]), view]);
    if (backdrop !== this.backdrop) {
      this.backdrop = backdrop;
      fill(this.under, plot.under());
      fill(this.over, plot.over());
    }
    const path = (kind, all) => svg("path", { class: `wb-${kind}`, d: all.map((scores) => plot.shape(scores, kind)).join("") });
    const layers = KINDS.map((kind, code) => {
      const members = rows.filter((each) => each.kind === code);
      const stride = Math.ceil(members.length / plot.limits[code]) || 1;
      return path(kind, members.filter((_, i) => i % stride === 0).map((each) => each.scores));
    });
    const picks = frame.picks.flatMap(({ kind, text, scores }) => {
      const values = scores.map(Number);
      const point = text && plot.point(values);
      return [path(kind, [values]), point && point.every(Number.isFinite) && label(text, point[0] + 9, point[1] - 7, "start", "wb-label")];
    });
    fill(this.marks, layers, picks);
    set(this.chart, { class: view.chart === "front" ? "wb-points" : "wb-lines", "data-preferable": rows.filter((each) => each.kind === 2).length });
    this.handles.show(plot.axes, frame.past !== null || !rows.length);
    write(this.empty, frame.message);
    this.empty.hidden = !frame.message;
    if (this.hovered) this.drawTip();
  }

  nearest(event) {
    if (!this.plot || this.handles.busy || event.target.closest(".wb-handle")) return null;
    const box = this.chart.getBoundingClientRect();
    let [best, least] = [null, REACH_PIXELS];
    for (const each of this.rows) {
      if (this.frame.past !== null && each.kind < 2) continue;
      const distance = this.plot.distance(each.scores, event.clientX - box.left, event.clientY - box.top);
      const handicap = 3 * (2 - each.kind); // where marks overlap, the one on top is meant
      if (distance + handicap < least) [best, least] = [each, distance + handicap];
    }
    return best;
  }

  hover(found) {
    if (String(found?.scores) === String(this.hovered?.scores)) return;
    this.hovered = found && { ...found, equation: this.frame.past === null ? "…" : "" };
    if (found && this.frame.past === null) act(this.model, "describe", found.number, found.row);
    this.drawTip();
  }

  /** Python's answer to `describe`. */
  described({ number, row, equation }) {
    if (this.hovered?.number !== number || this.hovered.row !== row) return;
    this.hovered.equation = equation;
    this.drawTip();
  }

  drawTip() {
    const { hovered, plot, frame } = this;
    const point = hovered?.scores.length === frame.objectives.length && plot.point(hovered.scores);
    this.tip.hidden = !point;
    set(this.ring, { d: point ? plot.shape(hovered.scores, "hovered") : "" });
    if (!point) return;
    const scores = frame.objectives.map((each, i) => html("span", {}, `${each.name} `, html("b", {}, short(hovered.scores[i], 4))));
    fill(this.tip, html("div", {}, scores), hovered.equation && html("code", {}, hovered.equation));
    const left = clamp(point[0] - this.tip.offsetWidth / 2, 0, this.chart.clientWidth - this.tip.offsetWidth);
    const top = point[1] > this.chart.clientHeight / 2 ? point[1] - this.tip.offsetHeight - 14 : point[1] + 14;
    set(this.tip, { style: `left: ${left}px; top: ${top}px` });
  }

  select(found) {
    if (found && this.frame.past === null) act(this.model, "select", found.number, found.row);
  }

  press(event) {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    const along = this.view.pair[0];
    const front = this.rows.filter((each) => each.kind === 2).sort((a, b) => a.scores[along] - b.scores[along]);
    if (!step || !front.length) return;
    event.preventDefault();
    const now = this.hovered?.scores ?? this.frame.picks.at(-1)?.scores.map(Number);
    const place = front.findIndex((each) => String(each.scores) === String(now));
    const next = front[clamp(place + step, 0, front.length - 1)];
    this.hover(next);
    this.select(next);
  }
}

export default {
  render({ model, el }) {
    el.classList.add("wb-canvas");
    const front = new Front(model, el);
    const described = (message) => front.described(message);
    model.on("msg:custom", described);
    // Frames that come faster than the screen shows them, or to a hidden tab, are skipped.
    let pending = 0;
    const stop = follow(model, ["frame", "view"], () => {
      pending ||= requestAnimationFrame(() => {
        pending = 0;
        front.receive();
      });
    });
    const resizing = new ResizeObserver(() => front.draw());
    resizing.observe(front.chart);
    return () => {
      stop();
      resizing.disconnect();
      model.off("msg:custom", described);
    };
  },
};

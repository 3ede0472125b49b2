// The two charts of the front. Each gives its `axes`, what to draw `under` and `over` the models,
// the `shape` of a model, and a model's `distance` from the pointer.

const KINDS = ["population", "archive", "preferable"];
const MOST_LINES = [60, 150, 500]; // of each kind; more would only blacken the trade-off graph

const round = (value) => Math.round(value * 10) / 10;
const circle = (x, y, r) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`;
const cross = (x, y) => `M${x - 2.5},${y}h5M${x},${y - 2.5}v5`;
const star = (x, y, r = 9) =>
  `M${Array.from({ length: 10 }, (_, i) => {
    const [angle, reach] = [(i * Math.PI) / 5, i % 2 ? 0.45 * r : r];
    return [round(x + reach * Math.sin(angle)), round(y - reach * Math.cos(angle))];
  }).join("L")}Z`;

const MARKS = {
  population: cross,
  archive: (x, y) => circle(x, y, 3),
  preferable: (x, y) => circle(x, y, 4),
  recommended: star,
  selected: (x, y) => circle(x, y, 7.5),
  hovered: (x, y) => circle(x, y, 7),
  pinned: (x, y) => `M${x - 6},${y - 6}h12v12h-12Z`,
};

const label = (text, x, y, anchor, kind = "wb-tick", more = {}) =>
  svg("text", { x, y, "text-anchor": anchor, class: kind, ...more }, text);

/** The pixel up to which all of an axis' goals are met, or null if it has none. */
function goalEdge({ scale, goals }, valueOf) {
  const values = goals.map(valueOf).filter((value) => value !== null);
  return values.length ? clamp(scale.at(Math.min(...values)), scale.from, scale.to) : null;
}

function scatter(axisOf, [xIndex, yIndex], width, height, valueOf) {
  const [left, right, top, bottom] = [62, width - 14, 26, height - 42];
  const x = { ...axisOf(xIndex, left, right, 60), span: [top - 6, bottom], pill: () => top - 14 };
  const y = { ...axisOf(yIndex, bottom, top, 46), span: [left, right], upright: true };
  y.pill = (size) => right - 84 - size / 2; // clear of the other goal, and of a front's steep end
  const [goalX, goalY] = [x, y].map((axis) => goalEdge(axis, valueOf));
  const point = (scores) => {
    const [px, py] = [round(x.scale.at(scores[xIndex])), round(y.scale.at(scores[yIndex]))];
    return px >= left && px <= right && py >= top && py <= bottom ? [px, py] : null;
  };
  const grid = [
    ...x.scale.ticks.map((tick) => `M${round(x.scale.at(tick))},${top}V${bottom}`),
    ...y.scale.ticks.map((tick) => `M${left},${round(y.scale.at(tick))}H${right}`),
  ];
  const region = `M${left},${bottom}H${goalX ?? right}V${goalY ?? top}H${left}Z`;
  return {
    axes: [x, y],
    under: () => [
      (goalX ?? goalY) !== null && svg("path", { class: "wb-region", d: region }),
      svg("path", { class: "wb-grid", d: grid.join("") }),
      svg("path", { class: "wb-axis", d: `M${left},${top}V${bottom}H${right}` }),
      ...x.scale.ticks.map((tick) => label(short(tick, 6), x.scale.at(tick), bottom + 16, "middle")),
      ...y.scale.ticks.map((tick) => label(short(tick, 6), left - 6, y.scale.at(tick) + 4, "end")),
      label(x.objective.label, (left + right) / 2, height - 6, "middle", "wb-label"),
      label(y.objective.label, -(top + bottom) / 2, 12, "middle", "wb-label", { transform: "rotate(-90)" }),
    ],
    over: () => [],
    limits: KINDS.map(() => Infinity),
    point,
    shape: (scores, kind) => (point(scores) ? MARKS[kind](...point(scores)) : ""),
    distance(scores, px, py) {
      const found = point(scores);
      return found ? Math.hypot(found[0] - px, found[1] - py) : Infinity;
    },
  };
}

/** Fonseca and Fleming's trade-off graph: an upright axis for each objective, a line for each model. */
function tradeOff(axisOf, count, width, height, valueOf) {
  const [top, bottom, gap] = [16, height - 42, width / count];
  const axes = Array.from({ length: count }, (_, index) => {
    const x = round(gap * (index + 0.5) + 8);
    return { ...axisOf(index, bottom, top, 60), x, span: [x - 16, x + 16], upright: true, pill: () => x };
  });
  const heights = (scores) =>
    axes.map(({ scale }, i) => round(clamp(scale.at(scores[i]), top, bottom)));
  const title = ({ objective, x }) => {
    const [name, unit] = objective.label.split(/ (?=\()/);
    const fits = name.length * 6.3 < gap;
    return [
      label(fits ? name : objective.name.slice(0, gap / 6), x, height - 22, "middle", "wb-label"),
      unit && unit.length * 5.5 < gap && label(unit, x, height - 7, "middle"),
    ];
  };
  return {
    axes,
    under: () =>
      axes.flatMap((axis) => {
        const edge = goalEdge(axis, valueOf);
        const band = `M${axis.x - 12},${bottom}V${edge}h24V${bottom}Z`;
        return [edge !== null && svg("path", { class: "wb-region wb-band", d: band }), ...title(axis)];
      }),
    over: () =>
      axes.flatMap(({ scale, x }) => [
        svg("path", { class: "wb-axis", d: `M${x},${top}V${bottom}` }),
        ...scale.ticks.map((tick) => label(short(tick, 6), x - 6, scale.at(tick) + 4, "end")),
      ]),
    limits: MOST_LINES,
    point: (scores) => [axes.at(-1).x, heights(scores).at(-1)],
    shape: (scores) =>
      scores.some(Number.isNaN) ? "" : `M${heights(scores).map((y, i) => [axes[i].x, y]).join("L")}`,
    distance(scores, px, py) {
      const along = clamp((px - axes[0].x) / gap, 0, count - 1);
      const [i, ys] = [Math.min(Math.floor(along), count - 2), heights(scores)];
      const y = ys[i] + (along - i) * (ys[i + 1] - ys[i]);
      return Math.hypot(axes[0].x + along * gap - px, y - py);
    },
  };
}

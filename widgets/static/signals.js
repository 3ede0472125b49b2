// A row for each column of the data: its name, its role, and its trace with the locked range.

const ROLES = { input: "Input", output: "Output", unused: "Unused" };

/** Python sends the lowest and highest value of each stretch of rows, scaled to run from 0 to 1. */
function trace(bytes, joined) {
  const values = doubles(bytes);
  const step = 1000 / Math.max(1, values.length / 2 - 1);
  let path = "";
  for (let i = 0; i < values.length; i += 2) {
    if (Number.isNaN(values[i])) continue;
    const [low, high] = [values[i], values[i + 1]].map((value) => (94 - 88 * value).toFixed(1));
    const move = joined && i && !Number.isNaN(values[i - 2]) ? "L" : "M";
    path += `${move}${((i / 2) * step).toFixed(1)},${low}V${high}`;
  }
  return svg("path", { class: joined ? "wb-trace" : "wb-trace wb-dots", d: path });
}

function signal(model, { name, unit, range, role, values }, { locked: [from, to], dynamic }) {
  const chart = svg(
    "svg",
    { viewBox: "0 0 1000 100", preserveAspectRatio: "none", role: "img", "aria-label": `${name}, ${range}` },
    svg("rect", { class: "wb-region wb-band", x: 10 * from, width: 10 * (to - from), height: 100 }),
    values && trace(values, dynamic),
  );
  return html(
    "div",
    { class: "wb-signal", "data-role": role },
    html("div", {}, html("b", { title: name }, name), html("small", {}, `${range} ${unit}`)),
    segments(`Role of ${name}`, ROLES, role, (chosen) => act(model, "set_role", name, chosen)),
    chart,
  );
}

export default {
  render({ model, el }) {
    const [list, axis] = [html("div", { class: "wb-signals" }), html("div", { class: "wb-signal wb-span" })];
    el.classList.add("wb-canvas");
    fill(el, list, axis);
    return follow(model, ["frame"], () => {
      const frame = model.get("frame");
      refill(list, (frame.signals ?? []).map((each) => signal(model, each, frame)));
      fill(axis, html("div", {}, (frame.span ?? []).map((text) => html("span", {}, text))));
    });
  },
};

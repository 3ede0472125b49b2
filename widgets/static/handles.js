// Goals that can be dragged, or moved with the arrow keys. A handle outlives the frames drawn
// under it, so a running search never breaks a drag or takes the focus.

const KEY_STEPS = { ArrowUp: 1, ArrowRight: 1, ArrowDown: -1, ArrowLeft: -1, PageUp: 5, PageDown: -5 };
const KEY_PIXELS = 5;
const KEY_PAUSE_MS = 300;

class Handles {
  /** `move(goal, value)` sets a goal, or removes it if the value is null. */
  constructor(layer, redraw, move) {
    Object.assign(this, { layer, redraw, move, elements: new Map(), held: null });
  }

  /** The value to show for a goal: the one in the user's hand, until Python has answered. */
  valueOf(goal) {
    return this.held?.key === goal.key ? this.held.value : goal.value;
  }

  get busy() {
    return Boolean(this.held && !this.held.sent);
  }

  /** A frame with new goals has come. */
  settle() {
    if (this.held?.sent) this.held = null;
  }

  /** Show a handle for each goal of each axis. One without a value waits at the axis' far end. */
  show(axes, fixed) {
    const shown = new Set();
    for (const axis of axes) {
      for (const goal of axis.goals.filter((each) => !fixed || each.value !== null)) {
        if (shown.has(goal.key)) continue;
        if (!this.elements.has(goal.key)) this.elements.set(goal.key, this.make());
        this.place(this.elements.get(goal.key), axis, goal, fixed);
        shown.add(goal.key);
      }
    }
    for (const [key, element] of this.elements) {
      if (!shown.has(key) && this.elements.delete(key)) element.remove();
    }
  }

  make() {
    const parts = [svg("line", { class: "wb-grip" }), svg("line"), svg("rect", { rx: 9, height: 18 }), svg("text")];
    return this.layer.appendChild(svg("g", { role: "slider" }, parts));
  }

  place(element, axis, goal, fixed) {
    const { scale, upright, span, pill } = axis;
    const value = this.valueOf(goal);
    const pixel = value === null ? scale.to : clamp(scale.at(value), scale.from, scale.to);
    const priority = axis.goals.length > 1 ? ` · P${goal.priority}` : "";
    const label = value === null ? "set goal" : `≤ ${short(value, 4)}${priority}`;
    const width = 14 + 6.3 * label.length;
    const [x, y] = upright ? [pill(width), pixel] : [Math.min(pixel, scale.to - width / 2 + 12), pill(width)];
    const ends = upright
      ? { x1: span[0], x2: span[1], y1: pixel, y2: pixel }
      : { y1: span[0], y2: span[1], x1: pixel, x2: pixel };
    const [grip, line, box, text] = element.children;
    [grip, line].forEach((each) => set(each, ends));
    set(box, { x: x - width / 2, y: y - 9, width });
    write(set(text, { x, y: y + 4 }), label);
    set(element, {
      class: `wb-handle ${upright ? "wb-upright" : ""} ${value === null ? "wb-unset" : ""} ${fixed ? "wb-fixed" : ""}`,
      tabindex: !fixed && 0,
      "aria-label": `Goal for ${axis.objective.label}, priority ${goal.priority}`,
      "aria-orientation": upright ? "vertical" : "horizontal",
      "aria-valuenow": value ?? scale.ticks.at(-1),
      "aria-valuetext": value === null ? "no goal" : label,
      onpointerdown: (event) => this.drag(event, element, axis, goal, pixel),
      onkeydown: (event) => this.press(event, axis, goal, pixel),
    });
  }

  hold(axis, goal, pixel) {
    const beyond = axis.scale.way * (pixel - axis.scale.to) > -3;
    this.held = { key: goal.key, value: beyond ? null : axis.scale.valueAt(pixel) };
    this.redraw();
  }

  release(goal) {
    if (!this.busy) return;
    if (this.held.value === goal.value) this.held = null;
    else {
      this.held.sent = true;
      this.move(goal, this.held.value);
    }
    this.redraw();
  }

  drag(down, element, axis, goal, pixel) {
    if (down.button) return;
    down.stopPropagation();
    element.setPointerCapture(down.pointerId);
    const along = axis.upright ? "clientY" : "clientX";
    element.onpointermove = (event) => {
      const moved = event[along] - down[along];
      if (this.busy || Math.abs(moved) > 2) this.hold(axis, goal, pixel + moved);
    };
    element.onlostpointercapture = () => {
      element.onpointermove = null;
      this.release(goal);
    };
  }

  press(event, axis, goal, pixel) {
    const { scale } = axis;
    const step = scale.way * KEY_PIXELS * KEY_STEPS[event.key];
    if (event.key === "Delete" || event.key === "Backspace") this.hold(axis, goal, scale.to);
    else if (step) {
      // Whole numbers can lie more than one step apart.
      let next = pixel + step;
      const before = this.valueOf(goal);
      while (scale.valueAt(next) === before && clamp(next, scale.from, scale.to) === next) next += step;
      this.hold(axis, goal, next);
    } else return;
    event.preventDefault();
    event.stopPropagation();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.release(goal), KEY_PAUSE_MS);
  }
}

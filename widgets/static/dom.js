// Builds elements. Text only ever enters as text, so a column's name is never markup.

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value === false || value == null) element.removeAttribute(name);
    else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
  }
  return element;
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter((child) => child || child === 0));
  return element;
}

/** Change an element's text only if it differs, which spares the browser a new layout. */
function write(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const html = (name, attributes = {}, ...children) =>
  fill(set(document.createElement(name), attributes), ...children);

const svg = (name, attributes = {}, ...children) =>
  fill(set(document.createElementNS("http://www.w3.org/2000/svg", name), attributes), ...children);

/** Call one of the widget's actions in Python. */
const act = (model, action, ...values) => model.send({ action, arguments: values });

/** Buttons of which one is pressed. `choices` maps each value to its label. */
function segments(label, choices, chosen, choose) {
  const buttons = Object.entries(choices).map(([value, text]) =>
    html(
      "button",
      {
        "aria-pressed": String(value === chosen),
        "data-key": `${label} ${value}`,
        onclick: () => choose(value),
      },
      text,
    ),
  );
  return html("span", { class: "wb-segments", role: "group", "aria-label": label }, buttons);
}

/** Rebuild `root`, and give the focus back to the control with the same `data-key`. */
function refill(root, ...children) {
  const key = root.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(root, ...children);
  [...root.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
}

/** A number to `digits` significant digits, with an exponent only where that is shorter. */
function short(value, digits = 3) {
  if (Number.isNaN(value)) return "–";
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const size = Math.abs(value);
  if (size && (size < 1e-4 || size >= 1e6)) {
    return value.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  }
  return String(Number.isInteger(value) ? value : Number(value.toPrecision(digits)));
}

/** Draw now, and whenever one of the model's `traits` changes. Gives the function that stops it. */
function follow(model, traits, draw) {
  for (const trait of traits) model.on(`change:${trait}`, draw);
  draw();
  return () => traits.forEach((trait) => model.off(`change:${trait}`, draw));
}

/** The doubles in a binary trait, which may not be aligned in its buffer. */
const doubles = (view) =>
  new Float64Array(view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));

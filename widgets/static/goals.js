// A card for each objective: whether it is ranked, what the archive reaches, and its goals.
// Cards are rebuilt only when the aims change, so a running search never disturbs typing.

function goalLine(model, { name, label }, goal) {
  const about = `${label}, priority ${goal.priority}`;
  const value = html("input", {
    value: goal.text,
    placeholder: "no goal",
    inputmode: "decimal",
    "aria-label": `Goal for ${about}`,
    "data-key": `value ${name} ${goal.priority}`,
    onchange: () => act(model, "set_goal", name, goal.priority, value.value, +priority.value),
  });
  const priority = html(
    "select",
    {
      title: "Goals of a higher priority are met first. From 2 up they are limits; at 1 they are traded against the other objectives.",
      "aria-label": `Priority of the goal for ${about}`,
      "data-key": `priority ${name}`,
      onchange: () => value.value && value.onchange(),
    },
    goal.levels.map((level) => html("option", { value: level, selected: level === goal.priority }, `priority ${level}`)),
  );
  const remove = html(
    "button",
    {
      class: "wb-icon",
      title: "Remove this goal",
      "aria-label": `Remove the goal for ${about}`,
      style: !goal.text && "visibility: hidden",
      onclick: () => act(model, "set_goal", name, goal.priority, "", goal.priority),
    },
    "×",
  );
  const count = html("span", { class: "wb-count", "data-priority": goal.text && goal.priority });
  return html("div", { class: "wb-goal" }, "≤", value, priority, count, remove);
}

function card(model, objective) {
  const { name, label, meaning, ranked, goals, spare } = objective;
  const lines = html("div", {}, goals.map((goal) => goalLine(model, objective, goal)));
  const another = html(
    "button",
    {
      class: "wb-link",
      "aria-label": `Another goal for ${label}`,
      onclick() {
        lines.appendChild(goalLine(model, objective, spare)).querySelector("input").focus();
        another.remove();
      },
    },
    "+ goal at another level",
  );
  const setRole = (role) => act(model, "set_role", name, role);
  return html(
    "section",
    { class: "wb-objective" },
    html(
      "header",
      {},
      html("b", { title: `${name}: ${meaning}` }, label),
      segments(`Role of ${label}`, { rank: "Rank", monitor: "Monitor" }, ranked ? "rank" : "monitor", setRole),
      html("button", { class: "wb-icon", title: "Remove this objective", "aria-label": `Remove ${label}`, onclick: () => setRole("drop") }, "×"),
    ),
    html("div", { class: "wb-reach" }, html("span"), spare && another),
    lines,
  );
}

export default {
  render({ model, el }) {
    el.classList.add("wb-canvas", "wb-objectives");
    const objectives = () => model.get("frame").objectives ?? [];
    const drawReach = () =>
      objectives().forEach(({ name }, index) => {
        const [section, reach] = [el.children[index], model.get("reach")[name]];
        if (!section || !reach) return;
        write(section.querySelector(".wb-reach span"), reach.range);
        for (const count of section.querySelectorAll(".wb-count")) {
          const { text, met } = reach.goals[count.dataset.priority] ?? { text: "" };
          write(set(count, { "data-met": met ? "yes" : "no" }), text);
        }
      });
    const drawCards = () => {
      refill(el, objectives().map((objective) => card(model, objective)));
      drawReach();
    };
    const stops = [follow(model, ["frame"], drawCards), follow(model, ["reach"], drawReach)];
    return () => stops.forEach((stop) => stop());
  },
};

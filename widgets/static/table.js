// The front as a table. Rows are changed in place, so a click never falls on one that has gone.

export default {
  render({ model, el }) {
    const [head, body] = [html("tr"), html("tbody")];
    const table = html("table", { "aria-label": "The models of the front" }, html("thead", {}, head), body);
    el.classList.add("wb-canvas", "wb-models");
    fill(el, table);
    let heading, followed;

    const select = (line) => act(model, "select", model.get("frame").number, model.get("frame").rows[line.sectionRowIndex].row);
    body.onclick = (event) => event.target.closest("tr") && select(event.target.closest("tr"));
    body.onkeydown = (event) => {
      const line = event.target;
      const next = { ArrowDown: line.nextSibling, ArrowUp: line.previousSibling, Enter: line, " ": line }[event.key];
      if (next === undefined) return;
      event.preventDefault();
      next?.focus();
      if (next) select(next);
    };

    function drawHead(columns, order, output) {
      const sortable = ({ name, label }) => {
        const way = order.name === name && (order.rising ? "ascending" : "descending");
        const button = html("button", { "data-key": name, onclick: () => act(model, "sort", name) }, label);
        return html("th", { "aria-sort": way }, button);
      };
      refill(head, html("th", { "aria-label": "Marks" }), columns.map(sortable), html("th", {}, output));
      fill(body);
    }

    function draw() {
      const { columns, order, output, rows } = model.get("frame");
      el.hidden = !rows?.length;
      if (!rows) return;
      el.classList.toggle("wb-systems", rows.some(({ cells }) => cells.at(-1).includes("\n")));
      if (heading !== JSON.stringify([columns, order, output])) drawHead(columns, order, output);
      heading = JSON.stringify([columns, order, output]);
      while (body.rows.length > rows.length) body.lastChild.remove();
      const current = Math.max(0, rows.findIndex((each) => each.selected));
      rows.forEach(({ cells, selected, hint }, index) => {
        const line = body.rows[index] ?? body.appendChild(html("tr", {}, cells.map(() => html("td"))));
        set(line, { "aria-selected": String(selected), tabindex: index === current ? 0 : -1, title: hint });
        cells.forEach((text, column) => write(line.cells[column], text));
      });
      const [line, shown] = [body.rows[current], rows[current]?.cells.at(-1)];
      if (line && el.clientHeight && shown !== followed && !el.matches(":hover")) {
        el.scrollTop = line.offsetTop - el.clientHeight / 2;
      }
      if (el.clientHeight) followed = shown;
    }
    return follow(model, ["frame"], draw);
  },
};

"""Whole jobs in a real JupyterLab. The tests share one server, and each opens its own notebook."""

import re
import runpy

import nbformat
import numpy as np
import papermill
import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

import workbench as wb
from benchmarks.browser import CHROMIUM, jupyterlab

pytestmark = [
    pytest.mark.browser,
    pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on PATH"),
]

SEARCHING = (
    "import threading; print(sum(t.name == 'workbench search' for t in threading.enumerate()))"
)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with jupyterlab(tmp_path_factory.mktemp("lab")) as lab:
        lab.outside = []
        lab.page.on(
            "request",
            lambda r: re.match(r"https?://(?!127\.0\.0\.1)", r.url) and lab.outside.append(r.url),
        )
        yield lab


@pytest.fixture
def lab(server):
    yield server
    assert (server.errors, server.outside) == ([], [])


def await_generation(lab, least):
    lab.page.wait_for_function(
        "(least) => parseInt(document.querySelector('.wb-figure b')?.textContent) >= least",
        arg=least,
    )


def pause(lab):
    lab.button("Pause").click()
    lab.await_status("Paused")


def test_a_whole_job_from_a_file_to_a_search_that_outlives_the_kernel(lab, table):
    page, chart = lab.page, lab.page.locator(".wb-stage > svg")
    table.to_csv(lab.folder / "plant.csv", index=False)
    lab.open("job.ipynb", "from widgets import Workbench\napp = Workbench()\napp")
    lab.run(0)
    page.get_by_placeholder("a path such as").fill("plant.csv")
    page.keyboard.press("Enter")
    expect(page.locator(".wb-signal b")).to_have_text(["<b>x</b>", "$y_1$"])
    lab.button("Start a search").click()
    await_generation(lab, 3)
    pause(lab)
    expect(page.locator(".wb-app h2")).to_contain_text("$y_1$ from <b>x</b> · 240 rows")

    # A dragged goal cuts the front, Undo restores it, and the keyboard moves the same handle.
    whole = lab.python("print(len(app.search.front))")
    expect(chart).to_have_attribute("data-preferable", whole)
    handle, field = (
        page.get_by_role("slider", name="Goal for Size"),
        page.get_by_role("textbox", name="Goal for Size"),
    )
    lab.drag(handle, right=-230)
    expect(field).not_to_have_value("")
    goal = float(field.input_value())
    within = lab.python(f"print(sum(model.size <= {goal} for model in app.search.front))")
    assert int(within) < int(whole)
    expect(chart).to_have_attribute("data-preferable", within)
    lab.button("Undo").click()
    expect(chart).to_have_attribute("data-preferable", whole)
    lab.button("Redo").click()
    expect(handle).to_have_attribute("aria-valuenow", f"{goal:g}")
    handle.press("ArrowRight")
    expect(field).not_to_have_value(f"{goal:g}")
    assert goal < float(field.input_value()) <= goal + 10  # a step is a share of the axis
    lab.python("import workbench as wb; app.search.prefer([wb.Goal('size', 25, 2)])")
    expect(handle).to_have_attribute("aria-valuenow", "25")

    # The pointer reads a model's equation, and a click selects it everywhere.
    x, y = map(
        float,
        re.match(
            r"M([\d.]+),([\d.]+)", chart.locator(".wb-preferable").get_attribute("d")
        ).groups(),
    )
    chart.hover(position={"x": x + 4, "y": y})
    expect(page.locator(".wb-tip code")).to_contain_text("`$y_1$`[k] =")
    equation = page.locator(".wb-tip code").text_content()
    chart.click(position={"x": x + 4, "y": y})
    expect(lab.button("Show recommended")).to_be_visible()
    assert lab.python("print(app.model.plant(3))") == equation
    expect(page.locator(".wb-models [aria-selected=true]")).to_contain_text(
        equation.partition(" = ")[2][:100]
    )
    page.locator(".wb-models tbody tr").first.click()
    expect(page.locator(".wb-models tbody tr").first).to_have_attribute("aria-selected", "true")
    expect(page.locator(".wb-equation mjx-math")).to_be_visible()
    assert page.locator(".wb-equation mjx-merror").count() == 0
    assert page.locator(".wb b", has_text=re.compile("^x$")).count() == 0
    lab.button("Residuals").click()
    expect(page.get_by_alt_text("The correlation plots")).to_be_visible()
    expect(page.locator(".wb-stack .wb-chip").first).to_contain_text(re.compile("Passed|Failed"))

    lab.button("Export").click()
    lab.button("Save as a file").click()
    expect(page.locator(".wb-model .wb-note")).to_contain_text("model_y_1.py")
    model = wb.Model.parse(lab.python("print(app.model.equation())"))
    exported = runpy.run_path(lab.folder / "model_y_1.py")["simulate"](table, 5)
    assert np.allclose(exported, model.simulate(table, 5))
    lab.button("Save and open").click()
    lab.button("Save").click()
    expect(page.locator(".wb-run")).to_contain_text("Saved to")
    saved = wb.load(lab.folder / "search_y_1.json")

    lab.restart()
    lab.run(0)
    expect(page.get_by_placeholder("a path such as")).to_have_value("")
    page.get_by_placeholder("a path such as").fill("search_y_1.json")
    lab.button("Open").click()
    expect(field).to_have_value("25")
    expect(page.locator(".wb-app h2")).to_contain_text("60 more locked away")
    lab.button("Step").press("Enter")
    await_generation(lab, saved.generation + 1)
    lab.await_status("Paused")
    front = [model.equation() for model in saved.step().front]
    assert lab.python("print([model.equation() for model in app.search.front])") == str(front)

    # The record checks for itself that it ends on this front.
    lab.button("Save and open").click()
    lab.button("Write a record").click()
    expect(page.locator(".wb-run")).to_contain_text("record_y_1.ipynb")
    papermill.execute_notebook(lab.folder / "record_y_1.ipynb", None, progress_bar=False)


def test_the_start_notebook_survives_interrupts_reruns_and_a_failing_objective(lab):
    page = lab.page
    lab.open("start.ipynb")
    lab.run(1)
    await_generation(lab, 1)
    lab.python("first = app.start()")
    lab.await_status("Running")
    lab.command("notebook:interrupt-kernel")  # with no cell running
    lab.await_status("Paused")

    lab.python("app.start()")
    lab.run(1)
    lab.python("first.desk.runner.join()")
    assert (lab.python("print(first.comm)"), lab.python(SEARCHING)) == ("None", "1")
    expect(page.locator(".wb-app")).to_have_count(1)

    # While a cell waits for the run, the controls answer, and an interrupt pauses it.
    await_generation(lab, 1)
    pause(lab)
    lab.add_cell("await app.start().wait()")
    lab.await_status("Running")
    page.get_by_role("textbox", name="Goal for Size").fill("40")
    page.keyboard.press("Enter")
    expect(page.locator(".wb-sentence")).to_contain_text("size ≤ 40")
    lab.command("notebook:interrupt-kernel")
    lab.await_status("Paused")
    assert lab.python(SEARCHING) == "0"

    lab.python(
        "known = {*app.search.archive, *app.search.population}\n"
        "def fragile(model, data):\n    return 1 / (model in known)\n"
        "app.search.set_objectives(['rmse', 'size', fragile])"
    )
    expect(page.locator(".wb-stage > svg")).to_have_class("wb-lines")
    lab.button("Run").click()
    lab.await_status("Stopped")
    expect(page.locator(".wb-run .wb-note .wb-error")).to_contain_text("ZeroDivisionError")
    page.get_by_role("button", name="Remove fragile").click()
    generation = int(lab.python("print(app.search.generation)"))
    lab.button("Step").click()
    await_generation(lab, generation + 1)

    # An export shows the search as it stands now, though the cell was run before it began.
    lab.await_status("Paused")
    still = page.locator(".wb-still")
    expect(still).to_have_attribute("alt", re.compile(f"generation {generation + 1},"))
    expect(still).to_be_hidden()
    lab.command("docmanager:save")
    page_text, _ = HTMLExporter().from_notebook_node(nbformat.read(lab.folder / "start.ipynb", 4))
    assert f"generation {generation + 1}," in page_text
    assert "widget-view+json" not in page_text

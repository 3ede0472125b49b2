"""The panels without a browser. `send` stands for a script's message, and `click` for a click."""

import html
import json
import runpy
from pathlib import Path

import ipywidgets
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.judging import heaters
from tests.plants import closed_loop, steps, unstable_loop
from widgets import DataPanel, FrontPanel, GoalsPanel, ModelPanel, RunPanel, Workbench
from workbench import Goal, cases


def send(canvas, action, *arguments):
    canvas.actions[action](*arguments)


def drawn(panel, kind=2):
    """The scores of the marks of one kind, by default the preferable ones."""
    frame = panel.refresh().plot.frame
    scores = np.frombuffer(frame["scores"]).reshape(-1, len(frame["objectives"]))
    return sorted(scores[np.frombuffer(frame["kinds"], np.uint8) == kind].tolist())


def finish(panel):
    panel.desk.runner.join()
    return panel.refresh()


class TestGoals:
    def test_a_goal_from_code_shows_in_every_panel(self, search):
        goals, front = GoalsPanel(search), FrontPanel(search)
        search.prefer([Goal("size", 9, 2)])
        assert drawn(front) == sorted(search.front.scores.tolist())
        assert max(size for _, size in drawn(front)) <= 9
        meeting = sum(model.size <= 9 for model in search.archive)
        count = goals.editor.reach["size"]["goals"]["2"]["text"]
        assert count == f"✓ met by {meeting}"

    def test_a_typed_goal_reaches_the_search_and_may_stand_on_two_levels(self, search):
        editor = GoalsPanel(search).editor
        send(editor, "set_goal", "size", 2, "20", 3)
        send(editor, "set_goal", "size", 1, "9", 1)
        assert search.goals == (Goal("size", 20, 3), Goal("size", 9, 1))
        send(editor, "set_goal", "size", 3, "", 3)
        assert search.goals == (Goal("size", 9, 1),)

    @pytest.mark.parametrize("typed", ["<i>ten", "nan", "0,5"])
    def test_a_bad_goal_is_named_and_changes_nothing(self, search, typed):
        panel = GoalsPanel(search.prefer([Goal("size", 9, 2)]))
        send(panel.editor, "set_goal", "size", 2, typed, 2)
        assert "must be a number" in panel.note.value
        assert "<i>" not in panel.note.value
        assert search.goals == (Goal("size", 9, 2),)

    def test_undo_and_redo_walk_through_changes_from_either_side(self, search):
        panel, whole = GoalsPanel(search), list(search.front)
        search.prefer([Goal("size", 9, 2)])
        send(panel.editor, "set_goal", "size", 2, "3", 2)
        for control, goals in [
            (panel.undo, [9]),
            (panel.undo, []),
            (panel.redo, [9]),
            (panel.undo, []),
        ]:
            control.click()
            assert [goal.value for goal in search.goals] == goals
        assert list(search.front) == whole
        assert panel.refresh().undo.disabled
        search.prefer([Goal("rmse", 1)])
        assert panel.refresh().redo.disabled

    def test_the_last_ranked_objective_stays(self, search):
        panel = GoalsPanel(search.prefer([Goal("size", 9)]))
        send(panel.editor, "set_role", "size", "monitor")
        send(panel.editor, "set_role", "rmse", "drop")
        assert "at least one ranked" in panel.note.value
        assert (search.state.aims.ranked_names, search.state.aims.names, search.goals) == (
            ["rmse"],
            ["rmse", "size"],
            (),
        )

    def test_an_objective_from_physics_comes_with_its_goal(self, search):
        panel = GoalsPanel(search)
        panel.choice.value, panel.arguments["sign"].value = "gain", "+"
        panel.add.click()
        assert search.goals == (Goal("gain(<b>x</b>)", 0, 2),)

    def test_every_objective_on_offer_can_be_added_and_drawn(self, search):
        panel, front = GoalsPanel(search), FrontPanel(search)
        panel.arguments["high"].value = "3"
        for name in list(panel.choice.options.values())[1:]:
            panel.choice.value = name
            panel.add.click()
        assert len(front.refresh().plot.frame["objectives"]) == len(panel.choice.options) - 1
        assert front.note.value == ""
        json.dumps(front.plot.frame, default=len, allow_nan=False)


class TestFront:
    def test_a_late_click_selects_the_model_that_was_drawn(self, search):
        front, models = FrontPanel(search).refresh(), ModelPanel(search)
        number, meant = front.plot.frame["number"], search.archive[2]
        search.run(2)
        send(front.refresh().plot, "select", number, 2)
        assert models.model is meant
        assert meant.equation(6) == models.refresh().editor.value

    def test_a_goal_dragged_onto_a_monitored_objective_ranks_it(self, search):
        send(FrontPanel(search.set_objectives(["rmse"], ["size"])).plot, "move_goal", "size", 2, 9)
        assert search.goals == (Goal("size", 9, 2),)

    def test_the_slider_shows_an_earlier_front_under_its_own_aims(self, search):
        panel, earlier = FrontPanel(search), sorted(search.front.scores.tolist())
        search.set_objectives(["rmse", "terms", "lag"], goals=[Goal("terms", 2, 2)]).run(2)
        send(panel.plot, "replay", 3)
        assert drawn(panel) == earlier
        assert [change["place"] for change in panel.plot.frame["changes"]] == [3]
        send(panel.plot, "replay", None)
        assert drawn(panel) == sorted(search.front.scores.tolist())


class TestRun:
    def test_step_and_the_rules_stop_where_they_say(self, search):
        panel, reached = RunPanel(search), []
        panel.count.value = 3
        for rule, control in [("open", panel.step), ("every", panel.run), ("count", panel.run)]:
            panel.rule.value = rule
            control.click()
            reached.append(finish(panel).search.generation)
        assert reached == [4, 6, 9]

    def test_a_reopened_search_keeps_its_locked_data_and_goes_on_alike(self, data):
        seen, test = data.split(0.8)
        app = Workbench(wb.Search(seen, max_lag=3).run(1), test)
        app.refresh().model_panel.pin.click()
        app.run_panel.save.click()
        again = Workbench("search_y_1.json")
        assert np.array_equal(again.desk.test.signals, test.signals)
        assert again.desk.pinned[0].scores == app.desk.pinned[0].scores
        fronts = [
            each.run(1).front.to_frame()
            for each in (app.search, again.search, wb.load("search_y_1.json"))
        ]
        assert all(fronts[0].equals(each) for each in fronts)

    def test_saving_replaces_another_file_only_when_told(self, search):
        panel, precious = RunPanel(search), Path("plant.csv")
        precious.write_text("u,y")
        panel.path.value = precious.name
        panel.save.click()
        assert (precious.read_text(), "exists already" in panel.note.value) == ("u,y", True)
        panel.replace.click()
        search.run(1)
        panel.save.click()
        assert wb.load(precious).generation == 4

    def test_a_new_method_starts_afresh_and_the_old_search_stays_in_reach(self, search):
        app = Workbench(search.prefer([Goal("size", 30, 2)]))
        panel, runner = app.start().run_panel, app.desk.runner
        panel.method.value = "polynomial"
        panel.restart.click()
        runner.join()
        new = app.front_panel.search
        assert (new.method.name, new.generation, new.goals) == ("polynomial", 0, search.goals)
        panel.earlier.index = 1
        assert app.front_panel.search is search


class TestModel:
    def test_the_table_is_the_front_with_the_recommendation_marked(self, search):
        panel = ModelPanel(search).refresh()
        for _ in range(2):
            send(panel.table, "sort", "size")
        rows = panel.refresh().table.frame["rows"]
        listed = [search.archive[each["row"]] for each in rows]
        assert set(listed) == {*search.front, search.best()}
        assert [model.size for model in listed] == sorted((m.size for m in listed), reverse=True)
        assert [each["cells"][0] == "★" for each in rows] == [m == search.best() for m in listed]
        assert html.escape(search.recommend().reasons[-1]) in panel.reasons.value

    @pytest.mark.parametrize("steady", [False, True])
    def test_each_tab_draws(self, search, steady):
        if steady:
            search = wb.Search(cases.load("extruder").data, seed=0).run(1)
        panel = ModelPanel(search).refresh()
        panel.pin.click()
        panel.model = search.front[0]
        for tab in ("Step and gain", "Residuals", "Compare", "Simulation"):
            panel.tabs.value = tab
            assert "<img" in panel.refresh().view.value
            assert "<b>x" not in panel.view.value + panel.equation.value

    def test_an_edited_equation_is_fitted_and_joins_the_search(self, search):
        panel = ModelPanel(search).refresh()
        panel.tabs.value = "Edit"
        panel.refresh().editor.value = typed = (
            "`$y_1$`[k] = 0.1*`$y_1$`[k-1] + 1*`<b>x</b>`[k-1]**2"
        )
        search.run(1)
        assert panel.refresh().editor.value == typed
        panel.put_back.click()
        fitted = [leaf.value for leaf in panel.model.leaves if hasattr(leaf, "value")]
        assert fitted == pytest.approx([0.7, 0.3], abs=0.01)
        assert panel.model in search.population

    def test_a_system_is_refitted_shown_exported_and_added(self, search, table):
        panel = ModelPanel(search).refresh()
        panel.tabs.value = "Edit"
        text = "hidden x\nparam a = 0.2, b = 2\nd(x)/dt = a*(`<b>x</b>`**2 - x)\n`$y_1$` = b*x"
        panel.refresh().editor.value = text
        panel.refit.click()
        assert panel.model.values == pytest.approx({"a": -np.log(0.7), "b": 1}, rel=0.05)
        assert wb.Model.parse(panel.refresh().editor.value).hidden == ("x",)
        assert panel.equation.value.count("&amp;=") == 3
        for tab in ("Step and gain", "Residuals", "Simulation"):
            panel.tabs.value = tab
            assert "<img" in panel.refresh().view.value
        assert "d(x)/dt" in panel.picture().get_suptitle()
        panel.target.value = "json"
        panel.export.click()
        assert wb.load("model_y_1.json") == panel.model
        panel.put_back.click()
        assert ("does not breed" in panel.note.value) != search.breeds(panel.model)
        assert search.log[-1].added == (panel.model,)
        assert "<b>x" not in panel.refresh().equation.value

    def test_a_pinned_model_is_scored_on_an_objective_that_comes_later(self, search):
        panel = ModelPanel(search).refresh()
        panel.pin.click()
        search.set_objectives(["rmse", "size"], monitor=["lag"])
        (pinned,) = panel.refresh().desk.pinned
        assert pinned.scores["lag"] == pinned.model.max_lag

    def test_a_malformed_equation_is_named_and_kept_for_mending(self, search):
        panel = ModelPanel(search).refresh()
        panel.editor.value = "`$y_1$`[k] = 2*missing[k]"
        panel.refit.click()
        assert "missing" in panel.note.value
        assert panel.refresh().editor.value.endswith("missing[k]")

    def test_an_export_simulates_and_never_replaces_a_file(self, search, table):
        panel = ModelPanel(search).refresh()
        Path("model_y_1.py").write_text("mine")
        panel.export.click()
        assert Path("model_y_1.py").read_text() == "mine"
        simulated = runpy.run_path("model_y_1_2.py")["simulate"](table, 3)
        assert np.allclose(simulated, panel.model.simulate(table, 3))

    def test_the_locked_data_is_scored_only_when_asked_and_for_that_model(self, data):
        seen, test = data.split(0.8)
        panel = Workbench(wb.Search(seen, max_lag=3).run(1), test).model_panel.refresh()
        panel.tabs.value, score = "Final test", f"{panel.model.rmse(test):.4g}"
        assert "<table" not in panel.refresh().view.value
        panel.score.click()
        assert score in panel.refresh().view.value
        panel.model = panel.search.front[-1]
        assert "<table" not in panel.refresh().view.value


class TestApp:
    def test_a_file_leads_to_a_running_search_on_the_unlocked_rows(self, table):
        table.to_csv("plant.csv", index=False)
        app = Workbench()
        app.data_panel.path.value = '"plant.csv"'
        app.data_panel.open_file.click()
        app.data_panel.begin.click()
        assert (app.pages.value, app.desk.runner.status) == ("Search", "Running")
        assert np.allclose(app.pause().search.data.signals.T, table[:240])

    @pytest.mark.parametrize(
        ("content", "named"),
        [
            (None, "plant.csv"),
            ("a,b\nx,y\nz,w\n", "only words"),
            ("u,y\n" + "1,2\n3,2\n" * 20, "constant"),
        ],
    )
    def test_a_problem_with_the_data_is_named_in_place(self, content, named):
        if content:
            Path("plant.csv").write_text(content)
        panel = DataPanel()
        panel.path.value = "plant.csv"
        panel.open_file.click()
        assert named in panel.note.value + panel.summary.value

    def test_a_stand_in_stays_labelled(self):
        app = Workbench()
        app.data_panel.example.value = ("case", "level")
        app.data_panel.begin.click()
        app.pause().run_panel.save.click()
        assert "simulated stand-in" in Workbench("search_y.json").title.value

    @pytest.mark.parametrize(
        "make",
        [
            lambda d: Workbench(42),
            lambda d: FrontPanel(d),
            lambda d: Workbench(d, pd.DataFrame()),
            lambda d: Workbench(d, cases.load("level").test),
        ],
    )
    def test_a_wrong_argument_is_refused(self, make, data):
        with pytest.raises(ValueError, match=r"Dataset|Search"):
            make(data)

    @pytest.mark.parametrize(
        "kind", [Workbench, DataPanel, RunPanel, GoalsPanel, FrontPanel, ModelPanel]
    )
    def test_every_panel_has_a_picture_before_and_after_a_run(self, kind, fresh):
        panel = kind(fresh).refresh()
        before = panel.picture()
        assert before.axes or before.texts
        fresh.run(2)
        assert panel.refresh().picture().axes
        assert panel.note.value == ""

    def test_closing_pauses_the_search_and_frees_every_widget(self, search):
        open_widgets = ipywidgets.widgets.widget._instances
        before, app = len(open_widgets), Workbench(search).start()
        app.close()
        app.desk.runner.join()
        assert len(open_widgets) == before


def test_the_panels_take_several_outputs():
    data, test = wb.Dataset(heaters.logged(), ["Q1", "Q2"], ["T1", "T2"]).split(0.7)
    search = wb.Search(data, max_lag=4, seed=0).add(heaters.HEATERS, refit=False)
    app = Workbench(search, test)
    goals, panel = app.goals_panel, app.model_panel
    goals.choice.label = "Free-run RMSE of one output…"
    goals.arguments["output"].value = "T2"
    goals.add.click()
    assert search.state.aims.ranked_names[-1] == "rmse(T2)"
    app.model = search.front[0]
    (row,) = panel.refresh().table.frame["rows"]
    assert row["cells"][-1].count("\nd(T") == 2
    panel.pin.click()
    panel.score.click()
    for tab in ("Step and gain", "Compare", "Final test"):
        panel.tabs.value = tab
        assert "<img" in panel.refresh().view.value
    assert f"<td>{panel.model.rmse(test)['T2']:.4g}</td>" in panel.view.value
    assert len(app.picture().axes) == 3


def test_the_residuals_tab_agrees_with_the_recommendation_under_feedback():
    rng = np.random.default_rng(0)
    data = wb.Dataset(closed_loop(rng, steps(rng)), "u", "y")
    panel = ModelPanel(wb.Search(data, seed=0))
    panel.model = wb.refit("y[k] = 0.9*y[k-1] + 0.1*u[k-4] + 0.1", data, disturbance="auto")
    assert not wb.correlation_tests(panel.model, data).passed
    panel.tabs.value = "Residuals"
    assert "Passed" in panel.refresh().view.value


def test_an_unstable_plant_is_drawn_a_sample_ahead():
    app = Workbench(wb.Dataset(unstable_loop(np.random.default_rng(0)), "u", "y"))
    app.model = wb.Model.parse("y[k] = 1.05*y[k-1] + 0.1*u[k-1]\nnoise y = 0.01")
    for tab in ("Residuals", "Simulation"):
        app.model_panel.tabs.value = tab
        assert "<img" in app.model_panel.refresh().view.value
    labels = app.model_panel.picture().axes[0].get_legend_handles_labels()[1]
    assert any("which diverges, a sample ahead, RMSE 0.0" in each for each in labels)

import threading

from widgets.redrawing import Drawing, Redrawer


def test_progress_waits_for_spare_time_but_a_need_does_not():
    now, drawn = {"need": 0, "progress": 0}, []
    drawing = Drawing(
        lambda: drawn.append(dict(now)), lambda: now["need"], lambda: now["progress"], 3600
    )
    for change, hurry in [
        ({}, False),
        ({}, True),
        ({"progress": 1}, False),
        ({"need": 1}, False),
        ({"progress": 2}, True),
    ]:
        now |= change
        drawing.update(hurry)
    assert [tuple(each.values()) for each in drawn] == [(0, 0), (1, 1), (1, 2)]


def test_the_thread_ends_with_its_last_drawing():
    clock, drawn = Redrawer("test", 0.01), threading.Event()
    clock.add(drawing := Drawing(drawn.set, tuple, tuple, 0))
    (thread,) = (each for each in threading.enumerate() if each.name == "workbench test")
    assert drawn.wait(60)
    clock.remove(drawing)
    thread.join(60)
    assert not thread.is_alive()

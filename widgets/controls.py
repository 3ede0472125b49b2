"""The plain controls that panels are laid out from. `static/style.css` gives them their look."""

import html
from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets as ipw


class Markup(str):
    """HTML that is safe to show. Any other string is escaped on its way into a `tag`."""


def tag(name: str, *content: object, kind: str = "", **attributes: object) -> Markup:
    """An HTML element of the CSS class `kind`."""
    given = ({"class": kind} if kind else {}) | attributes
    opening = "".join(f' {key}="{html.escape(str(value))}"' for key, value in given.items())
    inner = "".join(
        each if isinstance(each, Markup) else html.escape(str(each)) for each in content
    )
    return Markup(f"<{name}{opening}>{inner}</{name}>")


def bullets(lines: Iterable[str]) -> Markup:
    """A list, or nothing if there are no lines."""
    items = [tag("li", line) for line in lines]
    return tag("ul", *items) if items else Markup()


def empty(message: str) -> Markup:
    """What stands where there is nothing to show yet."""
    return tag("p", message, kind="wb-empty")


def styled(widget: Any, kinds: str) -> Any:
    """`widget` with the CSS classes in `kinds`."""
    for kind in kinds.split():
        widget.add_class(kind)
    return widget


def row(*children: Any, kind: str = "") -> Any:
    """Controls side by side, wrapping where they must."""
    return styled(ipw.Box(children), f"wb-row {kind}")


def column(*children: Any, kind: str = "") -> Any:
    """Controls one above another."""
    return styled(ipw.Box(children), f"wb-column {kind}")


def text(value: Markup | None = None, kind: str = "") -> Any:
    """A place for `tag`s."""
    return styled(ipw.HTML(value or ""), f"wb-text {kind}")


def heading(title: str) -> Any:
    """A panel's name, which pushes what follows it in a row to the right."""
    return text(tag("h3", title), "wb-grow")


def button(label: str, tip: str, action: Callable[[], None], kind: str = "", icon: str = "") -> Any:
    """A button that calls `action`."""
    control = styled(ipw.Button(description=label, tooltip=tip, icon=icon), kind)
    control.on_click(lambda _: action())
    return control


def on_change(control: Any, action: Callable[[], None]) -> Any:
    """`control`, which calls `action` whenever its value changes."""
    control.observe(lambda _: action(), "value")
    return control


def show(control: Any, shown: object) -> None:
    """Show or hide `control`."""
    control.layout.display = None if shown else "none"


def drawer(label: str, content: Any) -> Any:
    """A button that folds `content` in and out. It starts folded."""
    toggle = styled(ipw.ToggleButton(description=label, icon="angle-down"), "wb-quiet")

    def fold() -> None:
        show(content, toggle.value)
        toggle.icon = "angle-up" if toggle.value else "angle-down"

    fold()
    return on_change(toggle, fold)


def number(typed: str, what: str) -> Any:
    """The int or float that was `typed` for `what`, or None if the field is blank."""
    if typed.strip().isdecimal() and len(typed) < 100:
        return int(typed)
    try:
        return float(typed) if typed.strip() else None
    except ValueError:
        raise ValueError(f"{what} must be a number such as 0.5, not {typed!r}.") from None


def counted(count: int, noun: str) -> str:
    """Such as "1 model" or "5,000 models"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"

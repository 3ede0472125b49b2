"""Drives a real JupyterLab on loopback in Chromium, for tests, timings and screenshots."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from playwright.sync_api import Locator, Page, expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "chrome"])), None)
PATIENCE_MS = 120_000  # a first run compiles, and the machine may be busy

_LAUNCH = (
    "import sys; from workbench.cli.launching import launch; launch(sys.argv[1], sys.argv[2:])"
)
_KERNEL = "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel"
_PYTHON = f"""async (code) => {{
    const future = {_KERNEL}.requestExecute({{ code, store_history: false }});
    let printed = "";
    future.onIOPub = ({{ content }}) => (printed += content.name === "stdout" ? content.text : "");
    const reply = (await future.done).content;
    if (reply.status === "aborted") return null;
    if (reply.status !== "ok") throw new Error(`${{reply.ename}}: ${{reply.evalue}}`);
    return printed.trim();
}}"""


class Lab:
    """A JupyterLab that serves `folder` and is shown in `page`. `errors` are the page's own."""

    def __init__(self, page: Page, folder: Path) -> None:
        self.page, self.folder, self.errors = page, folder, list[str]()
        page.on("pageerror", lambda error: self.errors.append(error.stack or error.message))

    def command(self, name: str, **arguments: Any) -> None:
        """Give one of JupyterLab's commands, as its menus do."""
        script = "async ([name, given]) => void await jupyterapp.commands.execute(name, given)"
        self.page.evaluate(script, [name, arguments])

    def open(self, name: str, *cells: str) -> None:
        """Show only the notebook `name`, with a kernel. Any `cells` given become its content."""
        if cells:
            new: Any = nbformat.v4
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            made = new.new_notebook(cells=list(map(new.new_code_cell, cells)), metadata=kernel)
            (self.folder / name).write_text(new.writes(made), "utf-8")
        self.page.evaluate("""async () => {
            for (const each of [...jupyterapp.shell.widgets("main")]) {
                await each.sessionContext?.shutdown();
                each.dispose();
            }
        }""")
        self.command("docmanager:open", path=name)
        self._await_kernel()

    def _await_kernel(self) -> None:
        self.page.wait_for_function(f"{_KERNEL}?.connectionStatus === 'connected'")
        self.python("")

    def run(self, cell: int) -> None:
        """Start the cell at that place, without waiting for it."""
        self.page.evaluate(
            """(cell) => {
                jupyterapp.shell.currentWidget.content.activeCellIndex = cell;
                jupyterapp.commands.execute("notebook:run-cell");
            }""",
            cell,
        )

    def add_cell(self, code: str) -> None:
        """Start `code` in a new cell under the current one."""
        self.command("notebook:insert-cell-below")
        self.command("notebook:replace-selection", text=code)
        self.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")

    def python(self, code: str) -> str:
        """Run `code` in the kernel, outside any cell, and give what it prints."""
        printed = self.page.evaluate(_PYTHON, code)
        # The kernel drops what was waiting behind a cell that failed or was interrupted.
        return self.python(code) if printed is None else str(printed)

    def restart(self) -> None:
        """Restart the kernel."""
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self._await_kernel()

    def button(self, name: str) -> Locator:
        """The visible button of a panel that has this text."""
        return self.page.locator(f".wb button:text-is({name!r}):visible")

    def await_status(self, status: str) -> None:
        """Wait until the Run panel shows `status`."""
        expect(self.page.locator(".wb-progress .wb-chip")).to_have_text(status)

    def drag(self, handle: Locator, right: float = 0, down: float = 0) -> None:
        """Drag a goal by its label, for so many pixels."""
        handle.locator("text").hover()
        box = handle.locator("rect").bounding_box()
        assert box is not None
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.down()
        self.page.mouse.move(x + right, y + down, steps=4)
        self.page.mouse.up()


@contextmanager
def jupyterlab(folder: Path, height: int = 800, scale: float = 1) -> Iterator[Lab]:
    """Start JupyterLab as `workbench lab` does, with its own settings, on a 1280-pixel screen."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    token, private = secrets.token_hex(16), folder / ".jupyter"
    places = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR", "XDG_STATE_HOME"]
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--port-retries=0"),
        *(
            "--expose-app-in-browser",
            "--LabApp.news_url=None",
            "--LabApp.extension_manager=readonly",
        ),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = os.environ | {name: str(private / name) for name in places}
    settings = private / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True, exist_ok=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    with (private / "log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-c", _LAUNCH, str(folder), *options],
            env=environment | {"JUPYTER_TOKEN": token},
            stdout=log,
            stderr=log,
        )
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM)
            page = browser.new_page(
                viewport={"width": 1280, "height": height}, device_scale_factor=scale
            )
            page.set_default_timeout(PATIENCE_MS)
            expect.set_options(timeout=PATIENCE_MS)
            _await_port(port, server, private / "log")
            page.goto(f"http://127.0.0.1:{port}/lab?token={token}")
            page.wait_for_function("window.jupyterapp?.restored.then(() => true)")
            yield Lab(page, folder)
    finally:
        server.terminate()
        server.wait()


def _await_port(port: int, server: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")

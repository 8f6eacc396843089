"""One run of the program."""

import html
import json
import os
import pathlib
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

from ._arguments import Arguments, Option


class Error(Exception):
    """The program failed. `file` and `key` say where the fault is, if that is known."""

    def __init__(self, message: str, status: int = 1, file: str | None = None,
                 key: str | None = None) -> None:
        super().__init__(message)
        self.status, self.file, self.key = status, file, key


class BadInput(Error):
    """An input is wrong. The message gives the remedy."""


class CannotRun(Error):
    """The inputs are valid, but the job cannot run. The message says what would."""


class Result(dict[str, Any]):
    """A command's JSON result. `html` is its report, which a notebook shows in its place."""

    html: str | None = None

    def _repr_html_(self) -> str | None:
        # A frame keeps the report's style off the notebook.
        return self.html and (f'<iframe sandbox srcdoc="{html.escape(self.html)}" '
                              'style="width: 100%; height: 40em; border: 0"></iframe>')


def _start(command: str, arguments: Arguments) -> subprocess.CompletedProcess[str]:
    program = os.environ.get("PRERUN") or "prerun"
    try:
        return subprocess.run([program, command, "--json", *arguments.words],
                              stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8",
                              pass_fds=arguments.labels.keys(), check=False)
    except (FileNotFoundError, PermissionError) as error:
        raise Error(f'cannot start "{program}" ({error.strerror}): install prerun, or set PRERUN '
                    "to the program's path") from None


def call(command: str, inputs: Iterable[tuple[str, Option]], **options: Option) -> Result:
    """Each input comes with the name of its role, which labels it if it is a dict."""
    with ExitStack() as stack:
        arguments = Arguments(stack)
        for role, given in inputs:
            arguments.add(role, given, is_option=False)
        page = options.pop("html", None)
        if page is None and options.get("shard") is None:
            page = f"/dev/fd/{arguments.open_file('the report').fileno()}"
        for name, value in {**options, "html": page}.items():
            arguments.add(name, value, is_option=True)
        done = _start(command, arguments)
        if not done.stdout:
            raise Error(done.stderr.strip() or f"prerun ended with status {done.returncode}")
        result = Result(json.loads(
            arguments.labelled(done.stdout, lambda label: json.dumps(label)[1:-1])))
        if done.returncode != 0:
            raise {2: BadInput, 3: CannotRun}.get(done.returncode, Error)(**result["error"])
        if isinstance(page, (str, os.PathLike)):
            result.html = arguments.labelled(pathlib.Path(page).read_text("utf-8"), html.escape)
    return result

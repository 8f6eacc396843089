"""Python values as the program's arguments."""

import json
import math
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from typing import IO, Any

Path = str | os.PathLike[str]
# A preset's name, a file, or what a JSON file would hold.
Input = Path | Mapping[str, Any]
# That, or runs: a list of dicts or a DataFrame.
Measurements = Input | Iterable[Any]
Option = Input | float | bool | Iterable[Any] | None


def _plain(value: Any) -> Any:
    """What json cannot write by itself: paths, mappings, ranges, and NumPy's and pandas' types."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "columns") and hasattr(value, "to_json"):
        table = value.reset_index() if any(value.index.names) else value
        return json.loads(table.to_json(orient="records", double_precision=15))
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return [*value]
    raise TypeError(f"prerun cannot take {value!r}: give a number, a string, a list or a dict")


def _without_gaps(run: dict[str, Any]) -> dict[str, Any]:
    """NaN is how pandas says that a figure was not measured."""
    return {key: value for key, value in run.items()
            if not (isinstance(value, float) and math.isnan(value))}


def _word(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _words(value: Any) -> str:
    return ",".join(map(_word, value)) if isinstance(value, list) else _word(value)


class Arguments:
    """A command line. Dicts travel as open files with no name, so that a path inside one starts
    from the current folder, and nothing is left behind."""

    def __init__(self, stack: ExitStack) -> None:
        self.words: list[str] = []
        self.labels: dict[int, str] = {}  # what to call each open file, by its descriptor
        self._stack = stack

    def open_file(self, label: str) -> IO[bytes]:
        file = self._stack.enter_context(tempfile.TemporaryFile())
        self.labels[file.fileno()] = label
        return file

    def _file_of(self, role: str, content: dict[str, Any] | list[Any]) -> str:
        keys = content if isinstance(content, dict) else {}
        stem = next(name for name in (keys.get("name"), keys.get("base"), role)
                    if isinstance(name, str))
        label, number = stem, 1
        while label in self.labels.values() or label in self.words:
            number += 1
            label = f"{stem} {number}"
        if role == "platform":
            keys["name"] = label
        file = self.open_file(label)
        file.write(json.dumps(content).encode())
        file.flush()
        return f"/dev/fd/{file.fileno()}"

    def add(self, role: str, given: Option, *, is_option: bool) -> None:
        items = getattr(given, "items", None)  # such as a DataFrame's row has
        if items and role in ("set", "vary"):
            given = dict(items())
        value = json.loads(json.dumps(given, default=_plain))
        is_measured = role in ("measured", "measurements")
        if role == "calibration" and isinstance(value, dict):
            value = value.get("calibration", value)
        if is_option and (value is None or value is False):
            return
        flag = ["--" + role.replace("_", "-")] if is_option else []
        if value is True:
            self.words += flag
        elif role in ("set", "vary") and isinstance(value, dict):
            for key, setting in value.items():
                self.words += [*flag, f"{key}={(_words if role == 'vary' else _word)(setting)}"]
        elif is_measured and isinstance(value, dict):
            self.words += [*flag, self._file_of(role, _without_gaps(value))]
        elif is_measured and isinstance(value, list) and all(type(run) is dict for run in value):
            self.words += [*flag, self._file_of(role, [*map(_without_gaps, value)])]
        elif (is_measured or role in ("set", "vary", "platform")) and isinstance(value, list):
            for item in value:
                self.add(role, item, is_option=is_option)
        elif isinstance(value, dict):
            self.words += [*flag, self._file_of(role, value)]
        else:
            self.words += [*flag, _words(value)]

    def labelled(self, text: str, escape: Callable[[str], str]) -> str:
        """The program's output, with each open file called by its label."""
        def label(match: re.Match[str]) -> str:
            return escape(self.labels.get(int(match[1]), match[0]))
        return re.sub(r"/dev/fd/(\d+)", label, text)

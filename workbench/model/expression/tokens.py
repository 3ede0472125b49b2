"""Cuts the text of a model into statements, and those into tokens."""

import re
from typing import NamedTuple, NoReturn

from workbench import limits

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n\r]*)
      | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*)
      | (?P<quoted>`(?:[^`]|``)*`)
      | (?P<break>[\n\r]+)
      | (?P<symbol>\*\*|\S)""",
    re.VERBOSE,
)
_SYMBOLS = str.maketrans("−×·", "-**")
_WORDS = ("name", "quoted", "number")


class Token(NamedTuple):
    """A piece of the text, of one of the kinds in `_TOKEN` or else the "end"."""

    kind: str
    text: str
    position: int


class Statement:
    """Tokens that are taken one by one. `keyword` is the first word, if it declares something."""

    def __init__(self, source: str, tokens: list[Token]) -> None:
        end = tokens[-1].position + len(tokens[-1].text) if tokens else len(source)
        self.keyword = tokens[0].text if _declares(tokens) else ""
        self._source, self._start = source, tokens[0].position if tokens else 0
        self._tokens = [Token("end", "", end), *reversed(tokens[bool(self.keyword) :])]

    @property
    def next(self) -> Token:
        """The token that is to be taken."""
        return self._tokens[-1]

    @property
    def line(self) -> int:
        """The number of the line on which the statement starts."""
        return self._source.count("\n", 0, self._start) + 1

    def spells(self, *texts: str) -> bool:
        """Whether the next tokens have these texts."""
        return [token.text for token in self._tokens[: -len(texts) - 1 : -1]] == list(texts)

    def fail(self, problem: str) -> NoReturn:
        """Raise a ValueError that names the place of the next token."""
        source, position, end = self._source, self.next.position, self._tokens[0].position
        rest = source[position : min(position + 20, end)]
        column = position - source.rfind("\n", 0, position)
        where = f"character {column} ({rest!r})" if rest else "its end"
        line = source.count("\n", 0, position) + 1
        what = f"line {line}" if "\n" in source.strip() else "the equation"
        raise ValueError(f"Cannot read {what} at {where}: {problem}.")

    def pop(self) -> str:
        """Take the next token, whatever it is."""
        return self._tokens.pop().text

    def take(self, *symbols: str) -> str | None:
        """Take the next token if it is one of `symbols`."""
        symbol = self.next.text.translate(_SYMBOLS)
        return self.pop() and symbol if symbol in symbols else None

    def expect(self, *symbols: str) -> None:
        """Take these symbols, one after another."""
        for symbol in symbols:
            if not self.take(symbol):
                self.fail(f"expected {symbol!r}")

    def bracketed(self) -> str:
        """Take any text in square brackets, as it was typed."""
        if not self.take("["):
            return ""
        start = self.next.position
        while self.next.text != "]" and self.next.kind != "end":
            self.pop()
        text = " ".join(self._source[start : self.next.position].split())
        self.expect("]")
        return text

    def name(self, wanted: str) -> str:
        """Take a name, without any backticks."""
        if self.next.kind not in ("name", "quoted"):
            self.fail(f"expected {wanted}")
        quoted, text = self.next.kind == "quoted", self.pop()
        return text[1:-1].replace("``", "`") if quoted else text


def _declares(tokens: list[Token]) -> bool:
    """Only a declaration starts with two words, so a column may be named like a keyword."""
    return len(tokens) > 1 and tokens[0].kind == "name" and tokens[1].kind in _WORDS


def statements(text: str) -> list[Statement]:
    """A statement ends at a semicolon, or before a line that defines or declares something."""
    if not isinstance(text, str):
        raise ValueError(f"An equation is text such as 'y[k] = 0.5*y[k-1] + u[k]', not {text!r}.")
    if len(text) > limits.EQUATION_CHARACTERS:
        raise ValueError(f"An equation may have {limits.EQUATION_CHARACTERS:,} characters at most.")
    lines: list[list[Token]] = [[]]
    for found in _TOKEN.finditer(text):
        if found.lastgroup == "break" or found[0] == ";":
            lines.append([])
        elif found.lastgroup != "comment":
            lines[-1].append(Token(found.lastgroup or "", found[0], found.start()))
    joined: list[list[Token]] = []
    for line in filter(None, lines):
        starts = _declares(line) or any(token.text == "=" for token in line[1:])
        if joined and (not starts or joined[-1][-1].text == ","):
            joined[-1] += line
        else:
            joined.append(line)
    return [Statement(text, tokens) for tokens in joined or [[]]]

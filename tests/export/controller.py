"""Checks and runs the part of Structured Text that the export may use, by the rules of IEC 61131-3.

Names ignore case and are declared once, no operation mixes types, temporaries do not outlive a
call, and an array refuses an index outside its bounds: a literal one even in code that is not run.
It also refuses what matiec gets wrong: any FOR, and a literal beyond the range of single precision.
"""

import itertools
import operator
import re

import numpy as np

RESERVED = """
    ABS ACOS ACTION ADD AND ANY ARRAY ASIN AT ATAN BOOL BY BYTE CAL CASE CD CLK CONCAT CONFIGURATION
    CONSTANT COS CTD CTU CTUD CU CV D DATE DELETE DINT DIV DO DS DT DWORD ELSE ELSIF EN ENO EQ ET
    EXIT EXP EXPT FALSE FIND FOR FROM FUNCTION GE GT IF IN INSERT INT INTERVAL JMP L LD LE LEFT LEN
    LIMIT LINT LN LOG LREAL LT LWORD MAX MID MIN MOD MOVE MUL MUX N NE NOT OF ON OR P PRIORITY
    PROGRAM PT PV Q R R1 REAL REPEAT REPLACE RESOURCE RET RETAIN RETURN RIGHT ROL ROR RS S S1 SD SEL
    SHL SHR SIN SINGLE SINT SL SQRT SR ST STEP STRING STRUCT SUB T TAN TASK THEN TIME TO TOD TOF TON
    TP TRANSITION TRUE TRUNC TYPE UDINT UINT ULINT UNTIL USINT VAR WHILE WITH WORD XOR
"""
REAL, BOOL, INT = "LREAL", "BOOL", "INT"
FUNCTIONS = {"ABS": abs, "SQRT": np.sqrt, "LN": np.log, "EXP": np.exp, "SIN": np.sin, "COS": np.cos}
FUNCTIONS |= {"EXPT": np.power, "MIN": np.fmin, "SEL": lambda flag, off, on: on if flag else off}
LEVELS = [  # the operators from the loosest, with the types that they take and give
    ({"OR": operator.or_}, {BOOL}, BOOL),
    ({"AND": operator.and_}, {BOOL}, BOOL),
    ({"=": operator.eq, "<>": operator.ne}, {REAL, INT}, BOOL),
    ({"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}, {REAL, INT}, BOOL),
    ({"+": operator.add, "-": operator.sub}, {REAL, INT}, None),
    ({"*": operator.mul, "/": operator.truediv}, {REAL}, None),
]
INITIAL = {REAL: np.float64(0), BOOL: False, INT: 0}
TOKEN = r"LREAL#\d+\.\d+(?:E[-+]?\d+)?|\w+|:=|<=|>=|<>|\.\.|\S"


class FunctionBlock:
    def __init__(self, source):
        code = re.sub(r"\(\*.*?\*\)", " ", source, flags=re.DOTALL)
        self._tokens = re.findall(TOKEN, code.upper())[::-1]
        self.variables, self._types, self._temporaries, self._inputs = {}, {}, [], []
        self._expect("FUNCTION_BLOCK")
        self.name = self._tokens.pop()
        while section := self._take("VAR_INPUT", "VAR_OUTPUT", "VAR", "VAR_TEMP"):
            names = self._declaration()
            while not self._take("END_VAR"):
                names += self._declaration()
            {"VAR_TEMP": self._temporaries, "VAR_INPUT": self._inputs}.get(section, []).extend(
                names
            )
        self._body = self._block()
        assert self._tokens == ["END_FUNCTION_BLOCK"], self._tokens[:-9:-1]

    def __call__(self, **inputs):
        assert {name.upper() for name in inputs} <= set(self._inputs)
        self.variables |= dict.fromkeys(self._temporaries)
        self.variables |= {name.upper(): value for name, value in inputs.items()}
        with np.errstate(all="ignore"):
            self._body()

    def __getitem__(self, name):
        return self.variables[name.upper()]

    def _take(self, *tokens):
        return self._tokens.pop() if self._tokens[-1] in tokens else None

    def _expect(self, *tokens):
        for token in tokens:
            assert self._take(token), (token, self._tokens[:-9:-1])

    def _listed(self, read, *end):
        items = [read()]
        while self._take(","):
            items.append(read())
        self._expect(*end)
        return items

    def _span(self):
        self._expect("0", "..")
        return range(int(self._tokens.pop()) + 1)

    def _declaration(self):
        names = self._listed(self._tokens.pop, ":")
        spans = self._take("ARRAY") and self._take("[") and self._listed(self._span, "]", "OF")
        kind = self._tokens.pop()
        self._expect(";")
        for name in names:
            assert re.fullmatch("[A-Z](_?[A-Z0-9])*", name), name
            assert len(name) <= 32, name
            assert name not in (self.name, *self._types, *RESERVED.split()), name
            cells = spans and dict.fromkeys(itertools.product(*spans), INITIAL[kind])
            self._types[name], self.variables[name] = kind, cells or INITIAL[kind]
        return names

    def _block(self):
        """A function that runs the statements, and says whether they returned."""
        statements = []
        while not re.match("END_|ELSE$|ELSIF$", self._tokens[-1]):
            statements.append(self._statement())
            self._expect(";")
        assert statements
        return lambda: any(statement() for statement in statements)

    def _statement(self):
        if self._take("RETURN"):
            return lambda: True
        if self._take("IF"):
            arms = [(self._typed(BOOL, "THEN"), self._block())]
            while self._take("ELSIF"):
                arms.append((self._typed(BOOL, "THEN"), self._block()))
            arms.append((lambda: True, self._block() if self._take("ELSE") else lambda: False))
            self._expect("END_IF")
            return lambda: next(body for test, body in arms if test())()
        if self._take("WHILE"):
            test, body = self._typed(BOOL, "DO"), self._block()
            self._expect("END_WHILE")
            return lambda: any(body() for _ in iter(test, False))
        assert self._tokens[-1] not in self._inputs
        kind, place = self._place()
        self._expect(":=")
        value = self._typed(kind)
        return lambda: operator.setitem(*place(), value())

    def _place(self):
        name = self._tokens.pop()
        assert name in self._types, name
        if not isinstance(self.variables[name], dict):
            return self._types[name], lambda: (self.variables, name)
        self._expect("[")
        cells = self.variables[name]
        lasts = iter(next(reversed(cells)))
        indices = self._listed(lambda: self._index(next(lasts)), "]")
        assert next(lasts, None) is None, name

        def place():
            key = tuple([index() for index in indices])
            assert key in cells, (name, key)
            return cells, key

        return self._types[name], place

    def _index(self, last):
        following, token = self._tokens[-2:]
        assert not (token.isdigit() and following in ",]" and int(token) > last), token
        return self._typed(INT)

    def _typed(self, wanted, *end):
        kind, value = self._expression()
        assert kind == wanted, (kind, self._tokens[:-9:-1])
        self._expect(*end)
        return value

    def _expression(self, level=0):
        if level == len(LEVELS):
            sign = self._take("-", "NOT")
            kind, value = self._primary()
            assert not sign or (sign == "NOT") == (kind == BOOL)
            return kind, _applied(
                {"-": operator.neg}.get(sign, operator.not_), value
            ) if sign else value
        (operators, takes, gives), (kind, value) = LEVELS[level], self._expression(level + 1)
        while symbol := self._take(*operators):
            other, right = self._expression(level + 1)
            assert other == kind in takes, (kind, symbol, other)
            kind, value = gives or kind, _applied(operators[symbol], value, right)
        return kind, value

    def _primary(self):
        if self._take("("):
            found = self._expression()
            self._expect(")")
            return found
        if name := self._take(*FUNCTIONS):
            self._expect("(")
            kinds, args = zip(*self._listed(self._expression, ")"), strict=True)
            assert kinds == {"SEL": (BOOL, REAL, REAL)}.get(name, (REAL,) * len(args))
            return REAL, _applied(FUNCTIONS[name], *args)
        if truth := self._take("TRUE", "FALSE"):
            return BOOL, lambda: truth == "TRUE"
        if self._tokens[-1].isdigit():
            whole = int(self._tokens.pop())
            assert whole < 2**15
            return INT, lambda: whole
        if self._tokens[-1].startswith("LREAL#"):
            number = np.float64(self._tokens.pop()[6:])
            assert number == 0 or 1.2e-38 < number < 3.4e38, number
            return REAL, lambda: number
        kind, place = self._place()

        def read():
            value = operator.getitem(*place())
            assert value is not None, place()[1]
            return value

        return kind, read


def _applied(function, *args):
    return lambda: function(*[arg() for arg in args])

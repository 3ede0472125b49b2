"""Runs Structured Text from blark's parse tree, by the rules of IEC 61131-3.

Names ignore case, every variable must be declared once, temporaries do not outlive a call, and an
array refuses an index outside its bounds.
"""

import operator

import blark
import numpy as np
from blark import transform as tree

FUNCTIONS = {
    **{"ABS": np.abs, "SQRT": np.sqrt, "LN": np.log, "EXP": np.exp, "SIN": np.sin, "COS": np.cos},
    **{"EXPT": np.power, "MIN": np.fmin, "SEL": lambda flag, off, on: on if flag else off},
}
BINARY = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv},
    **{"<=": operator.le, ">=": operator.ge, ">": operator.gt, "<>": operator.ne},
    **{"AND": operator.and_, "OR": operator.or_},
}
UNARY = {"-": operator.neg, "NOT": operator.not_}
INITIAL = {"LREAL": np.float64(0), "BOOL": False, "INT": 0}


class FunctionBlock:
    def __init__(self, source):
        parsed = blark.parse_source_code(source)
        assert parsed.exception is None, parsed.exception
        (block,) = parsed.transform().items
        self.body, self.variables, self.temporaries = block.body, {}, []
        for section in block.declarations:
            for item in section.items:
                for declared in item.variables:
                    name = declared.variable.name.lower()
                    assert name not in self.variables
                    assert "__" not in name + "_"
                    self.variables[name] = self._initial(item.init)
                    if isinstance(section, tree.TemporaryVariableDeclarations):
                        self.temporaries.append(name)

    def _initial(self, init):
        if isinstance(init.spec, tree.ArraySpecification):
            (span,) = init.spec.subranges
            return dict.fromkeys(range(self._value(span.start), self._value(span.stop) + 1), 0.0)
        return self._value(init.value) if init.value else INITIAL[init.spec.type]

    def __call__(self, **inputs):
        assert {name.lower() for name in inputs} <= self.variables.keys()
        self.variables |= dict.fromkeys(self.temporaries)
        self.variables |= {name.lower(): value for name, value in inputs.items()}
        with np.errstate(all="ignore"):
            self._returns(self.body)

    def _returns(self, body):
        for statement in body.statements:
            match statement:
                case tree.ReturnStatement():
                    return True
                case tree.AssignmentStatement(variables=[target], expression=expression):
                    store, key = self._place(target)
                    store[key] = self._value(expression)
                case tree.IfStatement(else_ifs=[], else_clause=None):
                    if self._value(statement.if_expression) and self._returns(statement.statements):
                        return True
                case tree.ForStatement(control=control, from_=first, to=last, step=step):
                    store, key = self._place(control)
                    by = self._value(step) if step else 1
                    for count in range(self._value(first), self._value(last) + by, by):
                        store[key] = count
                        self._returns(statement.statements)
                case _:
                    raise NotImplementedError(statement)
        return False

    def _place(self, variable):
        if isinstance(variable, tree.MultiElementVariable):
            store, key = self._value(variable.name), self._value(variable.elements[0].subscripts[0])
        else:
            store, key = self.variables, variable.name.lower()
        assert key in store
        return store, key

    def _value(self, node):
        match node:
            case tree.Real():
                return np.float64(node.value)
            case tree.Integer():
                return int(node.value)
            case tree.Boolean():
                return node.value.upper() == "TRUE"
            case tree.ParenthesizedExpression():
                return self._value(node.expr)
            case tree.UnaryOperation():
                return UNARY[node.op](self._value(node.expr))
            case tree.BinaryOperation():
                return BINARY[node.op](self._value(node.left), self._value(node.right))
            case tree.FunctionCall():
                return FUNCTIONS[node.name.name](*(self._value(p.value) for p in node.parameters))
        store, key = self._place(node)
        return store[key]

"""The figures of the two papers, to set beside ours."""

from collections.abc import Iterable

import pandas as pd

from workbench.data import Dataset
from workbench.fitting.problem import Problem
from workbench.model.expression.nodes import Signal
from workbench.model.model import Model
from workbench.papers.cases import wiener
from workbench.papers.methods.monomials import Regression, in_order
from workbench.papers.studies.results import Study

ERRORS: dict[str, dict[str, tuple[float, float, float]]] = {
    "static": {
        "standard GP": (0.0159, 0.0773, 0.1441),
        "MBF-GP": (4.86e-5, 0.0037, 0.0247),
        "network": (0.0013, 0.0036, 0.0084),
        "linear": (0.0730,) * 3,
    },
    "column": {
        "standard GP": (0.0231, 0.0329, 0.0503),
        "MBF-GP": (0.0166, 0.0227, 0.0341),
        "network": (0.0143, 0.0285, 0.0523),
        "linear": (0.0890,) * 3,
    },
    "extruder": {
        "standard GP": (0.0195, 0.0418, 0.0762),
        "MBF-GP": (0.0344, 0.0462, 0.0645),
        "MBF-GP 500×500": (0.0192, 0.0293, 0.0434),
        "MBF-GP 500×500 with tanh": (0.0096, 0.0239, 0.0359),
        "network": (0.0128, 0.0186, 0.0275),
        "linear": (0.1237,) * 3,
    },
    "narendra": {
        "standard GP": (0.0030, 0.0177, 0.0329),
        "MBF-GP": (0.0028, 0.0090, 0.0332),
        "MBF-GP 50×50": (0.0018, 0.0028, 0.0046),
        "network": (0.0024, 0.0025, 0.0027),
        "linear": (0.0178,) * 3,
    },
    "narendra_delay": {
        "standard GP": (0.0045, 0.0225, 0.0505),
        "MBF-GP": (0.0047, 0.0238, 0.0622),
        "network": (0.0390, 0.0477, 0.0549),
        "network without the delay": (0.0033, 0.0064, 0.0106),
    },
    "extruder_dynamic": {
        "standard GP": (0.0412, 0.0607, 0.0780),
        "MBF-GP": (0.0348, 0.0401, 0.0496),
        "network": (0.0345, 0.0382, 0.0455),
        "linear": (0.0702,) * 3,
    },
}
"""The lowest, mean and highest validation RMS of 20 runs (Hinchliffe 2001, chapters 3 to 5)."""


def _by_size(*means: float) -> dict[int, float]:
    return dict(zip(range(3, 16, 2), means, strict=True))


SWEEPS: dict[str, dict[int, float]] = {
    "static": {1: 0.0763} | _by_size(0.0081, 0.0036, 0.0039, 0.0039, 0.0042, 0.0047, 0.0047),
    "column": {1: 0.0775} | _by_size(0.0463, 0.0318, 0.0302, 0.0291, 0.0285, 0.0292, 0.0293),
    "extruder": _by_size(0.0225, 0.0192, 0.0186, 0.0197, 0.0208, 0.0201, 0.0216),
    "narendra": _by_size(0.00847, 0.003389, 0.002509, 0.002522, 0.002536, 0.002533, 0.002535),
    "narendra_delay": _by_size(0.0509, 0.0525, 0.0494, 0.0477, 0.0486, 0.0488, 0.0480),
    "delay removed": _by_size(0.01079, 0.00993, 0.00746, 0.00732, 0.00702, 0.00642, 0.00813),
    "extruder_dynamic": {4: 0.0382, 10: 0.0406}
    | _by_size(0.0409, 0.0393, 0.0415, 0.0440, 0.0445, 0.0415, 0.0445),
}
"""The networks' mean validation RMS by hidden units (Tables 4-1, 4-3, 4-5, 5-8 to 5-13)."""

CORRELATIONS: dict[str, tuple[float, ...]] = {
    "static": (0.60, -0.70, 0.03),
    "column": (0.12, 0.83, 0.29),
    "extruder": (0.69, -0.19, -0.60, 0.05),
}
"""Each input's correlation with the output (Tables A-1 to A-3)."""

PARSIMONY = pd.DataFrame(
    [
        ("narendra_delay", "SOGP", 0.00429, 414, 0.00606),
        ("narendra_delay", "MOGP-P", 0.00839, None, None),
        ("narendra_delay", "MOGP-FF", 0.00433, 125, 0.00662),
        ("extruder_dynamic", "SOGP", 0.0158, None, 0.0399),
        ("extruder_dynamic", "MOGP-P", 0.0197, 463, None),
        ("extruder_dynamic", "MOGP-FF", None, None, 0.0385),
    ],
    columns=["case", "method", "lowest error", "its length", "lowest validation"],
).set_index(["case", "method"])
"""The pooled fronts of error and length, as far as the text of section 7.2.1 gives them."""

RESIDUALS = pd.DataFrame(
    [
        ("narendra_delay", "SOGP", None, 9.665, None, 0.00475),
        ("narendra_delay", "MOGP-P", 0.00250, 5.798, 0.0, None),
        ("narendra_delay", "MOGP-FF", 0.00231, 3.371, 0.0, 0.00323),
    ],
    columns=[
        "case",
        "method",
        "lowest error",
        "its correlation",
        "lowest correlation",
        "lowest validation",
    ],
).set_index(["case", "method"])
"""The pooled fronts of error and Φ, as far as the text of section 7.3.1 gives them."""

WIENER = pd.DataFrame(wiener.PUBLISHED, ["variance", "ltpe"]).T
"""Table 2 of Rodríguez-Vázquez and Fleming."""

LEVEL = pd.DataFrame(
    [
        ("MOGP", 12, 3, 8, -6.2311, 0.0201, 1.7872e-3),
        ("MOGP", 12, 3, 8, -6.2307, 0.0190, 1.7879e-3),
        ("MOGP", 10, 3, 8, -6.1754, 0.0283, 1.9200e-3),
        ("MOGP", 11, 4, 6, -6.0660, 0.0291, 2.1249e-3),
        ("MOGP", 12, 3, 8, -6.0419, 0.0179, 2.1590e-3),
        ("subset GA", 8, 2, 8, -5.86768, 0.0262, 2.6540e-3),
        ("subset GA", 9, 2, 7, -5.8555, 0.0249, 2.6653e-3),
        ("subset GA", 9, 2, 6, -5.80792, 0.0652, 2.7951e-3),
        ("subset GA", 8, 2, 7, -5.80560, 0.0472, 2.8240e-3),
    ],
    columns=["method", "terms", "degree", "lag", "ic", "ltpe", "variance"],
).set_index("method")
"""Table 4 of Rodríguez-Vázquez and Fleming."""


def beside(studies: Iterable[Study]) -> pd.DataFrame:
    """Our validation errors beside `ERRORS`, the ratio of the means, and our median test error."""
    tables, columns = {}, ["min", "mean", "max"]
    for study in studies:
        ours = study.summary()[columns]
        theirs = pd.DataFrame(ERRORS.get(study.case.name, {}), columns, dtype=float).T
        theirs = theirs.reindex(ours.index)
        parts = {
            "published validation RMS": theirs,
            "our validation RMS": ours,
            "ratio": (ours / theirs)[["mean"]],
            "our test RMS": study.summary("test")[["median", "max"]],
        }
        tables[study.case.name] = pd.concat(parts, axis=1)
    return pd.concat(tables, names=["case"])


def wiener_models(data: Dataset, max_lag: int) -> dict[str, Model]:
    """The structures of the NARX paper's Table 3, fitted one step ahead from row `max_lag` on."""
    regression = Regression(Problem(data, max_lag))
    return {
        name: regression.fit(
            in_order(tuple(sorted(Signal(*factor) for factor in term)) for term in terms)
        ).model
        for name, terms in wiener.STRUCTURES.items()
    }

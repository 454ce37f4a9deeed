"""A multi-label model's calibration: a slope and an intercept for each label's log-odds."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from math import exp

# No label is empty, so this key can stand for the labels that were added after the calibration.
DEFAULT_LABEL = ""
IDENTITY_SIGMOID = [1.0, 0.0]
# exp overflows a little above this.
MAX_EXPONENT = 700.0


@lru_cache(maxsize=8)
def parse_sigmoids(calibration: str | None) -> dict[str, list[float]]:
    """Return a mapping from any label to its slope and intercept."""
    if not calibration:
        return defaultdict(lambda: IDENTITY_SIGMOID)
    import json

    fitted = json.loads(calibration)
    return defaultdict(lambda: fitted[DEFAULT_LABEL], fitted)


def compute_sigmoid(parameters: list[float], log_odds: float) -> float:
    return 1.0 / (1.0 + exp(min(-parameters[0] * log_odds - parameters[1], MAX_EXPONENT)))

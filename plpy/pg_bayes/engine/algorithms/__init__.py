"""The Naive Bayes variants. Each is a module with an Algorithm subclass of the same name."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .base import Algorithm

# The first is the default.
ALGORITHMS = ["weighted", "multinomial", "bernoulli", "complement", "categorical"]


def get_algorithm(name: str) -> type[Algorithm]:
    """Import the class on demand, so that a connection loads only the algorithms that it uses."""
    module = __import__(name, globals(), level=1)
    algorithm: type[Algorithm] = getattr(module, name.title().replace("_", ""))
    return algorithm

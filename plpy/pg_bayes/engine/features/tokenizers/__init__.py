"""Tokenizers split text into UTF-8 tokens.

Each type has a factory `build_<type>_tokenizer`, which takes the type's options by keyword.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

    Tokenizer = Callable[[str], list[bytes]]

# The module of each type's factory.
TOKENIZERS = {
    "words": "words",
    "ngrams": "ngrams",
    "pairs": "ngrams",
    "chars": "chars",
    "regex": "regex",
    "opening": "ngrams",
}


def get_tokenizer_factory(name: str) -> Callable[..., Tokenizer]:
    """Import the factory on demand, so that a connection loads only the types that it uses."""
    module = __import__(TOKENIZERS[name], globals(), level=1)
    factory: Callable[..., Tokenizer] = getattr(module, f"build_{name}_tokenizer")
    return factory

"""Parses the cells of a `number` field, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable
from math import isfinite

_MISSING_NUMBERS = {"na", "n/a", "#n/a", "null", "none", "?", "-"}
# 1.250 is 1250 where the decimal separator is a comma.
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


class NumberCell(str):
    """The text of a cell that the file stores as a number, so that `--decimal` does not apply."""


class NumberParser:
    """Parses the column `name`, whose decimal separator is `decimal` if that is known.

    Without it, only a point is accepted. If `check_ambiguity` is true, a value such as 1.250 is
    rejected unless another cell, in `sample` or before it, can only have a decimal point.
    """

    def __init__(
        self, name: str, decimal: str | None, check_ambiguity: bool, sample: Iterable[object]
    ) -> None:
        self.name, self.decimal = name, decimal
        self.check_ambiguity = check_ambiguity and not any(map(_has_decimal_point, sample))
        group_separator = "." if decimal == "," else ","
        # Groups of two digits are the Indian convention.
        self.grouped_integer = re.compile(
            rf"^[+-]?[1-9]\d{{0,2}}([{group_separator}'\N{{RIGHT SINGLE QUOTATION MARK}}\s])"
            rf"(\d{{2,3}}\1)*\d{{3}}(?=$|[{decimal or '.'}])"
        )

    def parse(self, cell: str) -> str:
        """Return `cell` with a decimal point and no grouping. Raise ValueError if it is invalid."""
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        if not text or isinstance(cell, NumberCell) or text.lower() in _MISSING_NUMBERS:
            return text
        subject = f'"{text[:40]}" in the column "{self.name}"'
        if self.decimal:
            text = self.grouped_integer.sub(lambda match: match[0].replace(match[1], ""), text)
            if self.decimal == ",":
                text = text.translate({ord(","): ".", ord("."): ","})
        elif self.check_ambiguity:
            if _AMBIGUOUS_NUMBER.fullmatch(text):
                raise ValueError(
                    f"{subject} is ambiguous. Pass --decimal , if the point groups thousands, "
                    "or --decimal . if it is a decimal point."
                )
            self.check_ambiguity = not _has_decimal_point(text)
        # The model would ignore an invalid number without an error.
        if not _is_number(text):
            hint = f"Write it as 1234{self.decimal or '.'}5, or leave it empty."
            if not self.decimal:
                hint += " For 1.234,5 pass --decimal , and for 1,234.5 pass --decimal ."
            raise ValueError(f"{subject} is not a number. {hint}")
        return text


def _has_decimal_point(cell: object) -> bool:
    """Return whether `cell` is a number whose point cannot be a thousands separator."""
    if not isinstance(cell, str) or isinstance(cell, NumberCell):
        return False
    return "." in cell and _is_number(cell) and not _AMBIGUOUS_NUMBER.fullmatch(cell.strip())


def _is_number(text: str) -> bool:
    try:
        return isfinite(float(text)) and "_" not in text
    except ValueError:
        return False

"""Fixed-point counts. A scaled count is an integer: a weight times the model's `weight_scale`."""

from __future__ import annotations


def truncate_significant_digits(scaled_count: int) -> int:
    """Keep 18 digits and zero the rest, so that a decayed model can be scaled down exactly."""
    if scaled_count < 10**18:
        return scaled_count
    remainder: int = scaled_count % 10 ** (len(str(scaled_count)) - 18)
    return scaled_count - remainder


def scale_weight(weight: float, weight_scale: int) -> int:
    """Return `weight` as a scaled count. A decayed model's scale exceeds a float's precision."""
    numerator, denominator = abs(weight).as_integer_ratio()
    rounded = (weight_scale * numerator + denominator // 2) // denominator
    return truncate_significant_digits(rounded) * (1 if weight > 0 else -1)

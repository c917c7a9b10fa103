#!/usr/bin/env python3
"""Fits the polynomials of Lamina's own float functions, and prints them as a header.

    scripts/fit_polynomials.py > include/lamina/support/polynomials.hpp

Needs NumPy. The program lamina-sweep-floats measures what the functions then achieve.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

SAMPLES = 2000
ROUNDS = 300
HALF_LN2 = 0.35  # A little over ln(2) / 2, since the argument reduction rounds.
QUARTER_PI = 0.79


@dataclass(frozen=True)
class Fit:
    """A polynomial that approximates `target`; its error times `weight` is the function's relative error."""

    name: str
    meaning: str
    interval: tuple[float, float]
    degree: int
    target: Callable[[float], float]
    weight: Callable[[float], float]


def exp_remainder(r: float) -> float:
    return sum(r**k / math.factorial(k + 2) for k in range(20))


def minus_log_erfc(x: float) -> float:
    return -math.log1p(-math.erf(x)) if x < 0.5 else -math.log(math.erfc(x))


def scaled_erfc(x: float) -> float:
    return (x + 2) * math.exp(x * x) * math.erfc(x)


FITS = [
    Fit(
        "exp_terms",
        "exp(r) = 1 + r + r^2 P(r)",
        (-HALF_LN2, HALF_LN2),
        3,
        exp_remainder,
        lambda r: r * r / math.exp(r),
    ),
    Fit(
        "expm1_terms",
        "exp(r) - 1 = r + r^2 P(r)",
        (-HALF_LN2, HALF_LN2),
        4,
        exp_remainder,
        lambda r: r * r / abs(math.expm1(r)),
    ),
    Fit(
        "log_terms",
        "log(1 + f) = f + f^2 P(f)",
        (math.sqrt(0.5) - 1, math.sqrt(2) - 1),
        7,
        lambda f: (math.log1p(f) - f) / (f * f),
        lambda f: f * f / abs(math.log1p(f)),
    ),
    Fit(
        "erf_terms",
        "-log(1 - erf(x)) = x + x P(x)",
        (0, 4),
        7,
        lambda x: minus_log_erfc(x) / x - 1,
        lambda x: x * math.erfc(x) / math.erf(x),
    ),
    Fit(
        "erfc_terms",
        "(x + 2) exp(x^2) erfc(x) = 1 + P(x / (x + 2))",
        (0, 10.1 / 12.1),
        9,
        lambda q: scaled_erfc(2 * q / (1 - q)) - 1,
        lambda q: 1 / scaled_erfc(2 * q / (1 - q)),
    ),
    Fit(
        "sin_terms",
        "sin(r) = r + r^3 P(r^2)",
        (0, QUARTER_PI**2),
        2,
        lambda s: -sum((-s) ** k / math.factorial(2 * k + 3) for k in range(12)),
        lambda s: s**1.5 / math.sin(math.sqrt(s)),
    ),
    Fit(
        "cos_terms",
        "cos(r) = 1 + r^2 P(r^2)",
        (0, QUARTER_PI**2),
        3,
        lambda s: -sum((-s) ** k / math.factorial(2 * k + 2) for k in range(12)),
        lambda s: s / math.cos(math.sqrt(s)),
    ),
]


def minimax(basis: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Lawson's method: least squares, with the emphasis moved each round to where the error is largest."""
    emphasis = np.ones(len(values))
    solution = np.zeros(basis.shape[1])
    for _ in range(ROUNDS):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis * root[:, None], values * root, rcond=None)[0]
        emphasis *= np.abs(basis @ solution - values) + 1e-300
        emphasis /= emphasis.sum()
    return solution


def solve(fit: Fit) -> tuple[list[float], float]:
    """Rounds one coefficient at a time to float, and lets the later ones make up for it."""
    low, high = fit.interval
    points = (low + high) / 2 + (high - low) / 2 * np.cos((np.arange(SAMPLES) + 0.5) * np.pi / SAMPLES)
    weights = np.array([fit.weight(x) for x in points])
    basis = np.vander(points, fit.degree + 1, increasing=True) * weights[:, None]
    remaining = np.array([fit.target(x) for x in points]) * weights
    coefficients = []
    for power in range(fit.degree + 1):
        coefficients.append(float(np.float32(minimax(basis[:, power:], remaining)[0])))
        remaining -= coefficients[-1] * basis[:, power]
    return coefficients, float(np.abs(remaining).max())


def main() -> None:
    namespace = "lamina::detail"
    print("// Written by scripts/fit_polynomials.py. Coefficients run from the constant term up.")
    print(f"#pragma once\n\nnamespace {namespace} {{")
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"\n// {fit.meaning}, with a relative error of {error:.1e}.")
        print(f"inline constexpr float {fit.name}[] = {{")
        for power, coefficient in enumerate(coefficients):
            print(f"    {coefficient:+.8e}F,  // power {power}")
        print("};")
    print(f"\n}}  // namespace {namespace}")


if __name__ == "__main__":
    main()

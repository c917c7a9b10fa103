#!/usr/bin/env python3
"""Fits the polynomials of the SIMD layer's double functions, and prints them as a header.

    scripts/fit_double_polynomials.py > emitters/lamina/kokkos/simd/double_polynomials.hpp

Needs mpmath. The test simd.double_functions_keep_their_bounds measures what the functions then achieve.
"""

from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf

mp.dps = 120
SAMPLES = 300
ROUNDS = 12
HALF_LN2 = 0.347  # A little over ln(2) / 2, since the argument reduction rounds.


@dataclass(frozen=True)
class Fit:
    """A polynomial that approximates `target`; its error times `weight` is the function's relative error."""

    name: str
    meaning: str
    interval: tuple[float, float]
    terms: int
    target: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]


def scaled_erfc(t: mpf) -> mpf:
    x = 3 * (0.5 + t) / (0.5 - t)
    return (x + 3) * mp.exp(x * x) * mp.erfc(x)


FITS = [
    Fit(
        "double_expm1_terms",
        "exp(r) - 1 = r + r^2 P(r)",
        (-HALF_LN2, HALF_LN2),
        10,
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
    ),
    Fit(
        "double_log_terms",
        "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2)",
        (0, 0.1716**2),
        7,
        lambda z: (2 * mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 2) / z,
        lambda z: z / 2,
    ),
    Fit(
        "double_erf_terms",
        "-log(1 - erf(x)) = x + x P(x)",
        (0, 6),
        23,
        lambda x: -mp.log(mp.erfc(x)) / x - 1,
        lambda x: x * mp.erfc(x) / mp.erf(x),
    ),
    Fit(
        "double_erfc_terms",
        "(x + 3) exp(x^2) erfc(x) = P(x / (x + 3) - 1/2)",
        (-0.5, 27.3 / 30.3 - 0.5),
        24,
        scaled_erfc,
        lambda t: 1 / scaled_erfc(t),
    ),
]


def least_squares(columns: list[list[mpf]], values: list[mpf], emphasis: list[mpf]) -> list[mpf]:
    stressed = [[a * b for a, b in zip(column, emphasis, strict=True)] for column in columns]
    products = [[mp.fdot(a, b) for b in columns] for a in stressed]
    return list(mp.lu_solve(products, [mp.fdot(a, values) for a in stressed]))


def solve(fit: Fit) -> tuple[list[float], float]:
    """Lawson's method finds where the emphasis belongs. Then each coefficient in turn is rounded to double,
    and the later ones make up for it."""
    low, high = fit.interval
    points = [(low + high + (high - low) * mp.cospi(mpf(k + 0.5) / SAMPLES)) / 2 for k in range(SAMPLES)]
    weights = [fit.weight(x) for x in points]
    columns = [[w * x**power for x, w in zip(points, weights, strict=True)] for power in range(fit.terms)]
    remaining = [w * fit.target(x) for x, w in zip(points, weights, strict=True)]
    emphasis = [mpf(1)] * SAMPLES
    for _ in range(ROUNDS):
        solution = least_squares(columns, remaining, emphasis)
        errors = [mp.fdot(solution, row) - value for *row, value in zip(*columns, remaining, strict=True)]
        emphasis = [each * mp.sqrt(abs(error)) for each, error in zip(emphasis, errors, strict=True)]
    coefficients = []
    for power, column in enumerate(columns):
        coefficients.append(float(least_squares(columns[power:], remaining, emphasis)[0]))
        remaining = [value - coefficients[-1] * each for value, each in zip(remaining, column, strict=True)]
    return coefficients, float(max(map(abs, remaining)))


def main() -> None:
    namespace = "lamina::detail::inline LAMINA_ISA::simd"
    print("// Written by scripts/fit_double_polynomials.py. Coefficients run from the constant term up.")
    print(f"#pragma once\n\n#include <lamina/support/isa.hpp>\n\nnamespace {namespace} {{")
    for fit in FITS:
        coefficients, error = solve(fit)
        print(f"\n// {fit.meaning}, with a relative error of {error:.1e}.")
        print(f"inline constexpr double {fit.name}[] = {{")
        for power, coefficient in enumerate(coefficients):
            print(f"    {coefficient:+.16e},  // power {power}")
        print("};")
    print(f"\n}}  // namespace {namespace}")


if __name__ == "__main__":
    main()

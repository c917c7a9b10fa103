// Written by scripts/fit_polynomials.py. Coefficients run from the constant term up.
#pragma once

namespace lamina::detail {

// exp(r) = 1 + r + r^2 P(r), with a relative error of 1.1e-07.
inline constexpr float exp_terms[] = {
    +4.99992013e-01F,  // power 0
    +1.66671306e-01F,  // power 1
    +4.18945253e-02F,  // power 2
    +8.31227843e-03F,  // power 3
};

// exp(r) - 1 = r + r^2 P(r), with a relative error of 1.4e-08.
inline constexpr float expm1_terms[] = {
    +4.99999970e-01F,  // power 0
    +1.66665420e-01F,  // power 1
    +4.16674316e-02F,  // power 2
    +8.36687349e-03F,  // power 3
    +1.38718588e-03F,  // power 4
};

// log(1 + f) = f + f^2 P(f), with a relative error of 3.0e-08.
inline constexpr float log_terms[] = {
    -4.99999911e-01F,  // power 0
    +3.33339453e-01F,  // power 1
    -2.50017732e-01F,  // power 2
    +1.99622348e-01F,  // power 3
    -1.65703952e-01F,  // power 4
    +1.49165004e-01F,  // power 5
    -1.43071741e-01F,  // power 6
    +8.73768106e-02F,  // power 7
};

// -log(1 - erf(x)) = x + x P(x), with a relative error of 3.9e-08.
inline constexpr float erf_terms[] = {
    +1.28379211e-01F,  // power 0
    +6.36616230e-01F,  // power 1
    +1.02817386e-01F,  // power 2
    -1.93335395e-02F,  // power 3
    +2.27033903e-04F,  // power 4
    +1.23286271e-03F,  // power 5
    -3.73030547e-04F,  // power 6
    +3.94338640e-05F,  // power 7
};

// (x + 2) exp(x^2) erfc(x) = 1 + P(x / (x + 2)), with a relative error of 3.0e-08.
inline constexpr float erfc_terms[] = {
    +9.99999940e-01F,  // power 0
    -2.51350522e+00F,  // power 1
    +9.72596228e-01F,  // power 2
    +4.28082258e-01F,  // power 3
    -2.27993637e-01F,  // power 4
    -7.97946975e-02F,  // power 5
    -2.31356800e-01F,  // power 6
    +2.98207462e-01F,  // power 7
    -6.92394450e-02F,  // power 8
    -1.28439795e-02F,  // power 9
};

// sin(r) = r + r^3 P(r^2), with a relative error of 4.2e-09.
inline constexpr float sin_terms[] = {
    -1.66666538e-01F,  // power 0
    +8.33210628e-03F,  // power 1
    -1.95078464e-04F,  // power 2
};

// cos(r) = 1 + r^2 P(r^2), with a relative error of 1.3e-10.
inline constexpr float cos_terms[] = {
    -5.00000000e-01F,  // power 0
    +4.16666456e-02F,  // power 1
    -1.38873036e-03F,  // power 2
    +2.44312014e-05F,  // power 3
};

}  // namespace lamina::detail

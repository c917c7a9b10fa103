// Written by scripts/fit_double_polynomials.py. Coefficients run from the constant term up.
#pragma once

#include <lamina/support/isa.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

// exp(r) - 1 = r + r^2 P(r), with a relative error of 1.9e-17.
inline constexpr double double_expm1_terms[] = {
    +5.0000000000000056e-01,  // power 0
    +1.6666666666666605e-01,  // power 1
    +4.1666666666573517e-02,  // power 2
    +8.3333333333790623e-03,  // power 3
    +1.3888888932448715e-03,  // power 4
    +1.9841269742864483e-04,  // power 5
    +2.4801504323946914e-05,  // power 6
    +2.7557385334275293e-06,  // power 7
    +2.7626388502432766e-07,  // power 8
    +2.5061063359473731e-08,  // power 9
};

// log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), with a relative error of 1.2e-18.
inline constexpr double double_log_terms[] = {
    +6.6666666666667351e-01,  // power 0
    +3.9999999999410579e-01,  // power 1
    +2.8571428743223454e-01,  // power 2
    +2.2222198491867204e-01,  // power 3
    +1.8183568413700332e-01,  // power 4
    +1.5313948096513311e-01,  // power 5
    +1.4796962744851525e-01,  // power 6
};

// -log(1 - erf(x)) = x + x P(x), with a relative error of 7.2e-17.
inline constexpr double double_erf_terms[] = {
    +1.2837916709551250e-01,  // power 0
    +6.3661977236761058e-01,  // power 1
    +1.0277260330009132e-01,  // power 2
    -1.9128446963519646e-02,  // power 3
    -2.0919522656212512e-04,  // power 4
    +1.6962105105790882e-03,  // power 5
    -5.9014674544953971e-04,  // power 6
    +2.5955041058050505e-05,  // power 7
    +6.4290304322321313e-05,  // power 8
    -2.9323916386789019e-05,  // power 9
    +2.7962160474649176e-06,  // power 10
    +3.5644544757330812e-06,  // power 11
    -2.4297032159027268e-06,  // power 12
    +8.5370543035172035e-07,  // power 13
    -1.7411027939481161e-07,  // power 14
    +8.3848889739470198e-09,  // power 15
    +7.7764222423848092e-09,  // power 16
    -3.1513145929035342e-09,  // power 17
    +6.8071108496910428e-10,  // power 18
    -9.5425202921936746e-11,  // power 19
    +8.7153743196831701e-12,  // power 20
    -4.7514612343046935e-13,  // power 21
    +1.1790769208366506e-14,  // power 22
};

// (x + 3) exp(x^2) erfc(x) = P(x / (x + 3) - 1/2), with a relative error of 8.2e-17.
inline constexpr double double_erfc_terms[] = {
    +1.0740069070883398e+00,  // power 0
    -1.7667889063397673e+00,  // power 1
    +2.3609134284163629e+00,  // power 2
    -2.4837380952045232e+00,  // power 3
    +1.9124441806033250e+00,  // power 4
    -8.5847150798581939e-01,  // power 5
    -7.7594664609793182e-02,  // power 6
    +3.8835993627811122e-01,  // power 7
    -1.4036726269276267e-01,  // power 8
    -1.4171025934148909e-01,  // power 9
    +1.1014251956838204e-01,  // power 10
    +6.2255407086348434e-02,  // power 11
    -7.1552610878473158e-02,  // power 12
    -3.8903840849919345e-02,  // power 13
    +4.5239598461814690e-02,  // power 14
    +3.2699277080984204e-02,  // power 15
    -2.6292875453248495e-02,  // power 16
    -3.0295480631723486e-02,  // power 17
    +1.0311589052239375e-02,  // power 18
    +2.4786057553910581e-02,  // power 19
    +2.7350913603854101e-03,  // power 20
    -1.2196354781210525e-02,  // power 21
    -6.5687350443024350e-03,  // power 22
    -5.0488601360832569e-04,  // power 23
};

}  // namespace lamina::detail::inline LAMINA_ISA::simd

#pragma once

// The types and indices that the families' layers share.

#include <cmath>
#include <cstdint>

#include <lamina/layers.hpp>

#include "layer_list.hpp"

namespace bench::field {

// What models keep their activations in on this kind of device.
#ifdef BENCH_OPENCL
using real = lm::half;
#else
using real = float;
#endif

using lm::tensor;
using i8 = std::int8_t;
using u8 = std::uint8_t;
using i32 = std::int32_t;

inline constexpr lm::index<"b"> b;
inline constexpr lm::index<"c"> c;
inline constexpr lm::index<"d"> d;
inline constexpr lm::index<"e"> e;
inline constexpr lm::index<"f"> f;
inline constexpr lm::index<"g"> g;
inline constexpr lm::index<"h"> h;
inline constexpr lm::index<"i"> i;
inline constexpr lm::index<"j"> j;
inline constexpr lm::index<"k"> k;
inline constexpr lm::index<"n"> n;
inline constexpr lm::index<"o"> o;
inline constexpr lm::index<"t"> t;
inline constexpr lm::index<"u"> u;
inline constexpr lm::index<"ky"> ky;
inline constexpr lm::index<"kx"> kx;

}  // namespace bench::field

// A scan, a top and a scatter, each as plain as it can be.
#pragma once

#include <cstdint>

#include <lamina/lamina.hpp>

namespace lamina::testing::ordered {

inline constexpr index<"b"> b;
inline constexpr index<"f"> f;
inline constexpr index<"r"> r;
inline constexpr tensor<"ids", std::int32_t, 1> ids;
inline constexpr tensor<"x", std::int32_t, 2> x;
inline constexpr tensor<"y", std::int32_t, 2> y;

inline constexpr auto running = layer("running", y(b, f) = cumsum(f, x(b, f)));
inline constexpr auto best = layer("best", y(b, r) = argtop(r, f, x(b, f)));
inline constexpr auto add_rows = layer("add_rows", y(ids(b), f) += x(b, f));

}  // namespace lamina::testing::ordered

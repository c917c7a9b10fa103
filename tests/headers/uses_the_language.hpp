#pragma once

// Follows one public header, which has to provide all that is named here.

inline constexpr auto sample_layer = [] {
  lamina::index<"b"> b;
  lamina::index<"f"> f;
  lamina::tensor<"x", lamina::half, 2> x;
  lamina::tensor<"y", signed char, 1> y;
  const auto total = lamina::sum(f, lamina::exp(x(b, f))) * lamina::scalar<"gain">{2};
  return lamina::layer("sample", y(b) = lamina::saturate<signed char>(total));
}();

using sample_explanation = decltype(lamina::explain<sample_layer>());
using sample_error = lamina::error;

inline auto sample_argument() {
  using namespace lamina::literals;
  return "gain"_a = 3;
}

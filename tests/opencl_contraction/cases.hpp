#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host_call.hpp"
#include "layers.hpp"

namespace lamina::testing {

struct contraction_case {
  std::string name;
  const detail::program* written;
  const detail::plan* planned;
  std::vector<tensor_shape> shapes;
};

template <const auto& Layer>
contraction_case case_of(const char* name, const std::vector<tensor_shape>& shapes) {
  return {name, &Layer.code, &detail::plan_of<Layer>, shapes};
}

// With `large`, there are several of the largest tiles each way, and more steps than buffers.
inline std::vector<contraction_case> contraction_cases(bool large) {
  using enum spacing;
  const std::int64_t rows = large ? 261 : 35;
  const std::int64_t columns = large ? 267 : 37;
  const std::int64_t depth = large ? 672 : 96;
  const auto product = [&](std::int64_t inputs, spacing x, spacing w, spacing y,
                           std::vector<tensor_shape> others) {
    others.insert(others.end(),
                  {{"x", {rows, inputs}, x}, {"w", {columns, inputs}, w}, {"y", {rows, columns}, y}});
    return others;
  };
  const tensor_shape bias{"bias", {columns}};
  return {
      case_of<dense<float>>("float", product(depth + 4, aligned, reversed, aligned, {bias})),
      case_of<dense<float>>("float_ragged", product(depth + 3, skewed, aligned, transposed, {bias})),
      case_of<dense<float>>("float_transposed", product(depth + 1, aligned, transposed, skewed, {bias})),
      case_of<dense<half>>("half_ragged", product(depth + 5, aligned, aligned, aligned, {bias})),
      case_of<dense<half>>("half_skewed", product(depth + 7, aligned, skewed, skewed, {bias})),
      case_of<dense<std::int32_t>>("wrapping", product(depth - 1, transposed, transposed, aligned, {bias})),
      case_of<gated>("gated", product(depth, aligned, aligned, aligned,
                                      {{"gate", {columns, depth}}, {"opening", {rows, columns}, skewed}})),
      case_of<bytes>("bytes", product(depth + 16, aligned, aligned, transposed, {})),
      case_of<bytes>("bytes_skewed", product(depth + 9, skewed, skewed, aligned, {})),
      case_of<zero_points>("zero_points", product(depth + 3, aligned, aligned, aligned,
                                                  {{"x_zero", {rows}}, {"w_zero", {columns}}})),
      case_of<blocked>("blocked", {{"x", {rows, depth + 2}},
                                   {"w", {columns / 16 + 1, depth / 4 + 1, 16, 4}},
                                   {"y", {rows, columns}}}),
      case_of<attention>(
          "attention",
          {{"x", {2, 3, 19, depth / 4 + 1}}, {"w", {2, depth / 4 + 1, 3, 33}}, {"y", {2, 19, 3, 33}}}),
      case_of<pooled_convolution>("pooled_convolution",
                                  {{"x", {3, 7, 26}}, {"w", {19, 7, 3}}, {"y", {3, 19, 13}}}),
      case_of<group_scales>(
          "group_scales",
          {{"x", {rows, 3, 32}}, {"w", {columns, 3, 32}}, {"scale", {columns, 3}}, {"y", {rows, columns}}}),
      case_of<blocked_by_masks>(
          "blocked_by_masks",
          {{"x", {rows, depth}}, {"w", {columns / 16 + 1, depth / 4, 16, 4}}, {"y", {rows, columns}}}),
      case_of<grouped>("grouped",
                       {{"x", {rows, 3, depth}}, {"w", {57, depth}}, {"scale", {57}}, {"y", {rows, 57}}}),
      case_of<adding>("adding", product(depth, aligned, aligned, skewed, {})),
      case_of<dense<double>>("double_ragged", product(depth + 1, aligned, aligned, aligned, {bias})),
      case_of<dense<half>>("half_turned", {{"x", {rows / 8 * 8 + 8, depth + 3}, transposed},
                                           {"w", {columns / 8 * 8, depth + 3}, transposed},
                                           {"bias", {columns / 8 * 8}},
                                           {"y", {rows / 8 * 8 + 8, columns / 8 * 8}}}),
      case_of<nibbles>("nibbles", {{"x", {3, 3 * depth}},
                                   {"w", {columns, 3 * depth / 2}},
                                   {"scale", {columns, 3 * depth / 32}},
                                   {"y", {3, columns}}}),
  };
}

}  // namespace lamina::testing

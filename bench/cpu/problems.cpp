#include "problems.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>
#include <type_traits>

namespace bench {
namespace {

template <class T>
buffer<T> random_values(int64_t count, double lowest, double highest) {
  static std::minstd_rand generator;
  const double width = highest - lowest + (std::is_integral_v<T> ? 1 : 0);
  buffer<T> values(count);
  for (T& value : values) {
    const double drawn = lowest + width * static_cast<double>(generator()) / std::minstd_rand::modulus;
    value = static_cast<T>(std::is_integral_v<T> ? std::floor(drawn) : drawn);
  }
  return values;
}

buffer<float> random_weights(int64_t count, int64_t terms) {
  const double bound = 3 / std::sqrt(static_cast<double>(terms));
  return random_values<float>(count, -bound, bound);
}

double activate(activation function, double value) {
  switch (function) {
    case activation::none: break;
    case activation::relu: return std::max(value, 0.0);
    case activation::gelu: return value * (1 + std::erf(value / std::numbers::sqrt2)) / 2;
    case activation::relu6: return std::clamp(value, 0.0, 6.0);
    case activation::logistic: return 1 / (1 + std::exp(-value));
  }
  return value;
}

}  // namespace

dense_problem::dense_problem(int64_t row_count, int64_t input_count, int64_t output_count,
                             activation function, int64_t batch_count)
    : batch(batch_count),
      rows(row_count),
      inputs(input_count),
      outputs(output_count),
      applied(function),
      x(random_values<float>(batch * rows * inputs, -1, 1)),
      weights(random_weights(batch * outputs * inputs, inputs)),
      bias(random_values<float>(outputs, -1, 1)),
      y(batch * rows * outputs) {}

double dense_problem::expected(int64_t position) const {
  const int64_t row = position / outputs, output = position % outputs;
  const float* own_weights = &weights[(row / rows * outputs + output) * inputs];
  double total = bias[output];
  for (int64_t i = 0; i < inputs; ++i) total += double{x[row * inputs + i]} * own_weights[i];
  return activate(applied, total);
}

double dense_problem::tolerance(double value) { return 1e-4 * (1 + std::abs(value)); }

imad_problem::imad_problem(int64_t row_count, int64_t input_count, int64_t output_count, int largest_weight)
    : rows(row_count),
      inputs(input_count),
      outputs(output_count),
      input_step(1.0f / 128),
      output_scale(64),
      x(random_values<std::uint8_t>(rows * inputs, 0, 255)),
      weights(random_values<std::int8_t>(outputs * inputs, -largest_weight, largest_weight)),
      y(rows * outputs),
      bias(random_values<float>(outputs, -0.5, 0.5)) {
  // Spreads the results over the range of int8, with few of them saturated.
  const double step = 1 / (largest_weight * std::sqrt(static_cast<double>(inputs)));
  weight_steps = random_values<float>(outputs, step / 2, step);
}

double imad_problem::expected(int64_t position) const {
  const int64_t row = position / outputs, output = position % outputs;
  double total = 0;
  for (int64_t i = 0; i < inputs; ++i) total += x[row * inputs + i] * weights[output * inputs + i];
  const double scaled = (total * weight_steps[output] * input_step + bias[output]) * output_scale;
  return std::clamp(std::round(scaled), -128.0, 127.0);
}

convolution_problem::convolution_problem(const convolution_shape& shape)
    : convolution_shape(shape),
      x(random_values<float>(images * channels * side * side, -1, 1)),
      weights(random_weights(outputs * terms(), terms())),
      bias(random_values<float>(outputs, -1, 1)),
      y(images * outputs * output_side() * output_side()) {}

double convolution_problem::expected(int64_t position) const {
  const int64_t width = output_side(), plane = position / (width * width);
  const int64_t image = plane / outputs, output = plane % outputs;
  double total = bias[output];
  for (int64_t term = 0; term < terms(); ++term) {
    const int64_t channel = term / (window * window);
    const int64_t row = position / width % width + term / window % window - padding;
    const int64_t column = position % width + term % window - padding;
    if (row < 0 || row >= side || column < 0 || column >= side) continue;
    total += double{x[((image * channels + channel) * side + row) * side + column]} *
             weights[output * terms() + term];
  }
  return activate(activation::relu, total);
}

double convolution_problem::tolerance(double value) { return dense_problem::tolerance(value); }

row_problem::row_problem(int64_t outer_count, int64_t row_length, int64_t inner_count)
    : outer(outer_count),
      length(row_length),
      inner(inner_count),
      x(random_values<float>(outer * length * inner, -4, 4)),
      y(x.size()) {}

double row_problem::tolerance(double value) { return 1e-12 + 1e-4 * std::abs(value); }

double softmax_problem::expected(int64_t position) const {
  const float* row = &x[row_start(position)];
  double total = 0;
  for (int64_t i = 0; i < length; ++i) total += std::exp(double{row[i * inner]});
  return std::exp(double{x[position]}) / total;
}

normalize_problem::normalize_problem(int64_t outer_count, int64_t row_length, int64_t inner_count)
    : row_problem(outer_count, row_length, inner_count), scale(random_values<float>(length, 0.5, 2)) {}

double normalize_problem::expected(int64_t position) const {
  const float* row = &x[row_start(position)];
  double total = epsilon;
  for (int64_t i = 0; i < length; ++i) total += double{row[i * inner]} * row[i * inner];
  return x[position] / std::sqrt(total) * scale[position / inner % length];
}

rms_norm_problem::rms_norm_problem(int64_t row_count, int64_t row_length)
    : row_problem(row_count, row_length, 1),
      residual(random_values<float>(outer * length, -1, 1)),
      gain(random_values<float>(length, 0.5, 2)),
      sum(x.size()) {}

double rms_norm_problem::expected(int64_t position) const {
  const auto added = [&](int64_t at) { return double{x[at]} + residual[at]; };
  const int64_t start = row_start(position);
  double total = 0;
  for (int64_t i = start; i < start + length; ++i) total += added(i) * added(i);
  return added(position) / std::sqrt(total / static_cast<double>(length) + epsilon) * gain[position - start];
}

swiglu_problem::swiglu_problem(int64_t row_count, int64_t column_count)
    : rows(row_count),
      columns(column_count),
      gate(random_values<float>(rows * columns, -4, 4)),
      up(random_values<float>(rows * columns, -4, 4)),
      y(gate.size()) {}

double swiglu_problem::expected(int64_t position) const {
  return gate[position] * activate(activation::logistic, gate[position]) * up[position];
}

quantized_problem::quantized_problem(int64_t count, activation function)
    : applied(function),
      output_scale(function == activation::logistic ? 1.0f / 250 : 6.0f / 250),
      x(random_values<std::uint8_t>(count, 0, 255)),
      y(count) {}

double quantized_problem::result_for(int code) const {
  const double value = activate(applied, (code - input_offset) * double{input_scale});
  return std::clamp(std::round(value / output_scale) + output_offset, 0.0, 255.0);
}

}  // namespace bench

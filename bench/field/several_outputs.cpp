// Layers whose outputs have different shapes. PyTorch's side is several_outputs.py.

#include "shared_layers.hpp"

namespace bench::field {
namespace {

constexpr auto rms_norm_backward = [] {
  tensor<"x", float, 2> x;
  tensor<"gain", float, 1> gain;
  tensor<"dy", float, 2> dy;
  tensor<"dx", float, 2> dx;
  tensor<"dgain", float, 1> dgain;
  const auto scale = rsqrt(mean(f, x(b, f) * x(b, f)) + 1e-5);
  const auto unit = x(b, f) * scale;
  const auto pull = dy(b, f) * gain(f);
  return lm::layer("rms_norm_backward", dx(b, f) = (pull - unit * mean(f, pull * unit)) * scale,
                   dgain(f) = sum(b, dy(b, f) * unit));
}();

constexpr auto bias_gelu_backward = [] {
  tensor<"x", float, 2> x;
  tensor<"bias", float, 1> bias;
  tensor<"dy", float, 2> dy;
  tensor<"dx", float, 2> dx;
  tensor<"dbias", float, 1> dbias;
  const auto z = x(b, f) + bias(f);
  const auto slope = 0.5 * (1 + erf(z * 0.70710678)) + z * exp(-0.5 * z * z) * 0.39894228;
  const auto pull = dy(b, f) * slope;
  return lm::layer("bias_gelu_backward", dx(b, f) = pull, dbias(f) = sum(b, pull));
}();

constexpr auto both_sums = [] {
  tensor<"x", float, 2> x;
  tensor<"rows", float, 1> rows;
  tensor<"columns", float, 1> columns;
  return lm::layer("both_sums", rows(b) = sum(f, x(b, f)), columns(f) = sum(b, x(b, f)));
}();

constexpr auto batch_norm_backward = [] {
  tensor<"x", float, 4> x;
  tensor<"centre", float, 1> centre;
  tensor<"scale", float, 1> scale;
  tensor<"gain", float, 1> gain;
  tensor<"dy", float, 4> dy;
  tensor<"dx", float, 4> dx;
  tensor<"dgain", float, 1> dgain;
  tensor<"dbias", float, 1> dbias;
  const auto unit = (x(n, c, i, j) - centre(c)) * scale(c);
  const auto pull = dy(n, c, i, j);
  const auto left = pull - mean(n, i, j, pull) - unit * mean(n, i, j, pull * unit);
  return lm::layer("batch_norm_backward", dx(n, c, i, j) = left * scale(c) * gain(c),
                   dgain(c) = sum(n, i, j, pull * unit), dbias(c) = sum(n, i, j, pull));
}();

const bool several_outputs_listed =
    list_layers<layer_norm_backward, rms_norm_backward, bias_gelu_backward, both_sums, batch_norm_backward>();

}  // namespace
}  // namespace bench::field

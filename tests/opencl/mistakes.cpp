// With WRONG defined, each case must give exactly one error, which matches the "expect" line before it.

#include <lamina/opencl.hpp>

#include "product_layers.hpp"

using namespace lamina::literals;

void pack_weights(const lamina::opencl::kernel<lamina::testing::grouped>& layer,
                  lamina::opencl::buffer_view<float, 2> weights) {
#ifdef WRONG
  // expect: pack takes one named argument, not a bundle
  static_cast<void>(layer.pack(lamina::bundle("w"_a = weights)));
#else
  static_cast<void>(layer.pack("w"_a = weights));
#endif
}

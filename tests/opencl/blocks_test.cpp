// Which kernels take weights in blocks, and those that a loaded subscript picks.

#include <gmock/gmock.h>

#include "harness.hpp"
#include "support/block_formats.hpp"

namespace lamina::testing {
namespace {

template <const auto& Layer>
void expect_plan(std::int64_t rows, const char* method, int kernels, std::vector<opencl::setting> more = {}) {
  more.insert(more.end(), {{"t", rows}, {"o", 4096}, {"k", 4096}});
  const call_explanation call = explain_example(programs<Layer>(), opencl::devices::h100(), more);
  EXPECT_THAT(call.text, ::testing::HasSubstr(method));
  EXPECT_EQ(call.kernels, kernels) << call.text;
  // No room for decoded weights.
  EXPECT_LT(call.scratch_bytes, 1 << 16) << call.text;
}

TEST(block_plan, decodes_in_registers_at_any_number_of_rows) {
  expect_plan<block_layers::three_bits_by_floats>(1, "blocks decoded in registers, 1 x", 1);
  expect_plan<block_layers::q5_0_by_bytes>(4, "multiplied as bytes, 4 x", 1);
  expect_plan<block_layers::nibbles_by_halves>(4, "multiplied by mma, 4 x", 1);
  expect_plan<block_layers::nibbles_by_halves>(1024, "pipelined wgmma on blocks decoded in registers", 1);
}

TEST(block_plan, sorts_rows_by_their_expert) {
  expect_plan<block_layers::half_experts>(2048, "rows sorted by the weights that they pick", 2,
                                          {{"w[0]", 8}});
}

TEST(block_variant, keeps_inside_its_tensors) {
  checked_layer checked(programs<block_layers::looked_up>(), gpu_like());
  EXPECT_LT(checked.largest_error({{"x", random({3, 192})},
                                   {"w", random<std::uint8_t>({9, 96})},
                                   {"table", random({16})},
                                   {"scales", random({5, 3})},
                                   {"y", blank({3, 9})}}),
            1e-4);
  EXPECT_THAT(checked.only_source(), ::testing::HasSubstr("table_entries"));
}

}  // namespace
}  // namespace lamina::testing

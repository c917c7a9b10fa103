// The kernels that a call of a chain gets, and their results on devices with little room.

#include <gmock/gmock.h>

#include "harness.hpp"
#include "support/chains.hpp"

namespace lamina::testing {
namespace {

template <const auto& Layer>
call_explanation chain_explained(const opencl::device& target, std::int64_t heads, std::int64_t rows,
                                 std::int64_t keys, std::int64_t size = 128) {
  return explain_example(programs<Layer>(), target,
                         {{"h", heads}, {"t", rows}, {"u", keys}, {"d", size}, {"e", size}});
}

TEST(chain_plan, has_one_kernel_and_no_scratch_for_many_rows) {
  for (const opencl::device& target :
       {opencl::devices::portable(), opencl::devices::intel(), opencl::devices::h100()}) {
    const call_explanation call = chain_explained<chains::causal>(target, 2, 131072, 131072);
    EXPECT_EQ(call.pattern, pattern::chain);
    EXPECT_EQ(call.kernels, 1);
    EXPECT_EQ(call.scratch_bytes, 0);
  }
}

TEST(chain_plan, splits_the_keys_of_few_rows) {
  const call_explanation call =
      chain_explained<chains::divided_inside>(opencl::devices::portable(), 8, 1, 131072);
  EXPECT_EQ(call.kernels, 2);
  EXPECT_THAT(call.text, ::testing::HasSubstr("split into 16 parts"));
  EXPECT_EQ(call.scratch_bytes, sizeof(float) * 8 * 16 * (128 + 2));
}

TEST(chain_plan, keeps_stages_for_wide_heads) {
  EXPECT_EQ(chain_explained<chains::causal>(opencl::devices::portable(), 2, 512, 512, 257).pattern,
            pattern::general);
  EXPECT_EQ(chain_explained<chains::causal>(opencl::devices::h100(), 2, 512, 512).pattern, pattern::chain);
}

// An export's reader may change the temperature to one for which the mask is none.
TEST(chain_plan, is_not_exported_if_it_relies_on_a_scalar) {
  const std::vector<opencl::setting> sizes{{"h", 1}, {"t", 64}, {"u", 64}, {"d", 8}, {"e", 8}};
  std::vector<opencl::setting> with_scalars = sizes;
  with_scalars.insert(with_scalars.end(), {{"temperature", 2}, {"reach", 9}});
  const opencl::device target = opencl::devices::portable();
  EXPECT_THAT(opencl::export_layer<chains::causal>(target, sizes).source, ::testing::HasSubstr("first_key"));
  EXPECT_THAT(opencl::source<chains::documents>(target, with_scalars), ::testing::HasSubstr("first_key"));
  EXPECT_THAT(opencl::export_layer<chains::documents>(target, with_scalars).source,
              ::testing::Not(::testing::HasSubstr("first_key")));
}

TEST(chain_plan, holds_narrow_rows_in_registers) {
  const auto text_at = [](std::int64_t depth) {
    return explain_example(programs<chains::kernel_sums>(), opencl::devices::h100(),
                           {{"t", 1 << 20}, {"u", 64}, {"d", depth}, {"e", 4}})
        .text;
  };
  EXPECT_THAT(text_at(3), ::testing::HasSubstr("512 rows by 4 keys, with the queries in registers"));
  EXPECT_THAT(text_at(64), ::testing::HasSubstr("64 rows by 64 keys\n"));
}

// Before Ampere these tiles need no inline PTX, so any device can run them.
TEST(large_chain_tiles, attend) {
  opencl::device target = gpu_like(128);
  target.nvidia_architecture = std::max(target.nvidia_architecture, 50);
  if (opencl::detail::caps_loops(target)) GTEST_SKIP() << "this device runs chains in stages";
  checked_layer checked(programs<chains::causal>(), target);
  EXPECT_LT(checked.largest_error({{"q", random({2, 70, 20})},
                                   {"k", random({2, 75, 20})},
                                   {"v", random({2, 75, 5})},
                                   {"y", blank({2, 70, 5})}}),
            1e-5);
  EXPECT_THAT(checked.only_source(), ::testing::HasSubstr("product[8][4]"));
}

TEST(small_chain_tiles, attend_with_few_registers) {
  opencl::device target = gpu_like(256).without_vendor_paths();
  target.max_item_registers = opencl::devices::intel().max_item_registers;
  if (opencl::detail::caps_loops(target)) GTEST_SKIP() << "this device runs chains in stages";
  checked_layer checked(programs<chains::causal>(), target);
  EXPECT_LT(checked.largest_error({{"q", random({1, 40, 5})},
                                   {"k", random({1, 70, 5})},
                                   {"v", random({1, 70, 20})},
                                   {"y", blank({1, 40, 20})}}),
            1e-5);
  EXPECT_THAT(checked.only_source(), ::testing::HasSubstr("product[2][4]"));
}

struct chain_device {
  int group_size, local_bytes;
  std::int64_t rows, keys;
};

class chain_variant : public ::testing::TestWithParam<chain_device> {
 protected:
  static void expect_chain(opencl::detail::layer_programs layer, const std::vector<argument>& given) {
    opencl::device target = gpu_like(GetParam().group_size).without_vendor_paths();
    target.local_memory_bytes = GetParam().local_bytes;
    if (opencl::detail::caps_loops(target)) GTEST_SKIP() << "this device runs chains in stages";
    checked_layer checked(layer, target);
    EXPECT_LT(checked.largest_error(given), 1e-5);
    EXPECT_THAT(checked.only_source(), ::testing::HasSubstr("first_key"));
    EXPECT_EQ(checked.only_source().find("_merge(") != std::string::npos, GetParam().keys > 512);
  }
};

INSTANTIATE_TEST_SUITE_P(devices, chain_variant,
                         ::testing::Values(chain_device{256, 32768, 70, 70}, chain_device{16, 1024, 33, 530},
                                           chain_device{1, 1024, 35, 9}));

TEST_P(chain_variant, attends) {
  const auto [group_size, local_bytes, rows, keys] = GetParam();
  expect_chain(programs<chains::causal>(), {{"q", random({1, rows, 5})},
                                            {"k", random({1, keys, 5})},
                                            {"v", random({1, keys, 3})},
                                            {"y", blank({1, rows, 3})}});
}

TEST_P(chain_variant, finds_the_nearest_code) {
  const auto [group_size, local_bytes, rows, keys] = GetParam();
  expect_chain(programs<chains::nearest_code>(), {{"x", random({rows, 2})},
                                                  {"w", random({keys, 2})},
                                                  {"code", blank<std::int32_t>({rows})},
                                                  {"best", blank({rows})}});
}

}  // namespace
}  // namespace lamina::testing

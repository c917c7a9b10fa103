// Attention on NVIDIA's matrix units. Any other device runs the same source with those instructions emulated.

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "emulated_ptx.hpp"
#include "harness.hpp"
#include "support/attention_gradients.hpp"
#include "support/block_formats.hpp"
#include "support/chains.hpp"

namespace lamina::testing {
namespace {

constexpr const auto& causal_halves = layers::attention<half, {.causal = true}>;
constexpr const auto& masked_bfloats = layers::attention<bfloat16, chains::every_option>;

// With `weight` of a score, and in a type of its own.
template <class Output>
constexpr auto weighted_halves(const expr& weight) {
  using namespace chains;
  return layer("weighted_halves",
               tensor<"y", Output, 3>{}(h, t, e) = dot(u, weight, tensor<"v", half, 3>{}(h, u, e)));
}
constexpr expr half_scores = [] {
  using namespace chains;
  return dot(d, tensor<"q", half, 3>{}(h, t, d), tensor<"k", half, 3>{}(h, u, d));
}();
constexpr auto into_halves = weighted_halves<half>(chains::weights(half_scores));
constexpr auto into_floats = weighted_halves<float>(chains::weights(half_scores));
constexpr auto of_large_weights = weighted_halves<half>(exp(half_scores));

constexpr expr tempered(const expr& scale) {
  return exp((half_scores - maximum(chains::u, half_scores)) * scale);
}
constexpr auto with_a_positive_scale = weighted_halves<half>(tempered(0.125));
constexpr auto with_any_scale = weighted_halves<half>(tempered(scalar<"scale", float>{1}));

template <const auto& Layer>
call_explanation on_an_h100(std::int64_t rows, std::int64_t keys, std::int64_t size,
                            std::vector<opencl::setting> more = {}) {
  more.insert(more.end(), {{"h", 8}, {"t", rows}, {"u", keys}, {"d", size}, {"e", size}});
  return explain_example(programs<Layer>(), opencl::devices::h100(), more);
}

TEST(warp_plan, has_one_kernel_for_any_size_of_head) {
  for (const std::int64_t size : {5, 64, 128, 256}) {
    const call_explanation call = on_an_h100<causal_halves>(2048, 2048, size, {{"b", 4}});
    EXPECT_THAT(call.text, ::testing::HasSubstr(size == 5 ? "on mma.sync" : "on pipelined wgmma"));
    EXPECT_EQ(call.kernels, 1);
    EXPECT_EQ(call.scratch_bytes, size == 5 ? 0 : 132 * 2 * opencl::detail::tensor_map_bytes);
  }
}

TEST(warp_plan, splits_the_keys_of_one_query) {
  const call_explanation call = on_an_h100<causal_halves>(1, 4096, 128, {{"b", 4}});
  EXPECT_THAT(call.text, ::testing::HasSubstr("on pipelined wgmma, split into 4 parts"));
  EXPECT_EQ(call.kernels, 2);
}

TEST(warp_plan, rounds_weights_only_where_that_is_harmless) {
  EXPECT_EQ(on_an_h100<into_halves>(512, 512, 64).pattern, pattern::chain);
  EXPECT_EQ(on_an_h100<with_a_positive_scale>(512, 512, 64).pattern, pattern::chain);
  EXPECT_EQ(on_an_h100<with_any_scale>(512, 512, 64).pattern, pattern::general);
  EXPECT_EQ(on_an_h100<into_floats>(512, 512, 64).pattern, pattern::general);
  EXPECT_EQ(on_an_h100<of_large_weights>(512, 512, 64).pattern, pattern::general);
}

// The gradient by its scales is made of the chain's result, which it keeps in float.
template <class Scale>
constexpr auto then_scaled = [] {
  using namespace chains;
  const expr attended = dot(u, weights(half_scores), tensor<"v", half, 3>{}(h, u, e));
  return layer("then_scaled", tensor<"y", half, 3>{}(h, t, e) = attended * tensor<"scale", Scale, 2>{}(h, t));
}();

TEST(warp_plan, rounds_the_weights_of_a_kept_result_unless_an_output_is_finer) {
  const auto rounds = ::testing::HasSubstr("keys, on pipelined wgmma");
  EXPECT_THAT((on_an_h100<grad<then_scaled<half>, "scale">>(512, 512, 64).text), rounds);
  EXPECT_THAT((on_an_h100<grad<then_scaled<float>, "scale">>(512, 512, 64).text), ::testing::Not(rounds));
}

constexpr const auto& halves_to_queries = chains::gradient_of_queries<half>;
constexpr const auto& bfloats_to_keys = chains::gradient_of_keys<bfloat16>;
constexpr const auto& halves_to_values = chains::gradient_of_values<half>;

constexpr auto seen_from_later_keys = [] {
  using namespace chains;
  const expr is_present = u < scalar<"length", std::int32_t>{};
  const expr score = dot(d, cast<half>(select(t % 3 != 0, tensor<"q", half, 3>{}(h, t, d), 0)),
                         cast<half>(select(is_present, tensor<"k", half, 3>{}(h, u, d), 0)));
  return weighted_halves<half>(
      cast<half>(select(is_present && t <= u && !(u < scalar<"start", std::int64_t>{3}), score, 0)));
}();

template <const auto& Layer>
const detail::tile_bounds& bounds_of() {
  return detail::plan_of<Layer>.chained->stages[0].chain.bounds;
}

TEST(warp_plan, takes_any_weights_that_the_layer_rounds) {
  for (const call_explanation& call :
       {on_an_h100<halves_to_queries>(512, 512, 128), on_an_h100<bfloats_to_keys>(512, 512, 128),
        on_an_h100<halves_to_values>(512, 512, 128)}) {
    EXPECT_THAT(call.text, ::testing::HasSubstr("on pipelined wgmma"));
    EXPECT_THAT(call.text, ::testing::HasSubstr("skips what is masked"));
  }
}

TEST(warp_plan, starts_with_the_rows_that_have_most_keys) {
  EXPECT_FALSE(bounds_of<causal_halves>().favours_first_rows);
  EXPECT_TRUE(bounds_of<seen_from_later_keys>().favours_first_rows);
}

TEST(warp_plan, copies_selected_queries_and_keys_that_the_mask_itself_selects) {
  const std::string source =
      opencl::detail::print_example(programs<seen_from_later_keys>(), opencl::devices::h100(),
                                    {{"t", 512}, {"u", 512}, {"d", 64}, {"e", 64}})
          .value()
          .source;
  EXPECT_THAT(source, ::testing::HasSubstr("start_copy((local uchar*)&query_tile"));
  EXPECT_THAT(source, ::testing::HasSubstr("start_copy_3d((local uchar*)&key_tile"));
}

TEST(warp_plan, has_the_loaders_read_what_follows_the_keys) {
  const std::string source = opencl::detail::print_example(programs<bfloats_to_keys>(),
                                                           opencl::devices::h100(), {{"d", 64}, {"e", 64}})
                                 .value()
                                 .source;
  EXPECT_THAT(source, ::testing::HasSubstr("float own_terms[3]"));
}

// Each group has a map for each tensor that it loads.
TEST(warp_plan, loads_values_that_are_keys_once) {
  EXPECT_EQ(on_an_h100<halves_to_queries>(8192, 512, 128).scratch_bytes,
            132 * 2 * opencl::detail::tensor_map_bytes);
}

class in_warps : public ::testing::Test {
 protected:
  void SetUp() override {
    if (opencl::detail::caps_loops(target_)) GTEST_SKIP() << "this device runs chains in stages";
    emulates_ptx = target_.nvidia_architecture < 80;
    if (emulates_ptx) target_.nvidia_architecture = 80;
    target_.ptx_retargeting = false;
  }
  void TearDown() override { emulates_ptx = false; }

  void expect_right(opencl::detail::layer_programs layer, const std::vector<argument>& given,
                    double tolerance, std::initializer_list<const char*> in_source) const {
    checked_layer checked(layer, target_);
    EXPECT_LT(checked.largest_error(given), tolerance);
    for (const char* phrase : in_source) EXPECT_THAT(checked.only_source(), ::testing::HasSubstr(phrase));
  }

  opencl::device target_ = gpu_like(128);
};

constexpr auto turned_product = [] {
  using namespace chains;
  return layer("turned_product", tensor<"y", float, 2>{}(t, e) =
                                     dot(u, tensor<"x", half, 2>{}(t, u), tensor<"w", half, 2>{}(u, e)));
}();

// This form has run on an H100, so it vouches for the emulation too.
TEST_F(in_warps, a_product_reads_plain_and_turned_tiles) {
  expect_right(programs<turned_product>(),
               {{"x", random<half>({40, 72})}, {"w", random<half>({72, 64})}, {"y", blank({40, 64})}}, 1e-5,
               {"load_fragments(", "load_turned_fragments("});
}

// The depth ends among the lanes of a column.
TEST_F(in_warps, a_few_rows_meet_weights_that_are_decoded) {
  expect_right(programs<block_layers::nibbles_by_halves>(),
               {{"x", random<half>({3, 160})},
                {"w", random<std::uint8_t>({9, 80})},
                {"scales", random<half>({9, 5})},
                {"y", blank({3, 9})}},
               1e-4, {"warp_product_f16_f16(&totals"});
}

TEST_F(in_warps, attention_copies_aligned_tiles) {
  expect_right(
      programs<causal_halves>(),
      {{"queries", random<half>({1, 1, 70, 24})},
       {"keys", random<half>({1, 1, 131, 24})},
       {"values", random<half>({1, 1, 131, 8})},
       {"y", blank<half>({1, 1, 70, 8})}},
      1e-3,
      {"start_copy((local uchar*)&key_tile", "start_copy((local uchar*)&value_tile", "= pair_f16(own)"});
}

TEST_F(in_warps, attention_skips_tiles_and_splits_keys) {
  const array keys = random<bfloat16>({1, 1, 600, 5}), values = random<bfloat16>({1, 1, 600, 19});
  keys.set({0, 0, 400, 1}, NAN);
  values.set({0, 0, 395, 2}, NAN);
  expect_right(programs<masked_bfloats>(),
               {{"queries", random<bfloat16>({1, 2, 9, 5})},
                {"keys", keys},
                {"values", values},
                {"lengths", holding<std::int32_t>({1}, {390})},
                {"window", 100},
                {"cap", 1.5},
                {"scale", 0.7},
                {"y", blank<bfloat16>({1, 2, 9, 19})}},
               8e-3, {"on the matrix units", "_merge("});
}

TEST_F(in_warps, attention_keeps_a_masked_value_from_the_rows_without_it) {
  const array values = random<half>({1, 1, 20, 8}), y = blank<half>({1, 1, 20, 8});
  const std::vector<argument> given{{"queries", random<half>({1, 1, 20, 8})},
                                    {"keys", random<half>({1, 1, 20, 8})},
                                    {"values", values},
                                    {"y", y}};
  checked_layer checked(programs<causal_halves>(), target_);
  EXPECT_LT(checked.largest_error(given), 1e-3);
  const array clean = y.copied();
  values.set({0, 0, 11, 3}, INFINITY);
  checked.run(given);
  y.for_each([&](const point& at) { EXPECT_EQ(y[at], at[2] >= 11 && at[3] == 3 ? INFINITY : clean[at]); });
}

struct gradient_sizes {
  std::int64_t queries, keys, depth, features, window;
  layout order = layout::aligned;
};

template <class T>
std::vector<argument> gradient_arguments(const gradient_sizes& sizes, const array& y, bool has_two_scores) {
  const std::int64_t heads = y.extents()[0];
  const auto for_each_query = [&] { return random({heads, sizes.queries}, layout::strided); };
  std::vector<argument> given{{"q", random<T>({heads, sizes.queries, sizes.depth}, sizes.order)},
                              {"k", random<T>({heads, sizes.keys, sizes.depth}, layout::aligned)},
                              {"dy", random<T>({heads, sizes.queries, sizes.features}, layout::aligned)},
                              {"peak", for_each_query()},
                              {"factor", for_each_query()},
                              {"window", sizes.window},
                              {"y", y}};
  if (!has_two_scores) return given;
  given.emplace_back("v", random<T>({heads, sizes.keys, sizes.features}, layout::aligned));
  given.emplace_back("offset", for_each_query());
  return given;
}

// The two scores differ in depth, and the window leaves the first tile of keys empty.
TEST_F(in_warps, rounded_weights_keep_a_masked_value_from_the_rows_without_it) {
  const array y = blank<half>({1, 20, 24});
  const std::vector<argument> given = gradient_arguments<half>({20, 140, 24, 5, 30}, y, true);
  checked_layer checked(programs<halves_to_queries>(), target_);
  EXPECT_LT(checked.largest_error(given), 1e-3);
  EXPECT_THAT(checked.only_source(), ::testing::HasSubstr("row_term3"));
  const array clean = y.copied();
  given[1].tensor->set({0, 131, 3}, NAN);
  checked.run(given);
  y.for_each([&](const point& at) {
    EXPECT_THAT(y[at], ::testing::NanSensitiveDoubleNear(at[1] < 11 ? clean[at] : NAN, 1e-3));
  });
}

struct pipelined_sizes {
  std::int64_t rows, keys, depth, features;
  layout queries = layout::aligned;
};

// wgmma cannot be emulated.
class pipelined_attention : public ::testing::TestWithParam<pipelined_sizes> {
 protected:
  void SetUp() override {
    if (!opencl::detail::has_group_matrix_units(opencl_target())) GTEST_SKIP() << "this needs a Hopper GPU";
  }
};

INSTANTIATE_TEST_SUITE_P(
    of, pipelined_attention,
    ::testing::Values(pipelined_sizes{300, 1111, 128, 128}, pipelined_sizes{390, 384, 128, 128},
                      pipelined_sizes{131, 600, 40, 72}, pipelined_sizes{129, 700, 256, 248},
                      pipelined_sizes{700, 640, 64, 64, layout::transposed},
                      pipelined_sizes{97, 70001, 16, 8}, pipelined_sizes{3, 1500, 96, 96},
                      pipelined_sizes{70, 60, 32, 32}));

// One row of two heads that share their keys, in a window of a causal mask, with capped scores.
std::vector<double> attended_by_plain_loops(const double* query, const double* keys, const double* values,
                                            const pipelined_sizes& sizes, std::int64_t position,
                                            std::int64_t window) {
  std::vector<double> sums(static_cast<std::size_t>(sizes.features));
  double total = 0;
  for (std::int64_t u = std::max<std::int64_t>(position - window + 1, 0); u <= position; ++u) {
    const double score = std::inner_product(query, query + sizes.depth, keys + u * sizes.depth, 0.0);
    const double weight = std::exp(4 * std::tanh(score * 0.7 / 4));
    total += weight;
    std::transform(sums.begin(), sums.end(), values + u * sizes.features, sums.begin(),
                   [&](double sum, double value) { return sum + weight * value; });
  }
  for (double& each : sums) each = position < 0 ? 0 : each / total;
  return sums;
}

TEST_P(pipelined_attention, agrees_with_plain_loops) {
  const auto [rows, count, depth, features, order] = GetParam();
  const std::int64_t length = count - 45, window = count * 3 / 4;
  const array queries = random<bfloat16>({2, 2, rows, depth}, order),
              y = blank<bfloat16>({2, 2, rows, features}, order);
  const array keys = random<bfloat16>({2, 1, count, depth}, layout::aligned),
              values = random<bfloat16>({2, 1, count, features}, layout::aligned);
  keys.set({1, 0, length, 1}, NAN);
  values.set({1, 0, length + 1, 2}, NAN);
  values.set({0, 0, count - 30, 5}, INFINITY);
  const std::vector<double> all_queries = queries.values(), all_keys = keys.values(),
                            all_values = values.values();
  std::vector<double> expected;
  for (std::int64_t line = 0; line < 4 * rows; ++line) {
    const std::int64_t b = line / (2 * rows);
    const std::vector<double> row =
        attended_by_plain_loops(all_queries.data() + line * depth, all_keys.data() + b * count * depth,
                                all_values.data() + b * count * features, GetParam(),
                                line % rows + (b == 0 ? count : length) - rows, window);
    expected.insert(expected.end(), row.begin(), row.end());
  }
  // On the smaller device, the keys are never split.
  for (const int compute_units : {1, 132}) {
    opencl::device target = opencl_target();
    target.compute_units = compute_units;
    checked_layer checked(programs<masked_bfloats>(), target);
    y.filled_with(7);
    checked.run(
        {{"queries", queries},
         {"keys", keys},
         {"values", values},
         {"y", y},
         {"lengths", holding<std::int32_t>({2}, {static_cast<double>(count), static_cast<double>(length)})},
         {"window", window},
         {"cap", 4},
         {"scale", 0.7}});
    EXPECT_THAT(checked.only_source(), ::testing::HasSubstr("wgmma"));
    const std::vector<double> actual = y.values();
    const auto is_near = [&](double got, double wanted) {
      return got == wanted || std::abs(got - wanted) < 0.004 * std::abs(wanted) + 0.03 / std::sqrt(count);
    };
    const auto [got, wanted] = std::ranges::mismatch(actual, expected, is_near);
    EXPECT_TRUE(got == actual.end()) << *got << " for " << *wanted << " at " << got - actual.begin();
  }
}

// The sums reach about 100, where one step of half is 1 / 16.
TEST_F(pipelined_attention, reads_nothing_that_is_not_selected) {
  const array queries = random<half>({2, 150, 24}, layout::aligned),
              keys = random<half>({2, 530, 24}, layout::aligned);
  queries.set({1, 33, 2}, NAN);
  keys.set({0, 501, 7}, NAN);
  checked_layer checked(programs<seen_from_later_keys>(), opencl_target());
  EXPECT_LT(checked.largest_error({{"q", queries},
                                   {"k", keys},
                                   {"v", random<half>({2, 530, 8}, layout::aligned)},
                                   {"length", 500},
                                   {"y", blank<half>({2, 150, 8})}}),
            0.07);
  EXPECT_THAT(checked.only_source(), ::testing::HasSubstr("wgmma"));
}

enum class gradient_of : std::uint8_t { queries, keys, values };

// What is masked is not read.
template <class T>
std::vector<double> gradient_by_plain_loops(gradient_of wanted, const gradient_sizes& sizes,
                                            const std::vector<argument>& given) {
  const auto named = [&](const char* name) {
    const auto found = std::ranges::find(given, name, &argument::name);
    return found == given.end() ? std::vector<double>{} : found->tensor->values();
  };
  const std::vector<double> q = named("q"), k = named("k"), v = named("v"), dy = named("dy"),
                            peak = named("peak"), factor = named("factor"), offset = named("offset");
  const auto [queries, keys, depth, features, window, order] = sizes;
  const double scale = 1 / std::sqrt(depth);
  std::vector<double> sums(named("y").size());
  const auto add = [&](std::int64_t line, std::int64_t width, double weight, double after,
                       const double* values) {
    const double rounded = static_cast<float>(T(static_cast<float>(weight)));
    for (std::int64_t each = 0; each < width; ++each)
      sums[line * width + each] += rounded * values[each] * after;
  };
  for (std::int64_t t = 0; t < std::ssize(peak); ++t) {
    const std::int64_t first = t / queries * keys, own = first + t % queries + keys - queries;
    for (std::int64_t u = std::max(first, own - window + 1); u <= own; ++u) {
      const double *query = &q[t * depth], *key = &k[u * depth], *pull = &dy[t * features];
      const double weight = std::exp(std::inner_product(query, query + depth, key, 0.0) * scale - peak[t]);
      if (wanted == gradient_of::values) {
        add(u, features, weight * factor[t], 1, pull);
        continue;
      }
      const double of_score =
          weight * (std::inner_product(pull, pull + features, &v[u * features], 0.0) * factor[t] + offset[t]);
      wanted == gradient_of::queries ? add(t, depth, of_score, scale, key)
                                     : add(u, depth, of_score, scale, query);
    }
  }
  return sums;
}

class gradients_on_hopper : public ::testing::TestWithParam<gradient_sizes> {
 protected:
  void SetUp() override {
    if (!opencl::detail::has_group_matrix_units(opencl_target())) GTEST_SKIP() << "this needs a Hopper GPU";
  }

  // The values of the second product have a NaN in one head.
  template <class T>
  static void expect_right(opencl::detail::layer_programs layer, gradient_of wanted, const array& y) {
    const std::vector<argument> given = gradient_arguments<T>(GetParam(), y, wanted != gradient_of::values);
    const array& values =
        *given[wanted == gradient_of::values ? 2 : (wanted == gradient_of::keys ? 0 : 1)].tensor;
    values.set({1, values.extents()[1] * 5 / 6, 3}, NAN);
    const std::vector<double> expected = gradient_by_plain_loops<T>(wanted, GetParam(), given);
    double largest = 0;
    for (const double each : expected) largest = std::fmax(largest, std::abs(each));
    const auto is_near = [&](double got, double right) {
      return std::isnan(right) ? std::isnan(got)
                               : std::abs(got - right) < (std::is_same_v<T, half> ? 1e-3 : 8e-3) * largest;
    };
    for (const auto& [compute_units, has_wgmma] : {std::pair{1, true}, {132, true}, {132, false}}) {
      opencl::device target = opencl_target();
      target.compute_units = compute_units;
      target.ptx_retargeting = has_wgmma;
      checked_layer checked(layer, target);
      y.filled_with(7);
      checked.run(given);
      EXPECT_THAT(checked.only_source(), ::testing::HasSubstr(has_wgmma && GetParam().order == layout::aligned
                                                                  ? "Its last four warps only load"
                                                                  : "at a time, on the matrix units"));
      const std::vector<double> actual = y.values();
      const auto [got, right] = std::ranges::mismatch(actual, expected, is_near);
      EXPECT_TRUE(got == actual.end()) << *got << " for " << *right << " at " << got - actual.begin();
    }
  }
};

INSTANTIATE_TEST_SUITE_P(
    of, gradients_on_hopper,
    ::testing::Values(gradient_sizes{640, 640, 128, 128, 640}, gradient_sizes{531, 1111, 128, 128, 300},
                      gradient_sizes{700, 577, 64, 64, 700}, gradient_sizes{131, 200, 40, 72, 77},
                      gradient_sizes{520, 600, 256, 248, 150}, gradient_sizes{3, 1500, 96, 96, 1000},
                      gradient_sizes{70, 60, 32, 32, 5}, gradient_sizes{97, 70001, 16, 8, 400},
                      gradient_sizes{300, 300, 64, 64, 200, layout::transposed}));

TEST_P(gradients_on_hopper, agree_with_plain_loops) {
  const auto [queries, keys, depth, features, window, order] = GetParam();
  expect_right<half>(programs<halves_to_queries>(), gradient_of::queries,
                     blank<half>({2, queries, depth}, order));
  expect_right<bfloat16>(programs<chains::gradient_of_queries<bfloat16, float>>(), gradient_of::queries,
                         blank({2, queries, depth}, order));
  expect_right<bfloat16>(programs<bfloats_to_keys>(), gradient_of::keys,
                         blank<bfloat16>({2, keys, depth}, order));
  expect_right<half>(programs<halves_to_values>(), gradient_of::values,
                     blank<half>({2, keys, features}, order));
}

}  // namespace
}  // namespace lamina::testing

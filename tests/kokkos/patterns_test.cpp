// Each way through the map and row patterns, against the reference interpreter and at several worker counts.
// Needs no Kokkos, so it is also built for other instruction sets.
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <lamina/layers.hpp>

#include "kokkos/pattern_check.hpp"

namespace {

namespace lm = lamina;
namespace detail = lamina::detail;
using namespace lamina::testing::patterns;
using lm::testing::array;
using lm::testing::blank;
using lm::testing::layout;
using lm::testing::random;
using lm::testing::shape;

// Along and across; short, transposed and packed runs; several blocks; several pieces.
const std::vector<shape> row_shapes{{1, 1, 1},    {1, 10, 1}, {3, 67, 1},   {301, 3, 1},  {301, 10, 1},
                                    {40, 131, 1}, {50, 5, 3}, {2, 21, 703}, {2, 4099, 1}, {1, 300, 70}};
const std::vector<shape> long_row_shapes{{1, 70001, 1}, {4, 11003, 1}, {1, 9000, 17}};

constexpr auto softmax = lm::layers::softmax<float, 3, 1>;

TEST(row, keeps_values_or_computes_them_again) {
  for (const shape& extents : row_shapes) {
    for (const layout order : {layout::dense, layout::padded, layout::transposed, layout::reversed}) {
      check<softmax>({{"x", random(extents, order)}, {"y", blank(extents, order)}}, 2e-6);
    }
  }
  for (const shape& extents : long_row_shapes)
    check<softmax>({{"x", random(extents)}, {"y", blank(extents)}}, 2e-6);
}

constexpr auto normalize = lm::layers::normalize<lm::half, 3, 1>;

TEST(row, derives_values_that_lack_an_index) {
  for (const shape& extents : row_shapes) {
    for (const std::int64_t scales : {std::int64_t{3}, extents[1]}) {
      check<normalize>({{"x", random<lm::half>(extents).randomised(0.5, 1)},
                        {"scale", random<lm::half>({scales}).randomised(1, 2)},
                        {"y", blank<lm::half>(extents, layout::padded)}},
                       1e-3);
    }
  }
}

constexpr auto statistics = [] {
  lm::index<"a"> a;
  lm::index<"f"> f;
  lm::index<"c"> c;
  lm::tensor<"x", double, 3> x;
  lm::tensor<"best", int, 2> best;
  lm::tensor<"moment", double, 2> moment;
  return lm::layer("statistics", best(a, c) = argmax(f, floor(x(a, f, c) * 4)),
                   moment(a, c) = sum(f, abs(x(a, f, c)) * (f + c)) + a);
}();

TEST(row, takes_wide_values_and_positions) {
  for (const std::vector<shape>& shapes : {row_shapes, long_row_shapes}) {
    for (const shape& extents : shapes) {
      const shape rows{extents[0], extents[2]};
      check<statistics>({{"x", random<double>(extents)},
                         {"best", blank<int>(rows)},
                         {"moment", blank<double>(rows, layout::strided)}},
                        1e-12);
    }
  }
}

// It has a value of the row alone, one of the column alone, an index as a value and a loaded subscript.
constexpr auto weigh = [] {
  lm::index<"a"> a;
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"x", float, 3> x;
  lm::tensor<"gain", float, 1> gain;
  lm::tensor<"picks", int, 1> picks;
  lm::tensor<"y", float, 3> y;
  auto value = abs(x(a, b, f)) * sqrt(gain(f) + 2) + sqrt(gain(picks(b)) + b + 2);
  return lm::layer("weigh", y(a, b, f) = value / sum(f, value) + a);
}();

// Several series of tiles, of which the last is shorter; along and across.
const std::vector<shape> replayed_shapes{{2, 530, 131}, {3, 1100, 10}};

tensors weigh_tensors(const shape& extents, layout order) {
  return {{"x", random(extents, order)},
          {"gain", random({extents[2]}).randomised(0, 1)},
          {"picks", random<int>({extents[1]}).randomised(0, 9)},
          {"y", blank(extents, order)}};
}

TEST(row, replays_tiles_that_are_alike) {
  for (const shape& extents : replayed_shapes) {
    for (const layout order : {layout::dense, layout::reversed})
      check<weigh>(weigh_tensors(extents, order), 2e-6);
  }
}

// A call only streams when it outgrows this machine's cache, so this makes the geometry itself.
TEST(row, streams_rows_of_any_alignment) {
  const run_function run = [](const detail::arguments& values, const cpu::launcher&) {
    constexpr const detail::plan& steps = detail::plan_of<weigh>;
    const detail::binding sizes = detail::bind(steps.code, values).value();
    const cpu::call context{steps.code, values, sizes, nullptr};
    const cpu::row_routines& parts = cpu::compiled_row<detail::plan_of<weigh>, 0, false>::value;
    cpu::row_geometry cuts(parts, steps.stages[0], context, {});
    cuts.streams = true;
    const cpu::launcher alone;
    const cpu::heap_block memory(cuts.worker_bytes() + cuts.row_bytes);
    cpu::row_tile rows(parts, cuts, context, alone, {memory.data(), nullptr, nullptr});
    for (std::int64_t tile = 0; tile < cuts.tiles.count(); ++tile) rows.visit(tile, cpu::run_passes);
  };
  for (const shape& extents : {shape{1, 300, 128}, shape{1, 200, 385}, shape{1, 9, 4099}}) {
    for (const layout order : {layout::dense, layout::padded})
      check(weigh.code, run, weigh_tensors(extents, order), 2e-6, {});
  }
}

// The last vector of a row overlaps the one before it, unless that would read what was just written.
constexpr auto spans = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  const lm::expr x = lm::tensor<"x", std::int16_t, 2>{}(b, f);
  return lm::layer("spans", lm::tensor<"y", int, 2>{}(b, f) = x - minimum(f, x),
                   lm::tensor<"total", int, 1>{}(b) = sum(f, x));
}();

// Lines of two, three and four vectors have loops of their own, and any may end in one that overlaps.
TEST(row, takes_short_rows_of_every_length) {
  for (std::int64_t length = 1; length <= 5 * detail::simd::lanes + 1; ++length) {
    check<spans>({{"x", random<std::int16_t>({37, length})},
                  {"y", blank<int>({37, length})},
                  {"total", blank<int>({37})}});
  }
}

constexpr auto shares = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  const lm::expr x = lm::tensor<"x", float, 2>{}(b, f);
  const lm::expr share = x / sum(f, x);
  return lm::layer("shares", lm::tensor<"y", float, 2>{}(b, f) = share,
                   lm::tensor<"total", float, 1>{}(f) = sum(b, share));
}();

// One part, many with replays, and too few for the workers.
TEST(row, merges_columns_in_one_order) {
  for (const shape& extents : {shape{5, 3}, shape{1100, 131}, shape{9000, 5}, shape{18, 70001}}) {
    const array x = random(extents).randomised(1, 2);
    check<shares>({{"x", x}, {"y", blank(extents)}, {"total", blank({extents[1]})}}, 1e-5);
  }
}

// One row of partial results would already be too much for the stack.
TEST(row, runs_as_written_where_it_lacks_memory_for_columns) {
  const array x = blank({40, 16384}).filled_with(1), total = blank({16384});
  const array y = blank(x.extents());
  const detail::arguments call = arguments_for(shares.code, {{"x", x}, {"y", y}, {"total", total}});
  const cpu::compiled_plan& layer = cpu::compiled_of<detail::plan_of<shares>>;
  EXPECT_EQ(cpu::scratch_bytes(layer, call).value(), std::size_t{3} * 16384 * 4 + detail::scratch_alignment);
  cpu::execute(layer, call, {}).raise_if_failed();
  EXPECT_EQ(total.values(), std::vector<double>(16384, 40.0 / 16384));
}

TEST(row, gives_the_same_bits_in_place) {
  for (const shape& extents : {shape{700, 131, 1}, shape{2, 20003, 1}}) {
    const array x = random(extents), y = blank(extents);
    for (const array& output : {y, x}) {
      const detail::arguments call = arguments_for(softmax.code, {{"x", x}, {"y", output}});
      cpu::execute(cpu::compiled_of<detail::plan_of<softmax>>, call, pretended_threads(1)).raise_if_failed();
    }
    EXPECT_TRUE(x.values() == y.values()) << lm::testing::text_of(extents);
  }
}

constexpr auto max_pool = lm::layers::max_pool2d<float>;

TEST(row, pools_with_and_without_padding) {
  for (const std::int64_t side : {5, 14, 37}) {
    for (const double padding : {0, 1}) {
      const std::int64_t inside = 2 * side + (padding == 0 ? 1 : -1);
      check<max_pool>({{"x", random({2, 2, inside, inside})}, {"y", blank({2, 2, side, side})}}, 0,
                      {{"window_y", 3},
                       {"window_x", 3},
                       {"stride_y", 2},
                       {"stride_x", 2},
                       {"padding_y", padding},
                       {"padding_x", padding}});
    }
  }
}

// More than 64 nodes, of which each stage has a few.
constexpr auto balance = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"y", float, 2> y;
  lm::expr value = x(i, j);
  for (int step = 0; step < 32; ++step) value = value * 0.5 + step;
  value = value / sum(i, value);
  return lm::layer("balance", y(i, j) = value / sum(j, value));
}();

TEST(row, may_follow_another_in_a_large_layer) {
  check<balance>({{"x", random({35, 19})}, {"y", blank({35, 19})}}, 1e-5);
}

const std::vector<shape> map_shapes{{1, 1}, {1, 5003}, {700, 3}, {90, 10}, {37, 65}, {3, 9001}};

constexpr auto requantize = lm::layers::quantized_activation<std::int8_t, 2, lm::relu>;

TEST(map, looks_bytes_up) {
  for (const shape& extents : map_shapes) {
    for (const layout order : {layout::dense, layout::padded, layout::strided}) {
      check<requantize>(
          {{"x", random<std::int8_t>(extents, order)}, {"y", blank<std::int8_t>(extents)}}, 0,
          {{"x_scale", 0.125}, {"x_zero_point", -100}, {"y_scale", 0.11}, {"y_zero_point", -128}});
    }
  }
}

constexpr auto shuffled = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"ids", int, 2> ids;
  lm::tensor<"y", float, 2> y;
  auto edged = lm::padded(x, 9);
  return lm::layer("shuffled", y(i, j) = x(i, j / 2) + edged(i, j ^ 1) + x(i, (j + 5) % extent(j)) +
                                         x(i, j / 32) + edged(ids(i, j), j));
}();

TEST(map, reads_computed_subscripts) {
  for (const shape& extents : map_shapes) {
    for (const layout order : {layout::dense, layout::transposed}) {
      const array ids = blank<int>(extents).randomised(-1, static_cast<double>(extents[0]));
      check<shuffled>({{"x", random(extents, order)}, {"ids", ids}, {"y", blank(extents)}});
    }
  }
}

constexpr auto add_bias = [] {
  lm::index<"i"> i;
  lm::index<"j"> j;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 2> y;
  return lm::layer("add_bias", y(i, j) = x(i, j) + bias(j));
}();

TEST(map, broadcasts_and_transposes) {
  for (const shape& extents : map_shapes) {
    for (const layout order : lm::testing::all_layouts) {
      check<add_bias>({{"x", random(extents, order)}, {"bias", random({extents[1]})}, {"y", blank(extents)}});
    }
  }
}

}  // namespace

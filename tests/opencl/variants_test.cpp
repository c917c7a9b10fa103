// Every way of laying a map or a row over work-items, against the reference interpreter. A CPU device would
// pick none of them, so the description is changed to a GPU's. Each case names a phrase of the source that it
// expects, so that a change of the rules cannot leave a variant untested. The sizes suit Oclgrind.

#include <gmock/gmock.h>

#include <cmath>
#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include <lamina/layers.hpp>

#include "harness.hpp"

namespace lamina::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr auto half_softmax = layers::softmax<half, 2>;
constexpr auto logistic_of_bytes = layers::quantized_activation<std::int8_t, 1, logistic>;
constexpr auto pool = layers::max_pool2d<float>;

// Reductions of several kinds and types in two passes, with stores for each row and for each element.
constexpr auto summary = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", std::int16_t, 2> x;
  tensor<"carried", float, 1> carried;
  tensor<"where", std::int32_t, 1> where;
  tensor<"spread", float, 1> spread;
  tensor<"y", std::int32_t, 2> y;
  const auto above = x(b, f) - minimum(f, x(b, f));
  return layer("summary", where(b) = argmax(f, cast<float>(x(b, f))),
               spread(b) = maximum(f, above) + carried(b),
               y(b, f) = above + sum(f, above) + saturate<std::int32_t>(carried(b)));
}();

constexpr auto row_sum = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", float, 2> x;
  tensor<"y", float, 1> y;
  return layer("row_sum", y(b) = sum(f, x(b, f)));
}();

// One adds to each element, and the other to each row too.
constexpr auto adding_elements = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", std::int32_t, 2> x;
  tensor<"y", std::int32_t, 2> y;
  return layer("adding_elements", y(b, f) += x(b, f) - maximum(f, x(b, f)));
}();

constexpr auto adding_rows = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", std::int32_t, 2> x;
  tensor<"y", std::int32_t, 2> y;
  tensor<"total", std::int32_t, 1> total;
  return layer("adding_rows", total(b) += sum(f, x(b, f)), y(b, f) += sum(f, x(b, f)));
}();

constexpr auto adding_map = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", std::int8_t, 2> x;
  tensor<"y", half, 2> y;
  return layer("adding_map", y(b, f) += x(b, f));
}();

constexpr auto mixed_map = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", std::uint8_t, 2> x;
  tensor<"ids", std::int32_t, 1> ids;
  tensor<"table", float, 2> table;
  tensor<"y", bfloat16, 2> y;
  tensor<"z", std::int16_t, 2> z;
  return layer("mixed_map", y(b, f) = table(ids(b), f) * 2, z(b, f) = saturate<std::int16_t>(f - x(b, f)));
}();

// A subscript that is far outside its tensor needs 64-bit addresses without a large buffer.
constexpr auto far_read = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", std::int32_t, 2> x;
  tensor<"y", std::int32_t, 2> y;
  const auto far = x(b, f) + padded(x, 1)(b - scalar<"distance", std::int32_t>{}, f);
  return layer("far_read", y(b, f) = sum(f, far) + x(b, f) + f);
}();

constexpr auto negated_extrema = [] {
  index<"b"> b;
  index<"f"> f;
  tensor<"x", std::uint16_t, 2> x;
  tensor<"least", std::int32_t, 1> least;
  tensor<"chosen", std::int32_t, 1> chosen;
  const auto greater = [](const expr& left, const expr& right) { return select(left < right, right, left); };
  return layer("negated_extrema", least(b) = minimum(f, -x(b, f)),
               chosen(b) = greater(greater(-x(b, 0), -x(b, 1)), -x(b, 2)));
}();

struct row_case {
  const char* name;
  shape extents;
  layout order;
  const char* phrase;
};

void PrintTo(const row_case& tested, std::ostream* stream) { *stream << tested.name; }

class row_variant : public ::testing::TestWithParam<row_case> {};

INSTANTIATE_TEST_SUITE_P(
    of, row_variant,
    ::testing::Values(
        row_case{"tiles", {67, 10}, layout::aligned, "x_tile"},
        row_case{"small_teams", {13, 40}, layout::aligned, "8 work-items take a row, and its"},
        row_case{"one_group", {3, 1000}, layout::aligned, "*(global const "},
        row_case{"misaligned", {3, 333}, layout::padded, "32 work-items take a row, and its"},
        row_case{"streamed", {3, 4099}, layout::padded, "a row, reading it once in each pass"},
        row_case{"split", {1, 13000}, layout::aligned, "a part of a row"},
        row_case{"across_alone", {71, 21}, layout::transposed, "A work-item takes a row, and its"},
        row_case{"across_teams", {37, 100}, layout::transposed, "work-items take a row, and its"},
        row_case{"across_in_vectors", {36, 50}, layout::transposed, "neighbouring rows"},
        row_case{"across_split", {3, 1500}, layout::transposed, "a part of a row"}),
    ::testing::PrintToStringParamName());

TEST_P(row_variant, gives_softmax_in_place_with_masked_and_broken_rows) {
  const row_case& tested = GetParam();
  checked_layer layer(programs<softmax>(), gpu_like());
  const std::int64_t length = tested.extents[1];
  for (const double special : {0.5, -HUGE_VAL, HUGE_VAL, std::nan("")}) {
    const array x = random(tested.extents, tested.order);
    for (std::int64_t column = 0; column < length - 3; ++column) x.set({0, column}, -HUGE_VAL);
    for (std::int64_t column = length - 3; column < length; ++column) {
      if (column == length - 2 || special == -HUGE_VAL) x.set({0, column}, special);
    }
    EXPECT_LT(layer.largest_error({{"x", x}, {"y", x}}), 2e-7) << special;
  }
  const array x = random(tested.extents, tested.order).randomised(-9, 9);
  EXPECT_LT(layer.largest_error({{"x", x}, {"y", blank(tested.extents, tested.order)}}), 1e-6);
  EXPECT_THAT(layer.only_source(), HasSubstr(tested.phrase));
}

TEST_P(row_variant, gives_exact_integers_and_the_first_argmax_with_a_row_value_in_place) {
  const row_case& tested = GetParam();
  checked_layer layer(programs<summary>(), gpu_like());
  const array carried =
      blank({tested.extents[0]}).filled([](const point& at) { return 3.0 * static_cast<double>(at[0] + 1); });
  EXPECT_EQ(layer.largest_error({{"x", blank<std::int16_t>(tested.extents, tested.order).randomised(-20, 20)},
                                 {"carried", carried},
                                 {"spread", carried},
                                 {"where", blank<std::int32_t>({tested.extents[0]})},
                                 {"y", blank<std::int32_t>(tested.extents, tested.order)}}),
            0);
}

TEST_P(row_variant, adds_to_each_output_once) {
  const row_case& tested = GetParam();
  const auto numbers = [&] { return random<std::int32_t>(tested.extents, tested.order); };
  checked_layer elements(programs<adding_elements>(), gpu_like());
  EXPECT_EQ(elements.largest_error({{"x", numbers()}, {"y", numbers()}}), 0);
  if (std::string(tested.name) == "tiles") {
    EXPECT_THAT(elements.only_source(), HasSubstr("y_tile"));
  }
  EXPECT_EQ(
      checked_layer(programs<adding_rows>(), gpu_like())
          .largest_error(
              {{"x", numbers()}, {"y", numbers()}, {"total", random<std::int32_t>({tested.extents[0]})}}),
      0);
}

// With one exchange for each row, the next row's has to wait for it.
constexpr auto adding_columns = [] {
  index<"b"> b;
  index<"f"> f;
  const expr x = tensor<"x", std::int32_t, 2>{}(b, f);
  const expr above = x - minimum(f, x);
  return layer("adding_columns", tensor<"y", std::int32_t, 2>{}(b, f) = above,
               tensor<"low", std::int32_t, 1>{}(b) += minimum(f, x),
               tensor<"total", std::int32_t, 1>{}(f) += sum(b, above));
}();

TEST_P(row_variant, takes_each_row_into_its_columns_once) {
  const row_case& tested = GetParam();
  checked_layer layer(programs<adding_columns>(), gpu_like());
  const array x = random<std::int32_t>(tested.extents, tested.order);
  EXPECT_EQ(layer.largest_error({{"x", x},
                                 {"y", x},
                                 {"low", random<std::int32_t>({tested.extents[0]})},
                                 {"total", random<std::int32_t>({tested.extents[1]})}}),
            0);
  EXPECT_THAT(layer.only_source(), HasSubstr("several rows in turn"));
}

constexpr auto variance = [] {
  index<"b"> b;
  index<"f"> f;
  const expr x = tensor<"x", float, 2>{}(b, f);
  return layer("variance", tensor<"y", float, 1>{}(b) = mean(f, pow(x - mean(f, x), 2)));
}();

constexpr auto doubled_and_summed = [] {
  index<"b"> b;
  index<"f"> f;
  const expr twice = 2 * tensor<"x", std::int32_t, 2>{}(b, f);
  return layer("doubled_and_summed", tensor<"y", std::int32_t, 2>{}(b, f) = twice,
               tensor<"total", std::int32_t, 1>{}(b) = sum(f, twice));
}();

TEST(variants, a_streamed_row_is_read_once_for_its_variance_or_for_stores_and_a_sum) {
  for (const row_case& tested : {row_case{"streamed", {3, 4099}, layout::padded, "reading it once"},
                                 row_case{"split", {1, 13000}, layout::aligned, "a part of a row"},
                                 row_case{"across", {3, 2500}, layout::transposed, "a part of a row"}}) {
    SCOPED_TRACE(tested.name);
    const shape rows{tested.extents[0]};
    checked_layer spread(programs<variance>(), gpu_like());
    const array ramp = blank(tested.extents, tested.order).filled([](const point& at) {
      return 100 + static_cast<double>(at[1]) / 4096;
    });
    EXPECT_LT(spread.largest_error({{"x", ramp}, {"y", blank(rows)}}), 2e-5);
    EXPECT_THAT(spread.only_source(), ::testing::AllOf(HasSubstr(tested.phrase), HasSubstr("centre")));

    checked_layer early(programs<doubled_and_summed>(), gpu_like());
    const array x = random<std::int32_t>(tested.extents, tested.order);
    EXPECT_EQ(early.largest_error({{"x", x}, {"y", x}, {"total", blank<std::int32_t>(rows)}}), 0);
    EXPECT_THAT(early.only_source(), ::testing::AllOf(HasSubstr(tested.phrase), Not(HasSubstr("Backwards"))));
  }
}

TEST(variants, whole_groups_and_their_rest_add_once) {
  opencl::device target = opencl_target();
  target.is_cpu = true;
  const auto numbers = [](const shape& extents) { return random<std::int32_t>(extents); };
  EXPECT_EQ(checked_layer(programs<adding_rows>(), target)
                .largest_error({{"x", numbers({71, 5})}, {"y", numbers({71, 5})}, {"total", numbers({71})}}),
            0);
  EXPECT_EQ(
      checked_layer(programs<adding_map>(), target)
          .largest_error({{"x", random<std::int8_t>({7, 41})}, {"y", blank<half>({7, 41}).filled_with(3)}}),
      0);
}

TEST(variants, ragged_vectors_add_once_even_to_a_function_of_one_byte) {
  checked_layer layer(programs<adding_map>(), gpu_like());
  EXPECT_EQ(layer.largest_error({{"x", random<std::int8_t>({1, 16411}, layout::aligned)},
                                 {"y", blank<half>({1, 16411}, layout::aligned).filled_with(3)}}),
            0);
  EXPECT_THAT(layer.only_source(), AllOf(HasSubstr("y_words"), HasSubstr("++last")));
}

TEST(variants, rows_of_halves_travel_as_words) {
  checked_layer layer(programs<half_softmax>(), gpu_like());
  EXPECT_LT(layer.largest_error({{"x", random<half>({5, 264}, layout::aligned)},
                                 {"y", blank<half>({5, 264}, layout::aligned)}}),
            1e-5);
  EXPECT_THAT(layer.only_source(), HasSubstr("x_words"));
}

TEST(variants, vectors_pass_through_private_arrays_by_their_components) {
  for (const opencl::device& target : {opencl::devices::portable(), opencl::devices::intel()}) {
    for (const std::string& source : {opencl::source<softmax>(target), opencl::source<half_softmax>(target),
                                      opencl::source<scaled>(target)}) {
      EXPECT_THAT(source, HasSubstr("4*)&x["));
      EXPECT_THAT(source, Not(::testing::ContainsRegex("v(load|store)[0-9]")));
    }
  }
}

TEST(variants, a_sum_is_whole_whatever_the_limits) {
  const array x = blank({2, 768}).filled([](const point& at) { return static_cast<double>(at[1] + 1); });
  for (const int limit : {1, 48, 96, 224, 256, 1024}) {
    opencl::device target = gpu_like(limit);
    if (limit == 1024) target.local_memory_bytes = 1024;
    const array y = blank({2});
    checked_layer(programs<row_sum>(), target).run({{"x", x}, {"y", y}});
    EXPECT_THAT(y.values(), ::testing::Each(295296)) << limit;
  }
}

TEST(variants, a_long_sum_carries_its_rounding_error) {
  const array y = blank({1});
  checked_layer(programs<row_sum>(), gpu_like(1)).run({{"x", blank({1, 200000}).filled_with(0.1)}, {"y", y}});
  EXPECT_NEAR(y(0), 200000 * double{0.1F}, 0.06);
}

TEST(variants, addresses_have_64_bits_only_where_32_would_not_do) {
  for (const int distance : {1, 1 << 30}) {
    checked_layer layer(programs<far_read>(), gpu_like());
    EXPECT_EQ(layer.largest_error({{"x", random<std::int32_t>({3, 100}, layout::aligned)},
                                   {"distance", distance},
                                   {"y", blank<std::int32_t>({3, 100}, layout::aligned)}}),
              0);
    EXPECT_THAT(layer.only_source(), HasSubstr(distance == 1 ? "int x_offset" : "long x_offset"));
  }
}

TEST(variants, extrema_of_negated_integers_keep_their_sign) {
  EXPECT_EQ(checked_layer(programs<negated_extrema>(), gpu_like())
                .largest_error({{"x", random<std::uint16_t>({33, 32}, layout::transposed)},
                                {"least", blank<std::int32_t>({33})},
                                {"chosen", blank<std::int32_t>({33})}}),
            0);
}

TEST(variants, pooling_windows_stay_with_one_work_item) {
  checked_layer layer(programs<pool>(), gpu_like());
  EXPECT_EQ(layer.largest_error({{"x", random({2, 3, 9, 11})},
                                 {"y", blank({2, 3, 5, 6})},
                                 {"window_y", 3},
                                 {"window_x", 3},
                                 {"stride_y", 2},
                                 {"stride_x", 2},
                                 {"padding_y", 1},
                                 {"padding_x", 1}}),
            0);
  EXPECT_THAT(layer.only_source(), HasSubstr("A work-item takes a row"));
}

TEST(variants, maps_take_vectors_only_where_they_are_aligned) {
  const auto source_for = [](layout order, std::int64_t length) {
    checked_layer layer(programs<mixed_map>(), gpu_like());
    const auto part = [&](const array& whole) {
      return whole.viewed({whole.extents()[0], length}, whole.strides());
    };
    EXPECT_EQ(layer.largest_error({{"x", part(random<std::uint8_t>({19, 36}, order))},
                                   {"ids", blank<std::int32_t>({19}).randomised(-2, 9)},
                                   {"table", part(random({7, 36}, order))},
                                   {"y", part(blank<bfloat16>({19, 36}, order))},
                                   {"z", part(blank<std::int16_t>({19, 36}, order))}}),
              0);
    return layer.only_source();
  };
  EXPECT_THAT(source_for(layout::aligned, 36), AllOf(HasSubstr("float4*)&table"), Not(HasSubstr("++last"))));
  EXPECT_THAT(source_for(layout::aligned, 35), AllOf(HasSubstr("float4*)&table"), HasSubstr("++last")));
  EXPECT_THAT(source_for(layout::reversed, 35), Not(HasSubstr("*)&")));
}

TEST(variants, a_function_of_one_byte_becomes_a_table) {
  checked_layer layer(programs<logistic_of_bytes>(), gpu_like());
  const array x = random<std::int8_t>({16411}, layout::aligned);
  EXPECT_EQ(layer.largest_error(
                {{"x", x}, {"y", x}, {"x_scale", 0.0625}, {"y_scale", 0.0043}, {"y_zero_point", -120}}),
            0);
  EXPECT_THAT(layer.only_source(), HasSubstr("results[256]"));
}

}  // namespace
}  // namespace lamina::testing

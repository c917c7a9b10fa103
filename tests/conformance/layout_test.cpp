// Maps that move elements about: transposes, interleaved channels, shuffles, and gathers of whole rows.
#include <algorithm>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {
namespace layouts {

constexpr lm::index<"b"> b;
constexpr lm::index<"i"> i;
constexpr lm::index<"j"> j;
constexpr lm::index<"k"> k;

template <class From, class To>
constexpr auto turn =
    lm::layer("turn", lm::tensor<"y", To, 3>{}(b, i, j) = lm::cast<To>(lm::tensor<"x", From, 3>{}(b, j, i)));

detail::type element_of(const erased_layer& layer, const char* name) {
  return layer.code->tensors[detail::find_symbol(layer.code->tensors, name)].element;
}

TEST_P(conformance, transposes_of_any_element_and_of_few_channels) {
  for (const erased_layer* layer : {&erased<turn<u8, float>>, &erased<turn<float, u8>>,
                                    &erased<turn<lm::half, i16>>, &erased<turn<i64, i64>>}) {
    for (const shape& sides : {shape{67, 133}, shape{32, 64}, shape{2, 301}, shape{3, 301}, shape{4, 40},
                               shape{301, 2}, shape{301, 3}, shape{40, 4}, shape{7, 45}}) {
      const array x = array(element_of(*layer, "x"), {2, sides[0], sides[1]}).filled([](const point& at) {
        return static_cast<double>((at[0] + 7 * at[1] + 31 * at[2]) % 251);
      });
      const array y(element_of(*layer, "y"), {2, sides[1], sides[0]});
      run(*layer, {{"x", x}, {"y", y}});
      EXPECT_TRUE(matches(y, [&](const point& at) { return x(at[0], at[2], at[1]); })) << text_of(sides);
    }
  }
}

TEST_P(conformance, lines_may_be_reversed_or_skip_elements) {
  for (const erased_layer* layer :
       {&erased<turn<u8, float>>, &erased<turn<float, u8>>, &erased<turn<lm::half, i16>>}) {
    for (const i64 step : {-1, 2, 3, 4}) {
      // The lines end at the guard page.
      const i64 span = 74 * std::abs(step) + 1;
      const array all = array(element_of(*layer, "x"), {1, 3, span}).filled([](const point& at) {
        return static_cast<double>((at[1] + 3 * at[2]) % 251);
      });
      const array x = all.viewed({1, 75, 3}, {0, step, span}, step < 0 ? span - 1 : 0);
      const array y(element_of(*layer, "y"), {1, 3, 75});
      run(*layer, {{"x", x}, {"y", y}});
      EXPECT_TRUE(matches(y, [&](const point& at) { return x(0, at[2], at[1]); })) << step;
    }
  }
}

constexpr auto pixel_shuffle = [] {
  const lm::scalar<"factor", int> factor;
  const auto channel = (b * factor + i % factor) * factor + j % factor;
  return lm::layer("pixel_shuffle", lm::tensor<"y", float, 3>{}(b, i, j) =
                                        lm::tensor<"x", lm::half, 3>{}(channel, i / factor, j / factor));
}();

TEST_P(conformance, a_pixel_shuffle_matches_plain_loops) {
  for (const i64 factor : {1, 2, 3}) {
    for (const i64 width : {5, 37, 700}) {
      const array x = random<lm::half>({3 * factor * factor, 11, width}, layout::padded);
      const array y = blank({3, 11 * factor, width * factor});
      run(erased<pixel_shuffle>, {{"x", x}, {"y", y}, {"factor", factor}});
      EXPECT_TRUE(matches(y,
                          [&](const point& at) {
                            return x((at[0] * factor + at[1] % factor) * factor + at[2] % factor,
                                     at[1] / factor, at[2] / factor);
                          }))
          << factor << ", " << width;
    }
  }
}

// Neighbouring pairs are swapped, and the second load is clamped at both ends of both of its axes.
constexpr auto swap_and_resize = [] {
  const lm::tensor<"x", float, 3> x;
  const auto scaled = [](const lm::expr& index) { return lm::cast<int>(floor(index * 1.75)) - 3; };
  return lm::layer("swap_and_resize",
                   lm::tensor<"y", float, 3>{}(b, i, j) = x(b, i, j ^ 1) - x(b, scaled(i), scaled(j)));
}();

TEST_P(conformance, subscripts_along_a_row_are_clamped_to_it) {
  for (const i64 width : {10, 16, 71, 128}) {
    for (const layout order : {layout::dense, layout::aligned, layout::reversed}) {
      const array x = random({4, 35, width}, order), y = blank({4, 35, width});
      run(erased<swap_and_resize>, {{"x", x}, {"y", y}});
      const auto scaled = [](i64 position, i64 extent) {
        return std::clamp<i64>(position * 7 / 4 - 3, 0, extent - 1);
      };
      EXPECT_TRUE(matches(y, [&](const point& at) {
        return in_float(x(at[0], at[1], std::min(at[2] ^ 1, width - 1)) -
                        x(at[0], scaled(at[1], 35), scaled(at[2], width)));
      })) << trace_of({width}, order);
    }
  }
}

constexpr auto bag = [] {
  const lm::tensor<"table", lm::half, 2> table;
  const lm::tensor<"ids", i64, 2> ids;
  const auto total = sum(k, lm::tensor<"w", float, 2>{}(b, k) * table(ids(b, k), j));
  return lm::layer("bag",
                   lm::tensor<"y", float, 2>{}(b, j) += total - table(lm::tensor<"own", u8, 1>{}(b), j));
}();

TEST_P(conformance, gathered_rows_are_summed_and_their_subscripts_clamped) {
  for (const i64 width : {3, 16, 75, 200}) {
    for (const i64 terms : {0, 1, 9}) {
      const layout order = width == 75 ? layout::padded : layout::dense;
      const array table = random<lm::half>({50, width}, order), w = random({301, terms}, order);
      const array ids = blank<i64>({301, terms}).randomised(-3, 53), own = blank<u8>({301}).randomised(0, 60);
      const array y = blank({301, width}).filled_with(2);
      run(erased<bag>, {{"table", table}, {"ids", ids}, {"w", w}, {"own", own}, {"y", y}});
      const auto expected = [&](const point& at) {
        const auto row = [&](double id) { return table(std::clamp(id, 0.0, 49.0), at[1]); };
        double total = 2 - row(own(at[0]));
        for (i64 term = 0; term < terms; ++term) total += w(at[0], term) * row(ids(at[0], term));
        return total;
      };
      EXPECT_TRUE(matches(y, expected, {1e-5})) << width << ", " << terms;
    }
  }
}

}  // namespace layouts
}  // namespace
}  // namespace lamina::testing

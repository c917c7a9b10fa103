// Products of 16-bit floats and bytes, which have instructions and panels of their own.
#include <cmath>
#include <csignal>

#include "harness.hpp"

namespace harness {
namespace {

template <class T, class Sum>
constexpr auto product = [] {
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", T, 2> x;
  lm::tensor<"weights", T, 2> weights;
  return lm::layer("product", lm::tensor<"y", Sum, 2>{}(b, o) = dot(i, x(b, i), weights(o, i)));
}();

constexpr const auto& of_bfloat16 = product<lm::bfloat16, float>;

template <class T, class Sum>
void expect_product(shape sizes, int reversed) {
  SCOPED_TRACE(testing::Message() << sizes << ", reversed " << reversed);
  constexpr int most = sizeof(T) == 1 ? 127 : 9;
  const tensor<T, 2> x({sizes.rows, sizes.inputs}, -most - 1, most, (reversed & 1) != 0);
  const tensor<T, 2> weights({sizes.outputs, sizes.inputs}, -most - 1, most, (reversed & 2) != 0);
  tensor<Sum, 2> y({sizes.rows, sizes.outputs}, 0, 9, (reversed & 4) != 0);
  expect_right<product<T, Sum>>(y, "x"_a = x.view, "weights"_a = weights.view);
}

// Around one and two tiles of a matrix unit, along each side.
template <class T, class Sum>
void expect_products() {
  std::vector<shape> shapes = dense_shapes();
  const int64_t depths[] = {47, 64, 65, 96, 127, 130};
  for (const int64_t rows : {4, 15, 16, 17, 31, 32, 33, 49, 70}) {
    for (const int64_t outputs : {15, 32, 49, 81})
      shapes.push_back({rows, depths[shapes.size() % 6], outputs});
  }
  int layout = 0;
  for (const shape sizes : shapes) {
    expect_product<T, Sum>(sizes, 0);
    expect_product<T, Sum>(sizes, layout++ % 7 + 1);
  }
}

TEST(narrow, bfloat16_in_every_shape_and_layout) { expect_products<lm::bfloat16, float>(); }
TEST(narrow, half_in_every_shape_and_layout) { expect_products<lm::half, float>(); }
TEST(narrow, bytes_in_every_shape_and_layout) { expect_products<std::int8_t, std::int32_t>(); }

template <class T, class Sum>
constexpr auto convolution = [] {
  lm::index<"n"> n;
  lm::index<"c"> c;
  lm::index<"o"> o;
  lm::index<"row"> row;
  lm::index<"column"> column;
  lm::index<"ky"> ky;
  lm::index<"kx"> kx;
  lm::scalar<"padding", int> padding;
  const auto pixel = padded(lm::tensor<"x", T, 4>{}, 0)(n, c, row + ky - padding, column + kx - padding);
  return lm::layer("convolution", lm::tensor<"y", Sum, 4>{}(n, o, row, column) =
                                      sum(c, ky, kx, pixel * lm::tensor<"weights", T, 4>{}(o, c, ky, kx)));
}();

template <class T, class Sum>
void expect_convolutions() {
  struct sizes {
    int64_t images, channels, height, width, outputs, window;
    int padding;
  };
  const sizes cases[] = {{3, 7, 19, 19, 33, 3, 1}, {2, 9, 3, 70, 5, 3, 0},  {1, 3, 2, 700, 4, 3, 1},
                         {5, 11, 7, 7, 18, 3, 1},  {2, 1, 28, 28, 6, 5, 2}, {2, 67, 5, 17, 20, 1, 0}};
  for (const sizes& each : cases) {
    for (const bool reversed : {false, true}) {
      SCOPED_TRACE(testing::Message() << "case " << &each - cases << ", reversed " << reversed);
      const int64_t lost = each.window - 1 - int64_t{2} * each.padding;
      const tensor<T, 4> x({each.images, each.channels, each.height, each.width}, -9, 9, reversed);
      const tensor<T, 4> weights({each.outputs, each.channels, each.window, each.window});
      tensor<Sum, 4> y({each.images, each.outputs, each.height - lost, each.width - lost});
      expect_right<convolution<T, Sum>>(y, "x"_a = x.view, "weights"_a = weights.view,
                                        "padding"_a = each.padding);
    }
  }
}

TEST(narrow, convolutions_of_bfloat16) { expect_convolutions<lm::bfloat16, float>(); }
TEST(narrow, convolutions_of_signed_bytes) { expect_convolutions<std::int8_t, std::int32_t>(); }

// A tile that took in a neighbour's factors and multiplied them by zero would make NaN of them.
TEST(narrow, an_infinite_factor_reaches_only_its_own_sums) {
  for (const int64_t inputs : {7, 33, 50, 1025}) {
    for (const int64_t position : {int64_t{0}, inputs - 3, inputs - 1}) {
      tensor<lm::bfloat16, 2> x({20, inputs}, 1, 2), weights({70, inputs}, 1, 2);
      x.values[3 * inputs + position] = weights.values[65 * inputs + position] = lm::bfloat16(INFINITY);
      tensor<float, 2> y({20, 70});
      expect_right<of_bfloat16>(y, "x"_a = x.view, "weights"_a = weights.view);
    }
  }
}

TEST(narrow, bfloat16_instructions_take_denormals_as_zero) {
  constexpr int64_t inputs = 64;
  const std::vector<lm::bfloat16> x(8 * inputs, lm::bfloat16(0x1p-130F)),
      weights(8 * inputs, lm::bfloat16(0x1p100F));
  for (const int64_t rows : {1, 8}) {
    std::vector<float> y(rows * 8, -1);
    run<of_bfloat16>(
        gathered<of_bfloat16>("x"_a = lm::view(x.data(), {rows, inputs}),
                              "weights"_a = lm::view(weights, {8, inputs}), "y"_a = lm::view(y, {rows, 8})),
        1);
    const bool widens = std::is_void_v<core::cpu::contraction::bfloat16_descriptor>;
    EXPECT_EQ(y.back(), widens ? inputs * 0x1p-30F : 0);
  }
}

template <const auto& Layer, class T, class Sum>
std::string unit_of(shape sizes) {
  const tensor<T, 2> x({sizes.rows, sizes.inputs}), weights({sizes.outputs, sizes.inputs});
  const tensor<Sum, 2> y({sizes.rows, sizes.outputs});
  const auto* const unit = ask_form<Layer>([](const auto& form) { return form.units[0]; }, "x"_a = x.view,
                                           "weights"_a = weights.view, "y"_a = y.view);
  return unit == nullptr ? "" : unit->name;
}

TEST(narrow, a_matrix_unit_takes_products_that_fill_it) {
#if defined(LAMINA_SIMD_AMX)
  const std::string for_bytes = core::cpu::contraction::amx::is_permitted() ? "AMX" : "";
  const std::string& for_bfloat16 = for_bytes;
#elif defined(LAMINA_SIMD_I8MM)
  const std::string for_bytes = "i8mm", for_bfloat16;
#else
  const std::string for_bytes, for_bfloat16;
#endif
  constexpr auto of_bytes = unit_of<product<std::int8_t, std::int32_t>, std::int8_t, std::int32_t>;
  EXPECT_EQ(of_bytes({40, 100, 50}), for_bytes);
  EXPECT_EQ(of_bytes({1, 100, 50}), "");
  EXPECT_EQ(of_bytes({40, 3, 50}), "");
  EXPECT_EQ((unit_of<of_bfloat16, lm::bfloat16, float>({40, 100, 50})), for_bfloat16);
}

#if defined(LAMINA_SIMD_AMX)
// Linux refuses the tiles to a process whose signal stack could not hold them.
void multiply_with_a_small_signal_stack() {
  static char room[4096];
  const stack_t small{.ss_sp = room, .ss_flags = 0, .ss_size = sizeof room};
  if (sigaltstack(&small, nullptr) != 0 || core::cpu::contraction::amx::is_permitted()) std::_Exit(2);
  expect_products<lm::bfloat16, float>();
  expect_product<std::int8_t, std::int32_t>({70, 130, 81}, 0);
  std::_Exit(testing::Test::HasFailure() ? 1 : 0);
}

TEST(narrow, vectors_multiply_where_the_system_refuses_amx) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which has not asked yet.
  EXPECT_EXIT(multiply_with_a_small_signal_stack(), testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace harness

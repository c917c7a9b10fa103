// The SIMD layer against scalar code. Needs no Kokkos, so it is also built for other instruction sets.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include <gtest/gtest.h>

#include <lamina/kokkos/simd/simd.hpp>

#include "support/array.hpp"

namespace {

namespace simd = lamina::detail::simd;
using lamina::testing::guarded_memory;
using simd::lanes;

template <class T>
std::vector<T> awkward_values() {
  using limits = std::numeric_limits<T>;
  std::vector<T> values{0, 1, 2, 3, 7, 100, 65536, limits::max() / 2, limits::max() - 1, limits::max()};
  if constexpr (std::is_floating_point_v<T>) {
    for (const T edge : {0.5F, 1.5F, 2.5F, 0x1p23F, 0x1p31F, 0x1p32F, 0x1p52F, 0x1p63F}) {
      values.insert(values.end(), {std::nextafter(edge, T{0}), edge, std::nextafter(edge, limits::max())});
    }
    values.insert(values.end(), {limits::denorm_min(), limits::infinity(), limits::quiet_NaN()});
  }
  for (std::size_t i = 0, count = values.size(); i < count; ++i) values.push_back(-values[i]);
  values.push_back(limits::lowest());
  return values;
}

template <class T>
bool same(T found, T expected) {
  return (found == expected && std::signbit(found) == std::signbit(expected)) ||
         (std::isnan(found) && std::isnan(expected));
}

// Tries every pair of awkward values, with different ones in each lane.
template <class T, class Vector, class Scalar>
void expect_like_scalar(const char* name, Vector vector, Scalar scalar) {
  const std::vector<T> values = awkward_values<T>();
  for (std::size_t pair = 0; pair < values.size() * values.size(); pair += lanes) {
    T a[lanes];
    T b[lanes];
    for (int i = 0; i < lanes; ++i) {
      a[i] = values[(pair + i) % values.size()];
      b[i] = values[(pair + i) / values.size() % values.size()];
    }
    const auto found = vector(simd::load(a), simd::load(b));
    for (int i = 0; i < lanes; ++i) {
      ASSERT_TRUE(same(simd::lane(found, i), scalar(a[i], b[i]))) << name << " of " << a[i] << ", " << b[i];
    }
  }
}

template <class To, class T>
To saturated(T value) {
  using limits = std::numeric_limits<To>;
  if (std::isnan(value)) return 0;
  const long double exact = value;
  return exact >= limits::max()   ? limits::max()
         : exact <= limits::min() ? limits::min()
                                  : static_cast<To>(value);
}

template <class T>
void check_float_arithmetic() {
  using vector = simd::vec<T>;
#define EXPECT_LIKE_STD(name) \
  expect_like_scalar<T>(      \
      #name, [](vector x, vector) { return simd::name(x); }, [](T x, T) { return std::name(x); })
  EXPECT_LIKE_STD(round);
  EXPECT_LIKE_STD(rint);
  EXPECT_LIKE_STD(floor);
  EXPECT_LIKE_STD(ceil);
  EXPECT_LIKE_STD(abs);
  EXPECT_LIKE_STD(sqrt);
  // Adding 0 drops the sign of a zero, which min and max leave open.
  constexpr T nan = std::numeric_limits<T>::quiet_NaN();
  expect_like_scalar<T>(
      "max", [](vector a, vector b) { return simd::max(a, b) + vector{}; },
      [](T a, T b) { return std::isunordered(a, b) ? nan : std::fmax(a, b) + 0; });
  expect_like_scalar<T>(
      "min", [](vector a, vector b) { return simd::min(a, b) + vector{}; },
      [](T a, T b) { return std::isunordered(a, b) ? nan : std::fmin(a, b) + 0; });
  expect_like_scalar<T>(
      "fma", [](vector a, vector b) { return simd::fused_multiply_add(a, b, -a); },
      [](T a, T b) { return std::fma(a, b, -a); });
#define EXPECT_SATURATES(To) \
  expect_like_scalar<T>(     \
      #To, [](vector x, vector) { return simd::saturate<To>(x); }, [](T x, T) { return saturated<To>(x); })
  EXPECT_SATURATES(std::int32_t);
  EXPECT_SATURATES(std::uint32_t);
  EXPECT_SATURATES(std::int64_t);
}

TEST(simd, float_arithmetic_is_that_of_scalar_code) {
  check_float_arithmetic<float>();
  check_float_arithmetic<double>();
}

double ulps_between(double found, long double exact) {
  const auto rounded = static_cast<double>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(found) || exact == 0)
    return same(found, rounded) ? 0 : HUGE_VAL;
  const int binade = std::max(std::ilogb(exact), -1022);
  return static_cast<double>(std::ldexp(std::fabs(found - exact), 52 - binade));
}

// The edges of the functions' ranges and cases, then random bit patterns and random values of several sizes.
std::vector<double> double_arguments(int draws) {
  std::vector<double> values = awkward_values<double>();
  for (const double edge : {0x1p-1022,
                            0x1p-54,
                            0.34657359027997264,
                            0.7071067811865476,
                            1.0,
                            1.4142135623730951,
                            6.0,
                            20.0,
                            27.2,
                            27.3,
                            60.0,
                            100.0,
                            708.3964185322641,
                            709.782712893384,
                            710.0,
                            745.1332191019411,
                            746.0,
                            800.0,
                            1e4,
                            0x1p53}) {
    for (const double near : {std::nextafter(edge, 0.0), edge, std::nextafter(edge, HUGE_VAL)})
      values.insert(values.end(), {near, -near});
  }
  std::mt19937_64 dice(1);
  for (int draw = 0; draw < draws; ++draw) {
    const double unit = std::uniform_real_distribution(-1.0, 1.0)(dice);
    values.insert(values.end(), {simd::reinterpret<double>(dice()), unit, 1 + unit / 2, 6 * unit, 30 * unit,
                                 750 * unit, std::ldexp(unit, -(draw % 60)), unit * 0x1p-1022});
  }
  values.resize((values.size() / lanes + 1) * lanes);
  return values;
}

// LAMINA_DOUBLE_DRAWS asks for more arguments.
TEST(simd, double_functions_keep_their_bounds) {
  struct function {
    const char* name;
    simd::f64 (*approximate)(simd::f64);
    long double (*exact)(long double);
    double allowed_ulps;
  };
#define WITHIN(name, ulps)                                                                             \
  function {                                                                                           \
    #name, [](simd::f64 x) { return simd::name(x); }, [](long double x) { return std::name(x); }, ulps \
  }
  const char* const asked = std::getenv("LAMINA_DOUBLE_DRAWS");
  const std::vector<double> values = double_arguments(asked != nullptr ? std::stoi(asked) : 2000);
  for (const function& tested : {WITHIN(exp, 4), WITHIN(expm1, 4), WITHIN(log, 4), WITHIN(log1p, 4),
                                 WITHIN(log2, 4), WITHIN(tanh, 4), WITHIN(erf, 4), WITHIN(erfc, 6)}) {
    double worst = 0;
    for (std::size_t first = 0; first < values.size(); first += lanes) {
      const simd::f64 found = tested.approximate(simd::load(&values[first]));
      for (int i = 0; i < lanes; ++i) {
        const double error = ulps_between(simd::lane(found, i), tested.exact(values[first + i]));
        ASSERT_LE(error, tested.allowed_ulps) << tested.name << " of " << values[first + i];
        worst = std::max(worst, error);
      }
    }
    if (asked != nullptr) std::printf("%-8s %-6s %.2f ULP\n", simd::instruction_set_name, tested.name, worst);
  }
}

template <class T>
void check_division() {
  __extension__ using exact = __int128;
  const auto remainder = [](exact a, exact b) { return b == 0 ? 0 : (a % b + b) % b; };
  expect_like_scalar<T>(
      "/", [](auto a, auto b) { return simd::floor_divide(a, b); },
      [=](exact a, exact b) { return static_cast<T>(b == 0 ? 0 : (a - remainder(a, b)) / b); });
  expect_like_scalar<T>(
      "%", [](auto a, auto b) { return simd::floor_remainder(a, b); },
      [=](T a, T b) { return static_cast<T>(remainder(a, b)); });
}

TEST(simd, integer_division_floors) {
  check_division<std::int32_t>();
  check_division<std::uint32_t>();
  check_division<std::int64_t>();
}

TEST(simd, a_fence_keeps_a_product_from_being_fused) {
  volatile float hidden = 1 + 0x1p-12F;
  const simd::f32 x = simd::splat<float>(hidden);
  EXPECT_EQ((simd::fence(x * x) - (1 + 0x1p-11F))[0], 0);
}

template <class Storage>
void check_tails() {
  using lane = simd::element<simd::computed<Storage>>;
  for (int count = 0; count <= lanes; ++count) {
    for (const bool at_start : {false, true}) {
      const std::size_t size = count * sizeof(Storage);
      const guarded_memory from(size, at_start);
      const guarded_memory to(size, at_start);
      auto* const source = reinterpret_cast<Storage*>(from.data());
      for (int i = 0; i < count; ++i) source[i] = static_cast<Storage>(static_cast<lane>(60 - 9 * i));
      const auto loaded = count == lanes ? simd::load(source) : simd::load(source, count);
      for (int i = 0; i < lanes; ++i)
        ASSERT_EQ(simd::lane(loaded, i), i < count ? static_cast<lane>(source[i]) : 0);
      simd::store(reinterpret_cast<Storage*>(to.data()), loaded, count);
      ASSERT_EQ(std::memcmp(from.begin(), to.begin(), to.end() - to.begin()), 0)
          << count << " of " << sizeof(Storage) << " bytes";
      if (count != 0) {
        ASSERT_EQ(simd::lane(simd::load_repeated(source), lanes - 1), 60);
      }
    }
  }
}

template <class... Storage>
void check_tails_of_each() {
  (check_tails<Storage>(), ...);
}

TEST(simd, tails_touch_nothing_outside) {
  check_tails_of_each<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t,
                      std::int64_t, lamina::half, lamina::bfloat16, float, double>();
}

// Every code, and the floats at and beside the tie between it and the next.
template <class Short>
void check_short_float() {
  for (int first = 0; first < 65536; first += lanes) {
    Short codes[lanes + 1];
    for (int i = 0; i <= lanes; ++i) codes[i].bits = static_cast<std::uint16_t>(first + i);
    const simd::f32 loaded = simd::load(codes);
    for (int i = 0; i < lanes; ++i) ASSERT_TRUE(same<float>(loaded[i], codes[i])) << first + i;
    const simd::f32 ties = loaded / 2 + simd::load(codes + 1) / 2;
    for (const std::uint32_t nudge : {~0U, 0U, 1U}) {
      const simd::f32 values = simd::as<float>(simd::as<std::uint32_t>(ties) + nudge);
      Short stored[lanes];
      simd::store(stored, values);
      for (int i = 0; i < lanes; ++i) ASSERT_TRUE(same<float>(stored[i], Short(values[i]))) << values[i];
    }
  }
}

TEST(simd, sixteen_bit_floats_round_to_even) {
  check_short_float<lamina::half>();
  check_short_float<lamina::bfloat16>();
}

TEST(simd, a_byte_table_finds_every_entry) {
  std::uint8_t entries[256];
  for (int code = 0; code < 256; ++code)
    entries[code] = static_cast<std::uint8_t>(code * code * 7 + code / 3);
  const simd::byte_table table(entries);
  for (int first = 0; first < 256; ++first) {
    simd::bytes codes{};
    for (int i = 0; i < simd::register_bytes; ++i) codes[i] = static_cast<std::uint8_t>(first + 37 * i);
    const simd::bytes found = table(codes);
    for (int i = 0; i < simd::register_bytes; ++i) ASSERT_EQ(+found[i], +entries[codes[i]]);
  }
}

}  // namespace

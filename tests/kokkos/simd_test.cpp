// The SIMD layer against scalar code. Needs no Kokkos, so it is also built for other instruction sets.
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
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

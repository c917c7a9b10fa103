#include <algorithm>

#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {

using u32 = std::uint32_t;

constexpr lm::index<"i"> along;

template <detail::name Name, class T>
constexpr expr element() {
  return lm::tensor<Name, T, 1>{}(along);
}

using plain_operation = std::function<double(double, double)>;

// Runs a layer on every pair of the values, as a and b, and checks each named output against plain code.
void check_pairs(const erased_layer& layer, const std::vector<double>& values,
                 const std::vector<std::pair<const char*, plain_operation>>& outputs,
                 tolerance allowed = {}) {
  const i64 count = std::ssize(values);
  const auto array_for = [&](const char* name) {
    return array(layer.code->tensors[detail::find_symbol(layer.code->tensors, name)].element,
                 {count * count});
  };
  const array a = array_for("a").filled([&](const point& at) { return values[at[0] / count]; });
  const array b = array_for("b").filled([&](const point& at) { return values[at[0] % count]; });
  std::vector<argument> given;
  given.reserve(outputs.size() + 2);
  for (const auto& output : outputs) given.emplace_back(output.first, array_for(output.first));
  given.insert(given.end(), {{"a", a}, {"b", b}});
  run_on(conformance::GetParam(), layer, given);
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    EXPECT_TRUE(matches(
        *given[k].tensor, [&](const point& at) { return outputs[k].second(a[at], b[at]); }, allowed))
        << outputs[k].first;
  }
}

template <class T>
constexpr auto integer_arithmetic = [] {
  const expr a = element<"a", T>();
  const expr b = element<"b", T>();
  return lm::layer("integer_arithmetic", element<"mixed", T>() = a * b + a - abs(-b),
                   element<"quotient", T>() = a / b, element<"remainder", T>() = a % b,
                   element<"left", T>() = a << b, element<"right", T>() = a >> b,
                   element<"bits", T>() = (a & b) ^ (~a | 5),
                   element<"order", T>() =
                       (a < b) + 2 * (a >= b) + 4 * (a == b) + 8 * (a != b && b > 0) + 16 * (!a || a <= 1),
                   element<"extremes", T>() = min(a, b) - max(a, b));
}();

template <class T>
void check_integer_arithmetic(const std::vector<double>& values) {
  const auto wrapping = [](auto operation) -> plain_operation {
    return [=](double a, double b) {
      return static_cast<T>(operation(static_cast<i64>(a), static_cast<i64>(b)));
    };
  };
  const auto quotient = [](i64 a, i64 b) {
    return b == 0 ? 0 : static_cast<i64>(std::floor(static_cast<long double>(a) / b));
  };
  check_pairs(erased<integer_arithmetic<T>>, values,
              {{"mixed", wrapping([](i64 a, i64 b) {
                  return static_cast<u32>(a) * static_cast<u32>(b) + a - std::abs(i64{static_cast<T>(-b)});
                })},
               {"quotient", wrapping(quotient)},
               {"remainder", wrapping([&](i64 a, i64 b) { return b == 0 ? 0 : a - quotient(a, b) * b; })},
               {"left", wrapping([](i64 a, i64 b) { return static_cast<u32>(a) << (b & 31); })},
               {"right", wrapping([](i64 a, i64 b) { return a >> (b & 31); })},
               {"bits", wrapping([](i64 a, i64 b) { return (a & b) ^ (~a | 5); })},
               {"order",
                [](double a, double b) {
                  return (a < b ? 1 : 2) + (a == b ? 4 : 0) + (a != b && b > 0 ? 8 : 0) + (a <= 1 ? 16 : 0);
                }},
               {"extremes", wrapping([](i64 a, i64 b) { return -std::abs(a - b); })}});
}

TEST_P(conformance, integers_floor_and_wrap) {
  check_integer_arithmetic<i32>({0, 1, -1, 2, -2, 7, -7, 31, 32, 33, 46341, 16777217, INT32_MAX, INT32_MIN});
  check_integer_arithmetic<u32>({0, 1, 2, 7, 31, 32, 33, 65537, INT32_MAX, 0x80000000U, UINT32_MAX});
}

constexpr auto float_arithmetic = [] {
  const expr a = element<"a", float>();
  const expr b = element<"b", float>();
  return lm::layer("float_arithmetic", element<"least", float>() = min(a, b),
                   element<"most", float>() = max(a, b), element<"away", float>() = round(a),
                   element<"even", float>() = rint(a), element<"power", float>() = pow(a, b),
                   element<"fused", float>() = fma(a, b, -1), element<"root", float>() = rsqrt(a) / b,
                   element<"order", i32>() = (a < b) + 2 * (a >= b) + 4 * (a == b) + 8 * (a != b));
}();

TEST_P(conformance, floats_pass_nan_and_round_by_name) {
  const auto unless_nan = [](double a, double b, double value) {
    return std::isnan(a) || std::isnan(b) ? nan : value;
  };
  check_pairs(
      erased<float_arithmetic>, {0, 1, -1, 0.5, -0.5, 1.5, 2.5, -2.5, 0.49999997, 3, inf, -inf, nan},
      {{"least", [&](double a, double b) { return unless_nan(a, b, std::min(a, b)); }},
       {"most", [&](double a, double b) { return unless_nan(a, b, std::max(a, b)); }},
       {"away", [](double a, double) { return std::round(a); }},
       {"even", [](double a, double) { return std::rint(a); }},
       {"power", [](double a, double b) { return std::pow(a, b); }},
       {"fused", [](double a, double b) { return a * b - 1; }},
       {"root", [](double a, double b) { return 1 / std::sqrt(a) / b; }},
       {"order", [](double a, double b) { return (a < b ? 1 : 0) + (a >= b ? 2 : 0) + (a == b ? 4 : 8); }}},
      {0, 2e-6});
}

constexpr auto conversions = [] {
  const expr a = element<"a", float>();
  const expr b = element<"b", float>();
  return lm::layer("conversions", element<"i8", i8>() = saturate<i8>(a),
                   element<"u16", std::uint16_t>() = saturate<std::uint16_t>(a),
                   element<"i32", i32>() = cast<i32>(a), element<"u32", u32>() = saturate<u32>(a),
                   element<"wrapped", u8>() = cast<u8>(cast<i32>(b)),
                   element<"narrowed", i16>() =
                       saturate<i16>(min(max(cast<i64>(b), -(i64{1} << 40)), i64{1} << 40) * 3 / 2),
                   element<"half", float>() = cast<half>(a), element<"bfloat16", bfloat16>() = a);
}();

// To `bits` significant bits, ties to even, with no step finer than 2^least_exponent.
double with_precision(double value, int bits, int least_exponent) {
  if (value == 0 || !std::isfinite(value)) return value;
  const double step = std::ldexp(1, std::max(std::ilogb(value) + 1 - bits, least_exponent));
  return std::rint(value / step) * step;
}

TEST_P(conformance, conversions_saturate_wrap_or_round) {
  const auto into = [](detail::type to) -> plain_operation {
    return [=](double a, double) { return saturated(std::trunc(a), to); };
  };
  check_pairs(
      erased<conversions>, {0,     -0.9,   2.7,     -2.7, 127.5, -129, 257,  2049, 2051, 32768, 65519,
                            65520, 0x1p31, -0x1p31, 3e9,  5e9,   3e-8, 1e-6, inf,  -inf, nan},
      {{"i8", into(detail::type::i8)},
       {"u16", into(detail::type::u16)},
       {"i32", into(detail::type::i32)},
       {"u32", into(detail::type::u32)},
       {"wrapped",
        [](double, double b) { return static_cast<i64>(saturated(std::trunc(b), detail::type::i32)) & 255; }},
       {"narrowed",
        [](double, double b) { return saturated(std::floor(std::trunc(b) * 1.5), detail::type::i16); }},
       {"half",
        [](double a, double) { return std::fabs(a) >= 65520 ? a * inf : with_precision(a, 11, -24); }},
       {"bfloat16", [](double a, double) { return with_precision(a, 8, -133); }}});
}

constexpr auto awkward_literals = [] {
  const expr x = element<"x", float>();
  auto chosen = x - (-2);
  int place = 0;
  for (const float literal : {1 + 0x1p-23F, 1e-12F, -0.0F, INFINITY, -INFINITY, NAN})
    chosen = select(along == place++, literal, chosen);
  return lm::layer("awkward_literals", element<"y", float>() = chosen,
                   element<"least", i32>() = INT32_MIN + along);
}();

TEST_P(conformance, literals_are_bit_exact) {
  const array y = blank({7});
  const array least = blank<i32>({7});
  run(erased<awkward_literals>, {{"x", blank({7}).filled_with(1)}, {"y", y}, {"least", least}});
  EXPECT_TRUE(matches(y, {1 + 0x1p-23, 1e-12F, 0, inf, -inf, nan, 3}));
  EXPECT_TRUE(std::signbit(y(2)));
  EXPECT_EQ(least(0), INT32_MIN);
}

constexpr expr doubled_triple(const expr& x) {
  const auto tripled = x * 3;
  return tripled + tripled;
}

constexpr auto shared_values = [] {
  auto e = element<"kernel", float>();
  for (int times = 0; times < 20; ++times) e = e + e;
  return lm::layer("normalize", element<"half", float>() = doubled_triple(element<"kernel", float>()),
                   element<"exp", float>() = e, element<"a.b", float>() = element<"a_b", float>() * 2);
}();

TEST_P(conformance, subexpressions_are_shared_and_names_are_free) {
  const array x = holding({2}, {1, 2});
  const array outputs[] = {blank({2}), blank({2}), blank({2})};
  run(erased<shared_values>, {{"kernel", x},
                              {"a_b", holding({2}, {5, 7})},
                              {"half", outputs[0]},
                              {"exp", outputs[1]},
                              {"a.b", outputs[2]}});
  EXPECT_TRUE(matches(outputs[0], {6, 12}));
  EXPECT_TRUE(matches(outputs[1], {0x1p20, 0x1p21}));
  EXPECT_TRUE(matches(outputs[2], {10, 14}));
}

}  // namespace
}  // namespace lamina::testing

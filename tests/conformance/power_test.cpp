#include "conformance/fixture.hpp"

namespace lamina::testing {
namespace {

constexpr auto whole_powers = [] {
  lm::index<"i"> i;
  const expr k = lm::tensor<"k", i32, 1>{}(i);
  return lm::layer("whole_powers", lm::tensor<"squares", i32, 1>{}(i) = lm::saturate<i32>(pow(k, 2)),
                   lm::tensor<"cubes", i32, 1>{}(i) = lm::saturate<i32>(pow(k, 3.0)),
                   lm::tensor<"inverse", float, 1>{}(i) = pow(k, -3),
                   lm::tensor<"given", float, 1>{}(i) = pow(k, lm::scalar<"exponent", float>{}));
}();

TEST_P(conformance, whole_powers_of_whole_numbers_are_exact) {
  const array k = blank<i32>({401}).filled([](const point& at) { return static_cast<double>(at[0] - 200); });
  const array squares = blank<i32>({401}), cubes = blank<i32>({401}), inverse = blank({401}),
              given = blank({401});
  for (const double exponent : {0.0, 2.0, 3.0, 0.5, -1.0}) {
    run(erased<whole_powers>, {{"k", k},
                               {"exponent", exponent},
                               {"squares", squares},
                               {"cubes", cubes},
                               {"inverse", inverse},
                               {"given", given}});
    // A device's own pow need not be exact.
    const double allowed = GetParam() >= emitter::opencl ? 2e-6 : exponent == 2 || exponent == 3 ? 0 : 1.2e-7;
    EXPECT_TRUE(matches(given, [&](const point& at) { return std::pow(k[at], exponent); }, {0, allowed}))
        << exponent;
  }
  EXPECT_TRUE(matches(squares, [&](const point& at) { return k[at] * k[at]; }));
  EXPECT_TRUE(matches(cubes, [&](const point& at) { return k[at] * k[at] * k[at]; }));
  EXPECT_TRUE(matches(inverse, [&](const point& at) { return 1 / (k[at] * k[at] * k[at]); }, {0, 4e-7}));
}

}  // namespace
}  // namespace lamina::testing

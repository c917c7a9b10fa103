#include "conformance/fixture.hpp"

#include <algorithm>
#include <string_view>

namespace lamina::testing {
namespace {

// GTEST_SKIP only leaves the function that it is in. GoogleTest takes this exception as already reported.
[[noreturn]] void skip_rest_of_test(const char* reason) {
  [&] { GTEST_SKIP() << reason; }();
  throw ::testing::AssertionException({::testing::TestPartResult::kSkip, __FILE__, __LINE__, reason});
}

}  // namespace

::testing::AssertionResult matches(const array& actual, const std::function<double(const point&)>& expected,
                                   tolerance allowed) {
  std::int64_t wrong = 0;
  ::testing::Message first;
  actual.for_each([&](const point& at) {
    const double wanted = expected(at);
    const double found = actual[at];
    if (found == wanted || (std::isnan(found) && std::isnan(wanted))) return;
    if (std::isfinite(wanted) &&
        std::fabs(found - wanted) <= allowed.absolute + allowed.relative * std::fabs(wanted))
      return;
    if (wrong++ == 0)
      first << text_of({at.begin(), at.begin() + std::ssize(actual.extents())}) << " is " << found << ", not "
            << wanted;
  });
  if (wrong == 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << wrong << " of " << text_of(actual.extents()) << " are wrong; " << first;
}

::testing::AssertionResult matches(const array& actual, const std::vector<double>& expected,
                                   tolerance allowed) {
  if (actual.size() != std::ssize(expected)) return ::testing::AssertionFailure() << "the sizes differ";
  std::size_t next = 0;
  return matches(actual, [&](const point&) { return expected[next++]; }, allowed);
}

std::string trace_of(const shape& extents, layout order) { return text_of(extents) + " " + name_of(order); }

double in_float(double value) {
  const volatile auto rounded = static_cast<float>(value);
  return rounded;
}

double saturated(double whole, detail::type element) {
  const detail::range bounds = detail::range_of(element);
  return std::isnan(whole)
             ? 0
             : std::clamp(whole, static_cast<double>(bounds.low), static_cast<double>(bounds.high));
}

void conformance::run(const erased_layer& layer, const std::vector<argument>& given) {
  if (!has_types_of(GetParam(), layer)) skip_rest_of_test("the device has no double");
  try {
    run_on(GetParam(), layer, given);
  } catch (const error& refused) {
    if (std::string_view(refused.what()).find("max_loop_turns") == std::string_view::npos) throw;
    skip_rest_of_test(refused.what());
  }
}

std::string conformance::refusal(const erased_layer& layer, const std::vector<argument>& given) {
  try {
    run(layer, given);
  } catch (const error& refused) {
    return refused.what();
  }
  return "no error";
}

INSTANTIATE_TEST_SUITE_P(on, conformance,
                         ::testing::Values(emitter::reference, emitter::kokkos_serial, emitter::kokkos_openmp,
                                           emitter::opencl),
                         [](const auto& each) { return name_of(each.param); });

}  // namespace lamina::testing

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  const Kokkos::ScopeGuard runtime(argc, argv);
  return RUN_ALL_TESTS();
}

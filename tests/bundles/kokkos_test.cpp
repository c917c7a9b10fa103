#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/check.hpp>
#include <lamina/kokkos.hpp>

#include "bundles/dense_case.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using namespace dense_case;
using testing::HasSubstr;
using testing::ThrowsMessage;

class kokkos_bundle : public testing::Test {
 protected:
  auto pack_weights() const {
    return lm::kokkos::pack<layer>("weights"_a = lm::view(given.weights, {outputs, inputs}));
  }
  auto ends() {
    return lm::bundle("x"_a = lm::view(given.x, {rows, inputs}), "y"_a = lm::view(y, {rows, outputs}));
  }
  std::vector<float> take_y() {
    std::vector<float> result = y;
    std::ranges::fill(y, 0.0F);
    return result;
  }

  operands given;
  std::vector<float> y = std::vector<float>(rows * outputs);
};

TEST_F(kokkos_bundle, owns_packed_weights_and_serves_every_call) {
  auto first = lm::bundle("weights"_a = pack_weights());
  const auto trained = lm::bundle(std::move(first), "bias"_a = given.bias);

  lm::kokkos::run<layer>(trained, ends());
  EXPECT_EQ(take_y(), given.expected());
  lm::kokkos::run<layer>(Kokkos::DefaultHostExecutionSpace(), ends(), trained);
  EXPECT_EQ(take_y(), given.expected());
  std::vector<std::byte> scratch(lm::kokkos::scratch_bytes<layer>(lm::bundle(trained, ends())));
  lm::kokkos::evaluate<layer>(scratch, trained, ends());
  EXPECT_EQ(take_y(), given.expected());
}

TEST_F(kokkos_bundle, refers_to_packed_weights_that_have_a_name) {
  lm::kokkos::packed<float, 2> weights;
  const auto trained = lm::bundle("weights"_a = weights, "bias"_a = given.bias);
  EXPECT_THAT([&] { lm::kokkos::run<layer>(trained, ends()); }, ThrowsMessage<lm::error>(HasSubstr("empty")));
  weights = pack_weights();
  lm::kokkos::run<layer>(trained, ends());
  EXPECT_EQ(y, given.expected());
}

TEST_F(kokkos_bundle, refuses_weights_that_were_packed_for_another_operand) {
  const auto trained = lm::bundle("weights"_a = pack_weights(), "bias"_a = given.bias);
  std::vector<float> square(outputs * outputs);
  const auto misplaced =
      lm::bundle("x"_a = trained["weights"_a], "y"_a = lm::view(square, {outputs, outputs}));
  EXPECT_THAT([&] { lm::kokkos::run<layer>(trained, misplaced); },
              ThrowsMessage<lm::error>(HasSubstr("packed")));
}

TEST_F(kokkos_bundle, keeps_a_view_alive) {
  const auto bias = [&] {
    const Kokkos::View<float*, Kokkos::HostSpace> local("bias", outputs);
    std::ranges::copy(given.bias, local.data());
    return lm::bundle("bias"_a = local);
  }();
  EXPECT_EQ(bias["bias"_a].use_count(), 1);
  const auto report = lm::check<layer>(lm::kokkos::runner(), bias, ends(),
                                       "weights"_a = lm::view(given.weights, {outputs, inputs}));
  EXPECT_EQ(report.largest_error, 0);
  EXPECT_EQ(y, given.expected());
}

}  // namespace

int main(int count, char** words) {
  testing::InitGoogleTest(&count, words);
  const Kokkos::ScopeGuard runtime(count, words);
  return RUN_ALL_TESTS();
}

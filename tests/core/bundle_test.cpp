#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <boost/hana/for_each.hpp>

#include <lamina/reference.hpp>

namespace bundle_test {
namespace {

namespace lm = lamina;
namespace hana = boost::hana;
using namespace lamina::literals;
using testing::ElementsAre;
using testing::UnorderedElementsAre;

constexpr auto affine = [] {
  lm::index<"i"> i;
  lm::tensor<"x", float, 1> x;
  lm::tensor<"gain", float, 1> gain;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 1> y;
  lm::scalar<"shift", std::int8_t> shift{0};
  return lm::layer("affine", y(i) = x(i) * gain(i) + bias(i) + shift);
}();

class bundles : public testing::Test {
 protected:
  std::vector<float> x = {1, 2};
  std::vector<float> gain = {10, 20};
  std::vector<float> bias = {3, 4};
  std::vector<float> y = {0, 0};
};

TEST_F(bundles, stand_anywhere_among_the_arguments) {
  const auto trained = lm::bundle("gain"_a = gain, "bias"_a = bias);
  lm::reference::run<affine>("x"_a = x, trained, "y"_a = y);
  EXPECT_THAT(y, ElementsAre(13, 44));
  lm::reference::run<affine>(trained, lm::bundle(), "shift"_a = 1, lm::bundle("y"_a = y, "x"_a = x));
  EXPECT_THAT(y, ElementsAre(14, 45));
  lm::reference::run<affine>(lm::bundle("x"_a = x, lm::bundle(trained, "shift"_a = 2), "y"_a = y));
  EXPECT_THAT(y, ElementsAre(15, 46));
}

TEST_F(bundles, copy_numbers_and_views) {
  int shift = 1;
  auto gain_view = lm::view(gain);
  std::span<float> bias_span = bias;
  const auto kept = lm::bundle("shift"_a = shift, "gain"_a = gain_view, "bias"_a = bias_span);
  shift = 100;
  gain_view = lm::view(x);
  bias_span = x;
  lm::reference::run<affine>(kept, "x"_a = x, "y"_a = y);
  EXPECT_THAT(y, ElementsAre(14, 45));
}

TEST_F(bundles, refer_to_containers_and_to_what_std_ref_wraps) {
  int shift = 0;
  std::array<float, 2> result{};
  const auto kept = lm::bundle("gain"_a = std::as_const(gain), "y"_a = result, "shift"_a = std::ref(shift));
  gain = std::vector<float>{100, 200};
  shift = 1;
  lm::reference::run<affine>(kept, "x"_a = x, "bias"_a = bias);
  EXPECT_THAT(result, ElementsAre(104, 405));

  shift = 128;
  EXPECT_THAT([&] { lm::reference::run<affine>(kept, "x"_a = x, "bias"_a = bias); },
              testing::ThrowsMessage<lm::error>(testing::HasSubstr("shift does not fit")));
}

TEST_F(bundles, take_over_temporaries) {
  const float* const elements = gain.data();
  auto inner = lm::bundle("gain"_a = std::move(gain));
  const auto owner = lm::bundle(std::move(inner), "bias"_a = std::array{5.0F, 6.0F});
  EXPECT_EQ(owner["gain"_a].data(), elements);

  const auto borrower = lm::bundle(owner, "x"_a = x);
  EXPECT_EQ(&borrower["gain"_a].get(), &owner["gain"_a]);
  lm::reference::run<affine>(borrower, "y"_a = y);
  EXPECT_THAT(y, ElementsAre(15, 46));
}

TEST_F(bundles, refer_elsewhere_once_assigned) {
  auto kept = lm::bundle("gain"_a = gain);
  kept = lm::bundle("gain"_a = bias);
  EXPECT_EQ(&kept["gain"_a].get(), &bias);
  EXPECT_THAT(gain, ElementsAre(10, 20));
}

TEST_F(bundles, are_maps) {
  auto kept = lm::bundle("gain"_a = gain, "bias"_a = lm::view(bias), "shift"_a = 1);
  static_assert(hana::is_a<hana::map_tag, decltype(kept)>);
  static_assert(decltype(hana::contains(kept, "gain"_a))::value &&
                !decltype(hana::contains(kept, "x"_a))::value);
  static_assert(lm::bundle("shift"_a = 7)["shift"_a] == 7);
  kept["shift"_a] = 2;
  lm::reference::run<affine>(hana::erase_key(kept, "bias"_a), "bias"_a = kept["gain"_a], "x"_a = x,
                             "y"_a = y);
  EXPECT_THAT(y, ElementsAre(22, 62));
}

TEST(signature, describes_each_tensor_and_scalar) {
  static constexpr auto mixed = [] {
    lm::index<"i"> i;
    lm::tensor<"codes", std::int8_t, 2> codes;
    lm::tensor<"total", double, 0> total;
    return lm::layer("mixed", total() = sum(i, codes(i, lm::scalar<"column", std::int16_t>{})) *
                                        lm::scalar<"step", float>{0.5F});
  }();
  static_assert(hana::is_a<hana::tuple_tag, decltype(lm::signature<mixed>)>);
  std::vector<std::string> seen;
  hana::for_each(lm::signature<mixed>, [&](auto entry) {
    using type = typename decltype(entry)::type;
    static_assert(entry.is_input != entry.is_output && entry.is_tensor != entry.is_scalar);
    static_assert(std::is_same_v<type, std::int8_t> == (entry.name == "codes"_a));
    static_assert(std::is_same_v<type, double> == (entry.name == "total"_a));
    static_assert(std::is_same_v<type, std::int16_t> == (entry.text == "column"));
    static_assert(std::is_same_v<type, float> == (entry.text == "step"));
    seen.push_back(std::string(entry.text) + (entry.is_tensor ? " tensor " : " scalar ") +
                   std::to_string(entry.rank) + (entry.is_output ? " out" : " in") +
                   (entry.has_default ? " default" : ""));
  });
  EXPECT_THAT(seen, UnorderedElementsAre("codes tensor 2 in", "total tensor 0 out", "column scalar 0 in",
                                         "step scalar 0 in default"));
}

TEST_F(bundles, are_loaded_by_name_from_a_signature) {
  const std::map<std::string, std::vector<float>> file = {{"first.gain", gain}, {"first.bias", bias}};
  const auto trained = lm::bundle_for<affine>([&](auto entry) {
    if constexpr (entry.is_tensor && entry.is_input && entry.name != "x"_a) {
      return lm::view(file.at("first." + std::string(entry.text)));
    }
  });
  lm::reference::run<affine>("x"_a = x, trained, "y"_a = y);
  EXPECT_THAT(y, ElementsAre(13, 44));
}

TEST_F(bundles, ask_for_each_entry_once_and_in_order) {
  std::vector<std::string_view> listed;
  hana::for_each(lm::signature<affine>, [&](auto entry) { listed.push_back(entry.text); });
  std::vector<std::string_view> asked;
  const auto all = lm::bundle_for<affine>([&](auto entry) -> decltype(auto) {
    asked.push_back(entry.text);
    if constexpr (entry.is_output) {
      return (y);
    } else if constexpr (entry.is_tensor) {
      return std::vector<float>{2, 3};
    }
  });
  EXPECT_EQ(asked, listed);
  lm::reference::run<affine>(all);
  EXPECT_THAT(y, ElementsAre(6, 12));
}

}  // namespace
}  // namespace bundle_test

#include <array>
#include <random>
#include <set>
#include <span>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/check.hpp>
#include <lamina/layers.hpp>

namespace lamina {
namespace {

using namespace literals;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr auto outer_sum = [] {
  index<"r"> r;
  index<"c"> c;
  index<"k"> k{scalar<"count", std::int8_t>{1}};
  return layer("outer_sum", tensor<"y", float, 2>{}(r, c) = sum(k, tensor<"x", float, 2>{}(r, c) + k));
}();

auto refuses(const char* reason) { return ThrowsMessage<error>(HasSubstr(reason)); }

TEST(binding, refuses_views_that_cannot_be_real) {
  float memory[8] = {};
  const auto call = [&](host_view<float, 2> x, int count = 1) {
    return [=] { reference::run<outer_sum>("x"_a = x, "y"_a = x, "count"_a = count); };
  };
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  EXPECT_THAT(call(view(&memory[0], {2, -1})), refuses("negative extent -1"));
  EXPECT_THAT(call(view(&memory[0], {huge, huge})), refuses("overflow"));
  EXPECT_THAT(call(view(&memory[0], {3, 1}, {INT64_MIN, 1})), refuses("overflow"));
  EXPECT_THAT(call(view(static_cast<float*>(nullptr), {1, 1})), refuses("has no memory"));
  EXPECT_THAT(call(view(reinterpret_cast<float*>(reinterpret_cast<char*>(memory) + 1), {1, 1})),
              refuses("not aligned"));
  EXPECT_THAT(call(view(&memory[0], {2, 2}), 128), refuses("count does not fit its type, int8"));
  EXPECT_THAT(call(view(&memory[0], {2, 2}), -1), refuses("\"k\" is given the negative extent -1"));
  EXPECT_THAT(memory, ::testing::Each(0));
  call(view(static_cast<float*>(nullptr), {0, 1}))();
  call(view(&memory[0], {2, 2}), 3)();
  EXPECT_THAT(memory, ::testing::ElementsAre(3, 3, 3, 3, 0, 0, 0, 0));
}

TEST(binding, finds_overlap_exactly_when_elements_are_shared) {
  std::mt19937 engine(1);
  const auto below = [&](int limit) { return static_cast<int>(engine() % limit); };
  std::vector<float> memory(400);
  int refused = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    const int rows = 1 + below(4);
    const int columns = 1 + below(4);
    const auto random_view = [&] {
      return view(&memory[190 + below(20)], {rows, columns}, {below(25) - 12, below(25) - 12});
    };
    const auto x = random_view();
    const auto y = random_view();
    std::set<float*> written;
    bool same = true;
    bool shared = false;
    for (int k = 0; k < rows * columns; ++k) written.insert(&y(k / columns, k % columns));
    for (int k = 0; k < rows * columns; ++k) {
      same = same && &x(k / columns, k % columns) == &y(k / columns, k % columns);
      shared = shared || written.contains(&x(k / columns, k % columns));
    }
    const auto call = [&] { reference::run<outer_sum>("x"_a = x, "y"_a = y); };
    if (std::ssize(written) < std::int64_t{rows} * columns || (shared && !same)) {
      ASSERT_THROW(call(), error) << trial;
      ++refused;
    } else {
      ASSERT_NO_THROW(call()) << trial;
    }
  }
  EXPECT_GT(refused, 2000);
  EXPECT_LT(refused, 18000);
}

// With no rows, these calls are checked but have nothing to compute.
constexpr auto counted = [] {
  index<"b"> b;
  index<"r"> r;
  index<"c"> c;
  index<"k"> k{scalar<"count", std::int64_t>{1}};
  return layer("counted",
               tensor<"place", std::int32_t, 1>{}(b) = argmax(r, c, tensor<"x", float, 3>{}(b, r, c)),
               tensor<"average", float, 1>{}(b) = mean(k, b));
}();

TEST(binding, refuses_a_count_that_would_wrap_in_int32) {
  const auto call = [](int rows, int columns, std::int64_t count) {
    return [=] {
      reference::run<counted>("x"_a = view(static_cast<float*>(nullptr), {0, rows, columns}),
                              "count"_a = count, "place"_a = std::span<std::int32_t>(),
                              "average"_a = std::span<float>());
    };
  };
  EXPECT_NO_THROW(call(1, INT32_MAX, INT32_MAX)());
  EXPECT_THAT(call(65536, 32769, 1), refuses("argmax has more positions than an int32 can count"));
  EXPECT_THAT(call(1, 1, (std::int64_t{1} << 32) + 1), refuses("\"k\" is used as an int32 value"));
}

TEST(binding, refuses_blocked_weights_of_another_shape) {
  const std::vector<std::int8_t> ones(512, 1);
  std::vector<std::int32_t> y(17);
  const auto call = [&](const std::array<int, 4>& blocks) {
    return [&, blocks] {
      reference::run<layers::imad_dense_raw<std::int8_t, layers::weights_layout::blocked>>(
          "x"_a = view(ones, {1, 5}), "weights"_a = view(ones.data(), blocks), "y"_a = view(y, {1, 17}));
    };
  };
  for (const auto& blocks : {std::array{3, 2, 16, 4}, {2, 3, 16, 4}, {2, 2, 32, 4}, {2, 2, 16, 8}})
    EXPECT_THAT(call(blocks), refuses("blocked weights must be"));
  call({2, 2, 16, 4})();
  EXPECT_THAT(y, ::testing::Each(5));
}

// Right but for one element.
struct faulty_runner {
  float fault;

  template <const auto& Layer>
  void run(const detail::arguments& call) const {
    ASSERT_TRUE(reference::detail::interpret(Layer.code, call).ok());
    static_cast<float*>(call.tensors[0].data)[5] += fault;
  }
};

TEST(check, reports_the_largest_error_and_where_it_is) {
  std::vector<float> values{1, 2, 3, 4, 5, 6};
  const auto x = view(values, {2, 3});
  EXPECT_EQ(check<outer_sum>(faulty_runner{0}, "x"_a = x, "y"_a = x).text(), "no difference");
  const check_report report = check<outer_sum>(faulty_runner{0.5}, "x"_a = x, "y"_a = x, "count"_a = 2);
  EXPECT_EQ(report.largest_error, 0.5);
  EXPECT_EQ(report.text(), "largest error 0.5 at y(1, 2): 13.5, expected 13");
  EXPECT_EQ(check<outer_sum>(faulty_runner{NAN}, "x"_a = x, "y"_a = x).largest_error, INFINITY);
}

}  // namespace
}  // namespace lamina

// What `explain` says of a call: its forms and methods, and advice only where something is slow.
#include <cstdint>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

#include "support/spellings.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using std::int64_t;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr lm::index<"b"> b;
constexpr lm::index<"i"> i;
constexpr lm::index<"o"> o;
constexpr lm::tensor<"x", float, 2> x;
constexpr lm::tensor<"weights", float, 2> w;
constexpr lm::tensor<"y", float, 2> y;

constexpr auto softmax = lm::layers::softmax<float, 2>;
constexpr auto dense = lm::layers::dense<float, lm::identity, {.bias = false}>;
constexpr auto scrambled = lm::layer("scrambled", y(b, i) = x(b, i * 7 % 64));
constexpr auto shifted = lm::layer("shifted", y(b, i) = lm::padded(x, 0)(b, i + lm::scalar<"shift", int>{}));
constexpr auto spread = lm::layer("spread", y(b, i) = lm::padded(x, 0)(b / 2 - 1, i));
constexpr auto squashed = lm::layer("squashed", y(b, o) = dot(i, x(b, i), tanh(w(o, i))));
constexpr auto grouped = lm::layer("grouped", y(b, i) = x(b, i) - maximum(o, w(i / 16, o)));

constexpr auto inverted =
    lm::layer("inverted", lm::tensor<"y", std::uint8_t, 1>{}(i) =
                              lm::saturate<std::uint8_t>(255 - lm::tensor<"x", std::uint8_t, 1>{}(i)));

class explain : public testing::Test {
 protected:
  auto in(int64_t rows, int64_t width) const { return lm::view(inputs_.data(), {rows, width}); }
  auto out(int64_t rows, int64_t width) { return lm::view(outputs_.data(), {rows, width}); }
  void TearDown() override { EXPECT_THAT(outputs_, Each(7)); }

 private:
  std::vector<float> inputs_ = std::vector<float>(1 << 16, 1);
  std::vector<float> outputs_ = std::vector<float>(1 << 16, 7);
};

TEST_F(explain, has_no_advice_for_a_contiguous_softmax) {
  const lm::call_explanation call = lm::kokkos::explain<softmax>("x"_a = in(8, 1000), "y"_a = out(8, 1000));
  EXPECT_THAT(call.forms, ElementsAre(lm::pattern::row));
  EXPECT_THAT(call.text, HasSubstr("lanes along rows"));
  EXPECT_THAT(call.advice, IsEmpty());
  EXPECT_EQ(call.scratch_bytes, 0);
  const auto short_rows = lm::kokkos::explain<softmax>(Kokkos::DefaultHostExecutionSpace(),
                                                       "x"_a = in(900, 10), "y"_a = out(900, 10));
  EXPECT_THAT(short_rows.text, HasSubstr("lanes across rows, which are transposed"));
  EXPECT_THAT(short_rows.advice, IsEmpty());
  EXPECT_THAT(lm::kokkos::explain<softmax>("x"_a = in(0, 9), "y"_a = out(0, 9)).text,
              HasSubstr("nothing to do"));
}

// The input has as many indices as the weights, and its memory runs the other way.
TEST_F(explain, follows_the_largest_tensor_when_a_batch_has_one_row) {
  const std::vector<std::uint8_t> codes(std::size_t{256} * 512);
  const lm::call_explanation call = lm::kokkos::explain<lm::spellings::int4_batch>(
      "x"_a = in(1, 512), "codes"_a = lm::view(codes, {256, 512}), "w"_a = in(16, 512), "y"_a = out(1, 512));
  EXPECT_THAT(call.text, HasSubstr("lanes across rows"));
  EXPECT_THAT(call.advice, IsEmpty());
}

TEST_F(explain, names_a_table_only_where_it_is_worth_filling) {
  std::vector<std::uint8_t> codes(4000);
  const auto text_for = [&](int64_t count) {
    const auto some = lm::view(codes.data(), {count});
    return lm::kokkos::explain<inverted>("x"_a = some, "y"_a = some).text;
  };
  EXPECT_THAT(text_for(4000), HasSubstr("    a table of 256 entries"));
  EXPECT_THAT(text_for(100), HasSubstr("lanes along lines"));
}

TEST_F(explain, makes_the_checks_of_run) {
  EXPECT_THROW(static_cast<void>(lm::kokkos::explain<softmax>("x"_a = in(2, 3), "y"_a = out(3, 2))),
               lm::error);
}

TEST_F(explain, names_strided_gathered_and_tested_accesses) {
  const auto every_other = lm::view(in(1, 1).data(), {8, 100}, {200, 2});
  EXPECT_THAT(lm::kokkos::explain<softmax>("x"_a = every_other, "y"_a = out(8, 100)).advice,
              ElementsAre(HasSubstr("moves 2 elements")));
  EXPECT_THAT(lm::kokkos::explain<scrambled>("x"_a = in(8, 64), "y"_a = out(8, 64)).advice,
              ElementsAre(HasSubstr("fetched one by one")));
  const auto views = lm::bundle("x"_a = in(8, 64), "y"_a = out(8, 64));
  EXPECT_THAT(lm::kokkos::explain<spread>(views).advice, ElementsAre(HasSubstr("every element is tested")));
  EXPECT_THAT(lm::kokkos::explain<shifted>(views, "shift"_a = 1).forms, ElementsAre(lm::pattern::window));
  EXPECT_THAT(lm::kokkos::explain<shifted>(views, "shift"_a = 0).forms, ElementsAre(lm::pattern::map));
}

TEST_F(explain, names_the_method_of_a_product_and_what_it_does_on_every_call) {
  const auto packed = lm::kokkos::pack<dense>("weights"_a = in(120, 400));
  const auto with = [&](int64_t rows, const auto& weights) {
    return lm::kokkos::explain<dense>("x"_a = in(rows, 400), "weights"_a = weights, "y"_a = out(rows, 120));
  };
  EXPECT_THAT(with(64, packed).text, HasSubstr("tiles, on packed panels"));
  EXPECT_THAT(with(1, packed).text, HasSubstr("one row"));
  EXPECT_THAT(with(1, in(120, 400)).text, HasSubstr("dots"));
  for (const auto& fast : {with(64, packed), with(1, packed), with(1, in(120, 400))})
    EXPECT_THAT(fast.advice, IsEmpty());
  EXPECT_THAT(with(64, in(120, 400)).advice, ElementsAre(HasSubstr("lm::kokkos::pack can lay it out once")));
  EXPECT_GT(with(64, in(120, 400)).scratch_bytes, 0);
  EXPECT_THAT(
      lm::kokkos::explain<squashed>("x"_a = in(1, 64), "weights"_a = in(64, 64), "y"_a = out(1, 64)).advice,
      ElementsAre(HasSubstr("is evaluated a block at a time")));
}

TEST_F(explain, gives_pairs_tiles_that_need_no_scratch) {
  static constexpr auto distances = lm::layer("distances", y(b, o) = sum(i, abs(x(b, i) - w(o, i))));
  const auto with = [&](int64_t rows, const auto& weights) {
    return lm::kokkos::explain<distances>(Kokkos::DefaultHostExecutionSpace(), "x"_a = in(rows, 128),
                                          "weights"_a = weights, "y"_a = out(rows, 500));
  };
  for (const auto& many :
       {with(100, in(500, 128)), with(100, lm::kokkos::pack<distances>("weights"_a = in(500, 128)))}) {
    EXPECT_THAT(many.forms, ElementsAre(lm::pattern::contraction));
    EXPECT_THAT(many.text, HasSubstr("tiles of pairs"));
    EXPECT_EQ(many.scratch_bytes, 0);
  }
  EXPECT_THAT(with(1, in(500, 128)).forms, ElementsAre(lm::pattern::row));
}

TEST_F(explain, names_the_methods_for_small_products_and_few_rows) {
  static constexpr auto batched = [] {
    lm::index<"n"> n;
    const lm::expr total = dot(i, lm::tensor<"x", float, 3>{}(n, b, i), lm::tensor<"w", float, 3>{}(n, i, o));
    return lm::layer("batched", lm::tensor<"y", float, 3>{}(n, b, o) = total);
  }();
  const auto with = [&](int64_t count, int64_t rows, int64_t size) {
    const auto call = lm::kokkos::explain<batched>("x"_a = lm::view(in(1, 1).data(), {count, rows, size}),
                                                   "w"_a = lm::view(in(1, 1).data(), {count, size, size}),
                                                   "y"_a = lm::view(out(1, 1).data(), {count, rows, size}));
    EXPECT_EQ(call.scratch_bytes, 0);
    return call.text;
  };
  for (const int size : {2, 8, 32}) EXPECT_THAT(with(60, size, size), HasSubstr("small products"));
  EXPECT_THAT(with(1, 4, 250), HasSubstr("the matrix read in its own order"));
  const auto interleaved = [](auto* data) { return lm::view(data, {100, 8, 8}, {1, 800, 100}); };
  const auto factor = interleaved(in(1, 1).data());
  EXPECT_THAT(
      lm::kokkos::explain<batched>("x"_a = factor, "w"_a = factor, "y"_a = interleaved(out(1, 1).data()))
          .forms,
      ElementsAre(lm::pattern::map));
}

TEST_F(explain, says_when_packing_pins_the_form) {
  const auto views = lm::bundle("x"_a = in(1000, 3), "y"_a = out(1000, 3));
  EXPECT_THAT(lm::kokkos::explain<dense>(views, "weights"_a = in(3, 3)).forms, ElementsAre(lm::pattern::map));
  const auto pinned =
      lm::kokkos::explain<dense>(views, "weights"_a = lm::kokkos::pack<dense>("weights"_a = in(3, 3)));
  EXPECT_THAT(pinned.forms, ElementsAre(lm::pattern::contraction));
  EXPECT_THAT(pinned.advice, ElementsAre(HasSubstr("A packed factor")));
}

TEST_F(explain, says_why_the_canonical_form_is_not_taken) {
  const auto with = [&](int64_t width) {
    return lm::kokkos::explain<grouped>("x"_a = in(4, width), "weights"_a = in(4, 100), "y"_a = out(4, width))
        .advice;
  };
  EXPECT_THAT(with(64), IsEmpty());
  EXPECT_THAT(with(60), Contains(HasSubstr("runs as it was written, because")));
}

}  // namespace

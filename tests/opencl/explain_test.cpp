// What `explain` says of a call. All but the last test describe an H100, and need no device.

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "harness.hpp"
#include "product_layers.hpp"
#include "support/spellings.hpp"

namespace lamina::testing {
namespace {

using namespace literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr auto plain_dense = layers::dense<float, identity, {.bias = false}>;
constexpr auto dense_of_halves = layers::dense<half, identity, {.bias = false}>;

template <const auto& Layer>
call_explanation explained(const std::vector<argument>& given,
                           const opencl::device& target = opencl::devices::h100()) {
  return opencl::detail::explain_call(programs<Layer>(), target, arguments_for(Layer.code, given), {})
      .value();
}

// Of dense row-major tensors.
template <const auto& Layer>
call_explanation explained_at(const std::vector<opencl::setting>& sizes,
                              const opencl::device& target = opencl::devices::h100(),
                              const opencl::tuning& tuned = {}) {
  return explain_example(programs<Layer>(), target, sizes, tuned);
}

constexpr auto standardised = [] {
  index<"b"> b;
  index<"f"> f;
  const expr centred = tensor<"x", float, 2>{}(b, f) - mean(f, tensor<"x", float, 2>{}(b, f));
  return centred * rsqrt(mean(f, centred * centred));
}();
constexpr auto norm_of_rows =
    layer("norm_of_rows", tensor<"y", float, 2>{}(index<"b">{}, index<"f">{}) = standardised);
constexpr auto norm_and_columns =
    layer("norm_and_columns", tensor<"y", float, 2>{}(index<"b">{}, index<"f">{}) = standardised,
          tensor<"total", float, 1>{}(index<"f">{}) = sum(index<"b">{}, standardised));

TEST(explain, counts_one_kernel_for_a_mean_and_its_variance) {
  EXPECT_EQ(explained_at<norm_of_rows>({{"b", 4}, {"f", 1 << 22}}).kernels, 2);
}

TEST(explain, counts_only_partial_results_as_the_scratch_of_columns) {
  const call_explanation told = explained_at<norm_and_columns>({{"b", 32768}, {"f", 1024}});
  EXPECT_EQ(told.kernels, 2);
  EXPECT_THAT(told.text, HasSubstr("teams of 64, held in registers"));
  EXPECT_EQ(told.scratch_bytes, opencl::devices::h100().compute_units * 16U * 1024 * sizeof(float));
  EXPECT_THAT(told.advice, IsEmpty());
}

TEST(explain, has_no_advice_for_stock_layers_on_dense_tensors) {
  static constexpr auto pooling = layers::max_pool2d<float>;
  static constexpr auto convolution = layers::conv2d<half>;
  for (const opencl::device& target : {opencl::devices::h100(), opencl::devices::mali(), {.is_cpu = true}}) {
    for (const int length : {3, 10, 1000, 1001, 100000}) {
      EXPECT_THAT(explained_at<softmax>({{"c.0", length}}, target).advice, IsEmpty());
      for (const int rows : {1, 512})
        EXPECT_THAT(explained_at<plain_dense>({{"b", rows}, {"i", length}}, target).advice, IsEmpty());
    }
    EXPECT_THAT(explained_at<dense_of_halves>({}, target).advice, IsEmpty());
    EXPECT_THAT(explained_at<convolution>({{"ky", 3}, {"kx", 3}, {"stride_x", 2}}, target).advice, IsEmpty());
    EXPECT_THAT(explained_at<pooling>({{"window_x", 2}, {"stride_x", 2}}, target).advice, IsEmpty());
  }
}

TEST(explain, gives_each_size_of_product_its_form) {
  const auto form_at = [](int rows, int columns, int depth) {
    const call_explanation found =
        explained_at<many_products>({{"n", 200000}, {"r", rows}, {"c", columns}, {"k", depth}});
    EXPECT_EQ(found.kernels, 1);
    EXPECT_EQ(found.scratch_bytes, 0U);
    EXPECT_THAT(found.advice, IsEmpty());
    return found.forms.at(0);
  };
  EXPECT_EQ(form_at(3, 1, 3), pattern::map);
  EXPECT_EQ(form_at(1, 1, 512), pattern::row);
  EXPECT_EQ(form_at(64, 64, 64), pattern::contraction);
}

TEST(explain, gives_small_products_and_pairs_their_tiles) {
  for (const int size : {2, 3, 8, 24}) {
    const call_explanation small =
        explained_at<many_products>({{"n", 200000}, {"r", size}, {"c", size}, {"k", size}});
    EXPECT_THAT(small.text, HasSubstr("batched, "));
    EXPECT_EQ(small.scratch_bytes, 0U);
  }
  static constexpr auto distances = [] {
    index<"b"> b;
    index<"o"> o;
    index<"k"> k;
    const expr difference = tensor<"x", float, 2>{}(b, k) - tensor<"w", float, 2>{}(o, k);
    return layer("distances", tensor<"y", float, 2>{}(b, o) = sqrt(sum(k, difference * difference)));
  }();
  const call_explanation many = explained_at<distances>({{"b", 400}, {"o", 400}, {"k", 16000}});
  EXPECT_THAT(many.text, HasSubstr("tiled, "));
  EXPECT_EQ(many.kernels, 1);
  EXPECT_EQ(many.scratch_bytes, 0U);
  EXPECT_THAT(many.advice, IsEmpty());
  EXPECT_THAT(explained_at<distances>({{"b", 1}, {"o", 400000}, {"k", 64}}).forms, ElementsAre(pattern::row));
}

TEST(explain, takes_neighbouring_columns_of_a_matrix_that_follows_them) {
  const array by_depth = blank<half>({1024, 512}, layout::transposed);
  EXPECT_THAT(explained<dense_of_halves>(
                  {{"x", blank<half>({1, 512})}, {"weights", by_depth}, {"y", blank<half>({1, 1024})}})
                  .text,
              HasSubstr("1 x 8 neighbouring outputs"));
}

// What a call runs, without the names of its indices.
std::string method_of(const call_explanation& call) {
  EXPECT_EQ(call.forms.size(), 1U);
  const std::size_t start = call.text.find("\n    ");
  return call.text.substr(start, call.text.find('\n', start + 1) - start);
}

TEST(explain, gives_two_spellings_one_method) {
  using namespace spellings;
  const auto scores = [](int queries) {
    return std::pair(explained_at<head_pairs>({{"g", 8}, {"r", 3}, {"i", queries}, {"j", 512}, {"k", 64}}),
                     explained_at<head_quotient>({{"o", 24}, {"i", queries}, {"j", 512}, {"k", 64}}));
  };
  const auto groups = [](int side) {
    const auto with = [&](std::vector<opencl::setting> sizes) {
      sizes.insert(sizes.end(), {{"n", 8}, {"c", 16}, {"i", side}, {"j", side}, {"ky", 3}, {"kx", 3}});
      return sizes;
    };
    return std::pair(explained_at<group_index>(with({{"g", 4}, {"r", 16}})),
                     explained_at<group_quotient>(with({{"o", 64}})));
  };
  const std::vector<opencl::setting> small{{"n", 200000}, {"i", 3}, {"k", 3}};
  const std::vector<opencl::setting> cloud{{"i", 4000}, {"j", 4000}, {"k", 3}};
  for (const auto& [first, second] : {
           scores(1),
           scores(128),
           groups(8),
           groups(56),
           {explained_at<int4_vector>({{"k", 2048}, {"o", 4096}}),
            explained_at<int4_batch>({{"n", 1}, {"k", 2048}, {"o", 4096}})},
           {explained_at<small_plus_zero>(small), explained_at<small_products>(small)},
           {explained_at<pairs_divided>(cloud), explained_at<pairs_weighted>(cloud)},
           {explained_at<scaled_outside>({}), explained_at<scaled_inside>({})},
       }) {
    EXPECT_EQ(method_of(first), method_of(second)) << first.text << second.text;
    EXPECT_EQ(first.scratch_bytes, second.scratch_bytes) << second.text;
  }
}

TEST(explain, names_the_method) {
  const std::vector<opencl::setting> large{{"b", 4096}, {"i", 4096}, {"o", 4096}};
  opencl::device ampere = opencl::devices::h100();
  ampere.nvidia_architecture = 80;
  EXPECT_THAT(explained_at<dense_of_halves>(large).text, HasSubstr("pipelined wgmma, 128 x 256"));
  EXPECT_THAT(explained_at<dense_of_halves>(large, ampere).text, HasSubstr("mma.sync, 128 x 128"));
  EXPECT_THAT(explained_at<plain_dense>(large).text, HasSubstr("tiled, 128 x 128"));
  EXPECT_THAT(explained_at<plain_dense>({{"b", 1}}).text,
              AllOf(HasSubstr("direct"), HasSubstr("teams of 32")));
  EXPECT_THAT(explained_at<softmax>({}).text, HasSubstr("teams of 256, held in registers"));
  static constexpr auto of_bytes = layers::quantized_activation<std::int8_t, 2, logistic>;
  EXPECT_THAT(explained_at<of_bytes>({}).text, HasSubstr("vectors of 16, through a table"));
}

TEST(explain, says_why_the_canonical_form_is_not_taken) {
  const call_explanation whole = explained_at<grouped>({{"o", 64}, {"c", 16}});
  EXPECT_THAT(whole.text, HasSubstr("batch o.block (4)"));
  EXPECT_THAT(whole.advice, IsEmpty());
  EXPECT_THAT(explained_at<grouped>({{"o", 65}, {"c", 16}}).advice,
              ElementsAre(HasSubstr("ends within one"), HasSubstr("works out a subscript for each c")));
  EXPECT_EQ(explained_at<divided_product>({}).pattern, pattern::contraction);
}

// The key is the one that release 20bac50 gives these sizes.
TEST(explain, shows_that_a_stored_winner_keeps_a_small_product_a_contraction) {
  const std::vector<opencl::setting> sizes{{"n", 1000}, {"r", 3}, {"c", 1}, {"k", 3}};
  const auto with_group_size = [&](const std::string& size) {
    const opencl::tuning tuned("lamina-tuning 1 1 7445053818510068084 0 1 2 1 " + size + " 1 end");
    return explained_at<many_products>(sizes, opencl::devices::h100(), tuned);
  };
  EXPECT_THAT(with_group_size("128").text, HasSubstr("direct, 1 x 2"));
  EXPECT_EQ(with_group_size("127").pattern, pattern::map);
}

TEST(explain, names_an_access_that_does_not_coalesce) {
  const shape square{64, 64};
  static constexpr auto copy = [] {
    index<"b"> b;
    index<"f"> f;
    return layer("copy", tensor<"y", half, 2>{}(b, f) = tensor<"x", half, 2>{}(b, f));
  }();
  const auto advice_on = [&](const array& x) {
    return explained<copy>({{"x", x}, {"y", blank<half>(square, layout::aligned)}}).advice;
  };
  EXPECT_THAT(advice_on(blank<half>(square, layout::aligned)), IsEmpty());
  EXPECT_THAT(advice_on(blank<half>(square, layout::transposed)),
              ElementsAre(HasSubstr("x(b, f) moves 64 elements for each f")));
  EXPECT_THAT(advice_on(blank<half>({64, 65}, layout::aligned).viewed(square, {65, 1})),
              ElementsAre(HasSubstr("rows of x(b, f) do not start on multiples of 16 bytes")));
  EXPECT_THAT(explained<softmax>({{"x", blank(square, layout::strided)}, {"y", blank(square)}}).advice,
              ElementsAre(HasSubstr("moves 2 elements")));
  EXPECT_THAT(
      explained<softmax>({{"x", blank(square, layout::transposed)}, {"y", blank(square, layout::transposed)}})
          .advice,
      IsEmpty());
}

TEST(explain, names_a_subscript_that_each_work_item_works_out) {
  static constexpr auto gather = [] {
    index<"b"> b;
    index<"f"> f;
    tensor<"ids", std::int32_t, 1> ids;
    tensor<"x", float, 2> x;
    return layer("gather", tensor<"y", float, 2>{}(b, f) = x(ids(b), f) + x(b, ids(f)) + x(b, f / 2));
  }();
  EXPECT_THAT(explained_at<gather>({}).advice,
              ElementsAre(HasSubstr("x(b, ids(f)) works out a subscript for each f")));
}

TEST(explain, says_what_slows_a_product) {
  EXPECT_THAT(explained_at<dense_of_halves>({{"b", 1}, {"i", 1001}}).advice,
              ElementsAre(AllOf(HasSubstr("rows of weights"), HasSubstr("pack"))));
  const auto advice_on_transposed = [](std::int64_t outputs) {
    return explained<dense_of_halves>({{"x", blank<half>({256, 256})},
                                       {"weights", blank<half>({outputs, 256}, layout::transposed)},
                                       {"y", blank<half>({256, outputs})}})
        .advice;
  };
  EXPECT_THAT(advice_on_transposed(255), ElementsAre(HasSubstr("moves 255 elements for each i")));
  EXPECT_THAT(advice_on_transposed(256), ElementsAre());

  static constexpr auto widened = [] {
    index<"b"> b;
    index<"o"> o;
    index<"i"> i;
    tensor<"x", half, 2> x;
    tensor<"w", half, 2> w;
    return layer("widened", tensor<"y", half, 2>{}(b, o) = sum(i, tanh(x(b, i)) * w(o, i)));
  }();
  EXPECT_THAT(explained_at<widened>({}).advice, ElementsAre(HasSubstr("off the matrix units")));
  EXPECT_THAT(explained_at<widened>({}, opencl::devices::mali()).advice, IsEmpty());

  const call_explanation serial = explained_at<plain_dense>({{"i", 1000000}}, {.max_buffer_bytes = 4096});
  EXPECT_THAT(serial.forms, ElementsAre(pattern::map));
  EXPECT_THAT(serial.advice, ElementsAre(HasSubstr("serial loop for each output")));
}

TEST(explain, counts_the_kernels_that_a_call_launches_and_builds_none) {
  opencl::device cpu_like = gpu_like();
  cpu_like.is_cpu = true;
  const cl::Buffer buffer = upload(std::vector<float>(long_row, 1));
  for (const auto& [target, rows] :
       {std::pair(gpu_like(), 1), {gpu_like(), 0}, {cpu_like, 64}, {cpu_like, 65}}) {
    const opencl::kernel<softmax> layer(opencl_queue(), {.target = target});
    const auto x = opencl::view<float>(buffer, {rows, rows == 1 ? long_row : 10});
    const call_explanation found = layer.explain("x"_a = x, "y"_a = x);
    EXPECT_EQ(layer.counts().builds + layer.counts().launches + layer.counts().allocations, 0);
    layer("x"_a = x, "y"_a = x).wait();
    EXPECT_EQ(found.kernels, layer.counts().launches) << rows;
    EXPECT_EQ(found.scratch_bytes > 0, layer.counts().allocations > 0) << rows;
    EXPECT_THAT(
        [&] {
          static_cast<void>(layer.explain("x"_a = opencl::view<float>(buffer, {2, long_row}), "y"_a = x));
        },
        throws("its buffer holds"));
  }
}

}  // namespace
}  // namespace lamina::testing

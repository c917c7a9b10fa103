// Which plan and which form a call runs, and that each gives the interpreter's results.

#include <gmock/gmock.h>

#include <algorithm>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <string>
#include <vector>

#include "harness.hpp"
#include "product_layers.hpp"

namespace {
thread_local std::int64_t allocations_of_thread = 0;
}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations_of_thread;
  if (void* memory = std::malloc(std::max<std::size_t>(size, 1))) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace lamina::testing {
namespace {

using namespace literals;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

std::vector<argument> grouped_call(std::int64_t outputs) {
  return {{"x", random({5, 48})}, {"w", random({outputs, 16})}, {"y", random({5, outputs})}};
}

std::vector<argument> products_call(std::int64_t count, std::int64_t rows, std::int64_t columns,
                                    std::int64_t depth) {
  return {{"x", random({count, rows, depth})},
          {"w", random({count, columns, depth})},
          {"y", random({count, rows, columns})}};
}

TEST(plans, alternate_within_one_launcher) {
  for (const opencl::device& target : {opencl_target(), gpu_like()}) {
    checked_layer checked(programs<grouped>(), target);
    EXPECT_LT(checked.largest_error(grouped_call(48)), 1e-5);
    EXPECT_THAT(checked.only_source(), HasSubstr("o_block"));
    for (const int outputs : {40, 32, 40}) EXPECT_LT(checked.largest_error(grouped_call(outputs)), 1e-5);
  }
}

TEST(forms, of_one_stage_all_add_once) {
  for (const opencl::device& target : {opencl_target(), gpu_like()}) {
    const auto source_of = [&](const std::vector<argument>& given) {
      checked_layer checked(programs<many_products>(), target);
      EXPECT_LT(checked.largest_error(given), 1e-4);
      return checked.only_source();
    };
    EXPECT_THAT(source_of(products_call(101, 3, 1, 3)), HasSubstr("A work-item for each point"));
    EXPECT_THAT(source_of(products_call(101, 1, 1, 100)), HasSubstr(" a row"));
    EXPECT_THAT(source_of(products_call(2, 33, 10, 11)), HasSubstr(" sums "));
  }
}

TEST(forms, of_a_folded_product_follow_its_sizes) {
  static constexpr auto scaled_groups = [] {
    index<"b"> b;
    index<"o"> o;
    index<"g"> g;
    index<"i"> i;
    tensor<"x", std::int8_t, 3> x;
    tensor<"w", std::int8_t, 3> w;
    tensor<"y", std::int32_t, 2> y;
    return layer("scaled_groups", y(b, o) += sum(g, g * sum(i, x(b, g, i) * w(o, g, i))));
  }();
  for (const opencl::device& target : {opencl_target(), gpu_like()}) {
    const auto form_at = [&](std::int64_t rows, std::int64_t columns, std::int64_t groups) {
      const std::vector<argument> given{{"x", random<std::int8_t>({rows, groups, 8})},
                                        {"w", random<std::int8_t>({columns, groups, 8})},
                                        {"y", random<std::int32_t>({rows, columns})}};
      EXPECT_EQ(checked_layer(programs<scaled_groups>(), target).largest_error(given), 0);
      return opencl::detail::explain_call(programs<scaled_groups>(), target,
                                          arguments_for(scaled_groups.code, given), {})
          .value()
          .forms.at(0);
    };
    EXPECT_EQ(form_at(1, 1, 37), pattern::row);
    EXPECT_EQ(form_at(2, 3, 2), pattern::map);
    EXPECT_EQ(form_at(2, 3, 37), pattern::contraction);
  }
}

TEST(forms, under_a_cap_on_loops_leave_a_long_sum_to_the_contraction) {
  opencl::device target = gpu_like();
  target.max_loop_turns = 65535;
  const auto source_for = [&](int depth) {
    return opencl::source<many_products>(target, {{"n", 9}, {"r", 1}, {"c", 1}, {"k", depth}});
  };
  EXPECT_THAT(source_for(100), HasSubstr(" a row"));
  EXPECT_THAT(source_for(100000), HasSubstr(" sums "));
}

TEST(plans, report_a_wrong_call_as_the_layer_was_written) {
  checked_layer checked(programs<grouped>(), gpu_like());
  EXPECT_THAT([&] { checked.run(grouped_call(64)); },
              throws("x on axis 1 runs from 0 to 63, but that axis has 48"));
}

TEST(plans, leave_an_exported_scalar_free_to_change) {
  static constexpr auto stepped = [] {
    index<"b"> b;
    index<"o"> o;
    index<"i"> i;
    tensor<"x", float, 2> x;
    tensor<"w", float, 2> w;
    tensor<"y", float, 2> y;
    const auto step = o / scalar<"width", std::int32_t>{16};
    return layer("stepped", y(b, o) = sum(i, exp(x(b, i) + step) * w(o, i)));
  }();
  EXPECT_THAT(opencl::source<stepped>(), HasSubstr("o_block"));
  EXPECT_THAT(opencl::export_layer<stepped>({}, {}).source, Not(HasSubstr("o_block")));
}

// Every input is 1, and so is every output at first.
class on_ones : public ::testing::Test {
 protected:
  [[nodiscard]] auto grouped_arguments(std::int64_t outputs) const {
    return bundle("x"_a = opencl::view<float>(ones, {3, 48}),
                  "w"_a = opencl::view<float>(ones, {outputs, 16}),
                  "y"_a = opencl::view<float>(y, {3, outputs}));
  }

  cl::Buffer ones = upload(std::vector<float>(768, 1));
  cl::Buffer y = upload(std::vector<float>(144, 1));
  // Groups of one keep the kernels that `tune` tries few.
  opencl::options small{.target = gpu_like(1)};
};

TEST_F(on_ones, a_warm_call_allocates_nothing_in_either_plan) {
  const opencl::kernel<grouped> run(opencl_queue(), small);
  for (const int outputs : {48, 40}) run.prepare(grouped_arguments(outputs));
  const std::int64_t before = allocations_of_thread;
  // `prepare` is a launch without the driver's own queueing, which may allocate.
  for (const int outputs : {48, 40, 32}) run.prepare(grouped_arguments(outputs));
  EXPECT_EQ(allocations_of_thread, before);
  EXPECT_EQ(run.counts().builds, 2);
}

TEST_F(on_ones, tuning_keeps_the_canonical_form_and_what_the_output_holds) {
  small.tuned = opencl::kernel<grouped>(opencl_queue(), small).tune(grouped_arguments(48));
  EXPECT_THAT(download(y), Each(1));
  EXPECT_FALSE(small.tuned.empty());
  const opencl::kernel<grouped> tuned(opencl_queue(), small);
  tuned(grouped_arguments(48));
  EXPECT_THAT(download(y), Each(17));
  EXPECT_THAT(tuned.sources(), ::testing::ElementsAre(HasSubstr("o_block")));
}

TEST_F(on_ones, tuning_times_a_map_before_any_tile) {
  const auto given =
      bundle("x"_a = opencl::view<float>(ones, {48, 3, 3}), "w"_a = opencl::view<float>(ones, {48, 1, 3}),
             "y"_a = opencl::view<float>(y, {48, 3, 1}));
  const opencl::kernel<many_products> run(opencl_queue(), small);
  small.tuned = run.tune(given);
  EXPECT_THAT(run.sources().at(0), HasSubstr("A work-item for each point"));
  // Either may be the faster. Only a tile that wins leads to a search among the others.
  if (small.tuned.empty()) {
    EXPECT_EQ(run.counts().builds, 2);
  }
  const opencl::kernel<many_products> tuned(opencl_queue(), small);
  EXPECT_EQ(tuned.explain(given).pattern, small.tuned.empty() ? pattern::map : pattern::contraction);
  tuned(given);
  EXPECT_THAT(download(y), Each(4));
}

TEST_F(on_ones, an_output_that_is_added_to_must_be_readable) {
  y = cl::Buffer(opencl_context(), CL_MEM_WRITE_ONLY, 144 * sizeof(float));
  const opencl::kernel<grouped> run(opencl_queue(), small);
  EXPECT_THAT([&] { run(grouped_arguments(48)); }, throws("y is write-only, but is read"));
}

TEST_F(on_ones, weights_of_a_product_that_only_the_canonical_form_has_can_be_packed) {
  const opencl::kernel<divided_product> run(opencl_queue(), small);
  const auto weights = run.pack("w"_a = opencl::view<float>(ones, {48, 10}, {1, 48}));
  EXPECT_EQ(weights.view().stride(1), 1);
  run("x"_a = opencl::view<float>(ones, {3, 10}), "w"_a = weights, "y"_a = opencl::view<float>(y, {3, 48}));
  EXPECT_THAT(download(y), Each(5));
}

TEST_F(on_ones, the_host_rounds_to_nearest_whatever_the_callers_mode) {
  static constexpr auto negligible = [] {
    index<"i"> i;
    const scalar<"step", float> step;
    return layer("negligible", tensor<"y", float, 1>{}(i) = 7,
                 require(step + 1 == 1, "the step is too large"));
  }();
  const opencl::kernel<negligible> run(opencl_queue(), small);
  const auto given = bundle("y"_a = opencl::view<float>(y, {144}), "step"_a = 1e-30F);
  std::fesetround(FE_UPWARD);
  EXPECT_NO_THROW(run.prepare(given));
  EXPECT_NO_THROW(static_cast<void>(run.explain(given)));
  EXPECT_NO_THROW(run(given));
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(download(y), Each(7));
}

}  // namespace
}  // namespace lamina::testing

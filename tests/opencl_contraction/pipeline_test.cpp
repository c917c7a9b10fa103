// The pipelined form. Its plans are checked on any machine, and its results on Hopper.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include <lamina/layers.hpp>

#include "pipeline_layers.hpp"
#include "trial.hpp"

namespace lamina::testing {
namespace {

struct pipeline_case {
  contraction_case given;
  // For each factor: `k` if it is copied where it lies, `t` if it is turned too, `f` or `p` for a prepared
  // factor or tensor. The output's rows come first.
  std::string copies;
};

// There are several tiles each way, and no extent is a multiple of one.
std::vector<pipeline_case> pipeline_cases() {
  using enum spacing;
  const auto product = [](spacing x, spacing w, spacing y, std::int64_t columns,
                          std::vector<tensor_shape> others) {
    constexpr std::int64_t rows = 261, depth = 147;
    for (tensor_shape& each : others) {
      if (each.name == "bias") each.extents = {columns};
      if (each.name == "gate") each.extents = {columns, depth};
      if (each.name == "opening") each.extents = {rows, columns};
    }
    others.insert(others.end(),
                  {{"x", {rows, depth}, x}, {"w", {columns, depth}, w}, {"y", {rows, columns}, y}});
    return others;
  };
  const tensor_shape bias{"bias", {}};
  return {
      {case_of<dense<half>>("plain", product(aligned, aligned, aligned, 264, {bias})), "kk"},
      {case_of<dense<half>>("left_turned", product(transposed, aligned, aligned, 76, {bias})), "tk"},
      {case_of<dense<bfloat16>>("both_turned", product(transposed, transposed, transposed, 267, {bias})),
       "tt"},
      {case_of<dense<half>>("unaligned", product(skewed, reversed, skewed, 70, {bias})), "ff"},
      {case_of<bytes>("bytes", product(aligned, transposed, aligned, 266, {})), "kf"},
      {case_of<gated>("gated",
                      product(aligned, aligned, aligned, 136, {{"gate", {}}, {"opening", {}, skewed}})),
       "fkk"},
      {case_of<adding>("adding", product(aligned, transposed, aligned, 72, {})), "kt"},
      {case_of<three_projections>("three_projections", {{"x", {131, 139}},
                                                        {"first", {72, 139}, transposed},
                                                        {"second", {72, 139}},
                                                        {"third", {72, 139}},
                                                        {"y", {131, 72}}}),
       "ktkk"},
      {case_of<routed>(
           "routed",
           {{"x", {200, 77}}, {"token", {5, 133}}, {"w", {4, 68, 77}}, {"expert", {5}}, {"y", {5, 133, 68}}}),
       "fk"},
      {case_of<convolution_last<1, 1>>("convolution",
                                       {{"x", {3, 9, 12, 70}}, {"w", {40, 3, 2, 70}}, {"y", {3, 9, 12, 40}}}),
       "kk"},
      {case_of<convolution_last<2, 3>>("strided_convolution",
                                       {{"x", {5, 13, 19, 40}}, {"w", {24, 2, 3, 40}}, {"y", {5, 7, 9, 24}}}),
       "kk"},
      {case_of<convolution_first>(
           "channels_first", {{"x", {3, 75, 92}}, {"w", {37, 75, 4}}, {"bias", {37}}, {"y", {3, 37, 92}}}),
       "fp"},
      {case_of<volume_convolution>(
           "volume", {{"x", {2, 5, 6, 7, 48}}, {"w", {24, 3, 2, 2, 48}}, {"y", {2, 5, 6, 7, 24}}}),
       "kk"},
      {case_of<window_gradient>("window_gradient",
                                {{"x", {67, 70, 72}}, {"dy", {67, 70, 41}}, {"y", {41, 3, 72}}}),
       "tt"},
      {case_of<appended>("appended", {{"x", {131, 139}}, {"w", {72, 139}}, {"y", {270, 88}}}), "kk"},
  };
}

// Calls `use` with the stage of a case on a device.
template <class Use>
auto with_stage(const contraction_case& each, const opencl::device& target, Use use) {
  const host_call memory(*each.written, each.shapes);
  const opencl::tuning untuned;
  scheduled_call chosen(*each.planned);
  chosen.choose(memory.arguments(), target, untuned).raise_if_failed();
  const stage_call call = chosen.call_of(chosen.planned().stages[0], memory.arguments(), target, untuned);
  const contraction_problem problem(call);
  return use(pipeline_rules(call, problem));
}

// Empty if the form cannot take the case.
std::string copies_of(const contraction_case& each, const opencl::device& target = opencl::devices::h100()) {
  return with_stage(each, target, [](const pipeline_rules& rules) {
    std::string letters;
    if (rules.candidates().empty()) return letters;
    stage_launch launch;
    rules.fill(rules.candidates()[0], launch);
    const auto variant = launch.variant.load<contraction_variant>();
    for (const operand_copy& copy : variant.pipeline.copies) {
      if (copy.exists()) letters += copy.turned ? 't' : "kfp"[static_cast<int>(copy.source)];
    }
    return letters;
  });
}

class pipelined : public ::testing::TestWithParam<std::size_t> {};

TEST_P(pipelined, copies_each_factor_in_the_cheapest_way) {
  const pipeline_case each = pipeline_cases()[GetParam()];
  EXPECT_EQ(copies_of(each.given), each.copies);
}

TEST_P(pipelined, matches_the_interpreter) {
  opencl::device target = opencl_target();
  if (!has_group_matrix_units(target)) GTEST_SKIP() << "it needs Hopper";
  // So that a group takes several tiles, and its ring goes round.
  target.compute_units = 2;
  const contraction_case given = pipeline_cases()[GetParam()].given;
  const auto choices =
      with_stage(given, target, [](const pipeline_rules& rules) { return rules.candidates(); });
  ASSERT_FALSE(choices.empty());
  const trial each(given);
  std::size_t count = GetParam();
  for (contraction_choice choice : choices) {
    choice.parts = ++count % 3 == 0 ? 2 : 1;
    EXPECT_THAT(each.check(target, &choice),
                ::testing::HasSubstr(
                    format("sums {} x {} outputs at a time", choice.shape.rows, choice.shape.columns)));
  }
}

INSTANTIATE_TEST_SUITE_P(contraction, pipelined, ::testing::Range<std::size_t>(0, pipeline_cases().size()),
                         [](const auto& test) { return pipeline_cases()[test.param].given.name; });

TEST(pipelined_form, leaves_what_the_engine_cannot_copy_to_other_forms) {
  const std::vector<tensor_shape> image{{"x", {3, 9, 12, 70}}, {"w", {40, 3, 2, 70}}, {"y", {3, 9, 12, 40}}};
  EXPECT_EQ((copies_of(case_of<convolution_last<1, 1, 1>>("padded with ones", image))), "");
  const contraction_case plain = pipeline_cases()[0].given;
  opencl::device target = opencl::devices::h100();
  target.local_memory_bytes = 32 * 1024;
  EXPECT_EQ(copies_of(plain, target), "");
  target = opencl::devices::h100();
  target.ptx_retargeting = false;
  EXPECT_EQ(copies_of(plain, target), "");
  target = opencl::devices::h100();
  target.max_buffer_bytes = 1024;
  EXPECT_EQ(copies_of(plain, target), "kk");
  EXPECT_EQ(copies_of(pipeline_cases()[3].given, target), "");
}

template <const auto& Layer>
call_explanation explained_on_hopper(const std::vector<opencl::setting>& sizes) {
  return explain_example(programs_of<Layer>(), opencl::devices::h100(), sizes);
}

TEST(pipelined_form, is_chosen_where_it_pays) {
  using ::testing::HasSubstr;
  using ::testing::Not;
  const auto dense_at = [](int rows, int inputs, int outputs) {
    return explained_on_hopper<dense<half>>({{"b", rows}, {"i", inputs}, {"o", outputs}});
  };
  const call_explanation large = dense_at(4096, 4096, 4096);
  EXPECT_THAT(large.text, HasSubstr("pipelined wgmma, 128 x 256"));
  EXPECT_EQ(large.kernels, 1);
  EXPECT_EQ(large.scratch_bytes, 132 * 2 * tensor_map_bytes);
  EXPECT_THAT(dense_at(768, 65536, 768).text, AllOf(HasSubstr("pipelined"), HasSubstr("split into 7 parts")));
  EXPECT_THAT(dense_at(512, 512, 512).text, Not(HasSubstr("pipelined")));
  EXPECT_THAT(dense_at(32, 8192, 16384).text, Not(HasSubstr("pipelined")));

  const auto convolution_of = [](int channels, int taps) {
    return explained_on_hopper<layers::conv2d<half>>({{"n", 256},
                                                      {"c", channels},
                                                      {"o", 128},
                                                      {"oy", 28},
                                                      {"ox", 28},
                                                      {"ky", taps},
                                                      {"kx", taps},
                                                      {"x[0]", 256},
                                                      {"x[1]", channels},
                                                      {"x[2]", 27 + taps},
                                                      {"x[3]", 27 + taps}});
  };
  const call_explanation windows = convolution_of(128, 3);
  EXPECT_THAT(windows.text, HasSubstr("with 2 factors prepared"));
  EXPECT_EQ(windows.kernels, 3);
  EXPECT_LT(windows.scratch_bytes, 1.01 * sizeof(half) * 256 * 128 * 30 * 30);
  // A copy of the image would take longer than these products.
  EXPECT_THAT(convolution_of(512, 1).text, Not(HasSubstr("pipelined")));
  EXPECT_THAT(convolution_of(3, 3).text, Not(HasSubstr("pipelined")));
}

// Each call has new buffers, of which the driver hands out the same few addresses again and again.
TEST(pipelined_form, follows_its_buffers_across_threads_and_queues) {
  using namespace literals;
  if (!has_group_matrix_units(opencl_target())) GTEST_SKIP() << "it needs Hopper";
  constexpr std::int64_t side = 1024;
  constexpr std::size_t count = side * side;
  const cl::CommandQueue queue(opencl_context(), opencl_device(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  opencl::device target = opencl_target();
  target.compute_units = 16;
  const opencl::kernel<bytes> multiply(queue, {.target = target});
  const auto calls_from = [&](int first) {
    for (int round = first; round < first + 6; ++round) {
      const std::size_t origin = static_cast<std::size_t>(round % 3) * 4096;
      std::vector<std::uint8_t> values(origin);
      values.resize(origin + count, static_cast<std::uint8_t>(round));
      cl::Buffer whole(opencl_context(), CL_MEM_COPY_HOST_PTR, values.size(), values.data());
      const cl_buffer_region region{origin, count};
      const cl::Buffer part = whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
      const cl::Buffer results(opencl_context(), CL_MEM_READ_WRITE, count * sizeof(std::int32_t));
      multiply("x"_a = opencl::view<std::int8_t>(part, {side, side}),
               "w"_a = opencl::view<std::uint8_t>(part, {side, side}),
               "y"_a = opencl::view<std::int32_t>(results, {side, side}));
      queue.finish();
      std::vector<std::int32_t> sums(count);
      queue.enqueueReadBuffer(results, CL_TRUE, 0, count * sizeof(std::int32_t), sums.data());
      EXPECT_TRUE(sums == std::vector<std::int32_t>(count, side * round * round)) << round;
    }
  };
  std::thread other(calls_from, 1);
  calls_from(20);
  other.join();
  EXPECT_THAT(multiply.sources(), ::testing::ElementsAre(::testing::HasSubstr("start_copy_2d")));
}

}  // namespace
}  // namespace lamina::testing

// Every form of the contraction pattern against the interpreter. On a GPU the sizes are above the largest
// tile, and a multiple of none.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include <lamina/opencl.hpp>

#include "trial.hpp"

namespace lamina::testing {
namespace {

namespace lm = lamina;
using namespace literals;
using ::testing::HasSubstr;
using ::testing::Not;

class shapes : public ::testing::TestWithParam<std::size_t> {};

// Builds are slow, so the cases take the shapes in rotation: on a CPU, one tiled and one direct shape each.
bool is_sampled(const tile_shape& shape, std::size_t number) {
  if (shape.form == contraction_form::direct) {
    if (on_gpu()) return shape.lanes == 1 ? shape.columns == 4 : shape.columns * shape.lanes == 64;
    return shape.columns == 2 && shape.lanes == (number % 2 == 0 ? 8 : 1);
  }
  if (on_gpu()) return shape.on_matrix_units() || (shape.rows == shape.columns) == (number % 2 == 0);
  return shape.rows == shape.columns && shape.rows == (number % 6 == 0 ? 32 : 16);
}

TEST_P(shapes, match_the_interpreter) {
  const trial each(contraction_cases(on_gpu())[GetParam()]);
  const contraction_problem problem = each.problem();
  const opencl::device target = opencl_target();
  std::size_t count = 0;
  for (contraction_choice choice : shape_rules(problem, target).candidates()) {
    if (!is_sampled(choice.shape, GetParam())) continue;
    choice.parts = (++count + GetParam()) % 5 == 0 ? 2 : 1;
    EXPECT_THAT(each.check(target, &choice),
                HasSubstr(format("sums {} x {} outputs", choice.shape.rows, choice.shape.columns)));
  }
  EXPECT_GE(count, 2U);
}

INSTANTIATE_TEST_SUITE_P(contraction, shapes,
                         ::testing::Range<std::size_t>(0, contraction_cases(false).size()),
                         [](const auto& test) { return contraction_cases(false)[test.param].name; });

contraction_case float_dense(std::int64_t rows, std::int64_t inputs, std::int64_t outputs) {
  return case_of<dense<float>>(
      "float",
      {{"x", {rows, inputs}}, {"w", {outputs, inputs}}, {"bias", {outputs}}, {"y", {rows, outputs}}});
}

TEST(contraction, runs_within_small_limits) {
  const trial each(float_dense(33, 70, 34));
  opencl::device target = opencl_target();
  target.max_group_size = 1;
  EXPECT_THAT(each.check(target), HasSubstr("reqd_work_group_size(1, 1, 1)"));
  target = opencl_target();
  target.local_memory_bytes = 1024;
  EXPECT_THAT(each.check(target), Not(HasSubstr("local struct")));
}

// Each ends its lines with a part of a run. The test device has no dot instruction of these vendors.
TEST(contraction, runs_with_few_registers) {
  using enum spacing;
  opencl::device target = opencl_target().without_vendor_paths();
  target.is_cpu = false;
  target.max_group_size = 16;
  target.language_version = 120;
  target.max_item_registers = opencl::devices::intel().max_item_registers;
  target.integer_dot = opencl::integer_dot_extension::amd;
  const trial tiles(case_of<bytes>("bytes", {{"x", {19, 41}, skewed}, {"w", {35, 41}}, {"y", {19, 35}}}));
  EXPECT_THAT(tiles.check(target),
              AllOf(HasSubstr("sums 16 x 16 outputs"), HasSubstr("prepend_to_"), HasSubstr("amdgcn_sdot4")));
  target.integer_dot = opencl::integer_dot_extension::qcom;
  const trial few_bytes(case_of<zero_points>(
      "zero_points", {{"x", {5, 45}}, {"w", {7, 45}}, {"x_zero", {5}}, {"w_zero", {7}}, {"y", {5, 7}}}));
  EXPECT_THAT(few_bytes.check(target),
              AllOf(HasSubstr("sums 4 x 2 outputs"), HasSubstr("prepend_to_"), HasSubstr("qcom_dot8_acc")));
  EXPECT_THAT(trial(case_of<dense<half>>("half", float_dense(5, 21, 7).shapes)).check(target),
              AllOf(HasSubstr("sums 4 x 2 outputs"), HasSubstr("prepend_to_float8")));
}

TEST(contraction, runs_the_largest_portable_tile) {
  const trial each(float_dense(65, 20, 129));
  opencl::device target = opencl_target().without_vendor_paths();
  target.is_cpu = false;
  target.compute_units = 1;
  const contraction_choice largest = shape_rules(each.problem(), target).candidates()[0];
  EXPECT_THAT(each.check(target, &largest), HasSubstr("sums 64 x 128 outputs"));
}

TEST(contraction, runs_with_wide_addresses) {
  const trial each(case_of<pooled_convolution>(
      "wide", {{"x", {1, 7, 26}, spacing::far}, {"w", {19, 7, 3}}, {"y", {1, 19, 13}}}));
  const contraction_choice tiled{staged_shapes.back().shape, 1};
  EXPECT_THAT(each.check(opencl_target(), &tiled), HasSubstr("const long first_row"));
  EXPECT_THAT(each.check(opencl_target()), HasSubstr("const long column_tile"));
}

TEST(contraction, decodes_packed_weights_from_whole_words) {
  const std::string source = trial(contraction_cases(false).back()).check(opencl_target());
  EXPECT_THAT(source, HasSubstr("= float_from_field("));
  EXPECT_THAT(source, HasSubstr("unscaled"));
}

TEST(contraction, adds_once_whether_or_not_it_is_split) {
  const trial each(case_of<adding>("adding", {{"x", {17, 64}}, {"w", {19, 64}}, {"y", {17, 19}}}));
  for (const int parts : {1, 2}) {
    const contraction_choice tiled{staged_shapes.back().shape, parts};
    EXPECT_EQ(each.check(opencl_target(), &tiled).find("partial_sums") != std::string::npos, parts > 1);
  }
}

TEST(contraction, gives_the_bias_for_an_empty_depth) { trial(float_dense(2, 0, 3)).check(opencl_target()); }

TEST(contraction, cuts_a_long_sum_into_parts) {
  opencl::device target = opencl_target();
  target.max_group_size = 1;
  target.compute_units = 1;
  EXPECT_THAT(trial(float_dense(1, longest_float_sum + 1, 1)).check(target), HasSubstr("partial_sums"));
}

TEST(contraction, takes_the_matrix_units_where_a_device_has_them) {
  const auto form_on = [](const opencl::device& target, const contraction_case& each) {
    contraction_problem problem = trial(each).problem();
    problem.depth = problem.sides[0].lines = problem.sides[1].lines = 4096;
    return shape_rules(problem, target).choose().shape.form;
  };
  const auto halves = case_of<dense<half>>("half", float_dense(2, 16, 2).shapes);
  opencl::device target = opencl::devices::h100();
  EXPECT_EQ(form_on(target, halves), contraction_form::group_matrix);
  EXPECT_EQ(form_on(target, float_dense(2, 16, 2)), contraction_form::tiled);
  const auto doubles = case_of<dense<double>>("double", float_dense(2, 16, 2).shapes);
  EXPECT_EQ(form_on(target, doubles), contraction_form::warp_matrix);
  target.ptx_retargeting = false;
  EXPECT_EQ(form_on(target, halves), contraction_form::warp_matrix);
  EXPECT_EQ(form_on(target.without_vendor_paths(), halves), contraction_form::tiled);
  target.nvidia_architecture = 86;
  EXPECT_EQ(form_on(target, doubles), contraction_form::tiled);
}

TEST(contraction, turns_transposed_halves_on_the_matrix_units) {
  const contraction_case each = contraction_cases(true).end()[-2];
  opencl::device target = opencl::devices::h100();
  target.nvidia_architecture = 80;
  target.compute_units = 2;
  const host_call memory(*each.written, each.shapes);
  scheduled_call call(*each.planned);
  call.choose(memory.arguments(), target, {}).raise_if_failed();
  EXPECT_THAT(print_program(*each.written, call, target).value().text,
              AllOf(HasSubstr("= load_turned_fragments("), Not(HasSubstr("= load_fragments("))));
}

TEST(contraction, retargets_only_the_ptx_that_it_expects) {
  const std::string marked = format("\t{}wgmma.fence;\n", hopper_only);
  EXPECT_EQ(retarget_to_hopper(".target sm_90, texmode\n" + marked + marked),
            ".target sm_90a, texmode\n\twgmma.fence;\n\twgmma.fence;\n");
  const std::string plain = ".entry first() .reqntid 256\n";
  const std::string trading = format("{}setmaxnreg.dec 56;\n", hopper_only);
  EXPECT_EQ(
      retarget_to_hopper(".target sm_90\n" + plain + ".entry second() .reqntid 384\n" + trading + plain),
      ".target sm_90a\n" + plain + ".entry second() .minnctapersm 1\n.reqntid 384\nsetmaxnreg.dec 56;\n" +
          plain);
  EXPECT_EQ(retarget_to_hopper(".target sm_80\n" + marked), "");
  EXPECT_EQ(retarget_to_hopper(".target sm_90\n"), "");
}

// A dense layer whose weights are transposed, and whose rows are no multiple of 16 bytes.
class on_device : public ::testing::Test {
 protected:
  static constexpr int inputs = 19;
  static constexpr int outputs = 5;

  static cl::Buffer counting(std::size_t count) {
    std::vector<float> values(count);
    for (std::size_t each = 0; each < count; ++each) values[each] = static_cast<float>(each % 11);
    return {opencl_context(), CL_MEM_COPY_HOST_PTR, count * sizeof(float), values.data()};
  }

  static std::vector<float> download(const cl::Buffer& buffer) {
    std::vector<float> values(outputs);
    opencl_queue().enqueueReadBuffer(buffer, CL_TRUE, 0, outputs * sizeof(float), values.data());
    return values;
  }

  static std::vector<float> expected(int depth) {
    std::vector<float> values;
    for (int output = 0; output < outputs; ++output) {
      int total = output;
      for (int input = 0; input < depth; ++input) total += input % 11 * ((1 + output + input * outputs) % 11);
      values.push_back(static_cast<float>(total));
    }
    return values;
  }

  [[nodiscard]] auto views(int depth) const {
    return std::tuple(opencl::view<float>(numbers, {1, depth}),
                      opencl::view<float>(numbers, {outputs, depth}, {1, outputs}, 1),
                      opencl::view<float>(numbers, {outputs}), opencl::view<float>(results, {1, outputs}));
  }

  // Keeps the kernels that `tune` tries few.
  static opencl::device one_item_a_group() {
    opencl::device target = opencl_target();
    target.max_group_size = 1;
    return target;
  }

  cl::CommandQueue queue = opencl_queue();
  cl::Buffer numbers = counting(inputs * outputs + 1);
  cl::Buffer results = counting(outputs);
  opencl::kernel<dense<float>> layer{queue, {.target = one_item_a_group()}};
};

TEST_F(on_device, packed_weights_give_the_same_results) {
  for (const int depth : {inputs, 0}) {
    const auto [x, w, bias, y] = views(depth);
    const lm::opencl::packed<float, 2> weights = layer.pack("w"_a = w);
    layer("x"_a = x, "w"_a = weights, "bias"_a = bias, "y"_a = y);
    EXPECT_EQ(download(results), expected(depth));
    EXPECT_EQ(weights.view().stride(1), 1);
    EXPECT_EQ(weights.view().stride(0) % 4, 0);
  }
}

TEST_F(on_device, weights_that_are_laid_out_well_are_copied_without_a_build) {
  const auto weights = layer.pack("w"_a = opencl::view<float>(numbers, {2, 4}, {4, 1}, 3));
  EXPECT_EQ(layer.counts().builds, 0);
  EXPECT_THAT(download(cl::Buffer(weights.view().buffer(), true)), ::testing::ElementsAre(3, 4, 5, 6, 7));
  EXPECT_THROW(static_cast<void>(layer.pack("w"_a = std::get<1>(views(inputs + 1)))), error);
}

TEST_F(on_device, tuning_writes_nothing_and_can_be_stored) {
  const auto [x, w, bias, y] = views(inputs);
  const lm::opencl::tuning found = layer.tune("x"_a = x, "w"_a = w, "bias"_a = bias, "y"_a = y);
  const std::string stored = found.text();
  const lm::opencl::kernel<dense<float>> tuned(queue, {.tuned = lm::opencl::tuning(stored)});
  EXPECT_GT(layer.counts().builds, 1);
  EXPECT_FALSE(found.empty());
  EXPECT_EQ(lm::opencl::tuning(stored), found);
  EXPECT_THAT(download(results), ::testing::ElementsAre(0, 1, 2, 3, 4));

  tuned("x"_a = x, "w"_a = w, "bias"_a = bias, "y"_a = y);
  EXPECT_EQ(download(results), expected(inputs));
}

TEST(tuning, refuses_text_that_it_did_not_write) {
  const std::string good = "lamina-tuning 1\r\n1\r\n5 1 64 64 1 128 2\r\nend\r\n";
  opencl::tuning merged(good);
  merged.merge(opencl::tuning("lamina-tuning 1 2 5 0 1 1 1 1 1 6 0 1 1 1 1 1 end"));
  EXPECT_EQ(merged.text(), "lamina-tuning 1\n2\n5 0 1 1 1 1 1\n6 0 1 1 1 1 1\nend\n");
  for (std::size_t length = 0; length + 2 < good.size(); ++length) {
    EXPECT_THROW(opencl::tuning(good.substr(0, length)), error) << length;
  }
  for (const char* bad : {"lamina-tuning 2 0 end", "lamina-tuning 1 -1 end", "lamina-tuning 1 0 end 0",
                          "lamina-tuning 1 0x end"}) {
    EXPECT_THROW(opencl::tuning{bad}, error) << bad;
  }
}

// Users keep such text, so never edit it: a later format gets a sample of its own beside this one.
constexpr const char* tuning_of_version_1 = R"(lamina-tuning 1
4
7146643036520980303 0 1 2 8 128 3
8572164990828490806 1 16 16 1 16 1
2347633195882943688 2 128 128 1 128 2
5962294110752470528 3 128 256 1 256 1
end
)";

TEST(tuning, of_version_1_still_chooses_its_winners) {
  const auto source_with = [](const opencl::tuning& tuned, layer_programs layer, int rows, int inputs,
                              int outputs) {
    const opencl::device target = opencl::devices::h100();
    const std::vector<opencl::setting> sizes{{"b", rows}, {"i", inputs}, {"o", outputs}};
    const example_call call(layer.planned.code, sizes);
    call.outcome().raise_if_failed();
    scheduled_call chosen(layer.planned);
    chosen.choose(call.given(), target, tuned).raise_if_failed();
    return print_program(layer.written, chosen, target).value().text;
  };
  const auto expect_winner = [&](const char* phrase, bool split, const auto&... call) {
    const std::string source = source_with(opencl::tuning(tuning_of_version_1), call...);
    EXPECT_THAT(source, HasSubstr(phrase));
    EXPECT_EQ(source.find("partial_sums") != std::string::npos, split) << phrase;
    EXPECT_THAT(source_with({}, call...), Not(HasSubstr(phrase)));
  };
  expect_winner("team of 8 work-items sums 1 x 2 outputs", true, programs_of<dense<float>>(), 1, 4096, 512);
  expect_winner("sums 16 x 16 outputs, and each work-item", false, programs_of<dense<float>>(), 512, 1024,
                256);
  expect_winner("sums 128 x 128 outputs on the matrix units, and each warp", true, programs_of<bytes>(), 512,
                1024, 256);
  expect_winner("sums 128 x 256 outputs on the matrix units, and each four warps", false,
                programs_of<dense<half>>(), 512, 1024, 256);
}

// The keys are those that release 20bac50 gives these calls.
TEST(tuning, of_version_1_applies_to_layers_that_are_now_read_differently) {
  const opencl::tuning tuned(
      "lamina-tuning 1 2 4081296477210143733 0 1 2 8 128 3 12183751347522226 1 16 16 1 16 1 end");
  const auto explained = [](layer_programs layer, const std::vector<opencl::setting>& sizes,
                            const opencl::tuning& with) {
    return explain_example(layer, opencl::devices::h100(), sizes, with);
  };
  const std::vector<opencl::setting> sizes{{"b", 512}, {"i", 1024}, {"o", 190}};
  EXPECT_THAT(explained(programs_of<grouped>(), sizes, {}).text, HasSubstr("batch o.block (10)"));
  const call_explanation as_written = explained(programs_of<grouped>(), sizes, tuned);
  EXPECT_THAT(as_written.text,
              AllOf(HasSubstr("batch o (190)"), HasSubstr("its tuning has a winner"),
                    HasSubstr("direct, 1 x 2 outputs at a time, teams of 8, split into 3 parts")));
  EXPECT_EQ(as_written.kernels, 2);
  EXPECT_EQ(as_written.scratch_bytes, sizeof(float) * 3 * 512 * 190);
  EXPECT_THAT(explained(programs_of<blocked_by_masks>(),
                        {{"b", 512}, {"i", 1024}, {"o", 256}, {"w[2]", 16}, {"w[3]", 4}}, tuned)
                  .text,
              HasSubstr("tiled, 16 x 16"));
}

TEST(tuning, may_take_a_tile_for_which_the_rules_find_too_few_registers) {
  const layer_programs layer = programs_of<dense<float>>();
  const std::vector<opencl::setting> sizes{{"b", 512}, {"i", 1024}, {"o", 256}};
  opencl::device target = opencl::devices::intel();
  target.compute_units = 1;
  const opencl::tuning tuned("lamina-tuning 1 1 8572164990828490806 1 64 128 1 128 1 end");
  EXPECT_THAT(explain_example(layer, target, sizes, tuned).text, HasSubstr("tiled, 64 x 128"));
  EXPECT_THAT(explain_example(layer, target, sizes).text, HasSubstr("tiled, 64 x 64"));
}

TEST(tuning, on_a_cpu_tries_and_keeps_groups_without_idle_lanes) {
  const trial each(float_dense(6, 20, 9));
  opencl::device target = opencl_target();
  target.is_cpu = true;
  const contraction_problem problem = each.problem();
  std::vector<contraction_choice> without_teams = shape_rules(problem, target).shortlist();
  std::erase_if(without_teams, [](const contraction_choice& choice) {
    return choice.shape.form != contraction_form::direct || choice.shape.lanes > 1;
  });
  ASSERT_GE(without_teams.size(), 2U);
  for (const contraction_choice& choice : without_teams) EXPECT_EQ(choice.shape.group_size, 1);
  const contraction_choice& unruled = without_teams[1];
  EXPECT_THAT(each.check(target, &unruled),
              AllOf(HasSubstr(format("sums 8 x {} outputs", unruled.shape.columns)),
                    HasSubstr("reqd_work_group_size(1, 1, 1)")));
}

TEST(tuning, that_names_no_candidate_is_passed_over) {
  const contraction_choice impossible{staged_shape(contraction_form::tiled, 24, 24, 4, 4, 4, 2), 1};
  EXPECT_THAT(trial(float_dense(2, 0, 3)).check(opencl_target(), &impossible), Not(HasSubstr("24 x 24")));
}

}  // namespace
}  // namespace lamina::testing

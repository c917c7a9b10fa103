// What gradients simplify to, and how they are planned.
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include <lamina/layers.hpp>
#include <lamina/opencl/source.hpp>

namespace lamina::testing::gradient_plans {
namespace {

namespace lm = lamina;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;
using enum lamina::pattern;

inline constexpr auto norm = lm::layers::layer_norm<float, 2>;
inline constexpr auto norm_backward = lm::grad<norm, "x", "gain", "bias">;

// Of the plan that most calls run.
template <const auto& Layer>
const detail::plan& usual_plan() {
  const detail::plan& written = detail::plan_of<Layer>;
  return written.has_chained ? *written.chained : written.has_canonical ? *written.canonical : written;
}

template <const auto& Layer>
std::vector<lamina::pattern> stages_of() {
  std::vector<lamina::pattern> kinds;
  for (const detail::stage& step : usual_plan<Layer>().stages) kinds.push_back(step.kind);
  return kinds;
}

template <const auto& Layer>
bool reads_only_affinely() {
  for (const detail::stage& step : usual_plan<Layer>().stages) {
    for (const int each : step.accesses) {
      if (step.kind != map && !detail::is_affine(usual_plan<Layer>().code.accesses[each])) return false;
    }
  }
  return true;
}

TEST(gradient, takes_the_inputs_and_a_seed_for_each_output) {
  std::vector<std::string> inputs, outputs;
  boost::hana::for_each(signature<grad<layers::dense<float, relu>, "weights">>,
                        [&](auto entry) { (entry.is_output ? outputs : inputs).emplace_back(entry.text); });
  EXPECT_THAT(inputs, UnorderedElementsAre("x", "weights", "bias", "y.grad"));
  EXPECT_THAT(outputs, ElementsAre("weights.grad"));
}

TEST(gradient, of_layer_norm_is_one_pass_over_memory) {
  EXPECT_THAT(stages_of<norm_backward>(), ElementsAre(row, row));
  const detail::row_pattern& rows = usual_plan<norm_backward>().stages[0].row;
  EXPECT_EQ(rows.columns.size(), 2);
  EXPECT_EQ(rows.passes, 2);
  EXPECT_EQ(rows.reductions.size(), 4);
}

constexpr auto tempered_loss = [] {
  const index<"b"> b;
  const index<"f"> f;
  const tensor<"x", float, 2> x;
  const scalar<"heat"> heat;
  const expr peak = max(maximum(f, x(b, f)), -1e30);
  const expr right = x(b, tensor<"label", int, 1>{}(b));
  return layer("tempered_loss", tensor<"y", float, 1>{}(b) =
                                    log(sum(f, exp((x(b, f) - peak) / heat))) + (peak - right) / heat);
}();

TEST(gradient, of_a_softmax_leaves_out_its_maximum) {
  EXPECT_THAT((stages_of<grad<layers::softmax<float, 2>, "x">>()), ElementsAre(row));
  EXPECT_THAT((explain<grad<layers::softmax<float, 2>, "x">>().formula), Not(HasSubstr("select")));
  EXPECT_THAT((stages_of<grad<tempered_loss, "x">>()), ElementsAre(row));
  EXPECT_EQ((usual_plan<grad<tempered_loss, "x">>().stages[0].row.reductions.size()), 2);
}

TEST(gradient, of_dense_computes_its_activation_once) {
  EXPECT_THAT((stages_of<grad<layers::dense<half>, "x", "weights">>()),
              ElementsAre(contraction, contraction));
  constexpr const auto& backward = grad<layers::dense<half, gelu>, "x", "weights", "bias">;
  EXPECT_THAT(stages_of<backward>(), UnorderedElementsAre(contraction, contraction, contraction, row));
  EXPECT_EQ(explain<backward>().temporaries, 1);
  EXPECT_EQ(backward.code.tensors[detail::count_arguments(backward.code)].element, detail::type::f16);
}

TEST(gradient, of_a_strided_window_gathers_at_affine_subscripts) {
  constexpr const auto& by_x = grad<layers::conv2d<float>, "x">;
  EXPECT_THAT(stages_of<by_x>(), ElementsAre(map, contraction));
  EXPECT_TRUE(reads_only_affinely<by_x>());
  EXPECT_TRUE((reads_only_affinely<grad<layers::conv2d<float, identity, {.grouped = true}>, "weights">>()));
  constexpr const auto& pooled = grad<layers::max_pool2d<float>, "x">;
  EXPECT_TRUE(reads_only_affinely<pooled>());
  for (const detail::stage& step : usual_plan<pooled>().stages)
    EXPECT_TRUE(step.kind == map || step.can_run_as(window));
}

constexpr auto embedding = [] {
  const index<"t"> t;
  const index<"f"> f;
  return layer("embedding",
               tensor<"y", half, 2>{}(t, f) = tensor<"table", half, 2>{}(tensor<"ids", int, 1>{}(t), f));
}();

TEST(gradient, of_an_embedding_scatters_its_seed_as_it_lies) {
  EXPECT_THAT((stages_of<grad<embedding, "table">>()), ElementsAre(map, map, scatter));
  EXPECT_TRUE((usual_plan<grad<embedding, "table">>().stages[2].ordered.adds_to_zeros));
}

TEST(gradient, of_attention_keeps_nothing_for_each_score) {
  constexpr const auto& backward =
      grad<layers::attention<half, {.causal = true}>, "queries", "keys", "values">;
  EXPECT_THAT(stages_of<backward>(), ElementsAre(chain, row, chain, chain, chain));
  const detail::program& code = usual_plan<backward>().code;
  const detail::index_set scores = detail::only(detail::find_symbol(code.indices, "t")) |
                                   detail::only(detail::find_symbol(code.indices, "u"));
  for (const detail::tensor_symbol& each : code.tensors)
    EXPECT_FALSE(detail::includes(each.indices, scores)) << each.name;
  for (const detail::stage& step : usual_plan<backward>().stages)
    EXPECT_TRUE(step.kind == row || step.chain.has_mask());
}

TEST(gradient, is_exported_with_the_shapes_of_its_inputs) {
  const opencl::exported_layer exported = opencl::export_layer<grad<layers::max_pool2d<float>, "x">>(
      opencl::devices::portable(), {{"n", 2}, {"c", 3}, {"oy", 4}, {"ox", 5}});
  EXPECT_THAT(exported.json,
              HasSubstr(R"("x.grad", "role": "output", "type": "float", "extents": [2, 3, 8, 10])"));
  EXPECT_THAT(exported.json, Not(HasSubstr(R"("name": "kept.0", "role")")));
}

}  // namespace
}  // namespace lamina::testing::gradient_plans

// The gradients of the activations, the stock layers and the lessons, against those that PyTorch recorded.
// They are made at run time, which costs far less than compiling each.

#include <functional>
#include <set>

#include <gtest/gtest.h>

#include "autograd/recording.hpp"
#include "every_lesson.inc"
#include "support/built_gradient.hpp"

namespace lamina::testing {
namespace {

using detail::layer_definition;

const std::map<std::string, std::function<expr(const expr&)>> activations = {
    {"identity", identity},
    {"negate", negate},
    {"square", square},
    {"logical_not", logical_not},
    {"linear", linear},
    {"relu", relu},
    {"switched_relu", switched_relu},
    {"bounded_relu", bounded_relu},
    {"lower_upper_bounded_relu", lower_upper_bounded_relu},
    {"clamp", clamp},
    {"leaky_relu", leaky_relu},
    {"logistic", logistic},
    {"silu", silu},
    {"scaled_tanh", scaled_tanh},
    {"softplus", softplus},
    {"softsign", softsign},
    {"elu", elu},
    {"selu", selu},
    {"gelu", gelu},
    {"gelu_tanh", gelu_tanh},
    {"hard_sigmoid", hard_sigmoid},
    {"hard_swish", hard_swish},
    {"abs", abs},
    {"floor", floor},
    {"ceil", ceil},
    {"round", round},
    {"rint", rint},
    {"sqrt", sqrt},
    {"rsqrt", rsqrt},
    {"exp", exp},
    {"expm1", expm1},
    {"log", log},
    {"log1p", log1p},
    {"log2", log2},
    {"tanh", tanh},
    {"erf", erf},
    {"erfc", erfc},
    {"sin", sin},
    {"cos", cos},
    {"tan", tan},
    {"asin", asin},
    {"acos", acos},
    {"atan", atan},
    {"sinh", sinh},
    {"cosh", cosh}};

const std::map<std::string, const layer_definition*> defined_layers = {
    {"dense", &layers::dense<float>},
    {"dense without bias, gelu_tanh", &layers::dense<float, gelu_tanh, {.bias = false}>},
    {"conv2d", &layers::conv2d<float>},
    {"conv2d without bias, relu", &layers::conv2d<float, relu, {.bias = false}>},
    {"conv2d, channels last", &layers::conv2d<float, identity, {.channels_last = true}>},
    {"conv2d, grouped", &layers::conv2d<float, identity, {.grouped = true}>},
    {"conv2d, grouped, channels last, silu",
     &layers::conv2d<float, silu, {.channels_last = true, .grouped = true}>},
    {"max_pool2d", &layers::max_pool2d<float>},
    {"max_pool2d, channels last, tanh", &layers::max_pool2d<float, tanh, {.channels_last = true}>},
    {"average_pool2d", &layers::average_pool2d<float>},
    {"average_pool2d, channels last, padding not counted, relu",
     &layers::average_pool2d<float, relu, {.channels_last = true, .count_padding = false}>},
    {"layer_norm", &layers::layer_norm<float, 3>},
    {"layer_norm over two axes, without bias, gelu", &layers::layer_norm<float, 3, 1, gelu, {.bias = false}>},
    {"layer_norm without gain", &layers::layer_norm<float, 3, -1, identity, {.gain = false}>},
    {"rms_norm", &layers::rms_norm<float, 3>},
    {"rms_norm over two axes, without gain, silu", &layers::rms_norm<float, 3, 1, silu, {.gain = false}>},
    {"normalize", &layers::normalize<float, 3, 1>},
    {"normalize across positions, a scale for each feature",
     &layers::normalize<float, 3, 1, identity,
                        {.across_spatial = true, .scale = layers::scale_table::per_feature}>},
    {"normalize without scale, tanh",
     &layers::normalize<float, 3, 1, tanh, {.scale = layers::scale_table::none}>},
    {"softmax", &layers::softmax<float, 3>},
    {"log_softmax over the middle axis", &layers::log_softmax<float, 3, 1>},
    {"softmax_from, sqrt", &layers::softmax_from<float, 3, 1, sqrt>},
    {"log_softmax_from", &layers::log_softmax_from<float, 3, 1>},
    {"attention", &layers::attention<float>},
    {"attention, causal", &layers::attention<float, {.causal = true}>},
    {"attention, window, scale", &layers::attention<float, {.window = true, .scale = true}>},
    {"attention, grouped", &layers::attention<float, {.grouped = true}>},
    {"attention, lengths", &layers::attention<float, {.lengths = true}>},
    {"attention, soft cap", &layers::attention<float, {.soft_cap = true}>},
    {"attention, every option", &layers::attention<float, {true, true, true, true, true, true}>},
    {"lesson 1", &add_rms_norm},
    {"lesson 2", &::layer_norm},
    {"lesson 3, map", &swiglu_map},
    {"lesson 3, dense", &swiglu_dense},
    {"lesson 4, adjacent", &rope<pairing::adjacent>},
    {"lesson 4, halves", &rope<pairing::halves>},
    {"lesson 5", &causal_softmax},
    {"lesson 6", &embedding},
    {"lesson 7", &int4_matvec},
    {"lesson 8", &shrinking_dense},
    {"lesson 9", &attention_with_a_sink},
    {"lesson 10", &two_bit_dense},
    {"lesson 11, append", &paged::append},
    {"lesson 11, attend", &paged::attend},
    {"lesson 12", &squared_error<straight_through>}};

const recorded_call& recorded(const std::string& name) {
  static const auto cases = read_recording(RECORDING);
  return cases.at(name);
}

// Runs the layer on the recorded inputs, with outputs that start as `before`, and expects the recorded
// outputs.
void expect_recorded_results(emitter which, const erased_layer& layer, const recorded_call& call,
                             double before) {
  std::vector<argument> given;
  for (const detail::tensor_symbol& tensor : layer.code->tensors) {
    if (tensor.use == detail::role::kept) continue;
    const array& values = call.at(tensor.name);
    const array elements(tensor.element, values.extents());
    given.emplace_back(tensor.name, tensor.use == detail::role::input ? elements.filled(values.values())
                                                                      : elements.filled_with(before));
  }
  for (const detail::scalar_symbol& scalar : layer.code->scalars) {
    if (call.contains(scalar.name)) given.emplace_back(scalar.name, call.at(scalar.name)());
  }
  run_on(which, layer, given);
  for (const detail::tensor_symbol& tensor : layer.code->tensors) {
    if (tensor.use != detail::role::output) continue;
    const std::vector<double> found = tensor_in(given, tensor.name).values(),
                              expected = call.at(tensor.name).values();
    for (std::size_t k = 0; k < found.size(); ++k)
      ASSERT_NEAR(found[k], expected[k], 2e-5 * (1 + std::fabs(expected[k])))
          << "element " << k << " of " << tensor.name;
  }
}

// By all float inputs at once, and on the interpreter by each alone too.
void expect_recorded_gradients(emitter which, const std::string& name, const detail::program& code) {
  SCOPED_TRACE(name);
  const std::vector<const char*> inputs = float_inputs(code);
  std::set<std::vector<const char*>> choices{inputs};
  if (which == emitter::reference) {
    expect_recorded_results(which, built_layer(code).erased(), recorded(name), 0);
    for (const char* input : inputs) choices.insert({input});
  }
  for (const std::vector<const char*>& wanted : choices) {
    const built_gradient gradient(code, wanted);
    ASSERT_TRUE(gradient.is_within_limits());
    EXPECT_NO_THROW(expect_recorded_results(which, gradient.erased(), recorded(name), NAN));
  }
}

TEST(autograd, agrees_on_every_activation) {
  const index<"i"> i;
  for (const auto& [name, activation] : activations) {
    const layer_definition map =
        layer("map", tensor<"y", float, 1>{}(i) = activation(tensor<"x", float, 1>{}(i)));
    expect_recorded_gradients(emitter::reference, name, map.code);
  }
}

TEST(autograd, agrees_on_every_stock_layer_and_lesson) {
  for (const auto& [name, definition] : defined_layers)
    expect_recorded_gradients(emitter::reference, name, definition->code);
}

TEST(autograd, agrees_on_opencl) {
  for (const char* name : {"layer_norm", "max_pool2d", "log_softmax_from", "lesson 11, attend"})
    expect_recorded_gradients(emitter::opencl, name, defined_layers.at(name)->code);
}

TEST(autograd, has_recorded_nothing_that_is_not_checked) {
  for (const auto& [name, call] : read_recording(RECORDING))
    EXPECT_TRUE(activations.contains(name) || defined_layers.contains(name)) << name;
}

}  // namespace
}  // namespace lamina::testing

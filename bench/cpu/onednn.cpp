// oneDNN's routes, for versions 2 and 3. Primitives are made and weights packed outside the timing, and a
// route that would run a reference implementation is dropped.
#include <cmath>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>

#include "peers.hpp"

namespace bench::onednn {
namespace {

using dnnl::algorithm;
using dnnl::memory;
using dims = memory::dims;
using layout = memory::format_tag;
using type = memory::data_type;
using arguments = std::unordered_map<int, memory>;

constexpr auto inference = dnnl::prop_kind::forward_inference;

const dnnl::engine& processor() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

dnnl::stream& queue() {
  static dnnl::stream stream(processor());
  return stream;
}

template <class T>
memory wrap(buffer<T>& data, const dims& extents, layout order) {
  const type element = std::is_same_v<T, float> ? type::f32 : std::is_signed_v<T> ? type::s8 : type::u8;
  return {{extents, element, order}, processor(), data.data()};
}

memory filled(const dims& extents, layout order, float value) {
  const memory result({extents, type::f32, order}, processor());
  std::fill_n(static_cast<float*>(result.get_data_handle()), result.get_desc().get_size() / 4, value);
  return result;
}

void copy(memory from, memory to) {
  dnnl::reorder(from, to).execute(queue(), from, to);
  queue().wait();
}

memory converted(const memory& from, const memory::desc& wanted) {
  if (from.get_desc() == wanted) return from;
  memory to(wanted, processor());
  copy(from, to);
  return to;
}

// Where the two versions differ.
#if DNNL_VERSION_MAJOR >= 3
template <class Primitive, class... Operands>
auto describe(const dnnl::primitive_attr& attributes, const Operands&... operands) {
  return typename Primitive::primitive_desc(processor(), operands..., attributes);
}
memory::desc in_layout(const memory& like, layout order) {
  return {like.get_desc().get_dims(), like.get_desc().get_data_type(), order};
}
void append(dnnl::post_ops& steps, algorithm function, float alpha = 0, float beta = 0) {
  steps.append_eltwise(function, alpha, beta);
}
auto describe_function(const dnnl::primitive_attr& attributes, algorithm function, const memory& x,
                       float alpha = 0) {
  return describe<dnnl::eltwise_forward>(attributes, inference, function, x.get_desc(), x.get_desc(), alpha,
                                         0.0f);
}
auto describe_softmax(const memory& x) {
  return describe<dnnl::softmax_forward>({}, inference, algorithm::softmax_accurate, x.get_desc(),
                                         x.get_desc(), 1);
}
#else
template <class Primitive, class... Operands>
auto describe(const dnnl::primitive_attr& attributes, const Operands&... operands) {
  return typename Primitive::primitive_desc(typename Primitive::desc(operands...), attributes, processor());
}
memory::desc in_layout(const memory& like, layout order) {
  return {like.get_desc().dims(), like.get_desc().data_type(), order};
}
void append(dnnl::post_ops& steps, algorithm function, float alpha = 0, float beta = 0) {
  steps.append_eltwise(1, function, alpha, beta);
}
auto describe_function(const dnnl::primitive_attr& attributes, algorithm function, const memory& x,
                       float alpha = 0) {
  return describe<dnnl::eltwise_forward>(attributes, inference, function, x.get_desc(), alpha, 0.0f);
}
auto describe_softmax(const memory& x) {
  return describe<dnnl::softmax_forward>({}, inference, x.get_desc(), 1);
}
#endif

dnnl::primitive_attr followed_by(const dnnl::post_ops& steps) {
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  return attributes;
}

void append(dnnl::post_ops& steps, activation function) {
  if (function == activation::relu) append(steps, algorithm::eltwise_relu);
  if (function == activation::gelu) append(steps, algorithm::eltwise_gelu_erf);
  if (function == activation::relu6) append(steps, algorithm::eltwise_clip, 0, 6);
  if (function == activation::logistic) append(steps, algorithm::eltwise_logistic);
}

dnnl::primitive_attr followed_by(activation function) {
  dnnl::post_ops steps;
  append(steps, function);
  return followed_by(steps);
}

constexpr int first_step_operand = DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1;

struct step {
  dnnl::primitive_desc_base description;
  arguments operands;
};

// Returns no route if a step has only a reference implementation.
routes sequence(const std::string& method, const std::vector<step>& steps) {
  std::vector<std::pair<dnnl::primitive, arguments>> calls;
  for (const step& next : steps) {
    if (std::string(next.description.impl_info_str()).find("ref") != std::string::npos) return {};
    calls.emplace_back(dnnl::primitive(next.description.get()), next.operands);
  }
  return {{"oneDNN", method + " (" + steps.back().description.impl_info_str() + ")", [calls] {
             for (const auto& [primitive, operands] : calls) primitive.execute(queue(), operands);
             queue().wait();
           }}};
}

routes joined(routes first, const routes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

step binary(algorithm operation, const memory& left, const memory& right, const memory& result,
            const dnnl::primitive_attr& attributes = {}) {
  return {describe<dnnl::binary>(attributes, operation, left.get_desc(), right.get_desc(), result.get_desc()),
          {{DNNL_ARG_SRC_0, left}, {DNNL_ARG_SRC_1, right}, {DNNL_ARG_DST, result}}};
}

// A product with weights, as a matrix product, an inner product or a convolution.
struct weighted {
  memory x, weights, bias, y;
  dnnl::primitive_attr attributes;
  arguments scales = {};

  // Without a layout for the activations, they stay as they are.
  template <class Primitive, class Describe>
  routes as(const std::string& method, const Describe& description_of, layout order = layout::undef) const {
    const auto wanted = [&](const memory& tensor) {
      return order == layout::undef ? tensor.get_desc() : in_layout(tensor, order);
    };
    const typename Primitive::primitive_desc description =
        description_of(wanted(x), in_layout(weights, layout::any), bias.get_desc(), wanted(y));
    const memory result = converted(y, description.dst_desc());
    arguments operands = scales;
    operands.insert({{DNNL_ARG_SRC, converted(x, description.src_desc())},
                     {DNNL_ARG_WEIGHTS, converted(weights, description.weights_desc())},
                     {DNNL_ARG_BIAS, bias},
                     {DNNL_ARG_DST, result}});
    routes found = sequence(method, {{description, operands}});
    if (!found.empty() && result.get() != y.get()) found[0].collect = [result, to = y] { copy(result, to); };
    return found;
  }

  routes as_matmul() const {
    return as<dnnl::matmul>("matmul",
                            [&](const auto&... all) { return describe<dnnl::matmul>(attributes, all...); });
  }

  routes as_inner_product() const {
    using primitive = dnnl::inner_product_forward;
    return as<primitive>("inner product", [&](const auto&... all) {
      return describe<primitive>(attributes, inference, all...);
    });
  }

  routes as_convolution(int64_t padding, layout order) const {
    const auto description_of = [&](const auto&... all) {
      return describe<dnnl::convolution_forward>(attributes, inference, algorithm::convolution_direct, all...,
                                                 dims{1, 1}, dims{padding, padding}, dims{padding, padding});
    };
    return as<dnnl::convolution_forward>("convolution", description_of, order);
  }
};

// `complete(product, axis)` sets the attributes; `axis` is that of the outputs in the product's weights.
template <class Problem, class Complete>
routes dense_routes(Problem& problem, const Complete& complete) {
  const int64_t rows = problem.rows, inputs = problem.inputs, outputs = problem.outputs;
  const memory x = wrap(problem.x, {rows, inputs}, layout::ab),
               y = wrap(problem.y, {rows, outputs}, layout::ab);
  const memory bias = wrap(problem.bias, {outputs}, layout::a);
  weighted matmul{x,
                  wrap(problem.weights, {inputs, outputs}, layout::ba),
                  wrap(problem.bias, {1, outputs}, layout::ab),
                  y,
                  {}};
  weighted inner{x, wrap(problem.weights, {outputs, inputs}, layout::ab), bias, y, {}};
  weighted pointwise{wrap(problem.x, {1, inputs, 1, rows}, layout::nhwc),
                     wrap(problem.weights, {outputs, inputs, 1, 1}, layout::oihw),
                     bias,
                     wrap(problem.y, {1, outputs, 1, rows}, layout::nhwc),
                     {}};
  complete(matmul, 1);
  complete(inner, 0);
  complete(pointwise, 0);
  return joined(joined(matmul.as_matmul(), inner.as_inner_product()),
                pointwise.as_convolution(0, layout::undef));
}

// x / sqrt(factor * (sum of squares) + epsilon) * scale in separate steps, with the sum as a matrix product.
std::vector<step> norm_in_steps(row_problem& problem, buffer<float>& input, buffer<float>& scale,
                                float factor, float epsilon) {
  const dims extents{problem.outer, problem.length, problem.inner};
  const memory x = wrap(input, extents, layout::abc), y = wrap(problem.y, extents, layout::abc);
  const memory scales = wrap(scale, {1, problem.length, 1}, layout::abc);
  const memory norms = filled({problem.outer, 1, problem.inner}, layout::abc, 0);
  const memory ones = filled({1, 1, problem.length}, layout::abc, factor);
  dnnl::post_ops root, scaling;
  append(root, algorithm::eltwise_linear, 1, epsilon);
  append(root, algorithm::eltwise_sqrt);
  scaling.append_binary(algorithm::binary_mul, scales.get_desc());
  step divide = binary(algorithm::binary_div, x, norms, y, followed_by(scaling));
  divide.operands.insert({first_step_operand, scales});
  return {{describe_function({}, algorithm::eltwise_square, x), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}},
          {describe<dnnl::matmul>(followed_by(root), ones.get_desc(), y.get_desc(), norms.get_desc()),
           {{DNNL_ARG_SRC, ones}, {DNNL_ARG_WEIGHTS, y}, {DNNL_ARG_DST, norms}}},
          divide};
}

std::vector<step> norm(row_problem& problem, buffer<float>& input, buffer<float>& scale, float factor,
                       float epsilon) {
#if DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 309
  if (problem.inner == 1) {
    // The primitive takes the mean of the squares, and the gains make up the difference.
    const float ratio = factor * static_cast<float>(problem.length);
    const memory gains = filled({problem.length}, layout::a, 0);
    std::ranges::transform(scale, static_cast<float*>(gains.get_data_handle()),
                           [&](float gain) { return gain / std::sqrt(ratio); });
    const dims extents{problem.outer, problem.length};
    const memory x = wrap(input, extents, layout::ab), y = wrap(problem.y, extents, layout::ab);
    const auto flags = dnnl::normalization_flags::rms_norm | dnnl::normalization_flags::use_scale;
    return {{describe<dnnl::layer_normalization_forward>({}, inference, x.get_desc(), y.get_desc(),
                                                         epsilon / ratio, flags),
             {{DNNL_ARG_SRC, x}, {DNNL_ARG_SCALE, gains}, {DNNL_ARG_DST, y}}}};
  }
#endif
  return norm_in_steps(problem, input, scale, factor, epsilon);
}

}  // namespace

std::string version() {
  return std::to_string(dnnl::version()->major) + "." + std::to_string(dnnl::version()->minor);
}

routes routes_to(dense_problem& problem) {
  const dnnl::primitive_attr attributes = followed_by(problem.applied);
  if (problem.batch == 1) {
    return dense_routes(problem, [&](weighted& product, int) { product.attributes = attributes; });
  }
  // Both factors of a batched product are activations, so neither is packed.
  const memory x = wrap(problem.x, {problem.batch, problem.rows, problem.inputs}, layout::abc);
  const memory weights = wrap(problem.weights, {problem.batch, problem.inputs, problem.outputs}, layout::acb);
  const memory bias = wrap(problem.bias, {1, 1, problem.outputs}, layout::abc);
  const memory y = wrap(problem.y, {problem.batch, problem.rows, problem.outputs}, layout::abc);
  return sequence(
      "matmul",
      {{describe<dnnl::matmul>(attributes, x.get_desc(), weights.get_desc(), bias.get_desc(), y.get_desc()),
        {{DNNL_ARG_SRC, x}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, y}}}});
}

routes routes_to(imad_problem& problem) {
  return dense_routes(problem, [&](weighted& product, [[maybe_unused]] int axis) {
    // All scales are folded into one per output, and the bias is scaled to match.
    const memory scales = filled({problem.outputs}, layout::a, 0);
    product.bias = memory(product.bias.get_desc(), processor());
    auto* scale = static_cast<float*>(scales.get_data_handle());
    auto* bias = static_cast<float*>(product.bias.get_data_handle());
    for (int64_t output = 0; output < problem.outputs; ++output) {
      scale[output] = problem.weight_steps[output] * problem.input_step * problem.output_scale;
      bias[output] =
          problem.bias[output] * problem.output_scale / (DNNL_VERSION_MAJOR >= 3 ? 1 : scale[output]);
    }
#if DNNL_VERSION_MAJOR >= 3
    product.attributes.set_scales_mask(DNNL_ARG_WEIGHTS, 1 << axis);
    product.scales = {{DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS, scales}};
#else
    product.attributes.set_output_scales(1 << 1, {scale, scale + problem.outputs});
#endif
  });
}

routes routes_to(convolution_problem& problem) {
  const int64_t width = problem.output_side();
  const weighted product{
      wrap(problem.x, {problem.images, problem.channels, problem.side, problem.side}, layout::nchw),
      wrap(problem.weights, {problem.outputs, problem.channels, problem.window, problem.window},
           layout::oihw),
      wrap(problem.bias, {problem.outputs}, layout::a),
      wrap(problem.y, {problem.images, problem.outputs, width, width}, layout::nchw),
      followed_by(activation::relu)};
  // Inside a network oneDNN would keep its own layouts, so the conversions to them are not timed.
  routes found;
  for (const layout order : {layout::any, layout::nhwc, layout::nchw}) {
    found = joined(found, product.as_convolution(problem.padding, order));
  }
  return found;
}

routes routes_to(softmax_problem& problem) {
  const auto rows_of = [&](buffer<float>& tensor) {
    return problem.inner == 1 ? wrap(tensor, {problem.outer, problem.length}, layout::ab)
                              : wrap(tensor, {problem.outer, problem.length, problem.inner}, layout::abc);
  };
  const memory x = rows_of(problem.x), y = rows_of(problem.y);
  return sequence("softmax", {{describe_softmax(x), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}}}});
}

routes routes_to(normalize_problem& problem) {
  return sequence("norm", norm(problem, problem.x, problem.scale, 1, normalize_problem::epsilon));
}

routes routes_to(rms_norm_problem& problem) {
  const auto rows_of = [&](buffer<float>& tensor) {
    return wrap(tensor, {problem.outer, problem.length}, layout::ab);
  };
  std::vector<step> steps = norm(problem, problem.sum, problem.gain, 1 / static_cast<float>(problem.length),
                                 rms_norm_problem::epsilon);
  steps.insert(steps.begin(), binary(algorithm::binary_add, rows_of(problem.x), rows_of(problem.residual),
                                     rows_of(problem.sum)));
  return sequence("add, norm", steps);
}

routes routes_to(swiglu_problem& problem) {
  const auto whole = [&](buffer<float>& tensor) {
    return wrap(tensor, {problem.rows, problem.columns}, layout::ab);
  };
  const memory gate = whole(problem.gate), up = whole(problem.up), y = whole(problem.y);
  const step swish{describe_function({}, algorithm::eltwise_swish, gate, 1),
                   {{DNNL_ARG_SRC, gate}, {DNNL_ARG_DST, y}}};
  dnnl::post_ops steps;
  append(steps, algorithm::eltwise_swish, 1);
  steps.append_binary(algorithm::binary_mul, up.get_desc());
  step fused = binary(algorithm::binary_mul, gate, filled({1, 1}, layout::ab, 1), y, followed_by(steps));
  fused.operands.insert({DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_SRC_1, up});
  return joined(sequence("swish, multiply", {swish, binary(algorithm::binary_mul, y, up, y)}),
                sequence("binary with fused steps", {fused}));
}

routes routes_to(quantized_problem& problem) {
  if (DNNL_VERSION_MAJOR < 3) return {};  // Version 2.6 gives wrong results.
  const dims extents{1, static_cast<int64_t>(problem.x.size())};
  const memory x = wrap(problem.x, extents, layout::ab), y = wrap(problem.y, extents, layout::ab);
  // The element-wise primitive has few functions on integers; the binary one runs any as a fused step.
  dnnl::post_ops steps;
  append(steps, algorithm::eltwise_linear, problem.input_scale, 0);
  append(steps, problem.applied);
  append(steps, algorithm::eltwise_linear, 1 / problem.output_scale,
         static_cast<float>(problem.output_offset));
  const memory offset = filled({1, 1}, layout::ab, static_cast<float>(problem.input_offset));
  return sequence("binary with fused steps",
                  {binary(algorithm::binary_sub, x, offset, y, followed_by(steps))});
}

}  // namespace bench::onednn

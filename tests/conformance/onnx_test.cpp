// ONNX's own node tests, read from Debian's libonnx-testdata, or from the folder in LAMINA_ONNX_CASES.

#include <onnx/onnx_pb.h>

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>

#include "conformance/activation_catalogue.hpp"

namespace lamina::testing {
namespace {

template <class Message>
Message parsed(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  Message message;
  if (!file || !message.ParseFromIstream(&file)) throw std::runtime_error("cannot read " + path.string());
  return message;
}

array read_tensor(const std::filesystem::path& path) {
  using detail::type;
  const auto stored = parsed<onnx::TensorProto>(path);
  const std::map<int, type> types{{onnx::TensorProto::FLOAT, type::f32},
                                  {onnx::TensorProto::UINT8, type::u8},
                                  {onnx::TensorProto::BOOL, type::u8},
                                  {onnx::TensorProto::INT8, type::i8},
                                  {onnx::TensorProto::INT32, type::i32}};
  array result(types.at(stored.data_type()), {stored.dims().begin(), stored.dims().end()});
  if (std::ssize(stored.raw_data()) != result.size() * detail::size_of(result.element()))
    throw std::runtime_error(path.string() + " has no raw data");
  std::memcpy(result.describe().data, stored.raw_data().data(), stored.raw_data().size());
  return result;
}

class onnx_case {
 public:
  explicit onnx_case(const std::string& name) {
    const char* const chosen = std::getenv("LAMINA_ONNX_CASES");
    folder_ = std::filesystem::path(chosen != nullptr ? chosen : "/usr/share/libonnx-testdata/data/node") /
              ("test_" + name);
    node_ = parsed<onnx::ModelProto>(folder_ / "model.onnx").graph().node(0);
  }

  const onnx::NodeProto& node() const { return node_; }
  bool has_input(int position) const {
    return position < node_.input_size() && !node_.input(position).empty();
  }
  array expected() const { return read_tensor(folder_ / "test_data_set_0/output_0.pb"); }

  // An omitted input has no file.
  array input(int position) const {
    int file = 0;
    for (int earlier = 0; earlier < position; ++earlier) file += has_input(earlier) ? 1 : 0;
    return read_tensor(folder_ / "test_data_set_0" / ("input_" + std::to_string(file) + ".pb"));
  }
  double scalar(int position) const { return input(position).values().at(0); }

  double attribute(const std::string& name, double otherwise) const {
    for (const onnx::AttributeProto& each : node_.attribute()) {
      if (each.name() == name) return each.has_i() ? static_cast<double>(each.i()) : each.f();
    }
    return otherwise;
  }

  // As (before, axis, after).
  array around_axis(const array& tensor, int otherwise) const {
    const i64 rank = std::ssize(tensor.extents());
    const i64 axis = (static_cast<i64>(attribute("axis", otherwise)) + rank) % rank;
    shape extents{1, 1, 1};
    for (i64 k = 0; k < rank; ++k) extents[k < axis ? 0 : (k == axis ? 1 : 2)] *= tensor.extents()[k];
    return tensor.reshaped(extents);
  }

 private:
  std::filesystem::path folder_;
  onnx::NodeProto node_;
};

array broadcast(const array& source, const shape& extents) {
  shape strides(extents.size());
  for (std::size_t k = 1; k <= source.extents().size(); ++k) {
    if (*(source.extents().end() - k) != 1) *(strides.end() - k) = *(source.strides().end() - k);
  }
  return source.viewed(extents, strides);
}

// As a batch of matrices.
array batched(const array& matrices) {
  const i64 rows = *(matrices.extents().end() - 2);
  const i64 columns = matrices.extents().back();
  return matrices.reshaped({matrices.size() / rows / columns, rows, columns});
}

array matrix(const array& matrices, i64 position, bool transposed) {
  const array all = batched(matrices);
  const i64 rows = all.extents()[1];
  const i64 columns = all.extents()[2];
  return all.viewed(transposed ? shape{columns, rows} : shape{rows, columns},
                    transposed ? shape{1, columns} : shape{columns, 1}, position * rows * columns);
}

constexpr auto general_product = [] {
  lm::index<"batch"> batch;
  lm::index<"m"> m;
  lm::index<"n"> n;
  lm::index<"k"> k;
  const expr total =
      dot(k, lm::tensor<"a", float, 3>{}(batch, m, k), lm::tensor<"b", float, 3>{}(batch, k, n));
  return lm::layer("gemm", lm::tensor<"y", float, 3>{}(batch, m, n) =
                               lm::scalar<"alpha">{1} * total +
                               lm::scalar<"beta">{1} * lm::tensor<"c", float, 3>{}(batch, m, n));
}();

template <bool Quantize>
constexpr auto per_channel = [] {
  lm::index<"outer"> outer;
  lm::index<"c"> c;
  lm::index<"inner"> inner;
  const expr scale = lm::tensor<"scale", float, 1>{}(c);
  const expr zero = lm::tensor<"zero", u8, 1>{}(c);
  const expr x = lm::tensor<"x", std::conditional_t<Quantize, float, u8>, 3>{}(outer, c, inner);
  return lm::layer("per_channel",
                   lm::tensor<"y", std::conditional_t<Quantize, u8, float>, 3>{}(outer, c, inner) =
                       Quantize ? quantize<u8>(x, scale, zero) : dequantize(x, scale, zero));
}();

void run_product(emitter which, const onnx_case& test, const array& y) {
  const auto operand = [&](int position, const char* flag) {
    if (test.attribute(flag, 0) == 0) return batched(test.input(position));
    const array flipped = matrix(test.input(position), 0, true);
    return broadcast(flipped, {1, flipped.extents()[0], flipped.extents()[1]});
  };
  const array c = broadcast(test.has_input(2) ? test.input(2) : holding({}, {0}), batched(y).extents());
  run_on(which, erased<general_product>,
         {{"a", operand(0, "transA")},
          {"b", operand(1, "transB")},
          {"c", c},
          {"y", batched(y)},
          {"alpha", test.attribute("alpha", 1)},
          {"beta", test.attribute("beta", 1)}});
}

void run_node(emitter which, const onnx_case& test, const array& y) {
  const std::string& kind = test.node().op_type();
  if (kind == "Softmax" || kind == "LogSoftmax") {
    run_on(
        which,
        kind == "Softmax" ? erased<layers::softmax<float, 3, 1>> : erased<layers::log_softmax<float, 3, 1>>,
        {{"x", test.around_axis(test.input(0), -1)}, {"y", test.around_axis(y, -1)}});
  } else if (kind == "Gemm" || kind == "MatMul") {
    run_product(which, test, y);
  } else if (kind == "MatMulInteger") {
    run_on(which, erased<layers::quantized_dense_raw<u8, u8, {.bias = false}>>,
           {{"x", test.input(0)},
            {"weights", matrix(test.input(1), 0, true)},
            {"x_zero_point", test.scalar(2)},
            {"weights_zero_point", test.scalar(3)},
            {"y", y}});
  } else if (kind == "QLinearMatMul") {
    for (i64 batch = 0; batch < batched(y).extents()[0]; ++batch) {
      run_on(which, erased<layers::quantized_dense<u8, u8, u8, identity, {.bias = false}>>,
             {{"x", matrix(test.input(0), batch, false)},
              {"x_scale", test.scalar(1)},
              {"x_zero_point", test.scalar(2)},
              {"weights", matrix(test.input(3), batch, true)},
              {"weights_scale", test.scalar(4)},
              {"weights_zero_point", test.scalar(5)},
              {"y_scale", test.scalar(6)},
              {"y_zero_point", test.scalar(7)},
              {"y", matrix(y, batch, false)}});
    }
  } else {
    const array x = test.around_axis(test.input(0), 1);
    const shape channels{x.extents()[1]};
    run_on(which, kind == "QuantizeLinear" ? erased<per_channel<true>> : erased<per_channel<false>>,
           {{"x", x},
            {"scale", broadcast(test.input(1), channels)},
            {"zero", broadcast(test.input(2), channels)},
            {"y", test.around_axis(y, 1)}});
  }
}

std::vector<std::string> named(const std::string& stem, const std::vector<std::string>& endings) {
  std::vector<std::string> names;
  names.reserve(endings.size());
  for (const std::string& ending : endings) names.push_back(stem + ending);
  return names;
}

TEST_P(conformance, onnx_layer_cases_pass) {
  const std::vector<std::string> axes{"_axis_0",       "_axis_1",       "_axis_2",
                                      "_default_axis", "_large_number", "_negative_axis"};
  int count = 0;
  for (const auto& names :
       {named("softmax", axes), named("logsoftmax", axes),
        named("", {"softmax_example", "logsoftmax_example_1"}),
        named("gemm_", {"all_attributes", "alpha", "beta", "transposeA", "transposeB"}),
        named("gemm_default_", {"matrix_bias", "no_bias", "scalar_bias", "single_elem_vector_bias",
                                "vector_bias", "zero_bias"}),
        named("matmul", {"_2d", "_3d", "_4d", "integer"}), named("qlinearmatmul", {"_2D", "_3D"}),
        named("quantizelinear", {"", "_axis"}), named("dequantizelinear", {"", "_axis"})}) {
    for (const std::string& name : names) {
      const onnx_case test(name);
      const array expected = test.expected();
      const array y(expected.element(), expected.extents());
      run_node(GetParam(), test, y);
      EXPECT_TRUE(matches(y, expected.values(),
                          y.element() == detail::type::f32 ? tolerance{1e-6, 1e-5} : tolerance{}))
          << name;
      ++count;
    }
  }
  EXPECT_EQ(count, 35);
}

TEST_P(conformance, onnx_activation_cases_pass) {
  const std::vector<std::string> with_example{"", "_example"};
  const std::vector<std::string> with_default{"", "_example", "_default"};
  std::map<std::string, std::vector<std::string>> cases{
      {"leaky_relu", named("leakyrelu", with_default)},
      {"elu", named("elu", with_default)},
      {"selu", named("selu", with_default)},
      {"hard_sigmoid", named("hardsigmoid", with_default)},
      {"hard_swish", {"hardswish"}},
      {"logistic", named("sigmoid", with_example)},
      {"negate", named("neg", with_example)},
      {"logical_not", named("not", {"_2d", "_3d", "_4d"})},
      {"clamp", named("clip", {"", "_example", "_inbounds", "_outbounds", "_splitbounds", "_default_inbounds",
                               "_default_min", "_default_max", "_default_int8_inbounds", "_default_int8_min",
                               "_default_int8_max"})}};
  for (const char* name : {"identity", "relu", "abs", "erf"}) cases[name] = {name};
  for (const char* name : {"tanh", "softplus", "softsign", "sqrt", "exp", "log", "sin", "cos", "tan", "asin",
                           "acos", "atan", "sinh", "cosh", "floor", "ceil"}) {
    cases[name] = named(name, with_example);
  }
  for (const auto& [activation, names] : cases) {
    for (const std::string& name : names) {
      const onnx_case test(name);
      std::vector<argument> parameters;
      for (const onnx::AttributeProto& each : test.node().attribute())
        parameters.emplace_back(each.name().c_str(), each.f());
      if (activation == "clamp") {
        parameters = {{"lower", test.has_input(1) ? test.scalar(1) : -inf},
                      {"upper", test.has_input(2) ? test.scalar(2) : inf}};
      }
      // The boolean and int8 cases run on the same values as floats.
      const array x = holding({test.input(0).size()}, test.input(0).values());
      EXPECT_TRUE(
          matches(activated(GetParam(), activation, x, parameters), test.expected().values(), {1e-6, 1e-5}))
          << name;
    }
  }
}

}  // namespace
}  // namespace lamina::testing

// Lamina's routes to the rows that are contractions.
#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

#include "workload.hpp"

namespace bench {
namespace {

namespace lm = lamina;
using namespace lamina::literals;

// As in attention, neither factor is a constant.
constexpr auto batched_dense = [] {
  lm::index<"n"> n;
  lm::index<"b"> b;
  lm::index<"i"> i;
  lm::index<"o"> o;
  lm::tensor<"x", float, 3> x;
  lm::tensor<"weights", float, 3> weights;
  lm::tensor<"bias", float, 1> bias;
  lm::tensor<"y", float, 3> y;
  return lm::layer("batched_dense", y(n, b, o) = dot(i, x(n, b, i), weights(n, o, i)) + bias(o));
}();

struct sizes {
  int64_t rows, inputs, outputs;

  std::string text() const {
    return std::to_string(rows) + "×" + std::to_string(inputs) + "×" + std::to_string(outputs);
  }

  // One row reads each weight once, so memory bounds it, unless the weights fit a second-level cache.
  demand needs(limit arithmetic, int64_t weight_bytes) const {
    const int64_t bytes = inputs * outputs * weight_bytes;
    return rows == 1 && bytes > (2 << 20) ? demand{limit::memory, bytes}
                                          : demand{arithmetic, rows * inputs * outputs};
  }
};

template <const auto& Layer, class View>
auto shared_pack(const View& weights) {
  using packed = decltype(lm::kokkos::pack<Layer>("weights"_a = weights));
  return std::make_shared<const packed>(lm::kokkos::pack<Layer>("weights"_a = weights));
}

template <auto Activation>
workload dense(sizes shape, activation applied, bool packs) {
  const auto problem = std::make_shared<dense_problem>(shape.rows, shape.inputs, shape.outputs, applied);
  const auto weights = lm::view(problem->weights, {shape.outputs, shape.inputs});
  const auto run = [x = lm::view(problem->x, {shape.rows, shape.inputs}), bias = lm::view(problem->bias),
                    y = lm::view(problem->y, {shape.rows, shape.outputs})](const auto& given) {
    lm::kokkos::run<lm::layers::dense<float, Activation>>("x"_a = x, "weights"_a = given, "bias"_a = bias,
                                                          "y"_a = y);
  };
  const demand needs = shape.needs(limit::fma, sizeof(float));
  if (!packs) return make_workload(problem, needs, [=] { run(weights); });
  return make_workload(
      problem, needs,
      [run, packed = shared_pack<lm::layers::dense<float, Activation>>(weights)] { run(*packed); });
}

void add_dense(const goal& target, sizes shape, activation applied, const std::string& remark = "",
               bool packs = true) {
  const char* function = applied == activation::relu ? ", relu" : applied == activation::gelu ? ", gelu" : "";
  add_row("dense " + shape.text() + function + remark, target, [=] {
    if (applied == activation::relu) return dense<lm::relu>(shape, applied, packs);
    if (applied == activation::gelu) return dense<lm::gelu>(shape, applied, packs);
    return dense<lm::identity>(shape, applied, packs);
  });
}

constexpr const auto& relu_layer = lm::layers::dense<float, lm::relu>;

void add_prepared_dense(const goal& target, sizes shape) {
  add_row("dense " + shape.text() + ", relu, prepared", target, [=] {
    const auto problem =
        std::make_shared<dense_problem>(shape.rows, shape.inputs, shape.outputs, activation::relu);
    const auto packed = shared_pack<relu_layer>(lm::view(problem->weights, {shape.outputs, shape.inputs}));
    auto call = lm::kokkos::prepare<relu_layer>("x"_a = lm::view(problem->x, {shape.rows, shape.inputs}),
                                                "weights"_a = *packed, "bias"_a = problem->bias,
                                                "y"_a = lm::view(problem->y, {shape.rows, shape.outputs}));
    return make_workload(problem, shape.needs(limit::fma, sizeof(float)),
                         shared_call(std::move(call), packed));
  });
}

constexpr auto imad_layer =
    lm::layers::imad_dense<std::uint8_t, std::int8_t, lm::identity, {.calibration_per_output = false}>;

void add_imad(const goal& target, sizes shape, int largest_weight, const std::string& remark = "") {
  const char* range = largest_weight > 63 ? ", full range" : "";
  add_row("imad_dense " + shape.text() + range + remark, target, [=] {
    const auto problem =
        std::make_shared<imad_problem>(shape.rows, shape.inputs, shape.outputs, largest_weight);
    const auto packed = shared_pack<imad_layer>(lm::view(problem->weights, {shape.outputs, shape.inputs}));
    return make_workload(problem, shape.needs(limit::integer_dot, 1), [&data = *problem, packed] {
      lm::kokkos::run<imad_layer>("x"_a = lm::view(data.x, {data.rows, data.inputs}), "weights"_a = *packed,
                                  "weight_steps"_a = data.weight_steps, "input_step"_a = data.input_step,
                                  "bias"_a = data.bias, "calibration"_a = data.output_scale,
                                  "y"_a = lm::view(data.y, {data.rows, data.outputs}));
    });
  });
}

constexpr auto convolution_layer = lm::layers::conv2d<float, lm::relu>;

void add_convolution(const goal& target, convolution_shape shape) {
  const auto text = [](int64_t count) { return std::to_string(count); };
  const std::string name = "conv " + text(shape.window) + "×" + text(shape.window) + " on " +
                           text(shape.images) + "×" + text(shape.channels) + "×" + text(shape.side) + "×" +
                           text(shape.side) + ", " + text(shape.outputs) + " outputs";
  add_row(name, target, [=] {
    const auto problem = std::make_shared<convolution_problem>(shape);
    const auto packed = shared_pack<convolution_layer>(
        lm::view(problem->weights, {shape.outputs, shape.channels, shape.window, shape.window}));
    const demand needs{limit::fma, static_cast<int64_t>(problem->y.size()) * problem->terms()};
    return make_workload(problem, needs, [&data = *problem, packed] {
      lm::kokkos::run<convolution_layer>(
          "x"_a = lm::view(data.x, {data.images, data.channels, data.side, data.side}), "weights"_a = *packed,
          "bias"_a = data.bias, "padding_y"_a = data.padding, "padding_x"_a = data.padding,
          "y"_a = lm::view(data.y, {data.images, data.outputs, data.output_side(), data.output_side()}));
    });
  });
}

void add_batched(const goal& target, int64_t batch, sizes shape) {
  add_row(std::to_string(batch) + " products " + shape.text(), target, [=] {
    const auto problem =
        std::make_shared<dense_problem>(shape.rows, shape.inputs, shape.outputs, activation::none, batch);
    const demand needs{limit::fma, batch * shape.rows * shape.inputs * shape.outputs};
    return make_workload(problem, needs, [&data = *problem] {
      lm::kokkos::run<batched_dense>(
          "x"_a = lm::view(data.x, {data.batch, data.rows, data.inputs}),
          "weights"_a = lm::view(data.weights, {data.batch, data.outputs, data.inputs}), "bias"_a = data.bias,
          "y"_a = lm::view(data.y, {data.batch, data.rows, data.outputs}));
    });
  });
}

}  // namespace

void add_contraction_rows() {
  using enum activation;
  add_dense({"table", 1.0}, {256, 400, 120}, relu);
  add_dense({"table", 1.0}, {1, 400, 120}, relu);
  add_dense({"table", 1.0}, {1, 4096, 4096}, none);
  add_dense({"table", 1.1}, {128, 768, 3072}, gelu);
  add_dense({"table", 0.95}, {1024, 1024, 1024}, none);
  const sizes imad_shapes[] = {{1, 4096, 4096}, {128, 768, 3072}, {1024, 1024, 1024}};
  for (const sizes shape : imad_shapes) add_imad({"table", 0.95}, shape, 63);
  // Without a dot-product instruction, exact sums take more steps than the peer's saturating ones.
  const bool has_dots = lm::detail::cpu::contraction::byte_descriptor::planes == 1;
  for (const sizes shape : imad_shapes) add_imad({"extra", has_dots ? 0.95 : 0.7, true}, shape, 127);
  add_prepared_dense({"extra", 0.95}, {1, 400, 120});
  add_convolution({"extra", 0.8}, {256, 6, 14, 16, 5, 0});
  add_convolution({"extra", 0.95}, {8, 64, 56, 64, 3, 1});

  add_dense({"nearby", 1.0}, {255, 401, 119}, relu);
  add_dense({"nearby", 1.0}, {1, 399, 121}, relu);
  add_dense({"nearby", 1.0}, {1, 4095, 4097}, none);
  add_dense({"nearby", 1.1}, {127, 769, 3071}, gelu);
  add_dense({"nearby", 0.95}, {1023, 1025, 1025}, none);
  add_imad({"nearby", 0.95}, {1, 4097, 4095}, 63);
  add_imad({"nearby", 0.95}, {129, 767, 3073}, 63);
  add_imad({"nearby", 0.95}, {1025, 1023, 1023}, 63);

  add_dense({"model"}, {4096, 384, 384}, none);
  add_dense({"model"}, {4096, 384, 1536}, gelu);
  add_dense({"model"}, {4096, 1536, 384}, none);
  add_batched({"model"}, 384, {128, 32, 128});
  add_batched({"model"}, 384, {128, 128, 32});
  add_convolution({"model"}, {256, 1, 28, 6, 5, 2});
  add_dense({"model"}, {1, 4096, 4096}, none, ", not packed", false);
  add_dense({"model"}, {128, 768, 3072}, gelu, ", not packed", false);
  add_dense({"model"}, {1024, 1024, 1024}, none, ", not packed", false);

  add_dense({"tenfold"}, {2560, 400, 120}, relu, " from dense 256×400×120, relu");
  add_dense({"tenfold"}, {10240, 1024, 1024}, none, " from dense 1024×1024×1024");
  add_imad({"tenfold"}, {1280, 768, 3072}, 63, " from imad_dense 128×768×3072");
  add_dense({"launch"}, {1, 8, 8}, relu);
  add_prepared_dense({"prepared"}, {1, 8, 8});
  add_dense({"threads"}, {4096, 4096, 4096}, none);
}

}  // namespace bench

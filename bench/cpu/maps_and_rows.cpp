// Lamina's routes to the rows that are maps or row reductions.
#include <lamina/kokkos.hpp>
#include <lamina/layers.hpp>

#include "workload.hpp"

namespace bench {
namespace {

namespace lm = lamina;
using namespace lamina::literals;

constexpr auto add_rms_norm = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"residual", float, 2> residual;
  lm::tensor<"gain", float, 1> gain;
  lm::tensor<"sum", float, 2> sum;
  lm::tensor<"y", float, 2> y;
  lm::scalar<"epsilon", float> epsilon;
  auto added = x(b, f) + residual(b, f);
  return lm::layer("add_rms_norm", sum(b, f) = added,
                   y(b, f) = added * rsqrt(mean(f, added * added) + epsilon) * gain(f));
}();

constexpr auto swiglu = [] {
  lm::index<"b"> b;
  lm::index<"f"> f;
  lm::tensor<"gate", float, 2> gate;
  lm::tensor<"up", float, 2> up;
  lm::tensor<"y", float, 2> y;
  return lm::layer("swiglu", y(b, f) = lm::silu(gate(b, f)) * up(b, f));
}();

template <std::size_t Rank>
using shape = std::array<int64_t, Rank>;

template <std::size_t Rank>
std::string text(const shape<Rank>& extents) {
  std::string joined;
  for (const int64_t extent : extents) joined += (joined.empty() ? "" : "×") + std::to_string(extent);
  return joined;
}

// So many tensors the size of the output are read, and written.
template <class Problem>
demand traffic(const Problem& problem, int read, int written) {
  const auto bytes = static_cast<int64_t>(problem.y.size() * sizeof(problem.y[0]));
  return {limit::memory, (read + written) * bytes, written * bytes};
}

// Adds a layer that reduces axis 1. `run` takes the problem, x and y.
template <class Problem, std::size_t Rank, class Run>
void add_reduction(const std::string& layer, const goal& target, shape<Rank> extents,
                   const std::string& remark, Run run) {
  add_row(layer + " " + text(extents) + (Rank > 2 ? ", axis 1" : "") + remark, target, [=] {
    int64_t inner = 1;
    for (std::size_t axis = 2; axis < Rank; ++axis) inner *= extents[axis];
    const auto problem = std::make_shared<Problem>(extents[0], extents[1], inner);
    return make_workload(problem, traffic(*problem, 1, 1),
                         [run, &data = *problem, x = lm::view(problem->x.data(), extents),
                          y = lm::view(problem->y.data(), extents)] { run(data, x, y); });
  });
}

template <std::size_t Rank>
void add_softmax(const goal& target, shape<Rank> extents, const std::string& remark = "") {
  add_reduction<softmax_problem>("softmax", target, extents, remark,
                                 [](const auto&, const auto& x, const auto& y) {
                                   lm::kokkos::run<lm::layers::softmax<float, Rank, 1>>("x"_a = x, "y"_a = y);
                                 });
}

template <std::size_t Rank>
void add_normalize(const goal& target, shape<Rank> extents, const std::string& remark = "") {
  add_reduction<normalize_problem>(
      "normalize", target, extents, remark, [](const auto& data, const auto& x, const auto& y) {
        lm::kokkos::run<lm::layers::normalize<float, Rank, 1>>("x"_a = x, "scale"_a = data.scale, "y"_a = y);
      });
}

template <auto Activation>
void add_quantized(const goal& target, activation applied, shape<4> extents, const std::string& remark = "") {
  const std::string function = applied == activation::relu6 ? "relu6" : "logistic";
  add_row("quantized " + function + " " + text(extents) + remark, target, [=] {
    const auto problem =
        std::make_shared<quantized_problem>(extents[0] * extents[1] * extents[2] * extents[3], applied);
    return make_workload(problem, traffic(*problem, 1, 1), [&data = *problem, extents] {
      lm::kokkos::run<lm::layers::quantized_activation<std::uint8_t, 4, Activation>>(
          "x"_a = lm::view(data.x.data(), extents), "x_scale"_a = data.input_scale,
          "x_zero_point"_a = data.input_offset, "y_scale"_a = data.output_scale,
          "y_zero_point"_a = data.output_offset, "y"_a = lm::view(data.y.data(), extents));
    });
  });
}

void add_rms_norm_row(const goal& target, shape<2> extents, const std::string& remark = "") {
  add_row("user add + RMSNorm " + text(extents) + remark, target, [=] {
    const auto problem = std::make_shared<rms_norm_problem>(extents[0], extents[1]);
    return make_workload(problem, traffic(*problem, 2, 2), [&data = *problem, extents] {
      lm::kokkos::run<add_rms_norm>(
          "x"_a = lm::view(data.x.data(), extents), "residual"_a = lm::view(data.residual.data(), extents),
          "gain"_a = data.gain, "epsilon"_a = rms_norm_problem::epsilon,
          "sum"_a = lm::view(data.sum.data(), extents), "y"_a = lm::view(data.y.data(), extents));
    });
  });
}

void add_swiglu(const goal& target, shape<2> extents, const std::string& remark = "") {
  add_row("user SwiGLU " + text(extents) + remark, target, [=] {
    const auto problem = std::make_shared<swiglu_problem>(extents[0], extents[1]);
    return make_workload(problem, traffic(*problem, 2, 1), [&data = *problem, extents] {
      lm::kokkos::run<swiglu>("gate"_a = lm::view(data.gate.data(), extents),
                              "up"_a = lm::view(data.up.data(), extents),
                              "y"_a = lm::view(data.y.data(), extents));
    });
  });
}

void add_prepared_softmax(const goal& target, shape<2> extents) {
  add_row("softmax " + text(extents) + ", prepared", target, [=] {
    const auto problem = std::make_shared<softmax_problem>(extents[0], extents[1], 1);
    auto call = lm::kokkos::prepare<lm::layers::softmax<float, 2, 1>>(
        "x"_a = lm::view(problem->x.data(), extents), "y"_a = lm::view(problem->y.data(), extents));
    return make_workload(problem, traffic(*problem, 1, 1), shared_call(std::move(call)));
  });
}

void add_prepared_swiglu(const goal& target, shape<2> extents) {
  add_row("user SwiGLU " + text(extents) + ", prepared", target, [=] {
    const auto problem = std::make_shared<swiglu_problem>(extents[0], extents[1]);
    auto call = lm::kokkos::prepare<swiglu>("gate"_a = lm::view(problem->gate.data(), extents),
                                            "up"_a = lm::view(problem->up.data(), extents),
                                            "y"_a = lm::view(problem->y.data(), extents));
    return make_workload(problem, traffic(*problem, 2, 1), shared_call(std::move(call)));
  });
}

}  // namespace

void add_map_and_reduction_rows() {
  // Each row is run as it stands, and with its extents off by one.
  for (const int64_t off : {0, 1}) {
    const std::string group = off == 0 ? "table" : "nearby";
    add_softmax<2>({group, 1.7}, {4096 - off, 1000 + off});
    add_softmax<2>({group, 1.3}, {64 - off, 50257 + off});
    add_softmax<2>({group, 4}, {65536 - off, 10 + off});
    add_softmax<4>({group, 1.2}, {8 - off, 21, 128 - off, 128 + off});
    add_normalize<4>({group, 1.1}, {8 - off, 512 + off, 38 - off, 38 + off});
    add_normalize<2>({group, 1.1}, {16384 - off, 384 + off});
    add_quantized<lm::bounded_relu>({group, 1.0}, activation::relu6,
                                    {8 - off, 64 + off, 112 - off, 112 + off});
    add_quantized<lm::logistic>({group, 1.0}, activation::logistic,
                                {8 - off, 64 + off, 112 - off, 112 + off});
    add_rms_norm_row({group, 1.0}, {4096 - off, 1024 + off});
    add_swiglu({group, 1.1}, {2048 - off, 2048 + off});
  }
  add_softmax<2>({"tenfold"}, {64, 502570}, " from softmax 64×50257");
  add_normalize<4>({"tenfold"}, {80, 512, 38, 38}, " from normalize 8×512×38×38, axis 1");
  add_swiglu({"tenfold"}, {20480, 2048}, " from user SwiGLU 2048×2048");
  add_softmax<2>({"launch"}, {1, 10});
  add_swiglu({"launch"}, {1, 16});
  add_prepared_softmax({"prepared"}, {1, 10});
  add_prepared_swiglu({"prepared"}, {1, 16});
}

}  // namespace bench

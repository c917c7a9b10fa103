// A mobile engine that is built with -fno-exceptions -fno-rtti. It runs a dense layer on its own thread, and
// through OpenCL where it has that. A model whose shapes are wrong is refused, and the engine carries on.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <span>
#include <vector>

#include <lamina/evaluate.hpp>
#include <lamina/layers.hpp>
#if defined(WITH_OPENCL)
#include <lamina/opencl.hpp>
#endif

namespace lm = lamina;
using namespace lamina::literals;

namespace {

constexpr auto& dense = lm::layers::dense<float, lm::relu>;
constexpr std::size_t clips = 5;
constexpr std::size_t bands = 40;
constexpr std::size_t labels = 12;

std::vector<float> ripple(std::size_t size, float frequency) {
  std::vector<float> values(size);
  for (std::size_t i = 0; i < size; ++i) values[i] = std::sin(frequency * static_cast<float>(i * i % 97));
  return values;
}

// As it might be read from a file.
struct model {
  std::size_t inputs;
  std::vector<float> weights = ripple(labels * bands, 0.7F);
  std::vector<float> bias = ripple(labels, 1.9F);
};

lm::status run_on_cpu(const model& loaded, const std::vector<float>& x, std::vector<float>& y) {
  auto weights = lm::try_view(loaded.weights, {labels, loaded.inputs});
  if (!weights.ok()) return weights;
  const auto arguments = lm::bundle("x"_a = lm::view(x.data(), {clips, bands}), "weights"_a = *weights,
                                    "bias"_a = loaded.bias, "y"_a = lm::view(y.data(), {clips, labels}));
  lm::status_or<std::size_t> bytes = lm::kokkos::try_scratch_bytes<dense>(arguments);
  if (!bytes.ok()) return bytes;
  std::vector<std::byte> scratch(*bytes);
  return lm::kokkos::try_evaluate<dense>(std::span(scratch), arguments);
}

#if defined(WITH_OPENCL)
// Lamina refuses a queue or a buffer that could not be made.
lm::status run_on_opencl(const model& loaded, const std::vector<float>& x, std::vector<float>& y) {
  const cl::Context context(CL_DEVICE_TYPE_DEFAULT);
  const cl::CommandQueue queue(context);
  const auto upload = [&](std::vector<float> values) {
    return cl::Buffer(context, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(float), values.data());
  };
  const cl::Buffer input = upload(x), weights = upload(loaded.weights), bias = upload(loaded.bias),
                   output = upload(y);

  auto kernel = lm::opencl::kernel<dense>::try_make(queue);
  if (!kernel.ok()) return kernel;
  lm::status outcome =
      kernel->try_run("x"_a = lm::opencl::view<const float>(input, {clips, bands}),
                      "weights"_a = lm::opencl::view<const float>(weights, {labels, loaded.inputs}),
                      "bias"_a = lm::opencl::view<const float>(bias, {labels}),
                      "y"_a = lm::opencl::view<float>(output, {clips, labels}));
  queue.enqueueReadBuffer(output, CL_TRUE, 0, y.size() * sizeof(float), y.data());
  return outcome;
}
#endif

bool plain_loops_agree(const model& loaded, const std::vector<float>& x, const std::vector<float>& y) {
  for (std::size_t clip = 0; clip < clips; ++clip) {
    for (std::size_t o = 0; o < labels; ++o) {
      double score = loaded.bias[o];
      for (std::size_t i = 0; i < bands; ++i) score += loaded.weights[o * bands + i] * x[clip * bands + i];
      if (!(std::abs(y[clip * labels + o] - std::max(score, 0.0)) < 1e-4)) return false;
    }
  }
  return true;
}

bool behaves(const char* backend, decltype(run_on_cpu)* run) {
  const std::vector<float> x = ripple(clips * bands, 1.3F), before(clips * labels, -1);
  std::vector<float> y = before;
  for (const std::size_t wrong_inputs : {bands - 1, bands + 1}) {
    const lm::status refused = run(model{wrong_inputs}, x, y);
    std::printf("%s: %s\n", backend, refused.message().c_str());
    if (refused.ok() || y != before) return false;
  }
  const model loaded{bands};
  const lm::status outcome = run(loaded, x, y);
  if (!outcome.ok()) {
    std::fprintf(stderr, "%s: %s\n", backend, outcome.message().c_str());
    return false;
  }
  const bool right = plain_loops_agree(loaded, x, y);
  std::printf("%s: scored %zu clips; plain loops %s.\n", backend, clips, right ? "agree" : "DISAGREE");
  return right;
}

}  // namespace

int main() {
  bool right = behaves(lm::kokkos::instruction_set(), run_on_cpu);
#if defined(WITH_OPENCL)
  right = behaves("OpenCL", run_on_opencl) && right;
#endif
  return right ? 0 : 1;
}

// An app that already has an OpenCL context, made with the C interface, and has no Kokkos. It runs a small
// classifier on its own queue and buffers, and orders the work with its own events.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

#include <lamina/lamina.hpp>
#include <lamina/layers.hpp>
#include <lamina/opencl.hpp>

namespace lm = lamina;
using namespace lamina::literals;

namespace {

constexpr std::size_t frames = 37;
constexpr std::size_t features = 100;
constexpr std::size_t classes = 12;
constexpr std::size_t bias_offset = classes * features;

void check(cl_int status) {
  if (status != CL_SUCCESS) throw std::runtime_error("OpenCL error " + std::to_string(status));
}

// What the app had before it used Lamina.
class app_runtime {
 public:
  app_runtime() {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_int status = CL_SUCCESS;
    context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
    check(status);
    cl_command_queue_properties supported = 0;
    check(clGetDeviceInfo(device, CL_DEVICE_QUEUE_PROPERTIES, sizeof supported, &supported, nullptr));
    queue_ =
        clCreateCommandQueue(context_, device, supported & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &status);
    check(status);
  }
  app_runtime(const app_runtime&) = delete;
  app_runtime& operator=(const app_runtime&) = delete;
  ~app_runtime() {
    clFinish(queue_);
    for (cl_event event : uploads_) clReleaseEvent(event);
    for (cl_mem buffer : buffers_) clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue_);
    clReleaseContext(context_);
  }

  cl_command_queue queue() const { return queue_; }
  const std::vector<cl_event>& uploads() const { return uploads_; }

  cl_mem allocate(std::size_t floats) {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context_, CL_MEM_READ_WRITE, floats * sizeof(float), nullptr, &status);
    check(status);
    return buffers_.emplace_back(buffer);
  }

  void start_upload(cl_mem buffer, const std::vector<float>& values) {
    cl_event done = nullptr;
    check(clEnqueueWriteBuffer(queue_, buffer, CL_FALSE, 0, values.size() * sizeof(float), values.data(), 0,
                               nullptr, &done));
    uploads_.push_back(done);
  }

 private:
  cl_context context_ = nullptr;
  cl_command_queue queue_ = nullptr;
  std::vector<cl_mem> buffers_;
  std::vector<cl_event> uploads_;
};

std::vector<float> classify(const std::vector<float>& model, const std::vector<float>& input) {
  app_runtime app;
  cl_mem model_buffer = app.allocate(model.size());
  cl_mem input_buffer = app.allocate(input.size());
  cl_mem output_buffer = app.allocate(frames * classes);

  const auto weights = lm::opencl::view<const float>(model_buffer, {classes, features});
  const auto bias = lm::opencl::view<const float>(model_buffer, {classes}, {1}, bias_offset);
  const auto x = lm::opencl::view<const float>(input_buffer, {frames, features});
  const auto y = lm::opencl::view<float>(output_buffer, {frames, classes});

  // At start-up: compile, so that the first frame does not have to.
  lm::opencl::kernel<lm::layers::dense<float, lm::identity>> dense(app.queue());
  lm::opencl::kernel<lm::layers::softmax<float, 2, 1>> softmax(app.queue());
  dense.prepare("x"_a = x, "weights"_a = weights, "bias"_a = bias, "y"_a = y);
  softmax.prepare("x"_a = y, "y"_a = y);

  // Nothing waits until the read at the end.
  app.start_upload(model_buffer, model);
  app.start_upload(input_buffer, input);
  const cl::Event scored = dense(app.uploads(), "x"_a = x, "weights"_a = weights, "bias"_a = bias, "y"_a = y);
  const cl::Event done = softmax(std::vector{scored()}, "x"_a = y, "y"_a = y);

  std::vector<float> output(frames * classes);
  check(clEnqueueReadBuffer(app.queue(), output_buffer, CL_TRUE, 0, output.size() * sizeof(float),
                            output.data(), 1, &done(), nullptr));
  return output;
}

std::vector<double> classify_with_plain_loops(const std::vector<float>& model,
                                              const std::vector<float>& input) {
  std::vector<double> output(frames * classes);
  for (std::size_t frame = 0; frame < frames; ++frame) {
    double total = 0;
    for (std::size_t o = 0; o < classes; ++o) {
      double score = model[bias_offset + o];
      for (std::size_t i = 0; i < features; ++i)
        score += model[o * features + i] * input[frame * features + i];
      total += output[frame * classes + o] = std::exp(score);
    }
    for (std::size_t o = 0; o < classes; ++o) output[frame * classes + o] /= total;
  }
  return output;
}

std::vector<float> wave(std::size_t size, float frequency) {
  std::vector<float> values(size);
  for (std::size_t i = 0; i < size; ++i)
    values[i] = std::sin(frequency * static_cast<float>(i * i % 997)) / 2;
  return values;
}

}  // namespace

int main() try {
  const std::vector<float> model = wave(bias_offset + classes, 0.7F);
  const std::vector<float> input = wave(frames * features, 1.3F);
  const bool right =
      std::ranges::equal(classify(model, input), classify_with_plain_loops(model, input),
                         [](double got, double expected) { return std::abs(got - expected) < 1e-5; });
  std::printf("Classified %zu frames; plain loops %s.\n", frames, right ? "agree" : "DISAGREE");
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "opencl_app: %s\n", error.what());
  return 1;
}

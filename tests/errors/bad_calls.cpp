// Each public call that can fail, beside its twin. This is compiled with exceptions and without.

#include "errors/bad_calls.hpp"

#include <cstdint>
#include <memory>

#include <lamina/check.hpp>
#include <lamina/kokkos.hpp>
#include <lamina/layers/blocked_weights.hpp>

#define BAD_CALL(phrase, plain, twin, ...)                                                                \
  bad_call {                                                                                              \
    phrase, [=] { static_cast<void>(plain(__VA_ARGS__)); }, [=]() -> status { return twin(__VA_ARGS__); } \
  }

namespace lamina::testing {
namespace {

using namespace literals;

constexpr int length = call_memory::length;

// The fields of a DLTensor, for one on a GPU.
struct far_tensor {
  struct {
    int code = 2, bits = 32, lanes = 1;
  } dtype;
  struct {
    int device_type = 2;
  } device;
  void* data = nullptr;
  int ndim = 0;
  std::int64_t* shape = nullptr;
  std::int64_t* strides = nullptr;
  std::uint64_t byte_offset = 0;
};

std::vector<bad_call> on_views(std::vector<float>* values) {
  const auto square = view(*values, {2, 2});
  const auto negative = view(static_cast<const std::int8_t*>(nullptr), {-1, 4});
  return {
      BAD_CALL("the container has 4", view, try_view, *values, {5}),
      BAD_CALL("not in host memory", (view<float, 0>), (try_view<float, 0>), far_tensor{}),
      BAD_CALL("no axis 2", square.extent, square.try_extent, 2),
      BAD_CALL("no axis -1", square.stride, square.try_stride, -1),
      BAD_CALL("negative or too large", negative.size, negative.try_size, ),
      BAD_CALL("not a forward range", square.slice, square.try_slice, 0, 1, 3),
      BAD_CALL("2 is not within", square.at, square.try_at, 1, 2),
      BAD_CALL("each axis from 0 to 1 once", square.permute, square.try_permute, {0, 0}),
      BAD_CALL("4 elements, not 3", square.reshape, square.try_reshape, {3}),
      BAD_CALL("negative or too large", layers::to_blocked_layout, layers::try_to_blocked_layout, negative),
  };
}

std::vector<bad_call> on_the_cpu(call_memory& memory,
                                 const std::shared_ptr<kokkos::prepared<stepped>>& ready) {
  const auto x = view(memory.x), y = view(memory.y), part = y.slice(0, 0, 3);
  const auto unequal = bundle("x"_a = x, "y"_a = part);
  const char* const differ = "is 4 in x (axis 0) but 3 in y";
  return {
      BAD_CALL(differ, kokkos::run<stepped>, kokkos::try_run<stepped>, unequal),
      BAD_CALL("must be positive", kokkos::run<stepped>, kokkos::try_run<stepped>, Kokkos::Serial(),
               "x"_a = x, "y"_a = y, "step"_a = 0),
      BAD_CALL("does not fit its type", kokkos::run<stepped>, kokkos::try_run<stepped>, "x"_a = x, "y"_a = y,
               "step"_a = INT64_MAX),
      BAD_CALL("y overlaps x", kokkos::evaluate<stepped>, kokkos::try_evaluate<stepped>,
               "x"_a = y.slice(0, 1, 4), "y"_a = part),
      BAD_CALL("moved from", kokkos::evaluate<stepped>, kokkos::try_evaluate<stepped>,
               "x"_a = kokkos::packed<float, 1>(), "y"_a = y),
      BAD_CALL(differ, kokkos::scratch_bytes<stepped>, kokkos::try_scratch_bytes<stepped>, unequal),
      BAD_CALL(differ, kokkos::prepare<stepped>, kokkos::try_prepare<stepped>, unequal),
      BAD_CALL(differ, kokkos::explain<stepped>, kokkos::try_explain<stepped>, unequal),
      BAD_CALL("has no memory", kokkos::pack<stepped>, kokkos::try_pack<stepped>,
               "x"_a = view(static_cast<float*>(nullptr), {length})),
      BAD_CALL("was prepared for 4", (*ready), ready->try_run, "y"_a = part),
      BAD_CALL("must be positive", (*ready), ready->try_run, "step"_a = -1),
      BAD_CALL(differ, reference::run<stepped>, reference::try_run<stepped>, unequal),
      BAD_CALL(differ, check<stepped>, try_check<stepped>, kokkos::runner(), unequal),
  };
}

std::vector<bad_call> on_opencl(call_memory& memory, const opencl::kernel<stepped>& ready) {
  cl_command_queue queue = memory.queue();
  const auto x = opencl::view<float>(memory.device_x, {length}),
             y = opencl::view<float>(memory.device_y, {length});
  const auto beyond = bundle("x"_a = opencl::view<float>(memory.device_x, {length}, {2}), "y"_a = y);
  const char* const strays = "but its buffer holds 4";
  const std::vector<cl_event> nothing;
  const opencl::kernel<projected> product(queue);
  opencl::device idle, capped, narrow;
  idle.compute_units = 0;
  capped.max_loop_turns = 2;
  narrow.max_parameter_bytes = 8;
  return {
      BAD_CALL(strays, ready, ready.try_run, beyond),
      BAD_CALL("must be positive", ready, ready.try_run, nothing, "x"_a = x, "y"_a = y, "step"_a = 0),
      BAD_CALL("but 3 in y", ready, ready.try_run, queue, "x"_a = x, "y"_a = y.slice(0, 0, 3)),
      BAD_CALL(strays, ready, ready.try_run, queue, nothing, beyond),
      BAD_CALL(strays, ready.enqueue, ready.try_enqueue, beyond),
      BAD_CALL(strays, ready.prepare, ready.try_prepare, beyond),
      BAD_CALL(strays, ready.explain, ready.try_explain, beyond),
      BAD_CALL(strays, ready.tune, ready.try_tune, beyond),
      BAD_CALL(strays, product.pack, product.try_pack, "w"_a = opencl::view<float>(x.buffer(), {3, 3})),
      BAD_CALL("at least 1", opencl::kernel<stepped>, opencl::kernel<stepped>::try_make, queue,
               {.target = idle}),
      BAD_CALL("no valid queue", opencl::runner, opencl::runner::try_make, cl::CommandQueue()),
      BAD_CALL("no such OpenCL device", opencl::describe, opencl::try_describe, cl_device_id()),
      BAD_CALL("cut short", opencl::tuning, opencl::tuning::try_make, "lamina-tuning 1 1 7"),
      BAD_CALL("must be a whole number", opencl::source<stepped>, opencl::try_source<stepped>, {},
               {{"i", 0.5}, {"j", 1}}),
      BAD_CALL("max_loop_turns is 2", opencl::source<projected>, opencl::try_source<projected>, capped,
               {{"i", 1 << 20}}),
      BAD_CALL("max_parameter_bytes 8", opencl::export_layer<stepped>, opencl::try_export_layer<stepped>,
               narrow, {}),
  };
}

}  // namespace

#if defined(__cpp_exceptions)
call_list calls_with_exceptions(call_memory& memory) {
#else
call_list calls_without_exceptions(call_memory& memory) {
#endif
  const auto prepared = std::make_shared<kokkos::prepared<stepped>>(
      kokkos::prepare<stepped>("x"_a = memory.x, "y"_a = memory.y));
  const auto kernel = opencl::kernel<stepped>::try_make(memory.queue).value();
  call_list calls;
  for (const auto& part : {on_views(&memory.y), on_the_cpu(memory, prepared), on_opencl(memory, kernel)})
    calls.bad.insert(calls.bad.end(), part.begin(), part.end());
  calls.good = [prepared, kernel, &memory]() -> status {
    LAMINA_TRY(prepared->try_run());
    return kernel.try_run("x"_a = opencl::view<float>(memory.device_x, {length}),
                          "y"_a = opencl::view<float>(memory.device_y, {length}));
  };
  return calls;
}

}  // namespace lamina::testing

// Each fault gives right results or an error that names it, with the outputs untouched and the kernel usable.
// The program defines some of OpenCL's functions itself, to pass them on to the driver with a fault added.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "emulated_ptx.hpp"
#include "harness.hpp"

namespace {

struct injected_faults {
  bool allocation = false;
  bool source = false;
  std::size_t kernel_group_limit = 0;
  bool markers_do_not_wait = false;
  // If not 0, the device passes for a GPU of this vendor with 512 compute units.
  cl_uint gpu_vendor = 0;
  const char* device_name = nullptr;
  const char* extensions = nullptr;
} faults;

template <class Function>
Function* in_driver(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host, cl_int* status) {
  if (!faults.allocation)
    return in_driver(clCreateBuffer, "clCreateBuffer")(context, flags, size, host, status);
  *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
  return nullptr;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const std::size_t* lengths, cl_int* status) {
  const auto create = in_driver(clCreateProgramWithSource, "clCreateProgramWithSource");
  if (!faults.source && !lamina::testing::emulates_ptx) return create(context, count, texts, lengths, status);
  const std::string source = faults.source ? "kernel void broken(void) { an_injected_fault; }"
                                           : lamina::testing::with_emulated_ptx(*texts);
  const char* text = source.c_str();
  return create(context, 1, &text, nullptr, status);
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                                std::size_t size, void* value, std::size_t* needed) {
  const cl_int status = in_driver(clGetKernelWorkGroupInfo, "clGetKernelWorkGroupInfo")(kernel, device, name,
                                                                                        size, value, needed);
  if (name == CL_KERNEL_WORK_GROUP_SIZE && faults.kernel_group_limit != 0)
    std::memcpy(value, &faults.kernel_group_limit, size);
  return status;
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* events,
                                   cl_event* done) {
  const bool waits = !faults.markers_do_not_wait;
  return in_driver(clEnqueueMarkerWithWaitList, "clEnqueueMarkerWithWaitList")(
      queue, waits ? count : 0, waits ? events : nullptr, done);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, std::size_t size, void* value,
                       std::size_t* needed) {
  const char* text = name == CL_DEVICE_NAME ? faults.device_name : nullptr;
  if (name == CL_DEVICE_EXTENSIONS) text = faults.extensions;
  if (text != nullptr) {
    if (needed != nullptr) *needed = std::strlen(text) + 1;
    if (value != nullptr) std::memcpy(value, text, size);
    return CL_SUCCESS;
  }
  const cl_int status = in_driver(clGetDeviceInfo, "clGetDeviceInfo")(device, name, size, value, needed);
  if (faults.gpu_vendor == 0 || value == nullptr) return status;
  if (name == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  if (name == CL_DEVICE_VENDOR_ID) *static_cast<cl_uint*>(value) = faults.gpu_vendor;
  if (name == CL_DEVICE_MAX_COMPUTE_UNITS) *static_cast<cl_uint*>(value) = 512;
  return status;
}

namespace lamina::testing {
namespace {

using namespace literals;
using ::testing::Each;

class fault : public ::testing::Test {
 protected:
  ~fault() override { faults = {}; }

  void call(opencl::buffer_view<float, 2> from, opencl::buffer_view<float, 2> to) const {
    run("x"_a = from, "y"_a = to);
  }
  void call() const { call(row_of(x), row_of(y)); }
  static opencl::buffer_view<float, 2> row_of(const cl::Buffer& buffer) {
    return opencl::view<float>(buffer, {1, long_row});
  }

  void expect_results() const {
    EXPECT_THAT(download(y), Each(::testing::FloatNear(1.0F / long_row, 1e-10F)));
  }

  void expect_recovery() {
    faults = {};
    EXPECT_THAT(download(y), Each(-1));
    call();
    expect_results();
  }

  opencl::kernel<softmax> run{opencl_queue(), {.target = gpu_like()}};
  cl::Buffer x = upload(std::vector<float>(long_row, 3));
  cl::Buffer y = upload(std::vector<float>(long_row, -1));
};

TEST_F(fault, a_failed_build_reports_the_log_and_the_source) {
  faults.source = true;
  EXPECT_THAT([&] { call(); }, AllOf(throws("softmax: clBuildProgram"), throws("an_injected_fault"),
                                     throws("void lamina_softmax")));
  expect_recovery();
}

TEST_F(fault, a_failed_allocation_is_named) {
  faults.allocation = true;
  EXPECT_THAT([&] { call(); }, throws("bytes of scratch memory: clCreateBuffer could not allocate"));
  expect_recovery();
}

TEST_F(fault, a_warm_call_creates_no_buffer_and_builds_nothing) {
  run.prepare("x"_a = row_of(x), "y"_a = row_of(y));
  faults = {.allocation = true, .source = true};
  call();
  expect_results();
}

TEST_F(fault, a_kernel_with_a_lower_limit_than_the_device_is_written_again) {
  if (opencl::describe(opencl_queue()).nvidia_architecture > 0) GTEST_SKIP() << "NVIDIA's answer is not used";
  faults.kernel_group_limit = 1;
  call();
  expect_results();
  EXPECT_EQ(run.target().max_group_size, 1);
}

TEST_F(fault, buffers_that_do_not_suit_their_views_are_refused) {
  const cl::Context other_context(opencl_device());
  const std::size_t bytes = long_row * sizeof(float);
  const cl::Buffer foreign(other_context, CL_MEM_READ_WRITE, bytes);
  const cl::Buffer one_short(opencl_context(), CL_MEM_READ_WRITE, bytes - 1);
  const cl::Buffer read_only(opencl_context(), CL_MEM_READ_ONLY, bytes);
  const auto at_offset = [&](std::int64_t stride, std::int64_t offset) {
    return opencl::view<float>(x, {1, long_row}, {0, stride}, offset);
  };
  EXPECT_THAT([&] { call(row_of(foreign), row_of(y)); }, throws("x belongs to another OpenCL context"));
  EXPECT_THAT([&] { call(row_of(one_short), row_of(y)); }, throws("its buffer holds 12999"));
  EXPECT_THAT([&] { call(at_offset(1, 1), row_of(y)); }, throws("from the offset 1"));
  EXPECT_THAT([&] { call(at_offset(-1, long_row - 2), row_of(y)); }, throws("elements -12999 to 0"));
  EXPECT_THAT([&] { call(at_offset(1, INT64_MAX), row_of(y)); }, throws("the view of x reaches"));
  EXPECT_THAT([&] { call(at_offset(INT64_MAX / 2, 0), row_of(y)); }, throws("overflow"));
  EXPECT_THAT([&] { call(row_of(x), row_of(read_only)); }, throws("y is read-only"));
  EXPECT_THAT([&] { call(row_of(cl::Buffer()), row_of(y)); }, throws("has no memory"));
  const cl::CommandQueue foreign_queue(other_context, opencl_device());
  EXPECT_THAT([&] { run(foreign_queue, "x"_a = row_of(x), "y"_a = row_of(y)); },
              throws("another context or device"));

  EXPECT_THAT([] { opencl::kernel<softmax>{cl::CommandQueue()}; }, throws("no valid queue"));
  expect_recovery();
}

TEST_F(fault, overlap_is_found_through_a_sub_buffer) {
  const cl_buffer_region region{4096, 8192};
  const cl::Buffer part = y.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region);
  const auto from_parent = [&](int offset) { return opencl::view<float>(y, {1, 1000}, {0, 1}, offset); };
  EXPECT_THAT([&] { call(from_parent(25), opencl::view<float>(part, {1, 1000})); },
              throws("output y overlaps x"));
  expect_recovery();
}

TEST_F(fault, host_memory_that_is_not_aligned_takes_no_vectors) {
  std::vector<float> host(long_row + 1, 3);
  const cl::Buffer borrowed(opencl_context(), CL_MEM_USE_HOST_PTR, long_row * sizeof(float), host.data() + 1);
  call(row_of(borrowed), row_of(y));
  expect_results();
  EXPECT_THAT(run.sources().at(0), ::testing::Not(::testing::HasSubstr("float4*)&x")));
}

TEST_F(fault, an_empty_call_out_of_order_relies_on_no_marker) {
  const cl::CommandQueue& unordered = unordered_queue();
  const opencl::kernel<scaled> scale(unordered);
  const auto nothing = opencl::view<float>(cl_mem{}, {0});
  scale.prepare("x"_a = nothing, "y"_a = nothing);
  faults = {.source = true, .markers_do_not_wait = true};
  cl::UserEvent gate(opencl_context());
  const cl::Event idle = scale(gate, "x"_a = nothing, "y"_a = nothing);
  // No later command can be waited for, since a driver may keep such a queue in order.
  unordered.flush();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  EXPECT_NE(idle.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(), CL_COMPLETE);
  gate.setStatus(CL_COMPLETE);
  EXPECT_EQ(idle.wait(), CL_SUCCESS);
}

TEST_F(fault, intel_execution_units_are_counted_as_cores) {
  const auto dense_on = [](int compute_units) {
    opencl::device target = opencl::devices::intel();
    target.compute_units = compute_units;
    return opencl::source<layers::dense<float>>(target, {{"b", 1024}, {"i", 1024}, {"o", 1024}});
  };
  faults.gpu_vendor = 0x8086;
  const std::string described = dense_on(opencl::describe(opencl_queue()).compute_units);
  EXPECT_EQ(described, dense_on(opencl::devices::intel().compute_units));
  EXPECT_THAT(described, ::testing::Not(::testing::HasSubstr("partial_sums")));
  faults.gpu_vendor = 0x1002;
  EXPECT_EQ(opencl::describe(opencl_queue()).compute_units, 512);
}

TEST_F(fault, a_vendor_is_known_by_its_number_or_its_extensions) {
  const auto expect_like = [](const opencl::device& expected, cl_uint vendor, const char* extensions) {
    faults = {.gpu_vendor = vendor, .extensions = extensions};
    const opencl::device described = opencl::describe(opencl_queue());
    EXPECT_EQ(described.integer_dot, expected.integer_dot) << expected.name;
    EXPECT_EQ(described.max_item_registers, expected.max_item_registers) << expected.name;
  };
  expect_like(opencl::devices::amd(), 0x1002, "cl_khr_fp64 cl_amd_media_ops");
  expect_like(opencl::devices::adreno(), 0x5143, "cl_khr_fp16 cl_qcom_dot_product8");
  expect_like(opencl::devices::portable(), 0x5143, "cl_khr_fp16");
  expect_like(opencl::devices::intel(), 0x8086, "cl_intel_subgroups");
}

TEST_F(fault, llvmpipe_is_known_to_cap_its_loops) {
  faults.device_name = "llvmpipe (LLVM 15.0.6, 256 bits)";
  EXPECT_EQ(opencl::describe(opencl_queue()).max_loop_turns, 65535);
  faults.device_name = "another device";
  EXPECT_EQ(opencl::describe(opencl_queue()).max_loop_turns, INT64_MAX);
}

TEST(builder, answers_a_refused_retargeting_with_no_program) {
  const auto layer = opencl::detail::make_launcher(programs<scaled>(), opencl_queue(), {}).value();
  opencl::detail::program_source source;
  source.text = "kernel void nothing(void) {}";
  EXPECT_TRUE(layer->build(source).value());
  source.retarget_ptx = [](const std::string&) { return std::string("no driver takes this for a program"); };
  EXPECT_FALSE(layer->build(source).value());
}

}  // namespace
}  // namespace lamina::testing

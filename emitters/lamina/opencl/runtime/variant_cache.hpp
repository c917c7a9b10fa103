#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/opencl/patterns/parameters.hpp>
#include <lamina/opencl/patterns/print_program.hpp>
#include <lamina/opencl/runtime/builder.hpp>

namespace lamina::opencl::detail {

struct built_kernel {
  owned_kernel handle;
  // The bits that each number among its arguments was last set to.
  std::vector<std::optional<std::uint64_t>> values;
};

// The kernels for one choice of plan and variants.
struct built_program {
  struct stage_key {
    pattern kind;
    variant_key variant;
  };

  const plan* planned = nullptr;
  std::vector<stage_key> keys;
  program_source source;
  owned_program program;
  std::vector<built_kernel> kernels;
  bool needs_scratch = false;

  [[nodiscard]] bool matches(const scheduled_call& call) const {
    return planned == &call.planned() &&
           std::ranges::equal(keys, call.stages(), [](const stage_key& key, const scheduled_stage& chosen) {
             return key.kind == chosen.kind && key.variant == chosen.launch.variant;
           });
  }
};

// Finds or builds the program for a call. Where the driver turns down what the description of the device
// promised, it lowers that description and chooses again.
class variant_cache {
 public:
  // Precondition: check_description accepts `target`.
  variant_cache(const program& written, queue_handle queue, device target, std::string cache_folder)
      : written_(written),
        device_id_(queue.device_id()),
        target_(std::move(target)),
        builder_(queue.context(), device_id_, std::move(cache_folder)) {}

  [[nodiscard]] const device& target() const { return target_; }
  [[nodiscard]] const builder& programs() const { return builder_; }
  [[nodiscard]] const std::vector<built_program>& built() const { return built_; }

  // Leaves its choice in `call`. The result lasts until the next call.
  status_or<built_program*> find(const arguments& given, const tuning& tuned, scheduled_call& call,
                                 statistics& counts) {
    for (;;) {
      LAMINA_TRY(call.choose(given, target_, tuned));
      for (built_program& each : built_) {
        if (each.matches(call)) return &each;
      }
      const status_or<bool> is_built = build(call, counts);
      LAMINA_TRY(is_built);
      if (*is_built) return &built_.back();
    }
  }

 private:
  // False if it lowered the description instead.
  LAMINA_COLD status_or<bool> build(const scheduled_call& call, statistics& counts) {
    const program& code = call.code();
    built_program fresh;
    fresh.planned = &call.planned();
    for (const scheduled_stage& each : call.stages()) fresh.keys.push_back({each.kind, each.launch.variant});
    status_or<program_source> printed = print_program(written_, call, target_);
    LAMINA_TRY(printed);
    fresh.source = *std::move(printed);
    if (!fresh.source.kernels.empty()) {
      status_or<owned_program> compiled = builder_.build(code.name, fresh.source, counts);
      LAMINA_TRY(compiled);
      fresh.program = *std::move(compiled);
      if (!fresh.program) {
        target_.ptx_retargeting = false;
        return false;
      }
    }
    for (const kernel_signature& each : fresh.source.kernels) {
      cl_int answer = CL_SUCCESS;
      built_kernel& kernel = fresh.kernels.emplace_back();
      kernel.handle = owned_kernel(clCreateKernel(fresh.program.get(), each.name.c_str(), &answer));
      kernel.values.resize(each.parameters.size());
      LAMINA_TRY(check_status(code.name, "clCreateKernel", answer));
      status_or<bool> launches = can_launch(kernel.handle.get(), each.group_size);
      if (!launches.ok() || !*launches) return launches;
      for (const parameter& wanted : each.parameters) fresh.needs_scratch |= is_scratch(wanted, code);
    }
    built_.push_back(std::move(fresh));
    return true;
  }

  // A kernel's own limit can be below the device's.
  LAMINA_COLD status_or<bool> can_launch(cl_kernel kernel, int group_size) {
    // NVIDIA's driver answers 256 whatever the kernel, and fits the registers to the size in the source.
    if (device_text(device_id_, CL_DEVICE_VENDOR).starts_with("NVIDIA")) return true;
    std::size_t limit = 0;
    LAMINA_TRY(check_status(written_.name, "clGetKernelWorkGroupInfo",
                            clGetKernelWorkGroupInfo(kernel, device_id_, CL_KERNEL_WORK_GROUP_SIZE,
                                                     sizeof(limit), &limit, nullptr)));
    if (static_cast<std::size_t>(group_size) <= std::max<std::size_t>(limit, 1)) return true;
    if (group_size > target_.max_group_size) {
      return failure(format("{}: the device cannot run groups of {} work-items", written_.name, group_size));
    }
    target_.max_group_size = std::max(static_cast<int>(limit), 1);
    return false;
  }

  const program& written_;
  cl_device_id device_id_;
  device target_;
  builder builder_;
  std::vector<built_program> built_;
};

}  // namespace lamina::opencl::detail

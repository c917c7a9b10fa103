#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <lamina/opencl/runtime/buffers.hpp>
#include <lamina/opencl/runtime/describe.hpp>
#include <lamina/opencl/runtime/scratch_pool.hpp>
#include <lamina/opencl/runtime/variant_cache.hpp>
#include <lamina/support/float_mode.hpp>

namespace lamina::opencl {

struct options {
  // What to write kernels for. Without it, all that the queue's device offers.
  std::optional<device> target{};
  // Where built programs are kept between runs. Without it, no file is read or written.
  std::string cache_folder{};
  // Winners from `kernel::tune`.
  tuning tuned{};
};

namespace detail {

// Where a call is queued, and behind what.
struct submission {
  // Null for the launcher's own.
  cl_command_queue queue = nullptr;
  std::span<const cl_event> wait_list{};
  bool wants_event = true;  // If not, the queue is the launcher's own and there is nothing to wait for.
};

// Runs one layer on one device. Threads may share it.
class launcher {
 public:
  // Precondition: check_description accepts `target`, which takes the place of that in `chosen`.
  LAMINA_COLD launcher(layer_programs layer, owned_queue queue, device target, const options& chosen)
      : code_(layer.planned.code),
        queue_(std::move(queue)),
        context_(queue_handle(queue_.get()).context()),
        device_id_(queue_handle(queue_.get()).device_id()),
        is_in_order_(queue_handle(queue_.get()).in_order()),
        tuned_(chosen.tuned),
        variants_(layer.written, queue_.get(), std::move(target), chosen.cache_folder),
        call_(layer.planned, layer.rare) {}

  // Of the plan as it was written. Its arguments are those of the canonical form too.
  [[nodiscard]] const program& code() const { return code_; }
  [[nodiscard]] cl_command_queue queue() const { return queue_.get(); }
  [[nodiscard]] cl_context context() const { return context_; }
  [[nodiscard]] const tuning& tuned() const { return tuned_; }

  // Checks the views against their buffers, which their `data` name, and completes their addresses.
  status locate_buffers(arguments& given) const {
    for (int tensor = 0; tensor < count_arguments(code_); ++tensor) {
      LAMINA_TRY(locate_buffer(code_, tensor, given.tensors[tensor], context_));
    }
    return {};
  }

  // Whatever can fail, except the driver's own queueing, comes before the first kernel.
  // `trial` replaces the launcher's tuning for this call.
  status_or<owned_event> run(arguments& given, submission where = {}, const tuning* trial = nullptr) {
    const float_mode_scope mode;
    LAMINA_TRY(locate_buffers(given));
    if (where.queue == nullptr) where.queue = queue_.get();
    if (where.queue != queue_.get()) LAMINA_TRY(check_queue(where.queue));
    const std::scoped_lock lock(mutex_);
    const status_or<built_program*> found =
        variants_.find(given, trial != nullptr ? *trial : tuned_, call_, counts_);
    LAMINA_TRY(found);
    built_program& chosen = **found;
    scratch_set* scratch = nullptr;
    if (chosen.needs_scratch) {
      cl_event busy_until = nullptr;
      scratch = &scratch_.take(where.queue, busy_until);
      LAMINA_TRY(reserve_scratch(chosen, *scratch));
      if (busy_until != nullptr) {
        waits_.assign(where.wait_list.begin(), where.wait_list.end());
        waits_.push_back(busy_until);
        where.wait_list = waits_;
      }
    }
    for (std::size_t each = 0; each < chosen.kernels.size(); ++each) {
      LAMINA_TRY(set_arguments(chosen.kernels[each], chosen.source.kernels[each], given, scratch));
    }
    return enqueue(chosen, where, scratch);
  }

  // Builds and allocates all that `run` would.
  status prepare(arguments& given) {
    const float_mode_scope mode;
    LAMINA_TRY(locate_buffers(given));
    const std::scoped_lock lock(mutex_);
    const status_or<built_program*> found = variants_.find(given, tuned_, call_, counts_);
    LAMINA_TRY(found);
    const built_program& chosen = **found;
    cl_event busy_until = nullptr;
    if (chosen.needs_scratch) LAMINA_TRY(reserve_scratch(chosen, scratch_.take(queue_.get(), busy_until)));
    if (chosen.kernels.empty() && !queue_handle(queue_.get()).in_order()) return build_empty_kernel();
    return {};
  }

  // For a program that is not one of the layer's variants.
  status_or<owned_program> build(const program_source& source) {
    const std::scoped_lock lock(mutex_);
    return variants_.programs().build(code_.name, source, counts_);
  }

  // `purpose` is for the message if it fails.
  LAMINA_COLD status_or<owned_buffer> allocate(std::int64_t bytes, const char* purpose) const {
    cl_int answer = CL_SUCCESS;
    const auto size = static_cast<std::size_t>(std::max<std::int64_t>(bytes, 1));
    owned_buffer buffer(clCreateBuffer(context_, CL_MEM_READ_WRITE, size, nullptr, &answer));
    if (answer != CL_SUCCESS)
      return failed_call(format("{}: for {} bytes of {}", code_.name, bytes, purpose), "clCreateBuffer",
                         answer);
    return buffer;
  }

  [[nodiscard]] statistics counts() const {
    const std::scoped_lock lock(mutex_);
    return counts_;
  }

  [[nodiscard]] device target() const {
    const std::scoped_lock lock(mutex_);
    return variants_.target();
  }

  [[nodiscard]] LAMINA_COLD std::vector<std::string> sources() const {
    const std::scoped_lock lock(mutex_);
    std::vector<std::string> texts;
    for (const built_program& each : variants_.built()) {
      if (each.program) texts.push_back(each.source.text);
    }
    return texts;
  }

 private:
  status check_queue(queue_handle other) const {
    if (other.context() == context_ && other.device_id() == device_id_) return {};
    return failure(code_.name, {"the call's queue has another context or device than the kernel's"});
  }

  status reserve_scratch(const built_program& chosen, scratch_set& scratch) {
    for (const kernel_signature& kernel : chosen.source.kernels) {
      for (const parameter& wanted : kernel.parameters) {
        if (!is_scratch(wanted, call_.code())) continue;
        scratch_set::slot& slot = scratch.slots[static_cast<std::size_t>(scratch_slot(wanted))];
        const std::int64_t bytes =
            scratch_size(wanted, call_.code(), call_.bound(), launch_of(call_.stages(), kernel));
        if (bytes <= slot.bytes) continue;
        if (bytes > variants_.target().max_buffer_bytes) {
          return failure(code_.name, {"it needs ", bytes,
                                      " bytes of scratch memory in one buffer, but the device allows ",
                                      variants_.target().max_buffer_bytes});
        }
        status_or<owned_buffer> buffer = allocate(bytes, "scratch memory");
        LAMINA_TRY(buffer);
        slot = {*std::move(buffer), bytes};
        ++counts_.allocations;
      }
    }
    return {};
  }

  // In the low bytes, as many as the parameter has.
  [[nodiscard]] std::uint64_t bits_of(const parameter& wanted, const arguments& given,
                                      const stage_launch& launch) const {
    if (wanted.kind != parameter_kind::scalar)
      return static_cast<std::uint64_t>(size_value(wanted, call_.code(), given, call_.bound(), launch));
    const number value = given.scalars[wanted.id];
    if (!is_float(code_.scalars[wanted.id].declared)) return static_cast<std::uint64_t>(value.integer);
    return wanted.bytes == 8 ? std::bit_cast<std::uint64_t>(value.real)
                             : std::bit_cast<std::uint32_t>(static_cast<float>(value.real));
  }

  status set_arguments(built_kernel& kernel, const kernel_signature& signature, const arguments& given,
                       const scratch_set* scratch) const {
    for (cl_uint position = 0; position < signature.parameters.size(); ++position) {
      const auto set = [&](auto value) {
        return check_status(code_.name, "clSetKernelArg",
                            clSetKernelArg(kernel.handle.get(), position, sizeof(value), &value));
      };
      // Buffers are set on every call: a new one may have the handle of one that was released.
      const parameter& wanted = signature.parameters[position];
      if (scratch != nullptr && is_scratch(wanted, call_.code())) {
        LAMINA_TRY(set(scratch->slots[static_cast<std::size_t>(scratch_slot(wanted))].buffer.get()));
      } else if (wanted.kind == parameter_kind::buffer) {
        LAMINA_TRY(set(static_cast<cl_mem>(given.tensors[wanted.id].data)));
      } else {
        const std::uint64_t bits = bits_of(wanted, given, launch_of(call_.stages(), signature));
        if (kernel.values[position] == bits) continue;
        LAMINA_TRY(wanted.bytes == 8 ? set(bits) : set(static_cast<std::uint32_t>(bits)));
        kernel.values[position] = bits;
      }
    }
    return {};
  }

  // Each kernel waits for the one before, so that the queue need not be in order.
  status_or<owned_event> enqueue(const built_program& chosen, submission where, scratch_set* scratch) {
    // Scratch memory needs an event, by which calls on other queues find that it is free.
    const bool makes_events = where.wants_event || scratch != nullptr || !is_in_order_;
    owned_event last;
    for (std::size_t each = 0; each < chosen.kernels.size(); ++each) {
      const kernel_signature& signature = chosen.source.kernels[each];
      const std::array<std::size_t, 3> global = global_size(call_.stages(), signature);
      const std::array<std::size_t, 3> local{static_cast<std::size_t>(signature.group_size), 1, 1};
      if (global[0] == 0 || global[1] == 0 || global[2] == 0) continue;
      cl_event before = last.get();
      const std::span<const cl_event> waits = last ? std::span<const cl_event>(&before, 1) : where.wait_list;
      cl_event done = nullptr;
      LAMINA_TRY(check_status(
          code_.name, "clEnqueueNDRangeKernel",
          clEnqueueNDRangeKernel(where.queue, chosen.kernels[each].handle.get(), 3, nullptr, global.data(),
                                 local.data(), static_cast<cl_uint>(waits.size()),
                                 waits.empty() ? nullptr : waits.data(), makes_events ? &done : nullptr)));
      last = owned_event(done);
      ++counts_.launches;
      if (scratch == nullptr) continue;
      clRetainEvent(done);
      scratch->last_use = owned_event(done);
      scratch->ordered_queue = queue_handle(where.queue).in_order() ? where.queue : nullptr;
    }
    if (last || !where.wants_event) return last;
    return pass_on_events(where);
  }

  LAMINA_COLD status build_empty_kernel() {
    if (empty_kernel_) return {};
    program_source source;
    source.text = "kernel void lamina_nothing(void) {}\n";
    const status_or<owned_program> built = variants_.programs().build(code_.name, source, counts_);
    LAMINA_TRY(built);
    cl_int answer = CL_SUCCESS;
    empty_kernel_ = owned_kernel(clCreateKernel(built->get(), "lamina_nothing", &answer));
    return check_status(code_.name, "clCreateKernel", answer);
  }

  // A call with nothing to do still passes its wait list on. On a queue that is out of order, Intel's CPU
  // runtime loses the order of what waits for a marker, so an empty kernel takes its place.
  LAMINA_COLD status_or<owned_event> pass_on_events(submission where) {
    const auto count = static_cast<cl_uint>(where.wait_list.size());
    const cl_event* events = count > 0 ? where.wait_list.data() : nullptr;
    cl_event done = nullptr;
    if (!queue_handle(where.queue).in_order()) {
      LAMINA_TRY(build_empty_kernel());
      const std::size_t one = 1;
      LAMINA_TRY(check_status(code_.name, "clEnqueueNDRangeKernel",
                              clEnqueueNDRangeKernel(where.queue, empty_kernel_.get(), 1, nullptr, &one, &one,
                                                     count, events, &done)));
      return owned_event(done);
    }
#if defined(CL_VERSION_1_2)
    LAMINA_TRY(check_status(code_.name, "clEnqueueMarkerWithWaitList",
                            clEnqueueMarkerWithWaitList(where.queue, count, events, &done)));
#else
    if (count > 0)
      LAMINA_TRY(check_status(code_.name, "clEnqueueWaitForEvents",
                              clEnqueueWaitForEvents(where.queue, count, events)));
    LAMINA_TRY(check_status(code_.name, "clEnqueueMarker", clEnqueueMarker(where.queue, &done)));
#endif
    return owned_event(done);
  }

  const program& code_;
  owned_queue queue_;
  cl_context context_;
  cl_device_id device_id_;
  bool is_in_order_;
  tuning tuned_;
  // Guards all below. Kernels hold their arguments, so setting those and queueing are one step.
  mutable std::mutex mutex_;
  variant_cache variants_;
  scheduled_call call_;
  scratch_pool scratch_;
  std::vector<cl_event> waits_;
  owned_kernel empty_kernel_;
  statistics counts_;
};

LAMINA_COLD inline status_or<std::unique_ptr<launcher>> make_launcher(layer_programs layer,
                                                                      queue_handle queue,
                                                                      const options& chosen) {
  status_or<owned_queue> held = retained(layer.planned.code.name, queue.get());
  LAMINA_TRY(held);
  status_or<device> target = chosen.target ? status_or<device>(*chosen.target) : try_describe(queue);
  LAMINA_TRY(target);
  LAMINA_TRY(check_description(layer.written, *target));
  return std::make_unique<launcher>(layer, *std::move(held), *std::move(target), chosen);
}

}  // namespace detail
}  // namespace lamina::opencl

#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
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
  LAMINA_COLD launcher(layer_programs layer, queue_handle queue, const options& chosen)
      : code_(layer.planned.code),
        queue_(retained(code_.name, queue.get())),
        context_(queue.context()),
        device_id_(queue.device_id()),
        is_in_order_(queue.in_order()),
        tuned_(chosen.tuned),
        variants_(layer.written, queue, chosen.target ? *chosen.target : describe(queue),
                  chosen.cache_folder),
        call_(layer.planned, layer.rare) {}

  // Of the plan as it was written. Its arguments are those of the canonical form too.
  [[nodiscard]] const program& code() const { return code_; }
  [[nodiscard]] cl_command_queue queue() const { return queue_.get(); }
  [[nodiscard]] cl_context context() const { return context_; }
  [[nodiscard]] const tuning& tuned() const { return tuned_; }

  // Checks the views against their buffers, which their `data` name, and completes their addresses.
  void locate_buffers(arguments& given) const {
    for (int tensor = 0; tensor < count_arguments(code_); ++tensor) {
      locate_buffer(code_, tensor, given.tensors[tensor], context_);
    }
  }

  // Whatever can fail, except the driver's own queueing, comes before the first kernel.
  // `trial` replaces the launcher's tuning for this call.
  owned_event run(arguments& given, submission where = {}, const tuning* trial = nullptr) {
    const float_mode_scope mode;
    locate_buffers(given);
    if (where.queue == nullptr) where.queue = queue_.get();
    if (where.queue != queue_.get()) check_queue(where.queue);
    const std::scoped_lock lock(mutex_);
    built_program& chosen = variants_.find(given, trial != nullptr ? *trial : tuned_, call_, counts_);
    scratch_set* scratch = nullptr;
    if (chosen.needs_scratch) {
      cl_event busy_until = nullptr;
      scratch = &reserve_scratch(chosen, where.queue, busy_until);
      if (busy_until != nullptr) {
        waits_.assign(where.wait_list.begin(), where.wait_list.end());
        waits_.push_back(busy_until);
        where.wait_list = waits_;
      }
    }
    for (std::size_t each = 0; each < chosen.kernels.size(); ++each) {
      set_arguments(chosen.kernels[each], chosen.source.kernels[each], given, scratch);
    }
    return enqueue(chosen, where, scratch);
  }

  // Builds and allocates all that `run` would.
  void prepare(arguments& given) {
    const float_mode_scope mode;
    locate_buffers(given);
    const std::scoped_lock lock(mutex_);
    const built_program& chosen = variants_.find(given, tuned_, call_, counts_);
    cl_event busy_until = nullptr;
    if (chosen.needs_scratch) reserve_scratch(chosen, queue_.get(), busy_until);
    if (chosen.kernels.empty() && !queue_handle(queue_.get()).in_order()) build_empty_kernel();
  }

  // For a program that is not one of the layer's variants.
  owned_program build(const program_source& source) {
    const std::scoped_lock lock(mutex_);
    return variants_.programs().build(code_.name, source, counts_);
  }

  // `purpose` is for the message if it fails.
  [[nodiscard]] LAMINA_COLD owned_buffer allocate(std::int64_t bytes, const char* purpose) const {
    cl_int status = CL_SUCCESS;
    const auto size = static_cast<std::size_t>(std::max<std::int64_t>(bytes, 1));
    owned_buffer buffer(clCreateBuffer(context_, CL_MEM_READ_WRITE, size, nullptr, &status));
    if (status != CL_SUCCESS)
      fail_call(format("{}: for {} bytes of {}", code_.name, bytes, purpose), "clCreateBuffer", status);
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
  void check_queue(queue_handle other) const {
    if (other.context() == context_ && other.device_id() == device_id_) return;
    fail(code_.name, {"the call's queue has another context or device than the kernel's"});
  }

  scratch_set& reserve_scratch(const built_program& chosen, cl_command_queue queue, cl_event& busy_until) {
    scratch_set& scratch = scratch_.take(queue, busy_until);
    for (const kernel_signature& kernel : chosen.source.kernels) {
      for (const parameter& wanted : kernel.parameters) {
        if (!is_scratch(wanted, call_.code())) continue;
        scratch_set::slot& slot = scratch.slots[static_cast<std::size_t>(scratch_slot(wanted))];
        const std::int64_t bytes =
            scratch_size(wanted, call_.code(), call_.bound(), launch_of(call_.stages(), kernel));
        if (bytes <= slot.bytes) continue;
        if (bytes > variants_.target().max_buffer_bytes) {
          fail(code_.name,
               {"it needs ", bytes, " bytes of scratch memory in one buffer, but the device allows ",
                variants_.target().max_buffer_bytes});
        }
        slot = {allocate(bytes, "scratch memory"), bytes};
        ++counts_.allocations;
      }
    }
    return scratch;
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

  void set_arguments(built_kernel& kernel, const kernel_signature& signature, const arguments& given,
                     const scratch_set* scratch) const {
    for (cl_uint position = 0; position < signature.parameters.size(); ++position) {
      const auto set = [&](auto value) {
        check_status(code_.name, "clSetKernelArg",
                     clSetKernelArg(kernel.handle.get(), position, sizeof(value), &value));
      };
      // Buffers are set on every call: a new one may have the handle of one that was released.
      const parameter& wanted = signature.parameters[position];
      if (scratch != nullptr && is_scratch(wanted, call_.code())) {
        set(scratch->slots[static_cast<std::size_t>(scratch_slot(wanted))].buffer.get());
      } else if (wanted.kind == parameter_kind::buffer) {
        set(static_cast<cl_mem>(given.tensors[wanted.id].data));
      } else {
        const std::uint64_t bits = bits_of(wanted, given, launch_of(call_.stages(), signature));
        if (kernel.values[position] == bits) continue;
        wanted.bytes == 8 ? set(bits) : set(static_cast<std::uint32_t>(bits));
        kernel.values[position] = bits;
      }
    }
  }

  // Each kernel waits for the one before, so that the queue need not be in order.
  owned_event enqueue(const built_program& chosen, submission where, scratch_set* scratch) {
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
      check_status(
          code_.name, "clEnqueueNDRangeKernel",
          clEnqueueNDRangeKernel(where.queue, chosen.kernels[each].handle.get(), 3, nullptr, global.data(),
                                 local.data(), static_cast<cl_uint>(waits.size()),
                                 waits.empty() ? nullptr : waits.data(), makes_events ? &done : nullptr));
      last = owned_event(done);
      ++counts_.launches;
      if (scratch == nullptr) continue;
      clRetainEvent(done);
      scratch->last_use = owned_event(done);
      scratch->ordered_queue = queue_handle(where.queue).in_order() ? where.queue : nullptr;
    }
    return last || !where.wants_event ? std::move(last) : pass_on_events(where);
  }

  LAMINA_COLD void build_empty_kernel() {
    if (empty_kernel_) return;
    program_source source;
    source.text = "kernel void lamina_nothing(void) {}\n";
    const owned_program built = variants_.programs().build(code_.name, source, counts_);
    cl_int status = CL_SUCCESS;
    empty_kernel_ = owned_kernel(clCreateKernel(built.get(), "lamina_nothing", &status));
    check_status(code_.name, "clCreateKernel", status);
  }

  // A call with nothing to do still passes its wait list on. On a queue that is out of order, Intel's CPU
  // runtime loses the order of what waits for a marker, so an empty kernel takes its place.
  [[nodiscard]] LAMINA_COLD owned_event pass_on_events(submission where) {
    const auto count = static_cast<cl_uint>(where.wait_list.size());
    const cl_event* events = count > 0 ? where.wait_list.data() : nullptr;
    cl_event done = nullptr;
    if (!queue_handle(where.queue).in_order()) {
      build_empty_kernel();
      const std::size_t one = 1;
      check_status(code_.name, "clEnqueueNDRangeKernel",
                   clEnqueueNDRangeKernel(where.queue, empty_kernel_.get(), 1, nullptr, &one, &one, count,
                                          events, &done));
      return owned_event(done);
    }
#if defined(CL_VERSION_1_2)
    check_status(code_.name, "clEnqueueMarkerWithWaitList",
                 clEnqueueMarkerWithWaitList(where.queue, count, events, &done));
#else
    if (count > 0)
      check_status(code_.name, "clEnqueueWaitForEvents", clEnqueueWaitForEvents(where.queue, count, events));
    check_status(code_.name, "clEnqueueMarker", clEnqueueMarker(where.queue, &done));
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

}  // namespace detail
}  // namespace lamina::opencl

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include <lamina/opencl/patterns/parameters.hpp>
#include <lamina/opencl/runtime/api.hpp>

namespace lamina::opencl::detail {

// The scratch buffers of one call, which later calls reuse.
struct scratch_set {
  struct slot {
    owned_buffer buffer;
    std::int64_t bytes = 0;
  };

  std::array<slot, scratch_slots> slots;
  // The last kernel that was given these buffers, and its queue if that runs commands in order.
  owned_event last_use;
  cl_command_queue ordered_queue = nullptr;

  [[nodiscard]] bool is_free_for(cl_command_queue queue) const {
    if (!last_use || queue == ordered_queue) return true;
    cl_int answer = CL_QUEUED;
    clGetEventInfo(last_use.get(), CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof(answer), &answer, nullptr);
    return answer <= CL_COMPLETE;
  }
};

// Calls on one in-order queue share a set. Calls that may overlap get their own, up to a limit.
class scratch_pool {
 public:
  // If the set is still in use, `busy_until` becomes the event that the call has to wait for.
  scratch_set& take(cl_command_queue queue, cl_event& busy_until) {
    for (scratch_set& each : sets_) {
      if (each.is_free_for(queue)) return each;
    }
    if (sets_.size() < most_sets) return sets_.emplace_back();
    scratch_set& oldest = sets_[next_++ % most_sets];
    busy_until = oldest.last_use.get();
    // An event of another queue may be waited for only once that queue has been flushed.
    clFlush(query<cl_command_queue>(clGetEventInfo, busy_until, CL_EVENT_COMMAND_QUEUE));
    return oldest;
  }

 private:
  static constexpr std::size_t most_sets = 8;
  std::vector<scratch_set> sets_;
  std::size_t next_ = 0;
};

}  // namespace lamina::opencl::detail

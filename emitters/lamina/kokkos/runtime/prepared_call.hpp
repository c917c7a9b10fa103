// A call whose checks and choices are made once. If it stays on one thread, its first run is recorded as a
// script, and later runs only play that.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/runtime/demands.hpp>
#include <lamina/kokkos/runtime/execute.hpp>
#include <lamina/kokkos/runtime/replacements.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Its parts point at each other, so it stays where it is made.
class prepared_call {
 public:
  [[gnu::cold]] prepared_call(const compiled_plan& layer, int workers)
      : layer_(layer),
        workers_(workers),
        arguments_(layer.steps.code),
        choices_room_(static_cast<std::int64_t>(layer.choices_bytes)),
        chosen_(layer, arguments_.current(), workers_, choices_room_.data()) {}
  prepared_call(const prepared_call&) = delete;
  prepared_call& operator=(const prepared_call&) = delete;
  ~prepared_call() = default;

  // Comes first, and once. Precondition: `threads` has the workers that the constructor was given.
  [[gnu::cold]] status prepare(const arguments& values, const launcher& threads) {
    const program& code = layer_.steps.code;
    LAMINA_TRY(arguments_.prepare(layer_, values));
    if (choices_room_.data() == nullptr)
      return lack_of_scratch(code, static_cast<std::int64_t>(layer_.choices_bytes));
    LAMINA_TRY(chosen_.choose());
    scratch_bytes_ = scratch_bytes_for(chosen_, threads);
    LAMINA_TRY(make_room_to_run_alone());
    std::int64_t script_bytes = 0;
    if (demands_of(chosen_, threads).workers == 1) {
      script_state_ = script_state::wanted;
      worker_bytes_ = chosen_.room_bytes() + 4 * scratch_alignment;
      script_bytes = tuning::most_script_bytes;
    }
    const std::int64_t bytes = script_bytes + worker_bytes_ + scratch_bytes_ + 1;
    memory_ = heap_block(bytes);
    if (memory_.data() == nullptr) return lack_of_scratch(code, bytes);
    script_memory_ = {memory_.data() + script_bytes, worker_bytes_, worker_bytes_ + scratch_bytes_};
    script_ = recorder(memory_.data(), static_cast<std::size_t>(script_bytes));
    return {};
  }

  // `given` may be null if `which` is empty.
  [[gnu::noinline]] status run(arguments* given, argument_set which, const launcher& threads) {
    const float_mode_scope mode;
    LAMINA_TRY(arguments_.replace(given, which));
    if (!arguments_.keeps_binding() || spoils_an_input()) return choose_and_run(threads);
    if (threads.workers != workers_ && script_state_ == script_state::impossible)
      return choose_and_run(threads);
    if (script_state_ == script_state::recorded && script_in_place_ == arguments_.in_place()) {
      play();
    } else {
      run_as_chosen(threads);
    }
    return {};
  }

  bool has_script() const { return script_state_ == script_state::recorded; }

 private:
  enum class script_state : std::uint8_t { wanted, recorded, impossible };

  bool spoils_an_input() const {
    return arguments_.in_place() != 0 &&
           detail::spoils_an_input(chosen_.layer().steps.code, arguments_.current());
  }

  static std::int64_t scratch_bytes_for(const call_choices& chosen, const launcher& threads) {
    return chosen.temporary_bytes() + greatest(chosen.stage_bytes(), demands_of(chosen, threads).row_bytes);
  }

  // For a run inside a parallel region.
  [[gnu::noinline]] status make_room_to_run_alone() {
    call_choices alone(layer_, arguments_.current(), 1, LAMINA_ON_STACK(std::byte, layer_.choices_bytes));
    LAMINA_TRY(alone.choose());
    scratch_bytes_ = greatest(scratch_bytes_, scratch_bytes_for(alone, {.may_allocate = true}));
    return {};
  }

  call_memory memory_for(const call_choices& chosen, recorder* script) const {
    std::byte* const temporaries = script_memory_.start + worker_bytes_;
    std::byte* const rest = temporaries + chosen.temporary_bytes();
    return {temporaries, rest, rest, script};
  }

  void play() {
    if (script_version_ != arguments_.version()) {
      address distances[max_arguments];
      note_addresses(distances);
      script_.move_tensors(distances);
    }
    script_.play(0);
  }

  // Also gives the bytes by which each tensor has moved since the last time.
  void note_addresses(address* distances) {
    for (const int tensor : members{arguments_.tensors()}) {
      const address now = address_of(arguments_.current().tensors[tensor].data);
      distances[tensor] = now - script_addresses_[tensor];
      script_addresses_[tensor] = now;
    }
    script_version_ = arguments_.version();
  }

  [[gnu::noinline]] void run_as_chosen(launcher threads) {
    if (chosen_version_ != arguments_.version()) chosen_.follow_moved_tensors();
    chosen_version_ = arguments_.version();
    if (script_state_ == script_state::impossible)
      return run_stages(chosen_, threads, memory_for(chosen_, nullptr));
    // No stage wakes a second worker, so the schedules are the same wherever this run is.
    threads.workers = workers_;
    script_.start_script(script_memory_);
    run_stages(chosen_, threads, memory_for(chosen_, &script_));
    script_state_ = script_.stop() ? script_state::recorded : script_state::impossible;
    script_in_place_ = arguments_.in_place();
    address distances[max_arguments];
    note_addresses(distances);
  }

  // For other sizes or threads than those that were prepared. It allocates only if they need more memory.
  [[gnu::noinline]] status choose_and_run(const launcher& threads) {
    call_choices chosen(layer_, arguments_.current(), threads.workers,
                        LAMINA_ON_STACK(std::byte, layer_.choices_bytes));
    LAMINA_TRY(chosen.choose());
    if (scratch_bytes_for(chosen, threads) > scratch_bytes_) return run_chosen(chosen, threads, {});
    run_stages(chosen, threads, memory_for(chosen, nullptr));
    return {};
  }

  const compiled_plan& layer_;
  int workers_;
  replaceable_arguments arguments_;
  heap_block choices_room_;
  call_choices chosen_;
  std::uint64_t chosen_version_ = 0;
  script_state script_state_ = script_state::impossible;
  std::int64_t worker_bytes_ = 0;
  std::int64_t scratch_bytes_ = 0;
  heap_block memory_{0};  // the script, a worker's buffers, and the scratch memory
  script_memory script_memory_{};
  recorder script_{nullptr, 0};
  std::uint32_t script_in_place_ = 0;
  std::uint64_t script_version_ = 0;
  address script_addresses_[max_arguments]{};
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu

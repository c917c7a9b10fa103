// The calls that one tile took, kept so that they can be made again further along one index. Working them
// out costs about as much as the loop bodies of a thousand points do.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/evaluator/call.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

class recording {
 public:
  // The index that the calls will be moved along, or none while nothing is being recorded.
  int index() const { return index_; }
  bool is_on() const { return index_ != none; }

  void start(int index) {
    index_ = index;
    steps_.count = 0;
    used_ = 0;
    is_whole_ = true;
  }

  // Returns whether there was room for every call.
  bool stop() {
    index_ = none;
    return is_whole_;
  }

  // Copies trivial objects, which then last until the next start. Returns null if there is no room.
  [[gnu::noinline]] void* hold(const void* objects, std::size_t bytes) {
    is_whole_ = is_whole_ && !steps_.full() && bytes <= sizeof room_ - used_;
    if (!is_whole_) return nullptr;
    void* const copy = __builtin_memcpy(room_ + used_, objects, bytes);
    used_ += bytes;
    return copy;
  }

  // `action(distance)` has to make its call again, that many positions on from where it last did.
  template <class Action>
  void add(const Action& action) {
    static_assert(sizeof action % alignof(address) == 0);
    if (void* const held = hold(&action, sizeof action)) {
      steps_.push_back(
          {[](void* self, std::int64_t distance) { (*static_cast<Action*>(self))(distance); }, held});
    }
  }

  void play(std::int64_t distance) const {
    for (const step& each : steps_) each.run(each.action, distance);
  }

 private:
  struct step {
    void (*run)(void* action, std::int64_t distance);
    void* action;
  };

  int index_ = none;
  bool is_whole_ = false;
  std::size_t used_ = 0;
  fixed_vector<step, 96> steps_;
  alignas(address) std::byte room_[10 << 10];
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu

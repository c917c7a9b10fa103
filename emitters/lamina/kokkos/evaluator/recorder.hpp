// Makes the calls that do a tile's work, and can record them to make them again further along one index.
// Working them out costs about as much as the loop bodies of a thousand points do.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/evaluator/source.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

class recorder {
 public:
  recorder(std::byte* room, std::size_t bytes) : room_(room), bytes_(bytes) {}

  // The index that the calls will be moved along, or none while nothing is being recorded.
  int index() const { return index_; }
  bool is_on() const { return index_ != none; }

  void start(int index) {
    index_ = index;
    first_ = nullptr;
    link_ = &first_;
    used_ = 0;
    is_whole_ = true;
  }

  // Returns whether there was room for every call.
  bool stop() {
    index_ = none;
    return is_whole_;
  }

  // Makes every recorded call, `distance` positions on from where it was last made.
  void play(std::int64_t distance) const {
    for (step* each = first_; each != nullptr; each = each->next) each->run(each + 1, distance);
  }

  LAMINA_INLINE void run_body(const routine& task, const frame& loops) {
    task.body(loops);
    if (is_on()) record_body(task, loops);
  }

  LAMINA_INLINE void copy(block_copier copier, const source& outside, address start, const block_shape& block,
                          char* room) {
    copier(start, outside.place, block, room);
    if (is_on()) record_copy(copier, outside, start, block, room);
  }

  // For a call that is the same for every tile.
  template <class Function, class... Arguments>
  void invoke(Function function, Arguments... values) {
    function(values...);
    if (is_on()) record([=](std::int64_t) { function(values...); });
  }

 private:
  // Its action follows it in memory.
  struct step {
    void (*run)(void* action, std::int64_t distance);
    step* next;
  };

  // Copies trivial objects, which then last until the next start. Returns null if there is no room.
  [[gnu::noinline]] void* hold(const void* objects, std::size_t bytes) {
    is_whole_ = is_whole_ && bytes <= bytes_ - used_;
    if (!is_whole_) return nullptr;
    void* const held = __builtin_memcpy(room_ + used_, objects, bytes);
    used_ += bytes;
    return held;
  }

  template <class Action>
  void record(const Action& action) {
    static_assert(sizeof action % alignof(address) == 0);
    const step header{[](void* self, std::int64_t distance) { (*static_cast<Action*>(self))(distance); },
                      nullptr};
    auto* const held = static_cast<step*>(hold(&header, sizeof header));
    if (hold(&action, sizeof action) == nullptr) return;
    *link_ = held;
    link_ = &held->next;
  }

  [[gnu::noinline]] void record_body(const routine& task, frame loops) {
    const std::int64_t count = task.work->operands.size();
    loops.cursors = static_cast<cursor*>(hold(loops.cursors, count * sizeof(cursor)));
    record([body = task.body, loops, count](std::int64_t distance) {
      for (cursor* each = loops.cursors; each != loops.cursors + count; ++each)
        each->start += distance * each->advance;
      body(loops);
    });
  }

  [[gnu::noinline]] void record_copy(block_copier copier, const source& outside, address start,
                                     const block_shape& block, char* room) {
    record([=, place = outside.place, advance = outside.advance](std::int64_t distance) mutable {
      start += distance * advance;
      copier(start, place, block, room);
    });
  }

  std::byte* room_;
  std::size_t bytes_;
  std::size_t used_ = 0;
  int index_ = none;
  bool is_whole_ = false;
  step* first_ = nullptr;
  step** link_ = nullptr;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu

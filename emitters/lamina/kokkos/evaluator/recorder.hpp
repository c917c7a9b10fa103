// Makes the calls that do a tile's work, and can record them to make them again. Working them out costs about
// as much as the loop bodies of a thousand points do.
//
// A recording is of one tile, to be played further along an index; or it is a script of a whole call, to be
// played on the same tensors or on others of the same shapes and strides.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/kokkos/evaluator/source.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

// Besides the tensors, this is all that the steps of a script may touch, since it outlasts their frames.
struct script_memory {
  std::byte* start;
  std::int64_t worker_bytes;  // so many of the first take the place of a worker's stack
  std::int64_t bytes;
};

class recorder {
 public:
  recorder(std::byte* room, std::size_t bytes) : room_(room), bytes_(bytes) {}

  // The index that the calls will be moved along, or none.
  int index() const { return index_; }
  bool is_on() const { return on_body_ != nullptr; }

  void start(int index) {
    index_ = index;
    first_ = nullptr;
    link_ = &first_;
    anchors_ = nullptr;
    used_ = 0;
    is_whole_ = true;
    on_body_ = &record_body<false>;
    on_copy_ = &record_copy<false>;
  }

  void start_script(const script_memory& memory) {
    start(none);
    script_memory_ = &memory;
    on_body_ = &record_body<true>;
    on_copy_ = &record_copy<true>;
  }

  // For work that does not go through the recorder, and so would be missing from a replay.
  void abandon() { is_whole_ = false; }

  // Returns whether every call was recorded.
  bool stop() {
    index_ = none;
    on_body_ = nullptr;
    return is_whole_;
  }

  // Makes every recorded call, `distance` positions on from where it was last made.
  void play(std::int64_t distance) const {
    for (step* each = first_; each != nullptr; each = each->next) each->run(each + 1, distance);
  }

  // Points a script at other tensors. `distances` has the bytes by which each has moved.
  void move_tensors(const address* distances) const {
    for (const anchor* each = anchors_; each != nullptr; each = each->next)
      simd::write(each->field, simd::read<address>(each->field) + distances[each->tensor]);
  }

  // A script's memory for a worker's buffers; or null, if they have to be on the stack.
  std::byte* worker_memory(std::int64_t bytes) {
    if (bytes <= script_memory_->worker_bytes) return script_memory_->start;
    abandon();
    return nullptr;
  }

  LAMINA_INLINE void run_body(const routine& task, const frame& loops) {
    task.body(loops);
    if (is_on()) on_body_(*this, task, loops);
  }

  LAMINA_INLINE void copy(block_copier copier, const call& context, const operand& moved,
                          const source& outside, address start, const block_shape& block, char* room) {
    copier(start, outside.place, block, room);
    if (is_on())
      on_copy_(*this, {copier, start, outside.advance, outside.place, block, room}, context, moved);
  }

  // For a call that is the same for every tile, and touches no tensor.
  template <class Function, class... Arguments>
  void invoke(Function function, Arguments... values) {
    function(values...);
    if (is_on()) record([=](std::int64_t) { function(values...); });
  }

  // Copies trivial objects, which then last until the next start. Returns null if there is no room.
  template <class T>
  T* hold(const T* objects, std::int64_t count = 1) {
    static_assert(sizeof(T) % alignof(address) == 0);
    return static_cast<T*>(hold_bytes(objects, static_cast<std::size_t>(count) * sizeof(T)));
  }

  // Adds a step that calls `action(distance)`. Returns the copy that it calls, or null if there is no room.
  template <class Action>
  Action* record(const Action& action) {
    const step header{[](void* self, std::int64_t distance) { (*static_cast<Action*>(self))(distance); },
                      nullptr};
    step* const held = hold(&header);
    Action* const kept = hold(&action);
    if (kept == nullptr) return nullptr;
    *link_ = held;
    link_ = &held->next;
    return kept;
  }

  // Makes an address in a script move with an argument. `field` is where that address is held. With no
  // argument, it is in scratch memory and stays.
  [[gnu::cold, gnu::noinline]] void follow(void* field, int tensor) {
    if (tensor == none) return;
    const anchor added{field, anchors_, tensor};
    anchors_ = hold(&added);
  }

 private:
  // Its action follows it in memory.
  struct step {
    void (*run)(void* action, std::int64_t distance);
    step* next;
  };

  struct anchor {
    void* field;
    const anchor* next;
    int tensor;
  };

  struct copy_step {
    block_copier copier;
    address start;
    std::int64_t advance;
    layout place;
    block_shape block;
    char* room;

    void operator()(std::int64_t distance) { copier(start += distance * advance, place, block, room); }
  };

  [[gnu::noinline]] void* hold_bytes(const void* objects, std::size_t bytes) {
    is_whole_ = is_whole_ && bytes <= bytes_ - used_;
    if (!is_whole_) return nullptr;
    void* const held = __builtin_memcpy(room_ + used_, objects, bytes);
    used_ += bytes;
    return held;
  }

  [[gnu::cold, gnu::noinline]] void follow_operand(address& start, const call& context, const operand& each) {
    const address offset = start - address_of(script_memory_->start);
    const bool is_own = offset >= 0 && offset < script_memory_->bytes;
    if (!each.is_access()) {
      if (!is_own && each.kind != operand_kind::position) abandon();
      return;
    }
    // The other accesses are never staged, and may start anywhere outside their tensors.
    const bool is_staged = is_own && (each.is_input() || each.is_output());
    const int tensor = context.code.accesses[each.symbol].tensor;
    if (!is_staged && context.code.tensors[tensor].is_argument()) follow(&start, tensor);
  }

  template <bool IsScript>
  static void record_body(recorder& self, const routine& task, const frame& made) {
    const std::int64_t count = task.work->operands.size();
    frame loops = made;
    loops.cursors = self.hold(made.cursors, count);
    if constexpr (IsScript) {
      for (int position = 0; position < count && self.is_whole_; ++position)
        self.follow_operand(loops.cursors[position].start, *made.context, task.work->operands[position]);
      loops.context = self.hold(made.context);
      self.record([body = task.body, loops](std::int64_t) { body(loops); });
    } else {
      self.record([body = task.body, loops, count](std::int64_t distance) {
        for (cursor* each = loops.cursors; each != loops.cursors + count; ++each)
          each->start += distance * each->advance;
        body(loops);
      });
    }
  }

  template <bool IsScript>
  static void record_copy(recorder& self, const copy_step& made, const call& context, const operand& moved) {
    copy_step* const held = self.record(made);
    if (IsScript && held != nullptr) self.follow_operand(held->start, context, moved);
  }

  std::byte* room_;
  std::size_t bytes_;
  std::size_t used_ = 0;
  int index_ = none;
  // Through pointers, so that a file compiles only the kinds of recording that it starts.
  void (*on_body_)(recorder&, const routine&, const frame&) = nullptr;
  void (*on_copy_)(recorder&, const copy_step&, const call&, const operand&) = nullptr;
  bool is_whole_ = false;
  step* first_ = nullptr;
  step** link_ = nullptr;
  const anchor* anchors_ = nullptr;
  const script_memory* script_memory_ = nullptr;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu

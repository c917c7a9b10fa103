// What loop bodies know at run time.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/analysis/binding.hpp>
#include <lamina/ir/arguments.hpp>
#include <lamina/ir/ranges.hpp>
#include <lamina/kokkos/evaluator/phase.hpp>
#include <lamina/kokkos/evaluator/tuning.hpp>
#include <lamina/plan/plan.hpp>
#include <lamina/support/stack.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline constexpr int cache_line_bytes = 64;

// An integer, because a padded access starts outside its tensor, where no pointer may.
using address = std::intptr_t;

template <class T = char>
LAMINA_INLINE T* pointer_to(address place) {
  return reinterpret_cast<T*>(place);
}

LAMINA_INLINE address address_of(const void* pointer) { return reinterpret_cast<address>(pointer); }

constexpr std::int64_t whole_vectors(std::int64_t count) { return (count + simd::lanes - 1) & -simd::lanes; }

// A stage's scratch memory, in bytes.
struct scratch_need {
  std::int64_t bytes;
  int workers;             // among which it is divided
  std::int64_t uncounted;  // the part that never decides whether a caller has to provide it
};

class recorder;

// One run of a layer.
struct call {
  const program& code;
  const arguments& values;
  const binding& sizes;
  std::byte* temporaries;  // binding::scratch_bytes of them
  // Where a contraction that is the only stage keeps its schedule, from scratch query to run; or null.
  std::byte* scheduled = nullptr;
  // What the stage's buffers may take of each thread's stack. It can decide the order of a row's sums, so it
  // is then the same for any number of threads.
  std::int64_t room_bytes = tuning::stack_room_bytes;
  // If not null, the call runs on one thread, and its steps are recorded here.
  recorder* script = nullptr;
  // Whether a contraction has to do without what only makes it faster, for lack of scratch memory.
  bool spares_scratch = false;
  // Of a shortcut that has asked for some.
  std::byte* scratch = nullptr;

  // Of the element that an access touches when every index is 0.
  address origin_of(int access_id) const {
    return origin_of(access_id, size_of(element_of(code, access_id)));
  }

  LAMINA_INLINE address origin_of(int access_id, std::int64_t element_bytes) const {
    return tensor_origin(access_id) + sizes.accesses[access_id].offset * element_bytes;
  }

  // Of the element at subscripts 0 of an access's tensor.
  LAMINA_INLINE address tensor_origin(int access_id) const {
    const int tensor = code.accesses[access_id].tensor;
    const tensor_symbol& symbol = code.tensors[tensor];
    return symbol.is_argument() ? address_of(values.tensors[tensor].data)
                                : address_of(temporaries) + sizes.accesses[access_id].scratch_offset;
  }

  // How many elements further on the access is with `indices` at their `positions`.
  LAMINA_INLINE std::int64_t elements_to(int access_id, index_set indices,
                                         const std::int64_t* positions) const {
    std::int64_t elements = 0;
    for (const int index : members{code.accesses[access_id].indices & indices})
      elements += positions[index] * sizes.accesses[access_id].strides[index];
    return elements;
  }
};

// Whether an output is the very same view as an input.
inline bool replaces_an_input(const program& code, const arguments& values, int output) {
  for (const int read : members{code.tensors[output].may_reuse}) {
    if (values.tensors[read].data == values.tensors[output].data) return true;
  }
  return false;
}

// Whether a stage reads what it writes over: an output that it adds to, or that replaces an input.
[[gnu::noinline]] inline bool works_in_place(const stage& step, const call& context) {
  for (const detail::store& output : step.stores) {
    const int written = context.code.accesses[output.target].tensor;
    if (output.mode == store_mode::add || replaces_an_input(context.code, context.values, written))
      return true;
  }
  return false;
}

// Where a loop body finds an operand: whole vectors, unless the operand is indirect. Steps are in bytes.
struct cursor {
  address start;
  std::int64_t inner_step;
  std::int64_t line_step;
  std::int64_t lane_step;
  std::int64_t advance;  // for each position along the index of a recording
};

// The arguments of a loop body, which runs `inner` times for each of `lines`. Neither is 0.
struct frame {
  const call* context;
  std::int64_t lines;
  std::int64_t inner;
  int valid_lanes;  // the others hold no point: they are not read indirectly, and not accumulated
  // So many of the first have been accumulated already. In a phase that takes_tail, they are those of one
  // more vector at the end of each line.
  int repeated_lanes;
  cursor* cursors;  // for each operand
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu

// What is known of a contraction stage at compile time: its kernels, its routines, and the order of its
// loops.
#pragma once

#include <lamina/kokkos/evaluator/reducer.hpp>
#include <lamina/kokkos/microkernels/pair_kernel.hpp>
#include <lamina/kokkos/microkernels/small_kernels.hpp>
#include <lamina/kokkos/microkernels/stream_kernel.hpp>
#include <lamina/kokkos/tiles/products/blocked.hpp>
#include <lamina/kokkos/tiles/products/window.hpp>
#include <lamina/kokkos/tiles/products/zero_points.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu::contraction {

constexpr bool multiplies_bytes(const program& code, const product& pair) {
  return encoding_of(code, pair) == product_encoding::bytes;
}

constexpr bool multiplies_bfloat16(const program& code, const product& pair) {
  return !std::is_void_v<bfloat16_descriptor> && encoding_of(code, pair) == product_encoding::halves &&
         pair.left.storage == type::bf16;
}

// The tiles take the narrowest factors that an instruction multiplies. The shortcuts widen bfloat16.
enum class factor_width : std::uint8_t { narrowest, widened };

// A factor as the kernels read it: narrow and without its offset, or else whole and in the type of the sum.
constexpr factor kernel_factor(const program& code, const product& pair, int side,
                               factor_width width = factor_width::narrowest) {
  const factor& written = pair.side(side);
  if (multiplies_bytes(code, pair) || (width == factor_width::narrowest && multiplies_bfloat16(code, pair)))
    return written;
  return {written.value, written.value, none, code.nodes[pair.sum].result};
}

// What some nodes read for themselves. Sums are not looked into.
constexpr footprint footprint_of(const plan& whole, const stage& step, const node_set& roots) {
  return detail::footprint_of(whole.code, roots, [&](int id) {
    return is_reduction(whole.code.nodes[id].code) && id != step.contraction.fold;
  });
}

constexpr footprint epilogue_footprint(const plan& whole, const stage& step) {
  footprint used = footprint_of(whole, step, values_of(step.stores));
  for (const detail::store& output : step.stores) used.accesses.insert(output.target);
  return used;
}

constexpr int main_access(const plan& whole, const stage& step, int id) {
  return leading_access(whole.code, footprint_of(whole, step, just(id)).accesses);
}

// The depth follows the axes of the weights, taken to be the factor that has only bare subscripts.
constexpr index_order depth_order(const plan& whole, const stage& step) {
  const int left = main_access(whole, step, step.contraction.products[0].left.core);
  const int right = main_access(whole, step, step.contraction.products[0].right.core);
  const bool right_leads = left == none || (right != none && is_bare(whole.code.accesses[right]));
  return order_by_axes(whole.code, step.contraction.depth, right_leads ? right : left);
}

constexpr index_order line_order(const plan& whole, const stage& step, int side) {
  return order_by_axes(whole.code, step.contraction.lines(side), step.stores[0].target);
}

enum class reading : std::uint8_t { in_place, in_blocks, through_window, evaluated };

constexpr reading reading_of(const program& code, const stage& step, const factor& read) {
  const node& core = code.nodes[read.core];
  if (core.code != op::load) return reading::evaluated;
  const access& place = code.accesses[core.symbol];
  if (code.tensors[place.tensor].element != read.storage) return reading::evaluated;
  if (!is_affine(place)) {
    return read.offset == none && is_blocked(code, step, place) ? reading::in_blocks : reading::evaluated;
  }
  if (!place.padded()) return reading::in_place;
  return code.nodes[place.fill].uniform && place.rank > 0 ? reading::through_window : reading::evaluated;
}

// Whether a float factor is a plain load of 16-bit floats.
constexpr bool only_widens(const program& code, const factor& read) {
  const node& core = code.nodes[read.core];
  return core.code == op::load && read.storage == type::f32 && is_plain(code.accesses[core.symbol]) &&
         size_of(element_of(code, core.symbol)) == widening_kernels::element_bytes;
}

struct factor_recipe {
  footprint reads;
  int access;  // its main one, or none
  reading method;
  index_set slices;
  bool is_signed;
  const routine* values;
  const routine* offsets;
  room_needs needs;  // of those two
  void (*describe_window)(const call&, int access, window&);
  void (*split_blocks)(const call&, int access, factor_access&);
  const widening_kernels* widening;
  void (*stream)(const stream_job&);  // null unless it may_be_streamed
};

struct product_recipe {
  const kernel_set* kernels;
  const byte_operations* bytes;
  factor_recipe sides[2];
  void (*small)(small_job);  // null unless the stage may_be_small_products
};

struct recipe {
  index_order batch, fold, depth, lines[2];
  int output;  // an access
  fixed_vector<product_recipe, max_products> products;
  footprint epilogue_reads;
  const routine* epilogue;
  folding folded;
  room_needs needs;  // of all its routines
  int window_count;  // the factors that are read through_window
};

// Whether each factor is whole lanes, either in place or evaluated, and nothing is folded.
constexpr bool has_plain_factors(const program& code, const stage& step) {
  if (step.kind != pattern::contraction || step.contraction.fold != none) return false;
  for (const product& pair : step.contraction.products) {
    for (int side = 0; side < 2; ++side) {
      const reading method = reading_of(code, step, kernel_factor(code, pair, side, factor_width::widened));
      if (multiplies_bytes(code, pair) || method == reading::in_blocks || method == reading::through_window)
        return false;
    }
  }
  return true;
}

constexpr bool may_be_small_products(const program& code, const stage& step) {
  return step.contraction.batch != 0 && has_plain_factors(code, step);
}

// Whether the factor is a matrix of floats whose last axis is along its lines, as in w(k, o).
constexpr bool may_be_streamed(const program& code, const stage& step, const product& pair, int side) {
  const node& value = code.nodes[pair.side(side).value];
  if (value.code != op::load || !is_float(value.result)) return false;
  const access& place = code.accesses[value.symbol];
  return place.rank > 0 && !place.padded() && is_bare(place) &&
         (code.nodes[place.axes[place.rank - 1].value].indices & step.contraction.lines(side)) != 0 &&
         has_plain_factors(code, step);
}

constexpr bool may_be_streamed(const program& code, const stage& step) {
  if (step.kind != pattern::contraction) return false;
  const product& first = step.contraction.products[0];
  return may_be_streamed(code, step, first, 0) || may_be_streamed(code, step, first, 1);
}

// Integers are taken as unsigned, so that they wrap.
template <type Sum>
using lane_of_sum = std::conditional_t<is_float(Sum), cpp_type<Sum>,
                                       std::conditional_t<Sum == type::i64, std::uint64_t, std::uint32_t>>;

template <const plan& Plan, int Stage, int Product>
constexpr decltype(product_recipe::small) small_kernels_of_product() {
  if constexpr (may_be_small_products(Plan.code, Plan.stages[Stage])) {
    return &small_kernels<
        lane_of_sum<Plan.code.nodes[Plan.stages[Stage].contraction.products[Product].sum].result>>::multiply;
  } else {
    return nullptr;
  }
}

template <const plan& Plan, int Stage, int Product, factor_width Width>
constexpr const kernel_set* kernels_of_product() {
  constexpr product pair = Plan.stages[Stage].contraction.products[Product];
  constexpr type sum = Plan.code.nodes[pair.sum].result;
  if constexpr (pair.is_pairwise) {
    return &kernels_for_pairs<Plan, Stage, Product>;
  } else if constexpr (multiplies_bytes(Plan.code, pair)) {
    return &kernels_for<byte_descriptor>;
  } else if constexpr (Width == factor_width::narrowest && multiplies_bfloat16(Plan.code, pair)) {
    // Dependent, since the descriptor may be void.
    using descriptor = std::conditional_t<Stage >= 0, bfloat16_descriptor, void>;
    return &kernels_for<descriptor>;
  } else {
    return &kernels_for<lane_descriptor<lane_of_sum<sum>>>;
  }
}

constexpr void give_sums(phase& made, const program& code, const stage& step) {
  for (int each = 0; each < step.contraction.products.size(); ++each) {
    made.give(step.contraction.products[each].sum, code.nodes[step.contraction.products[each].sum].result,
              each);
  }
}

template <const plan& Plan, int Stage>
inline constexpr phase term_phase = [] {
  const stage& step = Plan.stages[Stage];
  const node& fold = Plan.code.nodes[step.contraction.fold];
  phase made{.indices = step.outer | fold.bound};
  give_sums(made, Plan.code, step);
  made.want(fold.operands[0], fold.result, step.contraction.products.size());
  made.finish(Plan.code);
  return made;
}();

template <const plan& Plan, int Stage>
inline constexpr phase epilogue_phase = [] {
  const stage& step = Plan.stages[Stage];
  phase made{.indices = step.outer};
  if (step.contraction.fold == none) {
    give_sums(made, Plan.code, step);
  } else {
    made.give(step.contraction.fold, Plan.code.nodes[step.contraction.fold].result, 0);
  }
  for (const detail::store& output : step.stores) made.write(Plan.code, output);
  made.finish(Plan.code);
  made.hold_loads_steady(Plan.code);
  return made;
}();

template <class Reducer>
struct fold_steps {
  using state = Reducer;

  static void start(void* folded, int64_t count) {
    for (int64_t each = 0; each < count / simd::lanes; ++each)
      static_cast<state*>(folded)[each] = state::empty();
  }

  static void include(void* folded, const void* terms, int64_t count) {
    auto* states = static_cast<state*>(folded);
    for (int64_t each = 0; each < count / simd::lanes; ++each) {
      states[each].value =
          state{states[each].value}.with({static_cast<const state*>(terms)[each].value}).value;
    }
  }

  static void carry(void* total, void* folded, int64_t count) {
    for (int64_t each = 0; each < count / simd::lanes; ++each)
      static_cast<state*>(folded)[each].carry_to(static_cast<state*>(total)[each]);
  }
};

template <const plan& Plan, int Stage, int Product, int Side, factor_width Width>
constexpr factor_recipe make_factor_recipe() {
  constexpr const stage& step = Plan.stages[Stage];
  constexpr factor read = kernel_factor(Plan.code, step.contraction.products[Product], Side, Width);
  constexpr reading method = reading_of(Plan.code, step, read);
  factor_recipe made{};
  made.reads = footprint_of(Plan, step, just(read.value));
  made.access = main_access(Plan, step, read.core);
  made.method = method;
  made.slices = Plan.code.nodes[read.core].indices & (step.contraction.batch | step.contraction.folded);
  made.is_signed = read.storage == type::i8;
  if constexpr (method == reading::through_window || method == reading::evaluated) {
    made.values = &routine_of<Plan, value_phase<Plan, read.core, read.storage>>;
    made.needs = made.values->needs;
  }
  if constexpr (method == reading::through_window) made.describe_window = describe_window;
  if constexpr (method == reading::in_blocks) made.split_blocks = split_blocks;
  if constexpr (!step.contraction.is_pairwise() && only_widens(Plan.code, read))
    made.widening = &widening_kernels_for<cpp_type<element_of(Plan.code, Plan.code.nodes[read.core].symbol)>>;
  if constexpr (may_be_streamed(Plan.code, step, step.contraction.products[Product], Side))
    made.stream = &stream_kernel<cpp_type<element_of(Plan.code, Plan.code.nodes[read.core].symbol)>>::run;
  if constexpr (read.offset != none) {
    made.offsets = &routine_of<Plan, value_phase<Plan, read.offset, type::i32>>;
    made.needs = made.needs.with(made.offsets->needs);
  }
  return made;
}

template <const plan& Plan, int Stage, factor_width Width = factor_width::narrowest>
inline constexpr recipe recipe_of = []<int... Product>(std::integer_sequence<int, Product...>) {
  constexpr const stage& step = Plan.stages[Stage];
  recipe made{};
  made.output = step.stores[0].target;
  made.batch = order_by_axes(Plan.code, step.contraction.batch, made.output);
  made.fold = order_by_axes(Plan.code, step.contraction.folded, none);
  made.depth = depth_order(Plan, step);
  for (int side = 0; side < 2; ++side) made.lines[side] = line_order(Plan, step, side);
  (made.products.push_back(
       {kernels_of_product<Plan, Stage, Product, Width>(),
        multiplies_bytes(Plan.code, step.contraction.products[Product]) ? &with_zero_points : nullptr,
        {make_factor_recipe<Plan, Stage, Product, 0, Width>(),
         make_factor_recipe<Plan, Stage, Product, 1, Width>()},
        small_kernels_of_product<Plan, Stage, Product>()}),
   ...);
  made.epilogue_reads = epilogue_footprint(Plan, step);
  made.epilogue = &routine_of<Plan, epilogue_phase<Plan, Stage>>;
  if constexpr (step.contraction.fold != none) {
    constexpr node fold = Plan.code.nodes[step.contraction.fold];
    using steps = fold_steps<reducer_for<Plan, Plan.stages[Stage].contraction.fold>>;
    made.folded = {nullptr, size_of(fold.result), steps::start, steps::include, nullptr};
    if constexpr (fold.code == op::sum && is_float(fold.result)) made.folded.carry = steps::carry;
    if constexpr (fold.operands[0] != step.contraction.products[0].sum) {
      made.folded.term = &routine_of<Plan, term_phase<Plan, Stage>>;
      made.needs = made.folded.term->needs;
    }
  }
  made.needs = made.needs.with(made.epilogue->needs);
  for (const product_recipe& pair : made.products) {
    for (const factor_recipe& side : pair.sides) {
      made.needs = made.needs.with(side.needs);
      if (side.method == reading::through_window) ++made.window_count;
    }
  }
  return made;
}(std::make_integer_sequence<int, Plan.stages[Stage].contraction.products.size()>{});

constexpr factor_width width_for_shortcuts(const program& code, const stage& step) {
  for (const product& pair : step.contraction.products) {
    if (multiplies_bfloat16(code, pair)) return factor_width::widened;
  }
  return factor_width::narrowest;
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu::contraction

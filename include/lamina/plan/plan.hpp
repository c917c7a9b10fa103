#pragma once

#include <cstdint>

#include <lamina/plan/chain.hpp>
#include <lamina/plan/contraction.hpp>
#include <lamina/plan/map.hpp>
#include <lamina/plan/ordered.hpp>
#include <lamina/plan/row.hpp>
#include <lamina/plan/window.hpp>

namespace lamina::detail {

inline constexpr int max_stages = max_reductions + max_outputs;

// The patterns that it can run as are filled in. A contraction may list a row and a map as further forms,
// which a call picks where its products are too small to be worth tiles. A row over pairs lists a
// contraction. Any stage but a chain may list a window.
struct stage : stage_outline {
  map_pattern map;
  row_pattern row;
  contraction_pattern contraction;
  window_pattern window;
  chain_pattern chain;
  ordered_pattern ordered;
  std::uint16_t forms;  // a bit for each pattern

  [[gnu::always_inline]] constexpr bool can_run_as(pattern form) const {
    return has(forms, static_cast<int>(form));
  }
  // One of a contraction's products, or of a chain's scores.
  constexpr const product& product_at(int number) const {
    return kind == pattern::chain ? chain.scores[number] : contraction.products[number];
  }
  constexpr void add_form(pattern form) { forms |= static_cast<std::uint16_t>(only(static_cast<int>(form))); }
};

enum class staging_cause : std::uint8_t {
  feeds_contraction,   // it stands in or beside a contraction of another shape
  nested_contraction,  // it is a contraction inside another pattern
  other_indices,       // its indices are not those of the loops around it
  several_shapes,      // outputs of different shapes may each replace an input of another
  ordered,             // it is, or feeds, a scan, a top or a scatter
};

// What lamina::explain says of a reduction that has a stage of its own.
struct staged_reduction {
  op code;          // op::load for a value that is no reduction
  index_set bound;  // as the user wrote them
  staging_cause cause;
};

// Emitters read `code`, never the layer's own program: it has the temporaries and their accesses.
struct plan {
  program code;
  pattern kind;
  fixed_vector<stage, max_stages> stages;  // in the order in which they run
  fixed_vector<staged_reduction, max_reductions> staged;
  // The plan of the canonical form, if that differs. It takes the same arguments at the same positions.
  bool has_canonical = false;
  const plan* canonical = nullptr;
  // The plan in which chains are single stages, if the layer has any. A call tries it first.
  bool has_chained = false;
  const plan* chained = nullptr;

  constexpr void link_to(const plan& rewritten) {
    has_canonical = true;
    canonical = &rewritten;
  }
  constexpr void link_to_chained(const plan& rewritten) {
    has_chained = true;
    chained = &rewritten;
  }
};

}  // namespace lamina::detail

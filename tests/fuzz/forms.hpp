#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include <lamina/call/forms.hpp>

#include "support/emitters.hpp"

namespace lamina::fuzz {

// The form of each stage of a call, with the sizes of its loops, in words that no spelling should change.
// Empty if the call does not fit the layer's canonical form, as when an extent ends within a block.
inline std::string forms_of(const testing::erased_layer& layer, const std::vector<testing::argument>& given) {
  constexpr detail::small_product_limits limits{.row_lines = 16, .map_terms = 256, .narrow_terms = 24};
  const detail::arguments call = testing::arguments_for(*layer.code, given);
  const detail::plan& chosen = layer.plan->has_canonical ? *layer.plan->canonical : *layer.plan;
  detail::binding sizes = detail::binding_for(chosen.code);
  if (detail::bind_canonical_into(chosen.code, call, sizes) != nullptr) return "";
  std::vector<std::string> stages;
  for (const detail::stage& step : chosen.stages) {
    if (sizes.points(step.outer) == 0) return "";
    const pattern form = detail::form_for(step, sizes, limits);
    std::string text = detail::name_of(form) + (" over " + std::to_string(sizes.points(step.outer)));
    if (form == pattern::row) text += " along " + std::to_string(sizes.points(step.row.indices));
    if (form == pattern::contraction)
      text += " in a batch of " + std::to_string(sizes.points(step.contraction.batch));
    stages.push_back(text + "; ");
  }
  // Stages that do not depend on each other may come in any order.
  std::ranges::sort(stages);
  std::string text;
  for (const std::string& each : stages) text += each;
  return text;
}

}  // namespace lamina::fuzz

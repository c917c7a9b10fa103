#include "support/built_layer.hpp"

#include <lamina/plan/planner.hpp>

namespace lamina::testing {

built_layer::built_layer(const detail::program& code)
    : code_(std::make_unique<detail::program>(code)),
      written_(std::make_unique<detail::plan>(detail::make_plan(code))),
      canonical_(std::make_unique<detail::plan>(detail::make_canonical_plan(code))),
      chained_(std::make_unique<detail::plan>(detail::make_chained_plan(code))) {
  if (!chained_->stages.empty()) written_->link_to_chained(*chained_);
  if (!canonical_->stages.empty()) written_->link_to(*canonical_);
}

}  // namespace lamina::testing

#pragma once

#include <memory>

#include "fuzz/recipe.hpp"
#include "support/emitters.hpp"

namespace lamina::fuzz {

// A layer's program and plans, made at run time as detail::plan_of makes them at compile time.
class built_layer {
 public:
  explicit built_layer(const recipe& source)
      : code_(build(source)),
        written_(std::make_unique<detail::plan>(detail::make_plan(*code_))),
        canonical_(std::make_unique<detail::plan>(detail::make_canonical_plan(*code_))),
        chained_(std::make_unique<detail::plan>(detail::make_chained_plan(*code_))) {
    if (!chained_->stages.empty()) written_->link_to_chained(*chained_);
    if (!canonical_->stages.empty()) written_->link_to(*canonical_);
  }

  testing::erased_layer erased() const { return {code_.get(), written_.get(), nullptr, id_}; }

 private:
  static inline int layers_built = 0;

  std::unique_ptr<detail::program> code_;
  std::unique_ptr<detail::plan> written_;
  std::unique_ptr<detail::plan> canonical_;
  std::unique_ptr<detail::plan> chained_;
  int id_ = ++layers_built;
};

}  // namespace lamina::fuzz

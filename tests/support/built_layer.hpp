#pragma once

#include <memory>

#include "support/emitters.hpp"

namespace lamina::testing {

// A copy of a valid program, with plans that are made at run time as detail::plan_of makes them at compile
// time.
class built_layer {
 public:
  explicit built_layer(const detail::program& code);

  erased_layer erased() const { return {code_.get(), written_.get(), nullptr, id_}; }

 private:
  static inline int layers_built = 0;

  std::unique_ptr<detail::program> code_;
  std::unique_ptr<detail::plan> written_;
  std::unique_ptr<detail::plan> canonical_;
  std::unique_ptr<detail::plan> chained_;
  int id_ = ++layers_built;
};

}  // namespace lamina::testing

#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "support/built_layer.hpp"

namespace lamina::testing {

// What lm::grad gives, made at run time.
class built_gradient {
 public:
  // The names of `code`, and those in `wanted`, must outlive this. Throws std::logic_error for any mistake
  // but too_large.
  built_gradient(const detail::program& code, const std::vector<const char*>& wanted);

  bool is_within_limits() const { return layer_.has_value(); }
  erased_layer erased() const { return layer_.value().erased(); }

 private:
  std::shared_ptr<const void> names_;
  std::optional<built_layer> layer_;
};

// The float tensors that the program reads, and then its float scalars.
std::vector<const char*> float_inputs(const detail::program& code);

}  // namespace lamina::testing

#include "support/built_gradient.hpp"

#include <stdexcept>
#include <string>

#include <lamina/lamina.hpp>

namespace lamina::testing {

built_gradient::built_gradient(const detail::program& code, const std::vector<const char*>& wanted) {
  const auto names = std::make_shared<detail::gradient_names>(code, wanted);
  names_ = names;
  const auto gradient = std::make_unique<detail::program>(detail::differentiate(code, *names));
  const detail::mistake first = gradient->first_mistake;
  if (first.kind == detail::mistake_kind::no_mistake) {
    layer_.emplace(*gradient);
  } else if (first.kind != detail::mistake_kind::too_large) {
    throw std::logic_error("the gradient has mistake " + std::to_string(static_cast<int>(first.kind)) +
                           ", in " + first.culprit);
  }
}

std::vector<const char*> float_inputs(const detail::program& code) {
  std::vector<const char*> names;
  for (const detail::tensor_symbol& tensor : code.tensors) {
    if (tensor.use == detail::role::input && detail::is_float(tensor.element)) names.push_back(tensor.name);
  }
  for (const detail::scalar_symbol& scalar : code.scalars) {
    if (detail::is_float(scalar.declared)) names.push_back(scalar.name);
  }
  return names;
}

}  // namespace lamina::testing

#pragma once

#include <type_traits>

namespace lamina::detail {

// How a bundle refers to an object. It is not std::reference_wrapper, whose header is slow to compile.
template <class T>
class reference_to {
 public:
  explicit constexpr reference_to(T& target) : target_(&target) {}

  [[nodiscard]] constexpr T& get() const { return *target_; }

 private:
  T* target_;
};

// One of those, or a std::reference_wrapper.
template <class T>
inline constexpr bool is_wrapped_reference = !std::is_same_v<std::unwrap_reference_t<T>, T>;
template <class T>
inline constexpr bool is_wrapped_reference<reference_to<T>> = true;

}  // namespace lamina::detail

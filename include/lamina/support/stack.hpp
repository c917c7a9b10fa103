// Memory on the calling thread's stack. A frame larger than a page could step over the guard page and write
// into whatever lies below it, so anything large is taken here, and its pages are touched in order first.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lamina/support/isa.hpp>

namespace lamina::detail {
inline namespace LAMINA_ISA {

#if defined(__OPTIMIZE__)
inline constexpr bool is_optimised = true;
#else
inline constexpr bool is_optimised = false;
#endif

// Less than a page, so that the touched bytes do not all fall into one set of the cache.
inline constexpr std::int64_t stack_probe_step = 4096 - 128;

// Faults at the guard page unless the stack has so many bytes left.
[[gnu::noinline]] inline void touch_stack(std::int64_t bytes) {
  auto* const lowest = static_cast<volatile char*>(__builtin_alloca(static_cast<std::size_t>(bytes)));
  for (std::int64_t at = bytes - 1; at > 0; at -= stack_probe_step) lowest[at] = 0;
  lowest[0] = 0;
}

// Returns `bytes`, once it is safe to take them. A few need no touching.
[[gnu::always_inline]] inline std::size_t checked_stack_bytes(std::size_t bytes) {
  if (bytes > 1024) touch_stack(static_cast<std::int64_t>(bytes));
  return bytes;
}

}  // namespace LAMINA_ISA
}  // namespace lamina::detail

// Uninitialised room for `count` elements, aligned to a cache line, until the calling function returns.
// That function must not be inlined into a loop.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define LAMINA_ON_STACK(T, count)                                                                        \
  reinterpret_cast<T*>((reinterpret_cast<std::uintptr_t>(__builtin_alloca(                               \
                            lamina::detail::checked_stack_bytes(sizeof(T) * std::size_t(count) + 63))) + \
                        63) &                                                                            \
                       ~std::uintptr_t{63})
// NOLINTEND(bugprone-macro-parentheses)

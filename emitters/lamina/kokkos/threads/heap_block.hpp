#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#include <lamina/kokkos/evaluator/call.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline std::byte* aligned_for_scratch(std::byte* place) {
  return place + (-address_of(place) & (scratch_alignment - 1));
}

// Memory for the length of a call. data() is null if none was asked for, or none was to be had.
class heap_block {
 public:
  // It aligns by hand, because glibc's aligned allocations fragment the heap when repeated.
  explicit heap_block(std::int64_t bytes)
      : start_(bytes == 0 ? nullptr
                          : static_cast<std::byte*>(::operator new(
                                static_cast<std::size_t>(bytes) + scratch_alignment, std::nothrow))) {}
  heap_block(const heap_block&) = delete;
  heap_block& operator=(const heap_block&) = delete;
  ~heap_block() {
    if (start_ != nullptr) ::operator delete(start_);
  }

  std::byte* data() const { return start_ == nullptr ? nullptr : aligned_for_scratch(start_); }

 private:
  std::byte* start_;
};

}  // namespace lamina::detail::inline LAMINA_ISA::cpu

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include <lamina/kokkos/evaluator/call.hpp>
#include <lamina/support/error.hpp>

namespace lamina::detail::inline LAMINA_ISA::cpu {

inline std::byte* aligned_for_scratch(std::byte* place) {
  return place + (-address_of(place) & (scratch_alignment - 1));
}

// Uninitialised memory with scratch_alignment. data() is null if none was asked for, or none was to be had.
class heap_block {
 public:
  // It aligns by hand, because glibc's aligned allocations fragment the heap when repeated.
  explicit heap_block(std::int64_t bytes)
      : start_(bytes == 0 ? nullptr
                          : static_cast<std::byte*>(::operator new(
                                static_cast<std::size_t>(bytes) + scratch_alignment, std::nothrow))) {}

  std::byte* data() const { return start_ == nullptr ? nullptr : aligned_for_scratch(start_.get()); }

 private:
  // A type of this namespace, so that each instruction set has its own copy of the unique_ptr's code.
  struct release {
    void operator()(std::byte* start) const { ::operator delete(start); }
  };

  std::unique_ptr<std::byte, release> start_;
};

[[gnu::cold]] inline status lack_of_scratch(const program& code, std::int64_t bytes) {
  return failure(code.name, {"could not allocate ", bytes, " bytes of scratch memory"});
}

}  // namespace lamina::detail::inline LAMINA_ISA::cpu

// The floating-point mode in which layers are computed on the host, whatever mode the caller is in.
#pragma once

#include <cstdint>

#include <lamina/support/isa.hpp>

#if !defined(__x86_64__) && !defined(__aarch64__)
#include <cfenv>
#endif

namespace lamina::detail {
inline namespace LAMINA_ISA {

// A thread's control register. <cfenv> takes longer to save and restore it than a small layer takes to run.
// contract_mode keeps the flushing of denormals, rounds to nearest, and masks every trap.
#if defined(__x86_64__)
using float_mode = std::uint32_t;

inline float_mode current_float_mode() {
  float_mode mode = 0;
  asm volatile("stmxcsr %0" : "=m"(mode));
  return mode;
}

inline void set_float_mode(float_mode mode) { asm volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }

constexpr float_mode contract_mode(float_mode caller) {
  constexpr float_mode rounding = 0x6000, trap_masks = 0x1F80;
  return (caller & ~rounding) | trap_masks;
}

constexpr bool same_controls(float_mode a, float_mode b) {
  constexpr float_mode raised_flags = 0x3F;
  return ((a ^ b) & ~raised_flags) == 0;
}
#elif defined(__aarch64__)
using float_mode = std::uint64_t;

inline float_mode current_float_mode() {
  float_mode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

inline void set_float_mode(float_mode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

constexpr float_mode contract_mode(float_mode caller) {
  constexpr float_mode rounding = 0xC00000, traps = 0x9F00;
  return caller & ~(rounding | traps);
}

constexpr bool same_controls(float_mode a, float_mode b) { return a == b; }
#else
using float_mode = std::fenv_t;

inline float_mode current_float_mode() {
  float_mode mode;
  std::fegetenv(&mode);
  return mode;
}

inline void set_float_mode(const float_mode& mode) { std::fesetenv(&mode); }
inline float_mode contract_mode(const float_mode&) { return *FE_DFL_ENV; }
inline bool same_controls(const float_mode&, const float_mode&) { return false; }
#endif

// Puts this thread in the contract's mode for as long as it lives.
class float_mode_scope {
 public:
  float_mode_scope() : before_(current_float_mode()) { enter(before_); }
  // For a worker, which flushes as its caller does.
  explicit float_mode_scope(const float_mode& caller) : before_(current_float_mode()) { enter(caller); }
  float_mode_scope(const float_mode_scope&) = delete;
  float_mode_scope& operator=(const float_mode_scope&) = delete;
  ~float_mode_scope() {
    if (changed_) set_float_mode(before_);
  }

 private:
  void enter(const float_mode& caller) {
    changed_ = !same_controls(before_, contract_mode(caller));
    if (changed_) set_float_mode(contract_mode(caller));
  }

  float_mode before_;
  bool changed_;
};

}  // namespace LAMINA_ISA
}  // namespace lamina::detail

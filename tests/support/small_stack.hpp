// Runs a function on a stack of a given size, with a guard page below it and watched memory below that.
#pragma once

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <functional>
#include <stdexcept>
#include <utility>

namespace lamina::testing {

// What the manual promises to be enough, less what a thread's start and a caller's own frames take of it.
// A sanitizer's frames are several times as large.
#if defined(__SANITIZE_ADDRESS__)
#define LAMINA_TEST_SANITIZED 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define LAMINA_TEST_SANITIZED 1
#endif
#endif
inline constexpr std::size_t promised_stack_bytes = (64 - 4) << 10;

class small_stack {
 public:
  // The mapping is shared, so a parent sees what a child process did to it.
  explicit small_stack(std::size_t bytes = promised_stack_bytes)
      : bytes_(bytes),
        start_(static_cast<char*>(
            mmap(nullptr, mapped_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0))) {
    if (start_ == MAP_FAILED || mprotect(start_ + watched_bytes, page_, PROT_NONE) != 0)
      throw std::runtime_error("cannot map a stack");
    std::fill_n(start_, watched_bytes, filling);
    std::fill_n(lowest(), bytes_, filling);
  }
  small_stack(const small_stack&) = delete;
  small_stack& operator=(const small_stack&) = delete;
  ~small_stack() { munmap(start_, mapped_bytes()); }

  void run(const std::function<void()>& work) {
#if defined(LAMINA_TEST_SANITIZED)
    work();
#else
    static thread_local const std::function<void()>* current = nullptr;
    static thread_local std::exception_ptr thrown;
    current = &work;
    ucontext_t caller{};
    ucontext_t callee{};
    getcontext(&callee);
    callee.uc_stack.ss_sp = lowest();
    callee.uc_stack.ss_size = bytes_;
    callee.uc_link = &caller;
    const auto start = [] {
      try {
        (*current)();
      } catch (...) {
        thrown = std::current_exception();
      }
    };
    makecontext(&callee, start, 0);
    swapcontext(&caller, &callee);
    if (thrown) std::rethrow_exception(std::exchange(thrown, nullptr));
#endif
  }

  std::size_t used_bytes() const {
    return bytes_ -
           static_cast<std::size_t>(std::find_if(lowest(), lowest() + bytes_, is_changed) - lowest());
  }
  bool was_overrun() const { return std::any_of(start_, start_ + watched_bytes, is_changed); }

 private:
  static constexpr std::size_t watched_bytes = 512 << 10;
  static constexpr char filling = 0x5A;
  static bool is_changed(char byte) { return byte != filling; }

  std::size_t mapped_bytes() const { return watched_bytes + page_ + bytes_; }
  char* lowest() const { return start_ + watched_bytes + page_; }

  std::size_t page_ = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  std::size_t bytes_;
  char* start_;
};

// Precondition: one thread at a time.
inline void run_on_promised_stack(const std::function<void()>& work) {
  static small_stack stack;
  stack.run(work);
}

}  // namespace lamina::testing

// Failures travel as values. Only the plain calls, at the very top, turn one into an exception.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <utility>

#include <lamina/support/isa.hpp>

// Marks every function that may throw lamina::error, directly or not. Without exceptions it aborts instead,
// and has another symbol, so that the linker cannot hand one kind of file the other's code.
#if defined(__cpp_exceptions)
#define LAMINA_RAISES
#else
#define LAMINA_RAISES [[gnu::abi_tag("aborts")]]
#endif

// Returns a status that has failed to the caller.
#define LAMINA_TRY(...)                                                                     \
  do {                                                                                      \
    if (::lamina::status lamina_outcome = (__VA_ARGS__); !lamina_outcome.ok()) [[unlikely]] \
      return lamina_outcome;                                                                \
  } while (false)

namespace lamina {

// Thrown for a call that cannot be carried out, before anything is written.
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {
struct status_access;

inline namespace LAMINA_ISA {

[[noreturn, gnu::cold, gnu::noinline]] inline void abort_with(const char* message) {
  std::fprintf(stderr, "lamina: %s\n", message);
  std::abort();
}

LAMINA_RAISES [[noreturn, gnu::cold, gnu::noinline]] inline void raise_error(const std::string& message) {
#if defined(__cpp_exceptions)
  throw error(message);
#else
  abort_with(message.c_str());
#endif
}

// For a broken invariant, which no `try_` call returns.
LAMINA_RAISES [[noreturn, gnu::cold, gnu::noinline]] inline void raise_bug(const char* message) {
#if defined(__cpp_exceptions)
  throw std::logic_error(std::string("lamina: ") + message);
#else
  abort_with(message);
#endif
}

[[gnu::cold, gnu::noinline, gnu::returns_nonnull]] inline const std::string* new_message(
    const std::string& text) {
  return new std::string(text);
}

[[gnu::cold, gnu::noinline]] inline void delete_message(const std::string* message) { delete message; }

}  // namespace LAMINA_ISA
}  // namespace detail

// What a `try_` call returns: success, which is a null pointer, or the message of its plain twin's error.
// Members are inlined, because files of every instruction set share this type.
class [[nodiscard]] status {
 public:
  [[gnu::always_inline]] constexpr status() = default;
  [[gnu::always_inline]] constexpr status(const status& other)
      : message_(other.ok() ? nullptr : detail::new_message(*other.message_)) {}
  [[gnu::always_inline]] constexpr status(status&& other) noexcept : message_(other.message_) {
    other.message_ = nullptr;
  }
  [[gnu::always_inline]] constexpr status& operator=(status other) noexcept {
    const std::string* const before = message_;
    message_ = other.message_;
    other.message_ = before;
    return *this;
  }
  [[gnu::always_inline]] constexpr ~status() {
    if (!ok()) detail::delete_message(message_);
  }

  [[nodiscard, gnu::always_inline]] constexpr bool ok() const { return message_ == nullptr; }
  [[gnu::always_inline]] constexpr explicit operator bool() const { return ok(); }

  // Empty after a success.
  [[nodiscard]] const std::string& message() const {
    static const std::string nothing;
    return ok() ? nothing : *message_;
  }

  // Does what a plain call does with a failure.
  LAMINA_RAISES [[gnu::always_inline]] constexpr void raise_if_failed() const {
    if (!ok()) detail::raise_error(*message_);
  }

 private:
  friend detail::status_access;

  const std::string* message_ = nullptr;
};

// A status, with the call's value if it is ok.
template <class T>
class [[nodiscard]] status_or : public status {
 public:
  [[gnu::always_inline]] constexpr status_or(T&& made) : value_(static_cast<T&&>(made)) {}
  [[gnu::always_inline]] constexpr status_or(const T& made) : value_(made) {}
  // Precondition: it has failed.
  [[gnu::always_inline]] constexpr status_or(status&& failed)
      : status(static_cast<status&&>(failed)), value_() {}
  [[gnu::always_inline]] constexpr status_or(const status& failed) : status(failed), value_() {}

  // These raise a failure, as a plain call does.
  LAMINA_RAISES [[gnu::always_inline]] constexpr T& value() & { return raise_if_failed(), value_; }
  LAMINA_RAISES [[gnu::always_inline]] constexpr const T& value() const& { return raise_if_failed(), value_; }
  LAMINA_RAISES [[gnu::always_inline]] constexpr T value() && {
    return raise_if_failed(), static_cast<T&&>(value_);
  }

  // Precondition: it is ok.
  [[gnu::always_inline]] constexpr T& operator*() & { return value_; }
  [[gnu::always_inline]] constexpr const T& operator*() const& { return value_; }
  [[gnu::always_inline]] constexpr T operator*() && { return static_cast<T&&>(value_); }
  [[gnu::always_inline]] constexpr T* operator->() { return __builtin_addressof(value_); }
  [[gnu::always_inline]] constexpr const T* operator->() const { return __builtin_addressof(value_); }

 private:
  T value_;
};

namespace detail {

struct status_access {
  [[gnu::always_inline]] static status owning(const std::string* message) {
    status made;
    made.message_ = message;
    return made;
  }
};

inline namespace LAMINA_ISA {

// A word or a number in a message.
struct message_part {
  const char* text = nullptr;
  std::int64_t value = 0;

  message_part(const char* words) : text(words) {}
  message_part(std::int64_t count) : value(count) {}
  message_part(int count) : value(count) {}
};

// nvcc needs this name before a list whose parts depend on a template's arguments.
using message_parts = std::initializer_list<message_part>;

[[gnu::cold, gnu::noinline, gnu::returns_nonnull]] inline const std::string* new_message(
    const char* subject, message_parts parts) {
  std::string message = subject;
  message += ": ";
  for (const message_part& part : parts) {
    char digits[24];
    std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(part.value));
    message += part.text != nullptr ? part.text : digits;
  }
  return new_message(message);
}

// Its message is "subject: parts...". Inlined, so that the caller's status can stay in a register.
[[gnu::always_inline]] inline status failure(const char* subject, message_parts parts) {
  return status_access::owning(new_message(subject, parts));
}

[[gnu::always_inline]] inline status failure(const std::string& message) {
  return status_access::owning(new_message(message));
}

// For steps that do no harm after a failure, and so need not stop at one.
[[gnu::always_inline]] inline void keep_first_failure(status& first, status next) {
  // nvcc takes an assignment for a discarded status.
  if (!next.ok() && first.ok()) static_cast<void>(first = static_cast<status&&>(next));
}

}  // namespace LAMINA_ISA
}  // namespace detail
}  // namespace lamina

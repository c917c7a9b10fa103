#pragma once

#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include <lamina/support/isa.hpp>

namespace lamina {

// Thrown for a call that cannot be carried out, before anything is written.
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {
inline namespace LAMINA_ISA {

// A word or a number in a message.
struct message_part {
  const char* text = nullptr;
  std::int64_t value = 0;

  message_part(const char* words) : text(words) {}
  message_part(std::int64_t count) : value(count) {}
  message_part(int count) : value(count) {}
};

// Throws "subject: parts...".
[[noreturn, gnu::cold, gnu::noinline]] inline void fail(const char* subject,
                                                        std::initializer_list<message_part> parts) {
  std::string message = subject;
  message += ": ";
  for (const message_part& part : parts) {
    char digits[24];
    std::snprintf(digits, sizeof digits, "%lld", static_cast<long long>(part.value));
    message += part.text != nullptr ? part.text : digits;
  }
  throw error(message);
}

}  // namespace LAMINA_ISA
}  // namespace detail
}  // namespace lamina

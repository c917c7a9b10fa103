#pragma once

#include <cstddef>

namespace lamina::detail {

// Not constexpr, so that a table which calls it does not compile.
inline void each_enumerator_needs_exactly_one_row() {}

// A row for each enumerator of `Row::key`, whose last is `count`. The rows may be given in any order.
template <class Row>
struct enum_table {
  using key_type = decltype(Row::key);
  static constexpr auto size = static_cast<std::size_t>(key_type::count);

  Row rows[size] = {};

  template <std::size_t Count>
  consteval explicit enum_table(const Row (&given)[Count]) {
    bool seen[size] = {};
    for (const Row& row : given) {
      const auto place = static_cast<std::size_t>(row.key);
      if (Count != size || seen[place]) each_enumerator_needs_exactly_one_row();
      seen[place] = true;
      rows[place] = row;
    }
  }

  [[gnu::always_inline]] constexpr const Row& operator[](key_type key) const {
    return rows[static_cast<std::size_t>(key)];
  }
};

}  // namespace lamina::detail

// Between these two, a switch without a default that leaves an enumerator out does not compile.
#define LAMINA_BEGIN_EXHAUSTIVE _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic error \"-Wswitch\"")
#define LAMINA_END_EXHAUSTIVE _Pragma("GCC diagnostic pop")

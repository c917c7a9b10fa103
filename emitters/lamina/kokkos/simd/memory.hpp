// Loads and stores of every storage type, at any address. None touches a byte outside its elements.
#pragma once

#include <lamina/kokkos/simd/arithmetic.hpp>
#include <lamina/support/half.hpp>

namespace lamina::detail::inline LAMINA_ISA::simd {

template <class Storage>
inline constexpr bool is_short_float = std::is_same_v<Storage, half> || std::is_same_v<Storage, bfloat16>;

// The vector in which values stored as Storage are computed.
template <class Storage>
using computed = vec<std::conditional_t<is_short_float<Storage>, float,
                                        std::conditional_t<(sizeof(Storage) < 4), std::int32_t, Storage>>>;

template <class Storage>
LAMINA_INLINE computed<Storage> load(const Storage* source) {
  if constexpr (std::is_same_v<Storage, half>) {
    return load_half(source);
  } else if constexpr (std::is_same_v<Storage, bfloat16>) {
    return as<float>(as<std::uint32_t>(load_widened<std::uint16_t>(source)) << 16);
  } else if constexpr (sizeof(Storage) < 4) {
    return load_widened<Storage>(source);
  } else if constexpr (sizeof(Storage) == 8) {
    return {read<native<Storage>>(source), read<native<Storage>>(source + lanes / 2)};
  } else {
    return read<native<Storage>>(source);
  }
}

// Narrow integers keep their low bits; 16-bit floats round to nearest, ties to even.
template <class Storage>
LAMINA_INLINE void store(Storage* target, computed<Storage> value) {
  if constexpr (std::is_same_v<Storage, half>) {
    store_half(target, value);
  } else if constexpr (std::is_same_v<Storage, bfloat16>) {
    const auto bits = as<std::uint32_t>(value);
    const u32 rounded = select(is_nan(value), bits | 0x00400000U, bits + 0x7FFF + ((bits >> 16) & 1));
    store_narrowed<2>(target, as<std::int32_t>(rounded >> 16));
  } else if constexpr (sizeof(Storage) < 4) {
    store_narrowed<sizeof(Storage)>(target, value);
  } else if constexpr (sizeof(Storage) == 8) {
    write(target, value.low);
    write(target + lanes / 2, value.high);
  } else {
    write(target, value);
  }
}

// Reads `count` elements, from 0 to `lanes`; the other lanes are 0.
template <class Storage>
LAMINA_INLINE computed<Storage> load(const Storage* source, int count) {
  const int size = count * static_cast<int>(sizeof(Storage));
  if constexpr (sizeof(Storage) == 8) {
    if (size <= register_bytes)
      return {reinterpret<native<Storage>>(load_first_bytes(source, size)), native<Storage>{}};
    return {read<native<Storage>>(source),
            reinterpret<native<Storage>>(load_first_bytes(source + lanes / 2, size - register_bytes))};
  } else {
    const bytes padded = load_first_bytes(source, size);
    return load(reinterpret_cast<const Storage*>(&padded));
  }
}

// Writes the first `count` lanes, from 0 to `lanes`.
template <class Storage>
LAMINA_INLINE void store(Storage* target, computed<Storage> value, int count) {
  const int size = count * static_cast<int>(sizeof(Storage));
  if constexpr (sizeof(Storage) == 8) {
    if (size <= register_bytes) return store_first_bytes(target, reinterpret<bytes>(value.low), size);
    write(target, value.low);
    store_first_bytes(target + lanes / 2, reinterpret<bytes>(value.high), size - register_bytes);
  } else {
    bytes stored{};
    store(reinterpret_cast<Storage*>(&stored), value);
    store_first_bytes(target, stored, size);
  }
}

template <class Place, int... Lane>
LAMINA_INLINE f32 read_each_lane(Place place, std::integer_sequence<int, Lane...>) {
  return f32{read<float>(place(Lane))...};
}

// Reads lane i from the address `place(i)`.
template <class Storage, class Place>
LAMINA_INLINE computed<Storage> load_each(Place place) {
  if constexpr (sizeof(Storage) == 4) {
    // Built in registers: a load of a whole vector would have to wait for separate stores to finish.
    return as<Storage>(read_each_lane(place, std::make_integer_sequence<int, lanes>{}));
  } else {
    Storage gathered[lanes];
    for (int i = 0; i < lanes; ++i) gathered[i] = read<Storage>(place(i));
    return load(gathered);
  }
}

// Reads elements 0, 2, 4 and so on into the first `count` lanes, of which there is at least one.
template <class Storage>
LAMINA_INLINE computed<Storage> load_alternate(const Storage* source, int count) {
  // A vector that ends at the last element holds those that are wanted in its odd lanes.
  const auto evens = [](auto low, auto high, auto ends_at_last) {
    constexpr int width = sizeof low / sizeof low[0];
    return shuffle<width>(low, high, [](int lane) {
      return 2 * lane + (decltype(ends_at_last)::value && 2 * lane >= width ? 1 : 0);
    });
  };
  const int span = 2 * count - 1;
  if (count < 1 || count > lanes) __builtin_unreachable();  // or g++ warns of bounds that no call reaches
  if constexpr (sizeof(Storage) == 8) {
    const auto low = load(source, span < lanes ? span : lanes);
    const auto high = span > lanes ? load(source + lanes, span - lanes) : low;
    return {evens(low.low, low.high, std::false_type{}), evens(high.low, high.high, std::false_type{})};
  } else if (count == lanes) {
    return evens(load(source), load(source + lanes - 1), std::true_type{});
  } else {
    const auto low = span > lanes ? load(source) : load(source, span);
    return evens(low, span > lanes ? load(source + lanes, span - lanes) : low, std::false_type{});
  }
}

// One element in every lane.
template <class Storage>
LAMINA_INLINE computed<Storage> load_repeated(const Storage* source) {
  if constexpr (is_short_float<Storage>) {
    const u32 copies = splat(read<std::uint16_t>(source) * 0x10001U);
    return load(reinterpret_cast<const Storage*>(&copies));
  } else {
    return splat<element<computed<Storage>>>(read<Storage>(source));
  }
}

}  // namespace lamina::detail::inline LAMINA_ISA::simd

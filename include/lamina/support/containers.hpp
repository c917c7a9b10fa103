#pragma once

#include <cstdint>

namespace lamina::detail {

// A vector for constant evaluation. Keep T trivial: compilers then store only the elements in use.
// The accessors are always inlined so that no copy built for another instruction set can be linked in.
template <class T, int Capacity>
struct fixed_vector {
  T items[Capacity];
  int count;

  [[gnu::always_inline]] constexpr int size() const { return count; }
  [[gnu::always_inline]] constexpr bool empty() const { return count == 0; }
  [[gnu::always_inline]] constexpr bool full() const { return count == Capacity; }
  [[gnu::always_inline]] constexpr T& operator[](int position) { return items[position]; }
  [[gnu::always_inline]] constexpr const T& operator[](int position) const { return items[position]; }
  [[gnu::always_inline]] constexpr T* begin() { return items; }
  [[gnu::always_inline]] constexpr T* end() { return items + count; }
  [[gnu::always_inline]] constexpr const T* begin() const { return items; }
  [[gnu::always_inline]] constexpr const T* end() const { return items + count; }

  // Returns the new element's position. Precondition: not full.
  [[gnu::always_inline]] constexpr int push_back(const T& item) {
    items[count] = item;
    return count++;
  }
  [[gnu::always_inline]] constexpr T pop_back() { return items[--count]; }
};

// A set of small numbers that iterates in ascending order.
// Never pass one by value as a template argument: g++ 12 takes some unequal sets for the same.
template <int Capacity>
struct bit_set {
  static constexpr int word_count = (Capacity + 63) / 64;
  std::uint64_t words[word_count];

  [[gnu::always_inline]] constexpr bool contains(int member) const {
    return ((words[member / 64] >> (member % 64)) & 1U) != 0;
  }
  [[gnu::always_inline]] constexpr void insert(int member) {
    words[member / 64] |= std::uint64_t{1} << (member % 64);
  }
  constexpr void insert(const bit_set& others) {
    for (int word = 0; word < word_count; ++word) words[word] |= others.words[word];
  }
  constexpr int size() const {
    int total = 0;
    for (const std::uint64_t word : words) total += __builtin_popcountll(word);
    return total;
  }
  constexpr bool empty() const { return size() == 0; }
  constexpr bool operator==(const bit_set&) const = default;

  // The least member that is at least `from`, or Capacity.
  [[gnu::always_inline]] constexpr int first_from(int from) const {
    if (from >= Capacity) return Capacity;
    const std::uint64_t rest = words[from / 64] >> (from % 64);
    if (rest != 0) return from + __builtin_ctzll(rest);
    for (int word = from / 64 + 1; word < word_count; ++word) {
      if (words[word] != 0) return word * 64 + __builtin_ctzll(words[word]);
    }
    return Capacity;
  }

  // The greatest member that is below `limit`, or -1.
  [[gnu::always_inline]] constexpr int last_before(int limit) const {
    for (int word = (limit + 63) / 64 - 1; word >= 0; --word) {
      const int kept = limit - 64 * word;
      const std::uint64_t below = kept >= 64 ? words[word] : words[word] & ((std::uint64_t{1} << kept) - 1);
      if (below != 0) return word * 64 + 63 - __builtin_clzll(below);
    }
    return -1;
  }

  struct iterator {
    const bit_set* set;
    int member;
    [[gnu::always_inline]] constexpr int operator*() const { return member; }
    [[gnu::always_inline]] constexpr void operator++() { member = set->first_from(member + 1); }
    [[gnu::always_inline]] constexpr bool operator!=(const iterator& other) const {
      return member != other.member;
    }
  };
  [[gnu::always_inline]] constexpr iterator begin() const { return {this, first_from(0)}; }
  [[gnu::always_inline]] constexpr iterator end() const { return {this, Capacity}; }
};

// Bit i stands for the index at position i of a program.
using index_set = std::uint32_t;

[[gnu::always_inline]] constexpr index_set only(int index) { return index_set{1} << index; }
[[gnu::always_inline]] constexpr bool has(index_set set, int index) { return ((set >> index) & 1U) != 0; }
[[gnu::always_inline]] constexpr bool includes(index_set set, index_set part) { return (part & ~set) == 0; }
[[gnu::always_inline]] constexpr int count_of(index_set set) { return __builtin_popcount(set); }

// `for (int index : members{set})`, in ascending order.
struct members {
  index_set rest;
  [[gnu::always_inline]] constexpr int operator*() const { return __builtin_ctz(rest); }
  [[gnu::always_inline]] constexpr void operator++() { rest &= rest - 1; }
  [[gnu::always_inline]] constexpr bool operator!=(members other) const { return rest != other.rest; }
  [[gnu::always_inline]] constexpr members begin() const { return {rest}; }
  [[gnu::always_inline]] static constexpr members end() { return {0}; }
};

// `hash` must be 0 or an earlier result: two small numbers would collide with their swapped bits.
// Stored OpenCL tunings are keyed by these hashes, so the mixing must not change.
constexpr std::uint64_t hash_mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value ^ (value >> 32)) * 0x9E3779B97F4A7C15U + 0x632BE59BD9B4E019U;
  return hash ^ (hash >> 29);
}

}  // namespace lamina::detail

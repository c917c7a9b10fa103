#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <lamina/ir/arguments.hpp>

namespace lamina::testing {

using shape = std::vector<std::int64_t>;
using point = std::array<std::int64_t, detail::max_rank>;

enum class layout : std::uint8_t {
  dense,       // row-major, ending at a guard page
  aligned,     // row-major, starting at a guard page
  padded,      // gaps between the rows, and an odd offset
  transposed,  // column-major
  strided,     // every second element
  reversed,    // negative strides
};

inline constexpr layout all_layouts[] = {layout::dense,      layout::aligned, layout::padded,
                                         layout::transposed, layout::strided, layout::reversed};

std::string name_of(layout order);
std::string text_of(const shape& extents);

// Bytes between two pages that fault on any access, filled with 0x5A.
class guarded_memory {
 public:
  guarded_memory(std::size_t size, bool at_start);
  ~guarded_memory();
  guarded_memory(const guarded_memory&) = delete;
  guarded_memory& operator=(const guarded_memory&) = delete;

  std::byte* data() const { return data_; }
  // With the slack up to the guard pages.
  std::byte* begin() const;
  std::byte* end() const;

 private:
  std::byte* mapping_;
  std::size_t mapped_;
  std::byte* data_;
};

// A tensor whose type and rank are run-time values, which keeps tests quick to compile. Copies share memory.
class array {
 public:
  array(detail::type element, shape extents, layout order = layout::dense);

  // Another view of the same memory; `offset` counts from this view's first element.
  array viewed(shape extents, shape strides, std::int64_t offset = 0) const;
  array reshaped(const shape& extents) const;  // row-major, from the first element
  array copied(layout order = layout::dense) const;

  detail::type element() const { return element_; }
  const shape& extents() const { return extents_; }
  const shape& strides() const { return strides_; }
  std::int64_t size() const;
  const guarded_memory& memory() const { return *memory_; }
  std::byte* address(const point& at) const;
  detail::tensor_argument describe() const;

  detail::number get(const point& at) const;
  void put(const point& at, detail::number value) const;
  double operator[](const point& at) const;
  void set(const point& at, double value) const;

  template <class... Subscripts>
  double operator()(Subscripts... subscripts) const {
    return (*this)[{static_cast<std::int64_t>(subscripts)...}];
  }

  // In row-major order.
  void for_each(const std::function<void(const point&)>& visit) const;
  std::vector<double> values() const;
  array filled(const std::function<double(const point&)>& value) const;
  array filled(const std::vector<double>& values) const;
  array filled_with(double value) const;
  // Integers take both bounds. The sequence is the same on every run.
  array randomised(double low, double high) const;

 private:
  detail::type element_;
  shape extents_;
  shape strides_;
  std::shared_ptr<guarded_memory> memory_;
  std::byte* origin_;
};

void seed_arrays(std::uint64_t seed);

template <class T = float>
array blank(const shape& extents, layout order = layout::dense) {
  return {detail::type_of<T>, extents, order};
}

template <class T = float>
array holding(const shape& extents, const std::vector<double>& values) {
  return blank<T>(extents).filled(values);
}

// Floats in -1..1; integers over their whole range.
template <class T = float>
array random(const shape& extents, layout order = layout::dense) {
  constexpr detail::type element = detail::type_of<T>;
  constexpr detail::range bounds =
      detail::is_float(element) ? detail::range{-1, 1} : detail::range_of(element);
  return blank<T>(extents, order)
      .randomised(static_cast<double>(bounds.low), static_cast<double>(bounds.high));
}

}  // namespace lamina::testing

#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <lamina/opencl/runtime/api.hpp>
#include <lamina/views/layout.hpp>

namespace lamina::opencl {
namespace detail {

// A buffer, given as either kind of handle.
class buffer_handle {
 public:
  // NOLINTBEGIN(google-explicit-constructor): stands for either in a parameter list.
  buffer_handle(cl_mem memory) : memory_(memory) {}
  buffer_handle(const cl::Buffer& buffer) : memory_(buffer()) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] cl_mem get() const { return memory_; }

 private:
  cl_mem memory_;
};

struct view_access;

}  // namespace detail

// Elements in an OpenCL buffer, which the view does not keep alive. Made by `view`.
template <class T, int Rank>
class buffer_view : public lamina::detail::view_operations<buffer_view<T, Rank>, Rank> {
  using operations = lamina::detail::view_operations<buffer_view, Rank>;
  friend operations;

 public:
  using element_type = T;

  buffer_view() = default;

  template <class Writable>
    requires(std::is_same_v<const Writable, T> && !std::is_const_v<Writable>)
  buffer_view(const buffer_view<Writable, Rank>& other)  // NOLINT(google-explicit-constructor)
      : buffer_view(other.buffer(), layout_of(other)) {}

  [[nodiscard]] cl_mem buffer() const { return memory_; }
  // Of the element at subscripts 0.
  [[nodiscard]] std::int64_t offset() const { return layout_of(*this).offset; }

 private:
  template <class, int>
  friend class buffer_view;
  friend struct detail::view_access;

  buffer_view(cl_mem memory, const lamina::detail::layout<Rank>& places)
      : operations(places), memory_(memory) {}

  template <int NewRank>
  [[nodiscard]] buffer_view<T, NewRank> with(const lamina::detail::layout<NewRank>& places) const {
    return {memory_, places};
  }

  cl_mem memory_ = nullptr;
};

namespace detail {

struct view_access {
  template <class T, int Rank>
  static buffer_view<T, Rank> make(buffer_handle buffer, lamina::detail::layout<Rank> places,
                                   lamina::detail::any_integer offset = 0) {
    places.offset = offset.value;
    return {buffer.get(), places};
  }
};

}  // namespace detail

// `buffer` is a `cl::Buffer` or a `cl_mem`. Extents, strides and the offset count elements, and without
// strides a view is row-major.
template <class T, std::size_t Rank>
buffer_view<T, Rank> view(detail::buffer_handle buffer, const lamina::detail::extents_list<Rank>& extents) {
  return detail::view_access::make<T>(buffer, lamina::detail::layout<Rank>::of(extents));
}

template <class T, std::size_t Rank>
buffer_view<T, Rank> view(detail::buffer_handle buffer, const lamina::detail::extents_list<Rank>& extents,
                          const lamina::detail::extents_list<Rank>& strides,
                          lamina::detail::any_integer offset = 0) {
  return detail::view_access::make<T>(buffer, lamina::detail::layout<Rank>::of(extents, strides), offset);
}

// Extents from an array, where their number depends on a template argument.
template <class T, std::integral Integer, std::size_t Rank>
buffer_view<T, Rank> view(detail::buffer_handle buffer, const std::array<Integer, Rank>& extents) {
  return detail::view_access::make<T>(buffer, lamina::detail::layout<Rank>::of(extents.data()));
}

template <class T, std::integral Integer, std::size_t Rank>
buffer_view<T, Rank> view(detail::buffer_handle buffer, const std::array<Integer, Rank>& extents,
                          const std::array<Integer, Rank>& strides, lamina::detail::any_integer offset = 0) {
  return detail::view_access::make<T>(
      buffer, lamina::detail::layout<Rank>::of(extents.data(), strides.data()), offset);
}

// The buffer's first element, as a tensor of rank 0.
template <class T>
buffer_view<T, 0> view(detail::buffer_handle buffer, lamina::detail::no_extents /*extents*/ = {}) {
  return detail::view_access::make<T>(buffer, lamina::detail::layout<0>{});
}

namespace detail {

// How `gather` reads this emitter's views. The launcher fills in where each buffer is.
struct device_memory {
  template <class View>
  struct traits {
    using element = void;
  };

  template <class T, int Rank>
  struct traits<buffer_view<T, Rank>> {
    using element = T;
    static constexpr int rank = Rank;

    static lamina::detail::tensor_argument describe(const buffer_view<T, Rank>& source) {
      lamina::detail::tensor_argument argument{};
      argument.data = source.buffer();
      argument.offset = source.offset();
      layout_of(source).describe(argument);
      return argument;
    }
  };
};

}  // namespace detail
}  // namespace lamina::opencl

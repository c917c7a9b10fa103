#pragma once

// Packing gives an operand the layout that every form reads fastest: each line contiguous along the depth,
// and starting on a multiple of 16 bytes.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <lamina/call/gather.hpp>
#include <lamina/opencl/runtime/launcher.hpp>
#include <lamina/opencl/runtime/view.hpp>

namespace lamina::opencl {
namespace detail {
struct packed_access;
}  // namespace detail

// A copy of an operand, made by `kernel::pack`, that can be passed in its place. It owns its buffer.
template <class T, int Rank>
class packed {
 public:
  packed() = default;

  [[nodiscard]] buffer_view<const T, Rank> view() const {
    return detail::view_access::make<const T>(buffer_, places_);
  }

  // Completes when the copy is made. Calls on the same in-order queue need not wait for it.
  [[nodiscard]] const cl::Event& ready() const { return ready_; }

 private:
  friend struct detail::packed_access;

  packed(cl::Buffer buffer, const lamina::detail::layout<Rank>& places, cl::Event ready)
      : buffer_(std::move(buffer)), places_(places), ready_(std::move(ready)) {}

  cl::Buffer buffer_;
  lamina::detail::layout<Rank> places_;
  cl::Event ready_;
};

namespace detail {

template <class T, int Rank>
struct device_memory::traits<packed<T, Rank>> {
  using element = const T;
  static constexpr int rank = Rank;

  static tensor_argument describe(const packed<T, Rank>& source) {
    return traits<buffer_view<const T, Rank>>::describe(source.view());
  }
};

// A bit for each axis of the tensor that belongs innermost; 0 if no contraction reads it along its depth.
constexpr unsigned depth_axes(const plan& planned, int tensor) {
  for (const stage& step : planned.stages) {
    for (const int access_id : step.accesses) {
      const access& place = planned.code.accesses[access_id];
      if (step.kind != pattern::contraction || place.tensor != tensor ||
          (place.indices & step.contraction.depth) == 0)
        continue;
      unsigned axes = 0;
      index_set seen = 0;
      for (int axis = 0; axis < place.rank; ++axis) {
        const index_set along = planned.code.nodes[place.axes[axis].value].indices & step.contraction.depth;
        // An index in two axes means a blocked layout, which is the user's to choose.
        if ((along & seen) != 0) return (1U << place.rank) - 1;
        if (along != 0) axes |= 1U << axis;
        seen |= along;
      }
      return axes;
    }
  }
  // Some sums are products only in the canonical form.
  return planned.has_canonical ? depth_axes(*planned.canonical, tensor) : 0;
}

// Fills in the strides, and returns the number of elements with their padding.
inline std::int64_t lay_out_packed(const tensor_symbol& tensor, unsigned inner_axes, tensor_argument& copy) {
  std::int64_t span = 1;
  for (const bool inner : {true, false}) {
    for (int axis = tensor.rank - 1; axis >= 0; --axis) {
      if (has(inner_axes, axis) != inner) continue;
      copy.strides[axis] = span;
      span *= copy.extents[axis];
    }
    const int chunk = chunk_bytes / size_of(tensor.element);
    if (inner && count_of(inner_axes) < tensor.rank) span = rounded_up(span, chunk);
  }
  return span;
}

LAMINA_COLD inline status_or<owned_event> rearrange(launcher& layer, const tensor_symbol& tensor,
                                                    const tensor_argument& source,
                                                    const tensor_argument& copy, std::int64_t elements) {
  program_source mover;
  mover.text = format(R"(
kernel void lamina_pack(global const {0}* source, global {0}* copy, long offset, long8 extents, long8 from, long8 to) {
  long rest = get_global_id(0);
  long place = 0;
  for (int axis = {1}; axis >= 0; --axis) {
    const long position = rest % ((const long*)&extents)[axis];
    rest /= ((const long*)&extents)[axis];
    offset += position * ((const long*)&from)[axis];
    place += position * ((const long*)&to)[axis];
  }
  if (rest == 0) copy[place] = source[offset];
})",
                      tensor.element == type::f64 ? "long" : c_type(tensor.element), tensor.rank - 1);
  const char* const name = layer.code().name;
  const status_or<owned_program> built = layer.build(mover);
  LAMINA_TRY(built);
  cl_int answer = CL_SUCCESS;
  const owned_kernel copier(clCreateKernel(built->get(), "lamina_pack", &answer));
  LAMINA_TRY(check_status(name, "clCreateKernel", answer));

  cl_uint position = 0;
  const auto set = [&](std::size_t bytes, const void* value) {
    return check_status(name, "clSetKernelArg", clSetKernelArg(copier.get(), position++, bytes, value));
  };
  for (const tensor_argument* each : {&source, &copy})
    LAMINA_TRY(set(sizeof(cl_mem), static_cast<const void*>(&each->data)));
  LAMINA_TRY(set(sizeof(source.offset), &source.offset));
  for (const std::int64_t* numbers : {source.extents, source.strides, copy.strides}) {
    std::array<std::int64_t, 8> vector{};
    std::copy_n(numbers, tensor.rank, vector.begin());
    LAMINA_TRY(set(sizeof(vector), vector.data()));
  }
  constexpr std::int64_t round_size = 64;
  const auto items = static_cast<std::size_t>(rounded_up(elements, round_size));
  cl_event done = nullptr;
  LAMINA_TRY(check_status(
      name, "clEnqueueNDRangeKernel",
      clEnqueueNDRangeKernel(layer.queue(), copier.get(), 1, nullptr, &items, nullptr, 0, nullptr, &done)));
  return owned_event(done);
}

struct packed_copy {
  tensor_argument view;
  owned_buffer buffer;
  owned_event ready;
};

LAMINA_COLD inline status_or<packed_copy> pack_tensor(launcher& layer, int position, unsigned inner_axes,
                                                      tensor_argument source) {
  const char* const name = layer.code().name;
  const tensor_symbol& tensor = layer.code().tensors[position];
  LAMINA_TRY(locate_buffer(layer.code(), position, source, layer.context()));
  packed_copy copy{source, {}, {}};
  const std::int64_t span = lay_out_packed(tensor, inner_axes, copy.view);
  const std::int64_t element_bytes = size_of(tensor.element);
  status_or<owned_buffer> buffer = layer.allocate(span * element_bytes, "packed weights");
  LAMINA_TRY(buffer);
  copy.buffer = *std::move(buffer);
  copy.view.data = copy.buffer.get();

  std::int64_t elements = 1;
  for (int axis = 0; axis < tensor.rank; ++axis) elements *= source.extents[axis];
  if (elements == 0) {
    cl_int answer = CL_SUCCESS;
    copy.ready = owned_event(clCreateUserEvent(layer.context(), &answer));
    LAMINA_TRY(check_status(name, "clCreateUserEvent", answer));
    LAMINA_TRY(
        check_status(name, "clSetUserEventStatus", clSetUserEventStatus(copy.ready.get(), CL_COMPLETE)));
  } else if (elements == span &&
             std::equal(source.strides, source.strides + tensor.rank, copy.view.strides)) {
    cl_event done = nullptr;
    LAMINA_TRY(
        check_status(name, "clEnqueueCopyBuffer",
                     clEnqueueCopyBuffer(layer.queue(), static_cast<cl_mem>(source.data), copy.buffer.get(),
                                         static_cast<std::size_t>(source.offset * element_bytes), 0,
                                         static_cast<std::size_t>(span * element_bytes), 0, nullptr, &done)));
    copy.ready = owned_event(done);
  } else {
    status_or<owned_event> queued = rearrange(layer, tensor, source, copy.view, elements);
    LAMINA_TRY(queued);
    copy.ready = *std::move(queued);
  }
  return copy;
}

struct packed_access {
  template <class T, int Rank>
  static status_or<packed<T, Rank>> make(status_or<packed_copy> copy) {
    LAMINA_TRY(copy);
    layout<Rank> places;
    std::copy_n(copy->view.extents, Rank, places.extents);
    std::copy_n(copy->view.strides, Rank, places.strides);
    return packed<T, Rank>(cl::Buffer(copy->buffer.release()), places, cl::Event(copy->ready.release()));
  }
};

template <const auto& Layer, class Named>
auto pack_argument(launcher& layer, const Named& operand) {
  constexpr int tensor = find_symbol(Layer.code.tensors, Named::label.text);
  constexpr unsigned inner_axes = depth_axes(plan_of<Layer>, tensor);
  static_assert(inner_axes != 0, "only a tensor that the layer multiplies in a contraction can be packed");
  if constexpr (inner_axes != 0) {
    constexpr tensor_symbol symbol = Layer.code.tensors[tensor];
    arguments call{};
    const status gathered = gather_tensor<Layer, device_memory, Named::label>(operand.value, call);
    return packed_access::make<cpp_type<symbol.element>, symbol.rank>(
        gathered.ok() ? pack_tensor(layer, tensor, inner_axes, call.tensors[tensor])
                      : status_or<packed_copy>(gathered));
  } else {
    return status_or<int>(0);
  }
}

}  // namespace detail
}  // namespace lamina::opencl

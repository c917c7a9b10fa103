#pragma once

#include <cstdint>

#include <lamina/views/view.hpp>

namespace lamina {

// A view of a DLPack DLTensor in host memory. Throws lamina::error unless it has this type and rank.
template <class T, int Rank, class DLTensor>
  requires requires(const DLTensor& tensor) {
    tensor.dtype.lanes, tensor.device.device_type, tensor.byte_offset;
  }
host_view<T, Rank> view(const DLTensor& tensor) {
  // The numbers are DLPack's: kDLCPU, kDLCUDAHost and kDLROCMHost; kDLInt, kDLUInt, kDLFloat and kDLBfloat.
  const int device = static_cast<int>(tensor.device.device_type);
  if (device != 1 && device != 3 && device != 11) {
    detail::fail("view", {"the DLPack tensor is on a device of type ", device, ", not in host memory"});
  }
  constexpr detail::type element = detail::type_of<T>;
  constexpr int float_code = element == detail::type::bf16 ? 4 : 2;
  constexpr int code = detail::is_float(element) ? float_code : (detail::range_of(element).low < 0 ? 0 : 1);
  if (tensor.dtype.code != code || tensor.dtype.bits != 8 * sizeof(T) || tensor.dtype.lanes != 1) {
    detail::fail("view",
                 {"the DLPack tensor has type code ", tensor.dtype.code, " with ", tensor.dtype.bits,
                  " bits and ", tensor.dtype.lanes, " lanes, which is not ", detail::name_of(element)});
  }
  if (tensor.ndim != Rank) detail::fail("view", {"the DLPack tensor has rank ", tensor.ndim, ", not ", Rank});

  detail::layout<Rank> places;
  std::uint64_t inner = 1;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    places.extents[axis] = tensor.shape[axis];
    places.strides[axis] =
        tensor.strides != nullptr ? tensor.strides[axis] : static_cast<std::int64_t>(inner);
    inner *= static_cast<std::uint64_t>(tensor.shape[axis]);
  }
  return {static_cast<T*>(static_cast<void*>(static_cast<char*>(tensor.data) + tensor.byte_offset)), places};
}

}  // namespace lamina

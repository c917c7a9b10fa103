#pragma once

#include <cstdint>
#include <type_traits>

#include <lamina/views/view.hpp>

namespace lamina {

// A view of a DLPack DLTensor in host memory. It fails unless it has this type and rank.
template <class T, int Rank, class DLTensor>
  requires requires(const DLTensor& tensor) {
    tensor.dtype.lanes;
    tensor.device.device_type;
    tensor.byte_offset;
  }
status_or<host_view<T, Rank>> try_view(const DLTensor& tensor) {
  // DLPack's numbers for kDLCPU, kDLCUDAHost, kDLROCMHost and kDLCUDAManaged.
  const int device = static_cast<int>(tensor.device.device_type);
  if (device != 1 && device != 3 && device != 11 && device != 13) {
    return detail::failure("view", detail::message_parts{"the DLPack tensor is on a device of type ", device,
                                                         ", not in host memory"});
  }
  constexpr detail::type element = detail::type_of<T>;
  // Those for kDLBfloat and kDLFloat, then for kDLInt and kDLUInt.
  constexpr int float_code = element == detail::type::bf16 ? 4 : 2;
  constexpr int code = detail::is_float(element) ? float_code : (detail::range_of(element).low < 0 ? 0 : 1);
  if (tensor.dtype.code != code || tensor.dtype.bits != 8 * sizeof(T) || tensor.dtype.lanes != 1) {
    return detail::failure(
        "view", detail::message_parts{"the DLPack tensor has type code ", tensor.dtype.code, " with ",
                                      tensor.dtype.bits, " bits and ", tensor.dtype.lanes,
                                      " lanes, which is not ", detail::name_of(element)});
  }
  if (tensor.ndim != Rank)
    return detail::failure("view",
                           detail::message_parts{"the DLPack tensor has rank ", tensor.ndim, ", not ", Rank});

  detail::layout<Rank> places;
  std::uint64_t inner = 1;
  for (int axis = Rank - 1; axis >= 0; --axis) {
    places.extents[axis] = tensor.shape[axis];
    places.strides[axis] =
        tensor.strides != nullptr ? tensor.strides[axis] : static_cast<std::int64_t>(inner);
    inner *= static_cast<std::uint64_t>(tensor.shape[axis]);
  }
  return host_view<T, Rank>{
      static_cast<T*>(static_cast<void*>(static_cast<char*>(tensor.data) + tensor.byte_offset)), places};
}

// The same for a DLManagedTensor or a DLManagedTensorVersioned, which stays its caller's to delete.
// It also fails for a major version other than 1, and for a read-only tensor unless T is const.
template <class T, int Rank, class Managed>
  requires requires(const Managed& managed) {
    managed.dl_tensor;
    managed.deleter;
  }
status_or<host_view<T, Rank>> try_view(const Managed& managed) {
  if constexpr (requires { managed.version.major; }) {
    // Under another major version, the fields after the deleter may lie elsewhere.
    const std::int64_t version = managed.version.major;
    if (version != 1)
      return detail::failure(
          "view", detail::message_parts{"the DLPack tensor has the major version ", version, ", not 1"});
    constexpr std::uint64_t read_only_flag = 1;
    if (!std::is_const_v<T> && (managed.flags & read_only_flag) != 0) {
      return detail::failure(
          "view", {"the DLPack tensor is read-only, so only a view of const elements can be made"});
    }
  }
  return lamina::try_view<T, Rank>(managed.dl_tensor);
}

template <class T, int Rank, class Tensor>
  requires requires(const Tensor& tensor) { lamina::try_view<T, Rank>(tensor); }
LAMINA_RAISES host_view<T, Rank> view(const Tensor& tensor) {
  return lamina::try_view<T, Rank>(tensor).value();
}

}  // namespace lamina

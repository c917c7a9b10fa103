#pragma once

// A layer that is bound to tensors, as the C functions of calls.cpp see it.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>

namespace bench {

// As HostTensor in library.py.
struct host_tensor {
  const char* name;
  void* data;
  std::size_t bytes;
  std::size_t element_bytes;
  std::size_t rank;
  std::array<std::int64_t, 6> extents;
  std::array<std::int64_t, 6> strides;
};

template <std::size_t Rank>
std::array<std::int64_t, Rank> first(const std::array<std::int64_t, 6>& values) {
  std::array<std::int64_t, Rank> kept{};
  std::copy_n(values.begin(), Rank, kept.begin());
  return kept;
}

// Fills an output beforehand, so that an element which is never written fails the check.
inline constexpr unsigned char unwritten_byte = 0x7F;

struct call_request {
  std::span<const host_tensor> tensors;
  bool portable = false;  // without the paths for one vendor's GPUs
};

struct bound_call {
  std::function<void()> launch;
  std::function<void()> download;  // brings the outputs to their host tensors
  std::string plan;
  std::size_t scratch_bytes = 0;
};

std::map<std::string, std::function<bound_call(const call_request&)>>& listed_layers();

// Throws unless the request has such a tensor.
const host_tensor& find_tensor(const call_request& request, const std::string& name,
                               std::size_t element_bytes, std::size_t rank);

// The status of a C function that does `work`. Its answer or its complaint is left for `bench_message`.
int answer(const std::function<std::string()>& work);

template <class Work>
double microseconds_each(int count, Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / count;
}

}  // namespace bench

#define BENCH_EXPORT extern "C" [[gnu::visibility("default")]]

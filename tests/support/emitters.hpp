#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include <lamina/plan/plan.hpp>

#include "support/array.hpp"

namespace lamina::testing {

enum class emitter : std::uint8_t {
  reference,
  kokkos_serial,
  kokkos_openmp,
  device,  // lm::device::evaluate, or its schedule for a layer without `on_work_item`
  opencl,
  opencl_as_gpu,  // the kernels that a GPU gets, even if the device is a CPU
};

std::string name_of(emitter which);

// A layer with its template argument erased. `on_kokkos` is null for one that was built at run time.
struct erased_layer {
  const detail::program* code;
  const detail::plan* plan;
  void (*on_kokkos)(bool threaded, const detail::arguments& call);
  int id = 0;  // distinct for each layer that is built at run time
  void (*on_work_item)(const detail::arguments& call) = nullptr;
};

struct argument {
  argument(const char* label, const array& elements) : name(label), tensor(elements) {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  argument(const char* label, Number value) : name(label), scalar(static_cast<double>(value)) {}

  std::string name;
  std::optional<array> tensor;
  double scalar = 0;
};

// Throws std::logic_error if there is none of that name.
array tensor_in(const std::vector<argument>& given, const std::string& name);

// False for a layer in `double` on an OpenCL device without it.
bool has_types_of(emitter which, const erased_layer& layer);

// False for an OpenCL device that runs a chain in stages, unless those need gigabytes.
bool takes_small_chains(emitter which);

// Throws std::logic_error if `given` does not fit the program.
detail::arguments arguments_for(const detail::program& code, const std::vector<argument>& given);

// Throws std::logic_error if the run changed any byte but the outputs' elements, or any at all before it
// threw.
void run_on(emitter which, const erased_layer& layer, const std::vector<argument>& given);

}  // namespace lamina::testing

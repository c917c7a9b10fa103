// The C functions through which library.py runs Lamina. Each returns whether it succeeded.

#include "calls.hpp"

#include <exception>
#include <stdexcept>

#include "layer_list.hpp"

namespace bench {
namespace {

std::string message;

// Never destroyed: the driver may be unloaded first.
std::map<int, bound_call>& bound_calls() {
  static auto* const calls = new std::map<int, bound_call>;
  return *calls;
}

}  // namespace

std::map<std::string, std::function<bound_call(const call_request&)>>& listed_layers() {
  static std::map<std::string, std::function<bound_call(const call_request&)>> layers;
  return layers;
}

const host_tensor& find_tensor(const call_request& request, const std::string& name,
                               std::size_t element_bytes, std::size_t rank) {
  for (const host_tensor& tensor : request.tensors) {
    if (tensor.name == name && tensor.element_bytes == element_bytes && tensor.rank == rank) return tensor;
  }
  throw std::runtime_error("the layer needs a tensor \"" + name + "\" of rank " + std::to_string(rank) +
                           ", with elements of " + std::to_string(element_bytes) + " bytes");
}

int answer(const std::function<std::string()>& work) {
  try {
    message = work();
    return 1;
  } catch (const std::exception& problem) {
    message = device::describe(problem);
    return 0;
  }
}

BENCH_EXPORT const char* bench_message() { return message.c_str(); }

BENCH_EXPORT int bench_open_device() { return answer(device::open); }

// The tensors' memory must outlive the call, to which the caller gives a number.
BENCH_EXPORT int bench_bind(int call, const char* layer, const host_tensor* tensors, int count,
                            int portable) {
  return answer([&] {
    if (!listed_layers().contains(layer))
      throw std::runtime_error(std::string("no layer is called ") + layer);
    const call_request request{{tensors, static_cast<std::size_t>(count)}, portable != 0};
    return (bound_calls()[call] = listed_layers().at(layer)(request)).plan;
  });
}

BENCH_EXPORT int bench_scratch_bytes(int call) {
  return answer([&] { return std::to_string(bound_calls().at(call).scratch_bytes); });
}

BENCH_EXPORT int bench_time(int call, int launches) {
  return answer([&] {
    const bound_call& timed = bound_calls().at(call);
    device::finish();
    return std::to_string(microseconds_each(launches, [&] {
      for (int count = 0; count < launches; ++count) timed.launch();
      device::finish();
    }));
  });
}

BENCH_EXPORT int bench_download(int call) {
  return answer([&] {
    bound_calls().at(call).download();
    return "";
  });
}

BENCH_EXPORT int bench_release(int call) {
  return answer([&] {
    bound_calls().erase(call);
    return "";
  });
}

}  // namespace bench

#include "support/emitters.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <stdexcept>
#include <tuple>

#include <lamina/opencl.hpp>
#include <lamina/reference.hpp>

#include "support/opencl_device.hpp"
#include "support/scheduled.hpp"

namespace lamina::testing {
namespace {

// Copies of all the memory that a call can reach.
class snapshot {
 public:
  explicit snapshot(const std::vector<argument>& given) {
    for (const argument& each : given) {
      if (each.tensor)
        bytes_.try_emplace(&each.tensor->memory(), each.tensor->memory().begin(),
                           each.tensor->memory().end());
    }
  }

  void accept(const array& output) {
    std::byte* const copy = bytes_.at(&output.memory()).data();
    output.for_each([&](const point& at) {
      const std::byte* const element = output.address(at);
      std::memcpy(copy + (element - output.memory().begin()), element, detail::size_of(output.element()));
    });
  }

  void require_unchanged(const char* otherwise) const {
    for (const auto& [memory, bytes] : bytes_) {
      if (std::memcmp(bytes.data(), memory->begin(), bytes.size()) != 0) throw std::logic_error(otherwise);
    }
  }

 private:
  std::map<const guarded_memory*, std::vector<std::byte>> bytes_;
};

// Keeps the programs of the last few layers. One built at run time may reuse an address, so it is told by its
// id.
opencl::detail::launcher& launcher_for(const erased_layer& layer, bool as_gpu) {
  static std::map<std::tuple<const detail::plan*, int, bool>, std::unique_ptr<opencl::detail::launcher>>
      launchers;
  const std::tuple key(layer.plan, layer.id, as_gpu);
  if (launchers.size() > 32 && !launchers.contains(key)) launchers.clear();
  auto& launcher = launchers[key];
  if (!launcher) {
    opencl::options options;
    options.target = opencl_target();
    options.target->is_cpu = options.target->is_cpu && !as_gpu;
    launcher = opencl::detail::make_launcher({*layer.code, *layer.plan}, opencl_queue(), options).value();
  }
  return *launcher;
}

// LAMINA_TEST_SOURCE_LOG names a file, to which the source of each program is added once it has run.
void run_on_opencl(opencl::detail::launcher& launcher, const detail::arguments& call) {
  const std::size_t known = launcher.sources().size();
  opencl::detail::run_on_host_memory(launcher, call).raise_if_failed();
  const std::string path(environment("LAMINA_TEST_SOURCE_LOG"));
  if (!path.empty() && launcher.sources().size() > known)
    std::ofstream(path, std::ios::app) << launcher.sources().back();
}

void dispatch(emitter which, const erased_layer& layer, const detail::arguments& call) {
  if (which == emitter::device)
    return layer.on_work_item != nullptr && suits_a_work_item(*layer.code, call)
               ? layer.on_work_item(call)
               : follow_schedule(*layer.code, call);
  if (which == emitter::reference) return reference::detail::interpret(*layer.code, call).raise_if_failed();
  if (which < emitter::opencl) return layer.on_kokkos(which == emitter::kokkos_openmp, call);
  run_on_opencl(launcher_for(layer, which == emitter::opencl_as_gpu), call);
}

}  // namespace

std::string name_of(emitter which) {
  constexpr const char* names[] = {"reference", "kokkos_serial", "kokkos_openmp",
                                   "device",    "opencl",        "opencl_as_gpu"};
  return names[static_cast<int>(which)];
}

array tensor_in(const std::vector<argument>& given, const std::string& name) {
  const auto found = std::ranges::find(given, name, &argument::name);
  if (found == given.end() || !found->tensor) throw std::logic_error("the test gives no array for " + name);
  return *found->tensor;
}

bool has_types_of(emitter which, const erased_layer& layer) {
  if (which < emitter::opencl) return true;
  static const bool has_double = opencl_target().fp64;
  return has_double || !opencl::detail::computes_in_double(*layer.plan);
}

bool takes_small_chains(emitter which) {
  return which < emitter::opencl ||
         (opencl_target().nvidia_architecture == 0 && !opencl::detail::caps_loops(opencl_target()));
}

detail::arguments arguments_for(const detail::program& code, const std::vector<argument>& given) {
  detail::arguments call{};
  std::size_t used = 0;
  const auto find = [&](const char* name) -> const argument* {
    const auto found =
        std::find_if(given.begin(), given.end(), [&](const argument& each) { return each.name == name; });
    used += found != given.end() ? 1 : 0;
    return found != given.end() ? &*found : nullptr;
  };
  for (int tensor = 0; tensor < detail::count_arguments(code); ++tensor) {
    const detail::tensor_symbol& symbol = code.tensors[tensor];
    const argument* found = find(symbol.name);
    if (found == nullptr || !found->tensor || found->tensor->element() != symbol.element ||
        std::ssize(found->tensor->extents()) != symbol.rank) {
      throw std::logic_error(std::string("the test gives no array of the right type and rank for ") +
                             symbol.name);
    }
    call.tensors[tensor] = found->tensor->describe();
  }
  for (int scalar = 0; scalar < code.scalars.size(); ++scalar) {
    const detail::scalar_symbol& symbol = code.scalars[scalar];
    const argument* found = find(symbol.name);
    if (found == nullptr && !symbol.has_default)
      throw std::logic_error(std::string("the test gives no ") + symbol.name);
    call.scalars[scalar] = found == nullptr ? symbol.default_value
                                            : array(symbol.declared, {}).filled_with(found->scalar).get({});
  }
  if (used != given.size()) throw std::logic_error("the test gives an argument that the layer lacks");
  if (detail::keeps_values(code)) detail::lay_out_kept_tensors(code, call).raise_if_failed();
  return call;
}

void run_on(emitter which, const erased_layer& layer, const std::vector<argument>& given) {
  const detail::arguments call = arguments_for(*layer.code, given);
  snapshot before(given);
  try {
    dispatch(which, layer, call);
  } catch (const error&) {
    before.require_unchanged("a call wrote to memory and then failed");
    throw;
  }
  for (const argument& each : given) {
    const int tensor = detail::find_symbol(layer.code->tensors, each.name.c_str());
    if (tensor != detail::none && layer.code->tensors[tensor].use == detail::role::output)
      before.accept(*each.tensor);
  }
  before.require_unchanged("a call wrote outside its outputs");
}

}  // namespace lamina::testing

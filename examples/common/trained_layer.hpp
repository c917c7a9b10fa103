#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <lamina/lamina.hpp>

#include "common/backends.hpp"
#include "common/named_tensors.hpp"

namespace examples {

using namespace lamina::literals;

// What the views in a bundle of weights point to.
using weight_memory = std::vector<std::shared_ptr<const void>>;

// The tensor for one entry of a signature, in a backend's memory.
template <class Entry, class Backend>
auto upload(Backend& owner, const named_tensors& tensors, const std::string& prefix, weight_memory& memory) {
  using element = typename Entry::type;
  const auto& found = tensors.find<element>(prefix + "." + std::string(Entry::text));
  const auto uploaded = std::make_shared<buffer<Backend, const element>>(owner, found.values);
  memory.insert(memory.end(), {found.storage, uploaded});
  std::size_t extents[Entry::rank];
  for (std::size_t axis = 0; axis < Entry::rank; ++axis) extents[axis] = found.shape.at(axis);
  return uploaded->view(extents);
}

// A bundle of the layer's input tensors, but for "x" and those in `PerCall`.
template <const auto& Layer, auto... PerCall>
auto load_weights(auto& owner, const named_tensors& tensors, const std::string& prefix,
                  weight_memory& memory) {
  return lm::bundle_for<Layer>([&]<class Entry>(Entry entry) {
    constexpr bool per_call = ((entry.name == "x"_a) || ... || (entry.name == PerCall));
    if constexpr (entry.name == "weights"_a) {
      weight_memory until_packed;
      return pack<Layer>(owner, entry.name = upload<Entry>(owner, tensors, prefix, until_packed));
    } else if constexpr (entry.is_tensor && entry.is_input && !per_call) {
      return upload<Entry>(owner, tensors, prefix, memory);
    }
  });
}

// A layer with its weights. A call gives it "x", the inputs in `PerCall`, the scalars and the outputs.
template <class Backend, const auto& Layer, auto... PerCall>
class trained_layer {
 public:
  // The weights are the tensors whose names start with `prefix`. `step` names the launch in a profile.
  trained_layer(Backend& owner, const named_tensors& tensors, const std::string& prefix, const char* step)
      : owner_(owner),
        step_(step),
        weights_(load_weights<Layer, PerCall...>(owner, tensors, prefix, memory_)) {}
  trained_layer(Backend& owner, const named_tensors& tensors, const char* name)
      : trained_layer(owner, tensors, name, name) {}

  void operator()(const auto&... arguments) const { launch<Layer>(owner_, step_, weights_, arguments...); }

 private:
  Backend& owner_;
  const char* step_;
  weight_memory memory_;
  decltype(load_weights<Layer, PerCall...>(owner_, {}, {}, memory_)) weights_;
};

}  // namespace examples

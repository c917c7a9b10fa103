// The stock layers with one activation. An activation is a template argument, so this file is compiled once
// for each that is wanted, with its name as LAMINA_EMIT_ACTIVATION.

#include "catalogue.hpp"

#include <cstdint>
#include <type_traits>

#include <lamina/layers.hpp>

#define LAMINA_EMIT_QUOTE(name) #name
#define LAMINA_EMIT_TEXT(name) LAMINA_EMIT_QUOTE(name)

namespace emit {
namespace {

namespace layers = lamina::layers;

constexpr auto activation = lamina::LAMINA_EMIT_ACTIVATION;

template <const auto& Layer, class T>
void add(const std::vector<const char*>& indices, std::string_view usual_shape) {
  catalogue().push_back({Layer.name(), name_of(lamina::detail::type_of<T>),
                         LAMINA_EMIT_TEXT(LAMINA_EMIT_ACTIVATION), indices, usual_shape, &Layer.code,
                         &lamina::detail::plan_of<Layer>});
}

template <class T>
void add_float_layers() {
  add<layers::dense<T, activation>, T>({"b", "i", "o"}, "4096x4096x4096");
  add<layers::softmax<T, 2, 1, activation>, T>({"outer.0", "c.0"}, "4096x4096");
  add<layers::log_softmax<T, 2, 1, activation>, T>({"outer.0", "c.0"}, "4096x4096");
  add<layers::normalize<T, 2, 1, activation>, T>({"b.0", "f"}, "4096x4096");
  add<layers::conv2d<T, activation>, T>({"n", "c", "o", "oy", "ox", "ky", "kx"}, "8x64x64x56x56x3x3");
  add<layers::max_pool2d<T, activation>, T>({"n", "c", "oy", "ox"}, "8x64x56x56");
  // It takes no activation.
  if constexpr (std::is_same_v<decltype(activation), decltype(lamina::identity)>)
    add<layers::attention<T, {.causal = true}>, T>({"b", "h", "t", "u", "d", "e"}, "4x16x2048x2048x128x128");
}

template <class T>
void add_integer_layers() {
  if constexpr (sizeof(T) == 1) {
    add<layers::imad_dense<T, T, activation>, T>({"b", "i", "o"}, "4096x4096x4096");
    add<layers::quantized_dense<T, std::int8_t, T, activation>, T>({"b", "i", "o"}, "4096x4096x4096");
  }
  add<layers::quantized_activation<T, 1, activation>, T>({"i.0"}, "1048576");
}

[[maybe_unused]] const bool registered = [] {
  add_float_layers<float>();
  add_float_layers<lamina::half>();
  add_float_layers<lamina::bfloat16>();
  add_float_layers<double>();
  add_integer_layers<std::int8_t>();
  add_integer_layers<std::uint8_t>();
  add_integer_layers<std::int16_t>();
  return true;
}();

}  // namespace
}  // namespace emit

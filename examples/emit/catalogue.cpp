// The stock layers with one activation. An activation is a template argument, so this file is compiled once
// for each that is wanted, with its name as LAMINA_EMIT_ACTIVATION.

#include "catalogue.hpp"

#include <cstdint>

#include <lamina/layers.hpp>

#define LAMINA_EMIT_QUOTE(name) #name
#define LAMINA_EMIT_TEXT(name) LAMINA_EMIT_QUOTE(name)

namespace emit {
namespace {

namespace layers = lamina::layers;
using layers::detail::is_activation;

constexpr auto activation = lamina::LAMINA_EMIT_ACTIVATION;

template <const auto& Layer, class T>
void add(const std::vector<const char*>& indices, std::string_view usual_shape,
         std::string_view rounding = "") {
  catalogue().push_back({Layer.name(), name_of(lamina::detail::type_of<T>),
                         LAMINA_EMIT_TEXT(LAMINA_EMIT_ACTIVATION), rounding, indices, usual_shape,
                         &Layer.code, &lamina::detail::plan_of<Layer>});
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
  if constexpr (is_activation<activation, lamina::identity>)
    add<layers::attention<T, {.causal = true}>, T>({"b", "h", "t", "u", "d", "e"}, "4x16x2048x2048x128x128");
}

template <class T, layers::requantization Scaling = layers::requantization{}>
void add_quantized_products(std::string_view rounding = "") {
  add<layers::quantized_dense<T, std::int8_t, T, activation, {.requantize = Scaling}>, T>(
      {"b", "i", "o"}, "4096x4096x4096", rounding);
  add<layers::quantized_conv2d<T, std::int8_t, T, activation, {.requantize = Scaling}>, T>(
      {"n", "c", "o", "oy", "ox", "ky", "kx"}, "8x64x64x56x56x3x3", rounding);
}

template <class T>
void add_fixed_point_layers() {
  if constexpr (is_activation<activation, lamina::identity> || is_activation<activation, lamina::relu>) {
    add_quantized_products<T, lamina::round_once>("once");
    add_quantized_products<T, lamina::round_twice>("twice");
  }
}

template <class T>
void add_integer_layers() {
  if constexpr (sizeof(T) == 1) {
    add<layers::imad_dense<T, T, activation>, T>({"b", "i", "o"}, "4096x4096x4096");
    add_quantized_products<T>();
    add_fixed_point_layers<T>();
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

#pragma once

// The words in which OpenCL C differs from other dialects of C for GPUs.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <lamina/ir/type.hpp>
#include <lamina/opencl/target/stage_call.hpp>
#include <lamina/opencl/target/text.hpp>

namespace lamina::opencl::detail {

// The type of a variable in the source: a scalar, or a vector of `width` of them.
struct data_type {
  type element;
  int width;
  // The unsigned form of a 64-bit integer, which no layer can name.
  bool is_unsigned_long = false;

  // NOLINTNEXTLINE(google-explicit-constructor): a layer's type is a type of the source.
  constexpr data_type(type scalar = type::none, int count = 1) : element(scalar), width(count) {}
};

// The type in which arithmetic on a compute type wraps. A float stays as it is.
constexpr data_type wrapping(type computed) {
  data_type result = computed == type::i32 ? type::u32 : computed;
  result.is_unsigned_long = computed == type::i64;
  return result;
}

// 16-bit floats are held as their bits, which needs no extension.
constexpr const char* c_type(type element) {
  LAMINA_BEGIN_EXHAUSTIVE
  switch (element) {
    case type::boolean: return "bool";
    case type::i8: return "char";
    case type::u8: return "uchar";
    case type::i16: return "short";
    case type::u16:
    case type::f16:
    case type::bf16: return "ushort";
    case type::i32: return "int";
    case type::u32: return "uint";
    case type::i64: return "long";
    case type::f32: return "float";
    case type::f64: return "double";
    case type::none:
    case type::count: break;
  }
  LAMINA_END_EXHAUSTIVE
  return "void";
}

LAMINA_COLD inline std::string c_type(data_type held) {
  const char* scalar = held.is_unsigned_long ? "ulong" : c_type(held.element);
  return format(held.width > 1 ? "{}{}" : "{}", scalar, held.width);
}

// The work-items that run in step on an NVIDIA GPU.
inline constexpr int warp_size = 32;

// The memory whose earlier accesses a barrier completes.
enum class fence : std::uint8_t { local, global, both };

namespace dialect {

inline constexpr const char* global = "global";
inline constexpr const char* global_input = "global const";
inline constexpr const char* local = "local";

inline constexpr const char* item_in_group = "get_local_id(0)";
inline constexpr const char* item_in_grid = "get_global_id(0)";
inline constexpr const char* group_across = "get_group_id(0)";
inline constexpr const char* groups_across = "get_num_groups(0)";
inline constexpr const char* group_down = "get_group_id(1)";

inline constexpr const char* unroll = "#pragma unroll";
inline constexpr const char* allow_fused_products = "#pragma OPENCL FP_CONTRACT ON";
inline constexpr const char* forbid_fused_products = "#pragma OPENCL FP_CONTRACT OFF\n";

// Patterns for `format`.
inline constexpr const char* enable_extension = "#pragma OPENCL EXTENSION {} : enable\n";
inline constexpr const char* kernel_head =
    "kernel __attribute__((reqd_work_group_size({2}, 1, 1)))\nvoid {0}({1})";  // name, parameters, group size
inline constexpr const char* bit_cast = "as_{}({})";                           // type, value
inline constexpr const char* saturating_cast = "convert_{}_sat({})";           // type, value
inline constexpr const char* vector_of = "({})({})";                           // type, components
inline constexpr const char* component = "{}.s{}";                             // vector, position
inline constexpr const char* lower_half = "{}.lo";                             // vector
inline constexpr const char* upper_half = "{}.hi";                             // vector
inline constexpr const char* load_vector = "vload{}({}, {})";                  // width, position, array
inline constexpr const char* store_vector = "vstore{}({}, {}, {})";  // width, vector, position, array

constexpr const char* barrier(fence memory) {
  if (memory == fence::both) return "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)";
  return memory == fence::local ? "barrier(CLK_LOCAL_MEM_FENCE)" : "barrier(CLK_GLOBAL_MEM_FENCE)";
}

LAMINA_COLD inline std::string pointer(const char* space, data_type target) {
  return format("{} {}*", space, c_type(target));
}

LAMINA_COLD inline std::string unaliased_pointer(const char* space, data_type target) {
  return pointer(space, target) + " restrict";
}

// The memory at `element`, as a value of another type.
LAMINA_COLD inline std::string reinterpret(const char* space, data_type target, const piece& element) {
  return format("*({})&{}", pointer(space, target), element);
}

// Spells out the words that a helper function's definition marks with `$`.
LAMINA_COLD inline std::string expand(std::string_view definition) {
  constexpr std::pair<std::string_view, const char*> words[] = {{"$global", global},
                                                                {"$local", local},
                                                                {"$item", item_in_group},
                                                                {"$barrier", barrier(fence::local)},
                                                                {"$full_barrier", barrier(fence::both)}};
  std::string text(definition);
  for (const auto& [word, spelling] : words) {
    for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at))
      text.replace(at, word.size(), spelling);
  }
  return text;
}

}  // namespace dialect
}  // namespace lamina::opencl::detail

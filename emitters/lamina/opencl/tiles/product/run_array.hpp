#pragma once

// How a run is held in registers, and loaded there.

#include <algorithm>
#include <string>
#include <string_view>

#include <lamina/opencl/print/private_vectors.hpp>
#include <lamina/opencl/target/registers.hpp>
#include <lamina/opencl/tiles/product/printer.hpp>

namespace lamina::opencl::detail {

// Narrow elements stay packed in words, the first in the lowest bits, so the device must be little-endian.
struct run_array {
  type element;
  int count;

  [[nodiscard]] int bytes() const { return count * size_of(element); }
  [[nodiscard]] bool in_words() const { return size_of(element) < 4 && bytes() >= 4; }
  // The type and length of the array.
  [[nodiscard]] type unit() const { return in_words() ? type::u32 : element; }
  [[nodiscard]] int units() const { return bytes() / size_of(unit()); }

  // An array of such runs, one for each line.
  [[nodiscard]] array_variable for_lines(const piece& name, int lines) const {
    return {unit(), name, {lines, units()}};
  }

  LAMINA_COLD std::string get(program_printer& file, std::string_view run, const piece& position) const {
    if (!in_words()) return format("{}[{}]", run, position);
    return format("{}({}, {})", accessor(file, "get", R"(
static {1} {0}(const uint* words, int position) { return ({1})(words[position / {2}] >> position % {2} * {3}); })"),
                  run, position);
  }

  // Elements must be set in ascending order.
  LAMINA_COLD void set(product_printer& out, std::string_view run, const piece& position,
                       std::string_view value) const {
    if (!in_words()) return out.line("{}[{}] = {};", run, position, value);
    out.line("{}({}, {}, {});", accessor(out.file(), "append", R"(
static void {0}(uint* words, int position, {1} value) {
  const uint earlier = position % {2} == 0 ? 0 : words[position / {2}];
  words[position / {2}] = earlier | ((uint)value & ((1u << {3}) - 1)) << position % {2} * {3};
})"),
             run, position, value);
  }

  // Puts an element first, and drops the last. Unlike `set`, this suits a loop that is not unrolled.
  LAMINA_COLD void prepend(product_printer& out, std::string_view run, std::string_view value) const {
    constexpr const char* to_words = R"(
static void {0}(uint* words, {1} value) {
  #pragma unroll
  for (int word = {2}; word > 0; --word) words[word] = words[word] << {3} | words[word - 1] >> (32 - {3});
  words[0] = words[0] << {3} | ((uint)value & ((1u << {3}) - 1));
})";
    constexpr const char* to_elements = R"(
static void {0}({1}* run, {1} value) {
  #pragma unroll
  for (int position = {2}; position > 0; --position) run[position] = run[position - 1];
  run[0] = value;
})";
    const std::string name = format("prepend_to_{}{}", c_type(element), count);
    out.file().helper(name, format(in_words() ? to_words : to_elements, name, c_type(element), units() - 1,
                                   8 * size_of(element)));
    out.line("{}({}, {});", name, run, value);
  }

  // `start` is the first element in global memory.
  LAMINA_COLD void load_aligned(product_printer& out, std::string_view run, std::string_view start) const {
    const int width = std::min(bytes(), chunk_bytes) / size_of(unit());
    const std::string chunks =
        format("({})&{}", dialect::pointer(dialect::global_input, {unit(), width}), start);
    if (width == 1) return out.line("{}[0] = *{};", run, chunks);
    const std::string spread = spread_function(out.file(), {unit(), width});
    if (width == units()) return out.line("{}({}, *{});", spread, run, chunks);
    const counter chunk = out.repeat("chunk", units() / width);
    out.line("{0}({1} + {2} * {3}, ({4})[{2}]);", spread, run, chunk, width, chunks);
  }

  LAMINA_COLD void store_aligned(product_printer& out, std::string_view run, std::string_view start) const {
    const data_type vector{unit(), std::min(bytes(), chunk_bytes) / size_of(unit())};
    for (int first = 0; first < units(); first += vector.width) {
      out.line("(({})&{})[{}] =\n    {};", dialect::pointer(dialect::global, vector), start,
               first / vector.width,
               vector_from(first == 0 ? std::string(run) : format("({} + {})", run, first), vector));
    }
  }

  LAMINA_COLD void load_shifted(product_printer& out, std::string_view run, std::string_view start) const {
    const std::string name = format("load_unaligned{}", bytes());
    // Intel's GPUs spend many registers on a shift of 64 bits.
    const char* const joined = limits_registers(out.file().target())
                                   ? "aligned[word] >> 8 * skew | aligned[word + 1] << 1 << (31 - 8 * skew)"
                                   : "(uint)(upsample(aligned[word + 1], aligned[word]) >> 8 * skew)";
    out.file().helper(name, format(R"(
// Also reads up to 4 bytes on either side of the run.
static void {}(uint* words, $global const uchar* start) {
  const uint skew = (uint)(size_t)start % 4;
  $global const uint* aligned = ($global const uint*)(start - skew);
  for (int word = 0; word < {}; ++word) {
    words[word] = {};
  }
})",
                                   name, bytes() / 4, joined));
    out.line("{}({}, ({})&{});", name, run, dialect::pointer(dialect::global_input, type::u8), start);
  }

 private:
  // In `definition`, {0} is the name, {1} the element's type, {2} how many fill a word and {3} their bits.
  LAMINA_COLD std::string accessor(program_printer& file, std::string_view stem,
                                   std::string_view definition) const {
    const std::string name = format("{}_{}", stem, c_type(element));
    return file.helper(name,
                       format(definition, name, c_type(element), 4 / size_of(element), 8 * size_of(element)));
  }
};

}  // namespace lamina::opencl::detail

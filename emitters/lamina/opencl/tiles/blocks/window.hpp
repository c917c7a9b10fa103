#pragma once

// A *window* is a few periods of one column of weights in a block format, held as words in registers. The
// places of its fields are literals.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/plan/blocks.hpp>

namespace lamina::opencl::detail {

// An unsigned type of 1, 2, 4, 8 or 16 bytes.
constexpr data_type unit_type(int bytes) {
  return bytes < 4 ? data_type{bytes == 1 ? type::u8 : type::u16} : data_type{type::u32, bytes / 4};
}

// Where a stream's line starts, in elements. The indices of its other axes must be set.
LAMINA_COLD inline std::string line_of(kernel_printer& out, const block_stream& stream) {
  const access& place = out.code().accesses[stream.access];
  std::string sum = out.tensor_offset(place.tensor);
  for (int axis = 0; axis < place.rank; ++axis) {
    if (stream.follows(axis)) continue;
    std::string at = out.value(place.axes[axis].value);
    if (place.axes[axis].kind == subscript_kind::computed) at = out.clamped(place.tensor, axis, at);
    sum += format(" + {} * {}", at, out.axis_stride(place.tensor, axis));
  }
  return sum;
}

// The same as a pointer to the bytes of its first period. Precondition: the line is dense.
LAMINA_COLD inline variable point_at_line(kernel_printer& out, const block_stream& stream) {
  const std::string bytes = dialect::pointer(dialect::global_input, type::u8);
  const std::string line = line_of(out, stream);
  const std::string name = out.names().fresh(out.access_name(stream.access) + "_line");
  out.line(
      stream.first == 0 ? "{0} const {1} = ({0})({2} + {3});" : "{0} const {1} = ({0})({2} + {3} + {4});",
      bytes, name, out.buffer(out.code().accesses[stream.access].tensor), line, stream.first);
  return {name, type::u8};
}

constexpr int window_bytes(const block_stream& stream, int periods) {
  return (periods - 1) * stream.advance * stream.element_bytes + stream.bytes();
}

class weight_window {
 public:
  // Declares the words.
  LAMINA_COLD weight_window(kernel_printer& out, const stream_layout& layout, int periods)
      : out_(out), layout_(layout), periods_(periods) {
    for (const block_stream& each : layout.streams) {
      const auto words = static_cast<int>(divide_up(window_bytes(each, periods), 4));
      words_.push_back(out.declare_zeros(
          {type::u32, out.names().fresh(out.access_name(each.access) + "_words"), {words}}));
    }
  }

  // From `start`, a pointer to bytes. Both it and the window's size are multiples of `unit`.
  LAMINA_COLD void load_dense(int number, const char* space, const piece& start, int unit) const {
    const counter at = out_.repeat_if_several("at", window_bytes(layout_.streams[number], periods_) / unit);
    const std::string loaded = format("(({})({}))[{}]", dialect::pointer(space, unit_type(unit)), start, at);
    if (unit <= 4) return put(number, unit, at, loaded);
    const scope apart = at.text == "0" ? out_.block() : scope();
    const variable several = out_.constant(unit_type(unit), "several", loaded);
    for (int word = 0; word < unit / 4; ++word)
      out_.assign(words_of(number).at(format("{} * {} + {}", at, unit / 4, word)),
                  format(dialect::component, several, word));
  }

  // An element at a time, from any layout. Subscripts are clamped, as those of the formula are.
  LAMINA_COLD void load_scattered(int number, const variable& line, const piece& first_period) const {
    const block_stream& stream = layout_.streams[number];
    const int tensor = out_.code().accesses[stream.access].tensor;
    const counter at = out_.repeat("at", window_bytes(stream, periods_) / stream.element_bytes);
    const variable element =
        out_.define("element", "{} * {} + {} + {}", first_period, stream.advance, stream.first, at);
    std::string address = line.text;
    for (const int axis : {stream.axis, stream.inner_axis}) {
      if (axis == none) continue;
      const std::string along = format(
          stream.span == 1 && axis == stream.axis ? "{}" : (axis == stream.axis ? "{} / {}" : "{} % {}"),
          element, stream.span);
      address += format(" + min({}, {} - 1) * {}", along, out_.axis_extent(tensor, axis),
                        out_.axis_stride(tensor, axis));
    }
    put(number, stream.element_bytes, at,
        format(dialect::bit_cast, c_type(unit_type(stream.element_bytes)),
               format("{}[{}]", out_.buffer(tensor), address)));
  }

  // A unit of one period. Bits above its size are those of other units.
  [[nodiscard]] LAMINA_COLD term unit(int number, int period, stream_unit wanted) const {
    const int byte = start_of(number, period) + wanted.offset;
    const std::string low = words_of(number).at(byte / 4);
    if (byte % 4 == 0) return {low};
    if (byte % 4 + wanted.size <= 4) return {format("{} >> {}", low, 8 * (byte % 4)), tightness::loose};
    out_.file().helper("word_across", R"(
static uint word_across(uint low, uint high, int bytes) { return low >> 8 * bytes | high << (32 - 8 * bytes); })");
    return {format("word_across({}, {}, {})", low, words_of(number).at(byte / 4 + 1), byte % 4)};
  }

  // From here on, a stream's load reads the element at `byte` of the window.
  LAMINA_COLD void redirect(int access_id, int byte) const {
    const std::string word = words_of(layout_.stream_of(access_id)).at(byte / 4);
    redirect_to(access_id, byte % 4 == 0 ? word : format("({} >> {})", word, 8 * (byte % 4)));
  }

  // The same where the place is an expression, which the compiler works out once it has unrolled the loops.
  LAMINA_COLD void redirect(int access_id, const variable& byte) const {
    redirect_to(access_id,
                format("({0}[{1} / 4] >> {1} % 4 * 8)", words_of(layout_.stream_of(access_id)), byte));
  }

  [[nodiscard]] int start_of(int number, int period) const {
    return period * layout_.streams[number].advance * layout_.streams[number].element_bytes;
  }

 private:
  [[nodiscard]] const array_variable& words_of(int number) const {
    return words_[static_cast<std::size_t>(number)];
  }

  LAMINA_COLD void put(int number, int bytes, const counter& at, const piece& value) const {
    if (bytes == 4) return out_.assign(words_of(number).at(at), value);
    out_.line("{0}[{1} / {2}] |= (uint){3} << {1} % {2} * {4};", words_of(number), at, 4 / bytes, value,
              8 * bytes);
  }

  LAMINA_COLD void redirect_to(int access_id, const std::string& bits) const {
    const type element = element_of(out_.code(), access_id);
    out_.redirect(access_id,
                  format(size_of(element) == 4 ? dialect::bit_cast : "({}){}", c_type(element), bits));
  }

  kernel_printer& out_;
  const stream_layout& layout_;
  int periods_;
  std::vector<array_variable> words_;
};

}  // namespace lamina::opencl::detail

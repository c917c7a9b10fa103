#pragma once

// Moves a few neighbouring elements between memory and registers, by one instruction.

#include <bit>
#include <cstdint>
#include <string>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/opencl/print/private_vectors.hpp>

namespace lamina::opencl::detail {

struct box_run {
  type element;
  // 1, or an aligned power of two that fills whole words.
  int length;
  // Its first element.
  std::string in_memory;
  // Its registers are `row[place]` and those after it, and have the compute type.
  std::string row;
  int place;
  // Whether it lies inside the tensor. Empty if it always does.
  std::string inside;

  [[nodiscard]] bool is_packed() const { return size_of(element) < 4; }
  // Narrow elements travel packed into words, because compilers split vectors of them into bytes.
  [[nodiscard]] data_type vector() const {
    return is_packed() ? data_type{type::u32, length * size_of(element) / 4} : data_type{element, length};
  }
  [[nodiscard]] LAMINA_COLD std::string registers() const {
    return place == 0 ? row : format("{} + {}", row, place);
  }
};

// Defines the function that widens the elements in a run's words into an array.
LAMINA_COLD inline std::string unpack_function(program_printer& file, const box_run& run) {
  if (!run.is_packed()) return spread_function(file, run.vector());
  const int per_word = 4 / size_of(run.element);
  std::string body;
  for (int position = 0; position < run.length; ++position) {
    const std::string word =
        run.vector().width > 1 ? format(dialect::component, "words", position / per_word) : "words";
    const int shift = position % per_word * 8 * size_of(run.element);
    const std::string bits =
        format(shift == 0 ? "({}){}" : "({})({} >> {})", c_type(run.element), word, shift);
    body += format("  array[{}] = {};\n", position, from_storage(file, run.element, bits));
  }
  const std::string name = format("unpack_{}x{}", name_of(run.element), run.length);
  return file.helper(name, format("static void {}({}* array, {} words) {\n{}}", name,
                                  c_type(compute_type(run.element)), c_type(run.vector()), body));
}

// Defines the function that does the reverse.
LAMINA_COLD inline std::string pack_function(program_printer& file, const box_run& run) {
  const int per_word = run.is_packed() ? 4 / size_of(run.element) : 1;
  const char* unsign = run.element == type::i8 ? "(uchar)" : (run.element == type::i16 ? "(ushort)" : "");
  std::string words;
  for (int position = 0; position < run.length; ++position) {
    const std::string bits = to_storage(file, run.element, format("array[{}]", position));
    const int shift = position % per_word * 8 * size_of(run.element);
    if (!run.is_packed()) {
      append_item(words, ", ", bits);
    } else {
      append_item(words, shift == 0 ? ",\n      " : " | ",
                  format(shift == 0 ? "(uint){}{}" : "(uint){}{} << {}", unsign, bits, shift));
    }
  }
  const std::string name = format("pack_{}x{}", name_of(run.element), run.length);
  return file.helper(name, format("static {} {}(const {}* array) {\n  return {};\n}", c_type(run.vector()),
                                  name, c_type(compute_type(run.element)),
                                  format(dialect::vector_of, c_type(run.vector()), words)));
}

// Outside the tensor, the registers get `fill`, which is the value of `fill_node`. Without one, they get 0.
// Nothing branches, so that all of a patch's reads can be in flight together.
LAMINA_COLD inline void load_run(kernel_printer& out, const box_run& run, int fill_node,
                                 const std::string& fill) {
  const auto is_zero = [](const node& value) {
    return value.code == op::constant &&
           (is_float(value.result) ? std::bit_cast<std::uint64_t>(value.constant.real) == 0
                                   : value.constant.integer == 0);
  };
  const bool has_fill = fill_node != none && !is_zero(out.code().nodes[fill_node]) && !run.inside.empty();
  std::string read = run.length == 1
                         ? run.in_memory
                         : dialect::reinterpret(dialect::global_input, run.vector(), run.in_memory);
  if (!run.inside.empty()) {
    const std::string outside = has_fill && !run.is_packed() ? fill : "0";
    read = format("{}\n    ? {} : {}", run.inside, read,
                  run.length == 1 ? outside : format(dialect::vector_of, c_type(run.vector()), outside));
    if (run.length == 1 && run.is_packed()) read = format("({})", read);
  }
  if (run.length == 1) {
    out.assign(format("{}[{}]", run.row, run.place), out.from_storage(run.element, read));
  } else {
    out.line("{}({}, {});", unpack_function(out.file(), run), run.registers(), read);
  }
  if (!has_fill || !run.is_packed()) return;
  // A narrow element may be unable to hold the fill.
  const counter lane = out.repeat_if_several("lane", run.length);
  out.line("if (!({})) {}[{}] = {};", run.inside, run.row,
           run.length > 1 ? format("{} + {}", run.place, lane) : format("{}", run.place), fill);
}

LAMINA_COLD inline void store_run(kernel_printer& out, const box_run& run) {
  const scope inside = out.when(run.inside);
  if (run.length == 1)
    return out.assign(run.in_memory, out.to_storage(run.element, format("{}[{}]", run.row, run.place)));
  out.assign(dialect::reinterpret(dialect::global, run.vector(), run.in_memory),
             format("{}({})", pack_function(out.file(), run), run.registers()));
}

}  // namespace lamina::opencl::detail

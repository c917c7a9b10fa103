#pragma once

// Vectors enter and leave private arrays component by component. Intel's CPU runtime loses a vstore4 to such
// an array at a barrier, and some compilers turn a union into a 128-bit integer that their back end cannot
// handle.

#include <string>
#include <string_view>

#include <lamina/opencl/print/program_printer.hpp>

namespace lamina::opencl::detail {

// Defines the function that copies a vector's components into an array.
LAMINA_COLD inline std::string spread_function(program_printer& file, std::string_view component, int count) {
  const std::string name = format("spread_{}{}", component, count);
  std::string body;
  for (int position = 0; position < count; ++position)
    body += format("  array[{0}] = vector.s{0};\n", position);
  return file.helper(
      name, format("static void {0}({1}* array, {1}{2} vector) {\n{3}}", name, component, count, body));
}

// The vector of the array's first `count` elements.
LAMINA_COLD inline std::string vector_from(std::string_view array, std::string_view component, int count) {
  std::string elements;
  for (int position = 0; position < count; ++position)
    append_item(elements, ", ", format("{}[{}]", array, position));
  return format("({}{})({})", component, count, elements);
}

}  // namespace lamina::opencl::detail

#pragma once

// Vectors enter and leave private arrays component by component. Intel's CPU runtime loses a vstore4 to such
// an array at a barrier, and some compilers turn a union into a 128-bit integer that their back end cannot
// handle.

#include <string>

#include <lamina/opencl/print/program_printer.hpp>

namespace lamina::opencl::detail {

// Defines the function that copies a vector's components into an array.
LAMINA_COLD inline std::string spread_function(program_printer& file, data_type vector) {
  const std::string name = format("spread_{}", c_type(vector));
  std::string body;
  for (int position = 0; position < vector.width; ++position)
    body += format("  array[{}] = {};\n", position, format(dialect::component, "vector", position));
  return file.helper(name, format("static void {}({}* array, {} vector) {\n{}}", name, c_type(vector.element),
                                  c_type(vector), body));
}

// The vector of the array's first elements.
LAMINA_COLD inline std::string vector_from(const piece& array, data_type vector) {
  std::string elements;
  for (int position = 0; position < vector.width; ++position)
    append_item(elements, ", ", format("{}[{}]", array, position));
  return format(dialect::vector_of, c_type(vector), elements);
}

}  // namespace lamina::opencl::detail

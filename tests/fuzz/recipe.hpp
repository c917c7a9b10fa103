#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lamina/lamina.hpp>

namespace lamina::fuzz {

using detail::index_set;
using detail::op;
using detail::type;

enum class form : std::uint8_t {
  literal,      // `value`, as a double if `is_float` and otherwise as an int
  index,        // indices[symbol]
  scalar,       // scalars[symbol]
  load,         // tensors[symbol] at the operands
  padded_load,  // the same, with the fill as one more operand
  operation,    // `code` of the operands, as written in the language; `element` is a cast's target
  mean,         // like a reduction, whose operands are the indices and then the body
  quantize,     // to `element`; ties go away if `value` is 1
  requantize,   // it rounds twice if `value` is 1
};

struct term {
  form shape;
  op code = op::constant;
  type element = type::none;
  int symbol = 0;
  double value = 0;
  std::vector<int> operands = {};
  bool is_float = false;
  index_set free = 0;
};

// How long an axis has to be: `plus` + the sum of coefficient * (extent - 1), over `divisor`, + 1.
struct axis_rule {
  std::vector<std::pair<int, int>> coefficients;  // index, coefficient
  int plus = 0;
  int divisor = 1;
  bool bare = false;  // then it is exactly its one index's extent
};

struct tensor_recipe {
  type element;
  std::vector<axis_rule> axes;
  bool holds_ids = false;
  bool is_finite = false;
};

struct scalar_recipe {
  type declared;
  double low;
  double high;
};

struct output_recipe {
  int target;  // a load term
  int value;
  detail::store_mode mode = detail::store_mode::write;
};

// A layer as data, so that it can be built at run time, printed as C++ and shrunk.
struct recipe {
  std::vector<int> given_extents;            // for each index: its fixed extent, or -1
  std::optional<std::pair<int, int>> ranks;  // an index, and the one that it may be no longer than
  std::vector<tensor_recipe> tensors;
  std::vector<scalar_recipe> scalars;
  std::vector<term> terms;  // each after its operands
  std::vector<output_recipe> outputs;
};

// The names have static storage.
const char* index_name(int index);
const char* tensor_name(int tensor);
const char* scalar_name(int scalar);

std::unique_ptr<detail::program> build(const recipe& layer);
bool is_valid(const recipe& layer);
std::string as_cpp(const recipe& layer, const std::string& variable);

// The valid layers that are one step simpler.
std::vector<recipe> simplifications(const recipe& layer);

}  // namespace lamina::fuzz

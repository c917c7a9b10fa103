#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/patterns/parameters.hpp>

namespace lamina::opencl::detail {

LAMINA_COLD inline std::string json_string(std::string_view text) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string quoted = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < ' ' || letter == '"' || letter == '\\') {
      quoted += format("\\u00{}{}", digits.substr(byte / 16, 1), digits.substr(byte % 16, 1));
    } else {
      quoted += letter;
    }
  }
  return quoted + '"';
}

// A bit for each scalar that a subscript or an extent depends on. An export holds for one value of those.
LAMINA_COLD inline std::uint32_t fixed_scalars(const program& code, node_set roots = {}) {
  for (const access& place : code.accesses) {
    for (int axis = 0; axis < place.rank; ++axis) roots.insert(place.axes[axis].value);
  }
  for (const index_symbol& each : code.indices) {
    if (each.extent != none) roots.insert(each.extent);
  }
  std::uint32_t scalars = 0;
  for (const int id : reachable(code, roots)) {
    if (code.nodes[id].code == op::scalar) scalars |= only(code.nodes[id].symbol);
  }
  return scalars;
}

// Whether another plan, which may be null, leaves an export's reader every scalar to change that the layer
// does. It may have made an extent of a divisor, or rely on a sign. Nor may it keep the reader from working
// in place.
LAMINA_COLD inline bool keeps_scalars_free(const plan& written, const plan* other) {
  if (other == nullptr) return true;
  for (const tensor_symbol& each : other->code.tensors) {
    if (each.needs_intact != 0) return false;
  }
  node_set relied_on{};
  for (const requirement& each : other->code.requirements) relied_on.insert(each.condition);
  return includes(fixed_scalars(written.code), fixed_scalars(other->code, relied_on));
}

// Writes the JSON that goes with exported source.
class manifest_writer {
 public:
  manifest_writer(const scheduled_call& call, const arguments& given)
      : code_(call.code()), given_(given), bound_(call.bound()), stages_(call.stages()) {}

  LAMINA_COLD std::string write(const program_source& printed, const device& target) {
    std::string buffers;
    for (; argument_count_ < count_arguments(code_); ++argument_count_) {
      append_item(buffers, ",\n", tensor_entry(argument_count_));
    }
    std::string kernels;
    for (const kernel_signature& each : printed.kernels) {
      if (global_size(stages_, each)[0] != 0) append_item(kernels, ",\n", kernel_entry(each));
    }
    for (const scratch_buffer& each : scratch_) {
      append_item(buffers, ",\n",
                  format(R"(    {"name": "scratch{}", "role": "scratch", "bytes": {}})", each.slot,
                         std::max<std::int64_t>(each.bytes, 1)));
    }
    return format(R"({
  "format": 1,
  "layer": {},
  "device": {},
  "build_options": {},
  "buffers": [
{}
  ],
  "kernels": [
{}
  ]
}
)",
                  json_string(code_.name), json_string(target.name), json_string(printed.build_options),
                  buffers, kernels);
  }

 private:
  struct scratch_buffer {
    int slot;
    std::int64_t bytes;
  };

  [[nodiscard]] std::string tensor_entry(int tensor) const {
    const tensor_symbol& symbol = code_.tensors[tensor];
    std::string extents;
    std::int64_t bytes = size_of(symbol.element);
    for (int axis = 0; axis < symbol.rank; ++axis) {
      append_item(extents, ", ", format("{}", given_.tensors[tensor].extents[axis]));
      bytes *= given_.tensors[tensor].extents[axis];
    }
    return format(R"(    {"name": {}, "role": "{}", "type": "{}", "extents": [{}], "bytes": {}{}})",
                  json_string(symbol.name), symbol.use == role::input ? "input" : "output",
                  name_of(symbol.element), extents, bytes,
                  is_added_to(code_, tensor) ? R"(, "adds": true)" : "");
  }

  std::string kernel_entry(const kernel_signature& kernel) {
    std::string entries;
    for (const parameter& each : kernel.parameters) {
      append_item(
          entries, ",\n",
          format(R"(        {"name": "{}", {}})", each.name, origin(each, launch_of(stages_, kernel))));
    }
    const auto size = global_size(stages_, kernel);
    return format(R"(    {
      "name": "{}",
      "global_size": [{}, {}, {}],
      "local_size": [{}, 1, 1],
      "arguments": [
{}
      ]
    })",
                  kernel.name, size[0], size[1], size[2], kernel.group_size, entries);
  }

  std::string origin(const parameter& wanted, const stage_launch& launch) {
    if (is_scratch(wanted, code_)) return format(R"("buffer": {})", scratch_position(wanted, launch));
    if (wanted.kind == parameter_kind::buffer) return format(R"("buffer": {})", wanted.id);
    if (wanted.kind != parameter_kind::scalar) {
      return format(R"("type": "{}", "value": {})", wanted.type,
                    size_value(wanted, code_, given_, bound_, launch));
    }
    const scalar_symbol& symbol = code_.scalars[wanted.id];
    const number value = given_.scalars[wanted.id];
    std::string text = is_float(symbol.declared) ? literal(compute_type(symbol.declared), value)
                                                 : format("{}", value.integer);
    if (text.ends_with('f')) text.pop_back();
    if (is_float(symbol.declared) && !__builtin_isfinite(value.real)) {
      text = __builtin_isnan(value.real) ? R"("nan")" : (value.real < 0 ? R"("-inf")" : R"("inf")");
    }
    return format(R"("type": "{}", "value": {}, "scalar": {})", wanted.type, text, json_string(symbol.name));
  }

  std::ptrdiff_t scratch_position(const parameter& wanted, const stage_launch& launch) {
    auto known = std::ranges::find(scratch_, scratch_slot(wanted), &scratch_buffer::slot);
    if (known == scratch_.end()) known = scratch_.insert(known, {scratch_slot(wanted), 0});
    known->bytes = std::max(known->bytes, scratch_size(wanted, code_, bound_, launch));
    return argument_count_ + (known - scratch_.begin());
  }

  const program& code_;
  const arguments& given_;
  const binding& bound_;
  const schedule& stages_;
  int argument_count_ = 0;
  std::vector<scratch_buffer> scratch_;
};

}  // namespace lamina::opencl::detail

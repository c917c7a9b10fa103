#pragma once

// Decodes one group of a window: the weights that share their scales.

#include <memory>
#include <string>

#include <lamina/opencl/tiles/blocks/window.hpp>

namespace lamina::opencl::detail {

// A GPU converts integers more slowly than memory brings them.
LAMINA_COLD inline std::string biased_byte_function(program_printer& file) {
  return file.helper(
      "biased_byte",
      format(
          R"(
// 8388608 plus a byte of the word: under that exponent, the lowest bit is worth 1.
static float biased_byte(uint word, int byte) {
  uint bits;
  {}
  return as_float(bits);
})",
          file.target().nvidia_architecture > 0
              ? R"(__asm__("prmt.b32 %0, %1, 0x4B000000, %2;" : "=r"(bits) : "r"(word), "r"(0x7440 + byte));)"
              : "bits = (word >> 8 * byte & 255) | 0x4B000000u;"));
}

LAMINA_COLD inline std::string half_pair_function(program_printer& file) {
  return file.helper("scaled_halves", R"(
// Two bytes, of one word or two, as halves: (1024 + byte - bias) * scale. Only the product rounds.
static uint scaled_halves(uint low, int low_byte, uint high, int high_byte, uint bias, uint scale) {
  uint pair;
  if (low_byte != high_byte) {
    __asm__("prmt.b32 %0, %1, 0x64646464, %2;" : "=r"(pair) : "r"(low), "r"(0x4040 + low_byte + 256 * high_byte));
  } else {
    __asm__("prmt.b32 %0, %1, %2, %3;" : "=r"(pair) : "r"(low), "r"(high), "r"(0x0400 + 0x101 * low_byte));
    pair = (pair & 0x00FF00FFu) | 0x64006400u;
  }
  __asm__("sub.rn.f16x2 %0, %0, %1;\n\tmul.rn.f16x2 %0, %0, %2;" : "+r"(pair) : "r"(bias), "r"(scale));
  return pair;
})");
}

// `product` may be nothing, and so is the result if there are no scales either.
LAMINA_COLD inline std::string times_scales(kernel_printer& out, std::string product,
                                            const scale_list& scales) {
  for (const scale_term& each : scales) {
    if (product.empty() && each.divides) product = "1.0f";
    append_item(product, each.divides ? " / " : " * ", out.value(each.id));
  }
  return product;
}

inline std::string table_name(kernel_printer& out, int load) {
  return out.names().get(format("table {}", load),
                         out.access_name(out.code().nodes[load].symbol) + "_entries");
}

class weight_group {
 public:
  // `number` counts the groups of the window. Declares the codes, if there are any, in the current block.
  LAMINA_COLD weight_group(kernel_printer& out, depth_indices depth, const block_format& own,
                           const weight_window& window, int number)
      : out_(out),
        depth_(depth),
        format_(own),
        window_(window),
        period_(number / own.groups()),
        first_(number % own.groups() * own.group),
        survey_(std::make_unique<depth_survey>(out.code(), own.weight_nodes(), depth)) {
    place_shared_values();
    if (own.quads.found()) codes_ = declare_codes();
  }

  // The factor that as_floats leaves for the sum over the group, or nothing.
  [[nodiscard]] LAMINA_COLD std::string late_scale() const {
    std::string product = times_scales(out_, "", format_.weights.scales);
    return scales_late() ? times_scales(out_, product, format_.linear.scales) : product;
  }

  // What as_floats leaves to be multiplied by the sum of the group's activations, or nothing.
  [[nodiscard]] LAMINA_COLD std::string late_offset() const {
    return scales_late() && format_.linear.offset.id != none
               ? times_scales(out_, added(format_.linear.offset), format_.weights.scales)
               : "";
  }

  // For products of bytes. The weights are codes * late_scale + whole_offset, which may be nothing.
  [[nodiscard]] const array_variable& codes() const { return codes_; }
  [[nodiscard]] LAMINA_COLD std::string whole_offset(const piece& scale, int addend) const {
    std::string sum;
    const std::string zero = zero_plus(addend);
    if (!zero.empty()) sum = format("({}) * {}", zero, scale);
    if (format_.linear.offset.id != none) append_item(sum, " + ", late_offset());
    return sum;
  }

  // Whether two codes at once can be decoded as halves, with the bits that the formula gives.
  [[nodiscard]] bool decodes_halves() const {
    const linear_code& linear = format_.linear;
    if (!codes_.exists() || linear.rounding != type::f16 || linear.offset.id != none ||
        linear.scales.size() != 1 || linear.scales[0].divides ||
        out_.file().target().nvidia_architecture < 53)
      return false;
    const bool has_small_zero =
        linear.zero.id == none ||
        (is_integer(node_of(linear.zero.id).result) && includes({-512, 512}, node_of(linear.zero.id).values));
    return has_small_zero && node_of(linear.scales[0].id).storage == type::f16;
  }

  // Declares the group's weights, less late_scale and late_offset, in the order of the depth.
  [[nodiscard]] LAMINA_COLD array_variable as_floats() const {
    array_variable weights = out_.declare({type::f32, "weights", {format_.group}});
    if (!codes_.exists()) {
      evaluate_formula(weights);
    } else if (decodes_halves()) {
      widen_halves(weights);
    } else {
      convert_codes(weights);
    }
    return weights;
  }

  // Declares them whole, as a 16-bit float, two to a word.
  [[nodiscard]] LAMINA_COLD array_variable as_pairs(type storage) const {
    array_variable pairs = out_.declare({type::u32, "pairs", {format_.group / 2}});
    if (decodes_halves() && format_.weights.scales.empty()) {
      const std::string arguments = declare_half_terms();
      const counter pair = out_.repeat("pair", format_.group / 2);
      const variable low = out_.constant(type::i32, "low", "2 * {}", pair),
                     high = out_.constant(type::i32, "high", "2 * {} + 1", pair);
      out_.line("{} = {}({}, {}, {});", pairs.at(pair), half_pair_function(out_.file()), code_at(low),
                code_at(high), arguments);
      return pairs;
    }
    const array_variable weights = as_floats();
    const std::string scale = late_scale(), offset = late_offset();
    const std::string late = (scale.empty() ? "" : " * " + scale) + (offset.empty() ? "" : " + " + offset);
    const counter pair = out_.repeat("pair", format_.group / 2);
    const auto stored = [&](const char* position) {
      return out_.to_storage(storage, weights.at(format(position, pair)) + late);
    };
    out_.line("{} = {} | (uint){} << 16;", pairs.at(pair), stored("2 * {}"), stored("2 * {} + 1"));
    return pairs;
  }

 private:
  [[nodiscard]] const node& node_of(int id) const { return out_.code().nodes[id]; }
  [[nodiscard]] bool is_stream(int id) const {
    return node_of(id).code == op::load && format_.layout.stream_of(node_of(id).symbol) != none;
  }
  [[nodiscard]] bool scales_late() const { return codes_.exists() && format_.linear.rounding == type::f32; }

  LAMINA_COLD void place_depth(const piece& position) const {
    if (depth_.outer == none) return out_.set_index(depth_.inner, position);
    out_.set_index(depth_.outer, format("{} / {}", position, depth_.span));
    out_.set_index(depth_.inner, format("{} % {}", position, depth_.span));
  }

  // What follows from the group's place becomes literals.
  LAMINA_COLD void place_shared_values() const {
    const auto tracer = std::make_unique<bit_tracer>(*survey_, format_.layout, format_.weight_nodes());
    tracer->go_to(first_);
    place_depth(first_);
    for (const int id : survey_->nodes().ids) {
      if (!survey_->is_steady(id, format_.group) || node_of(id).code == op::constant) continue;
      if (survey_->is_positional(id)) out_.set_value(id, literal(node_of(id).result, {tracer->value(id), 0}));
      if (!is_stream(id)) continue;
      const bit_run bits = tracer->bits_of(node_of(id).symbol).runs[0];
      window_.redirect(node_of(id).symbol, window_.start_of(bits.stream, period_) + bits.source / 8);
    }
  }

  [[nodiscard]] LAMINA_COLD std::string part_of_quad(const quad_part& part) const {
    term bits = window_.unit(part.stream, period_, part.unit);
    if (part.shift != 0)
      bits = {format("{} >> {}", bits.within(tightness::primary), part.shift), tightness::loose};
    if (part.spreads()) {
      bits = {format("({} & {}) * {}", bits.text, hexadecimal(part.kept), hexadecimal(part.multiplier)),
              tightness::loose};
    } else if (part.multiplier != 1) {
      bits = {format("{} << {}", bits.within(tightness::primary), __builtin_ctz(part.multiplier)),
              tightness::loose};
    }
    return part.mask == UINT32_MAX ? bits.within(tightness::primary)
                                   : format("({} & {})", bits.text, hexadecimal(part.mask));
  }

  [[nodiscard]] LAMINA_COLD array_variable declare_codes() const {
    std::string list;
    for (int number = 0; number < format_.quads_in_group(); ++number) {
      const quad& each = format_.quads.quads[first_ / 4 + number];
      std::string parts;
      for (const quad_part& part : each.parts) append_item(parts, " | ", part_of_quad(part));
      if (parts.empty()) parts = "0u";
      if (each.inverted != 0)
        parts = format(each.parts.size() > 1 ? "({}) ^ {}" : "{} ^ {}", parts, hexadecimal(each.inverted));
      list += format("\n    {},", parts);
    }
    return out_.declare({type::u32, "codes", {format_.quads_in_group()}}, "{" + list + "\n}");
  }

  [[nodiscard]] LAMINA_COLD std::string added(added_term term) const {
    return format("{}{}{}", term.is_subtracted ? "-" : "", is_float(node_of(term.id).result) ? "" : "(float)",
                  out_.value(term.id));
  }

  // As a float, or nothing.
  [[nodiscard]] LAMINA_COLD std::string zero_plus(int addend) const {
    std::string sum = addend == 0 ? "" : format("{}.0f", addend);
    if (format_.linear.zero.id != none) append_item(sum, " + ", added(format_.linear.zero));
    return sum;
  }

  // The word and the byte that hold a position's code.
  [[nodiscard]] LAMINA_COLD std::string code_at(const piece& position) const {
    const int spacing = format_.quads.spacing;
    return format(spacing == 1 ? "{0}[{1} / 4], {1} % 4" : "{0}[{1} / {3} * {2} + {1} % {2}], {1} / {2} % 4",
                  codes_, position, spacing, 4 * spacing);
  }

  LAMINA_COLD void convert_codes(const array_variable& weights) const {
    const linear_code& linear = format_.linear;
    // A whole zero point can be taken off along with the bias.
    const bool has_real_zero = linear.zero.id != none && is_float(node_of(linear.zero.id).result);
    const std::string whole =
        has_real_zero || linear.zero.id == none ? "" : " - " + format("({})", added(linear.zero));
    const variable bias =
        out_.constant(type::f32, "bias", "{}.0f{}", (1 << 23) - format_.quads.addend, whole);
    std::string pattern = has_real_zero ? "{0} + " + added(linear.zero) : "{0}";
    if (!scales_late()) {
      if (!linear.scales.empty())
        pattern = format("({}) * {}", pattern,
                         out_.constant(type::f32, "step", times_scales(out_, "", linear.scales)));
      if (linear.offset.id != none)
        pattern += " + " + out_.constant(type::f32, "offset", added(linear.offset)).text;
      pattern = out_.from_storage(linear.rounding, out_.to_storage(linear.rounding, pattern));
    }
    const counter at = out_.repeat("at", format_.group);
    out_.assign(weights.at(at),
                format(pattern, format("{}({}) - {}", biased_byte_function(out_.file()), code_at(at), bias)));
  }

  // Returns the last two arguments of scaled_halves.
  [[nodiscard]] LAMINA_COLD std::string declare_half_terms() const {
    const auto twice = [&](const char* name, const std::string& value) {
      return out_.constant(type::u32, name, "{} * 0x10001u", out_.to_storage(type::f16, value)).text;
    };
    const std::string zero = zero_plus(format_.quads.addend);
    const std::string bias = twice("bias", zero.empty() ? "1024.0f" : format("1024.0f - ({})", zero));
    return format("{}, {}", bias, twice("step", out_.value(format_.linear.scales[0].id)));
  }

  LAMINA_COLD void widen_halves(const array_variable& weights) const {
    const int spacing = format_.quads.spacing;
    const std::string arguments = declare_half_terms();
    const counter number = out_.repeat("number", format_.group / 2);
    const variable quad = out_.constant(type::i32, "quad", "{} / 2", number),
                   byte = out_.constant(type::i32, "byte", "{} % 2 * 2", number);
    const variable pair = out_.constant(type::u32, "pair", "{0}({1}, {2}, {1}, {2} + 1, {3})",
                                        half_pair_function(out_.file()), codes_.at(quad), byte, arguments);
    const variable at = out_.constant(type::i32, "at", "{0} / {1} * {2} + {0} % {1} + {3} * {1}", quad,
                                      spacing, 4 * spacing, byte);
    out_.assign(weights.at(at), out_.from_storage(type::f16, format("(ushort){}", pair)));
    out_.assign(weights.at(format("{} + {}", at, spacing)),
                out_.from_storage(type::f16, format("(ushort)({} >> 16)", pair)));
  }

  LAMINA_COLD void evaluate_formula(const array_variable& weights) const {
    const counter at = out_.repeat("at", format_.group);
    place_depth(out_.constant(type::i32, "position", "{} + {}", first_, at));
    for (const int id : survey_->nodes().ids) {
      if (is_stream(id) && !survey_->is_steady(id, format_.group))
        window_.redirect(node_of(id).symbol, byte_of(node_of(id).symbol));
      for (int table = 0; table < format_.layout.tables.size(); ++table) {
        if (format_.layout.tables[table] == id && !survey_->is_steady(id, format_.group)) look_up(id);
      }
    }
    const term weight = out_.expression(format_.weights.varying);
    out_.assign(weights.at(at), weight.text);
  }

  [[nodiscard]] LAMINA_COLD variable byte_of(int access_id) const {
    const int number = format_.layout.stream_of(access_id);
    const block_stream& stream = format_.layout.streams[number];
    const access& place = out_.code().accesses[access_id];
    std::string element;
    if (stream.axis != none)
      element =
          format(stream.span == 1 ? "{}" : "{} * {}", out_.value(place.axes[stream.axis].value), stream.span);
    if (stream.inner_axis != none)
      append_item(element, " + ", out_.value(place.axes[stream.inner_axis].value));
    const int start = window_.start_of(number, period_) - stream.first * stream.element_bytes;
    return out_.constant(type::i32, out_.names().fresh("byte"), "{} + ({}) * {}", start, element,
                         stream.element_bytes);
  }

  LAMINA_COLD void look_up(int load) const {
    const int access_id = node_of(load).symbol;
    out_.redirect(access_id, format("{}[{}]", table_name(out_, load),
                                    out_.value(out_.code().accesses[access_id].axes[0].value)));
  }

  kernel_printer& out_;
  depth_indices depth_;
  const block_format& format_;
  const weight_window& window_;
  int period_;
  int first_;  // its position in the period
  std::unique_ptr<depth_survey> survey_;
  array_variable codes_;
};

constexpr int table_length(const program& code, int load) {
  return static_cast<int>(code.nodes[code.accesses[code.nodes[load].symbol].axes[0].value].values.high) + 1;
}

// Copies a format's tables into local memory, where weight_group reads them. A barrier has to follow.
LAMINA_COLD inline void copy_tables(kernel_printer& out, const stream_layout& layout, const variable& item,
                                    int items) {
  for (const int load : layout.tables) {
    const int access_id = out.code().nodes[load].symbol;
    const int length = table_length(out.code(), load);
    const array_variable entries =
        out.declare_local({element_of(out.code(), access_id), table_name(out, load), {length}});
    const counter entry = out.count(type::i32, "entry", item, length, items);
    out.set_value(out.code().accesses[access_id].axes[0].value, entry);
    out.assign(entries.at(entry), out.element(access_id));
  }
}

}  // namespace lamina::opencl::detail

#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/target/registers.hpp>
#include <lamina/opencl/tiles/product/bit_fields.hpp>
#include <lamina/opencl/tiles/product/run_array.hpp>
#include <lamina/opencl/tiles/product/space.hpp>
#include <lamina/opencl/tiles/run_motion.hpp>

namespace lamina::opencl::detail {

// Whether the operand is an element of memory, unchanged.
inline bool is_copy(const program& code, const operand& source) {
  const node& value = code.nodes[source.id];
  return value.code == op::load && !code.accesses[value.symbol].padded() &&
         element_of(code, value.symbol) == source.storage;
}

// Whether computing the node divides floats, or calls a function that may.
LAMINA_COLD inline bool may_divide(const program& code, int id) {
  for (const int each : reachable(code, just(id))) {
    const op what = code.nodes[each].code;
    if (is_float(code.nodes[each].result) &&
        (what == op::divide || what == op::rsqrt || is_transcendental(what)))
      return true;
  }
  return false;
}

// One operand of a run_tile.
struct held_runs {
  operand source;
  // By line, and then by word unless a run is one value.
  array_variable runs;
  // By line, if the operand has a scale.
  array_variable scales;

  [[nodiscard]] LAMINA_COLD std::string word(const piece& line, const piece& position) const {
    return runs.extents.size() == 1 ? runs.at(line) : runs.at(line, position);
  }
};

// One run of each of a work-item's lines of a side, in registers. Loading it evaluates the factors.
class run_tile {
 public:
  // Writes nothing yet. `line_of` gives the output's line for each of the tile's `lines`.
  LAMINA_COLD run_tile(product_printer& out, const product_slice& slice, int side,
                       const std::vector<operand>& operands, int lines, position_map line_of)
      : out_(out), slice_(slice), side_(side), lines_(lines), line_of_(std::move(line_of)) {
    node_set roots{};
    for (const operand& each : operands) {
      held_.push_back({each,
                       run() == 1 ? array_variable(each.storage, each.stem, {lines})
                                  : run_array{each.storage, run()}.for_lines(each.stem, lines),
                       {each.storage, each.stem + "_scale", {lines}}});
      roots.insert(each.id);
      if (each.scale != none) roots.insert(each.scale);
    }
    needed_ = reachable(out.code(), roots);
    for (const int id : needed_) {
      if (run() > 1 && out.code().nodes[id].code == op::load) add_load(id);
    }
  }

  [[nodiscard]] const std::vector<held_runs>& operands() const { return held_; }
  // Whether some tensor is read a whole run at a time.
  [[nodiscard]] bool has_loads() const { return !loads_.empty(); }

  // Runs past the end of the depth stay 0.
  LAMINA_COLD void declare() const {
    for (const held_runs& each : held_) {
      out_.declare_zeros(each.runs);
      if (each.source.scale != none) out_.declare(each.scales);
    }
  }

  // The depth's indices must be at the start of a whole run.
  LAMINA_COLD void load() const {
    if (side_ == 1 && out_.variant().runs_across) return load_across();
    declare_loads();
    const counter line = each_line();
    for (const run_load& each : loads_) fetch(each, each.fetched.at(line));
    evaluate(line);
  }

  // One value of each run, at which the depth's indices must be. It is 0 unless `inside`.
  LAMINA_COLD void load_element(const counter& element, const variable& inside) const {
    const counter line = each_line();
    for (const held_runs& each : held_) assign(each, line, element, inside.text);
  }

  // The same for a value that exists. It goes before those that each run has so far.
  LAMINA_COLD void prepend_element() const {
    const counter line = each_line();
    for (const held_runs& each : held_)
      run_array{each.source.storage, run()}.prepend(out_, each.runs.at(line), stored_bits(each.source, true));
  }

  // The next four are `load` in pieces, so that the memory for one run is read while another is evaluated.
  LAMINA_COLD void declare_ahead() const {
    for (const run_load& each : loads_) out_.declare(each.ahead);
  }

  LAMINA_COLD void fetch_ahead() const {
    const counter line = each_line();
    for (const run_load& each : loads_) fetch(each, each.ahead.at(line));
  }

  LAMINA_COLD void take_fetched() const {
    declare_loads();
    const counter line = out_.repeat("line", lines_);
    for (const run_load& each : loads_) {
      const counter word = out_.repeat("word", each.array.units());
      out_.assign(each.fetched.at(line, word), each.ahead.at(line, word));
    }
  }

  LAMINA_COLD void evaluate_taken() const { evaluate(each_line()); }

 private:
  // A tensor that is read a whole run at a time.
  struct run_load {
    int id;
    int access_id;
    run_motion motion;
    run_array array;
    array_variable fetched;
    array_variable ahead;
    // Whether `fetched` is an operand's own array.
    bool is_operand;

    [[nodiscard]] LAMINA_COLD std::string position_of(const piece& element) const {
      return format(motion.divisor == 1 || element.str() == "0" ? "{}" : "{} / {}", element, motion.divisor);
    }
  };

  [[nodiscard]] int run() const { return out_.variant().run; }

  LAMINA_COLD void add_load(int id) {
    const contraction_variant& variant = out_.variant();
    const int access_id = out_.code().nodes[id].symbol;
    const run_motion motion =
        motion_along(out_.code(), out_.code().accesses[access_id], variant.run_index(), run());
    if (motion.divisor < run() && !variant.aligned.contains(access_id) &&
        !variant.unaligned.contains(access_id))
      return;
    const held_runs* same = nullptr;
    for (const held_runs& each : held_) {
      if (same == nullptr && each.source.id == id) same = &each;
    }
    const bool is_operand = same != nullptr && is_copy(out_.code(), same->source) && motion.divisor == 1;
    const run_array array{element_of(out_.code(), access_id), motion.elements(run())};
    const std::string tensor = out_.access_name(access_id);
    loads_.push_back({id, access_id, motion, array,
                      is_operand ? same->runs : array.for_lines(out_.names().fresh(tensor + "_run"), lines_),
                      array.for_lines(out_.names().fresh(tensor + "_next"), lines_), is_operand});
  }

  [[nodiscard]] const run_load* load_of(int id) const {
    for (const run_load& each : loads_) {
      if (each.id == id) return &each;
    }
    return nullptr;
  }

  [[nodiscard]] bool is_fetched(const held_runs& held) const {
    const run_load* own = load_of(held.source.id);
    return own != nullptr && own->is_operand;
  }

  LAMINA_COLD void declare_loads() const {
    for (const run_load& each : loads_) {
      if (!each.is_operand) out_.declare(each.fetched);
    }
  }

  LAMINA_COLD counter each_line() const {
    counter line = out_.repeat("line", lines_);
    slice_.place_clamped_line(out_, side_, line_of_(line));
    return line;
  }

  // A run is one value, and memory follows the lines.
  LAMINA_COLD void load_across() const {
    const index_order& order = out_.variant().lines_of(side_);
    std::vector<std::pair<int, array_variable>> fetched;
    for (const int id : needed_) {
      const node& read = out_.code().nodes[id];
      if (read.code != op::load || !out_.variant().aligned.contains(read.symbol)) continue;
      const run_array array{element_of(out_.code(), read.symbol), lines_};
      const std::string name = out_.names().fresh(out_.access_name(read.symbol) + "_across");
      fetched.emplace_back(id, out_.declare({array.unit(), name, {array.units()}}));
      const scope apart = out_.block();
      place_indices(out_, order, out_.define(line_name(side_), line_of_(0)));
      out_.assume_stride(read.symbol, order[order.size() - 1], 1);
      array.load_aligned(out_, name, out_.element(read.symbol));
    }
    const counter line = each_line();
    for (const auto& [id, values] : fetched) {
      const run_array array{element_of(out_.code(), out_.code().nodes[id].symbol), lines_};
      out_.set_value(id, out_.from_storage(array.element, array.get(out_.file(), values.text, line)));
    }
    evaluate(line);
  }

  LAMINA_COLD void fetch(const run_load& source, const std::string& target) const {
    const int inner = out_.variant().run_index();
    const run_array& array = source.array;
    if (source.motion.in_words) {
      const counter word = out_.repeat("word", array.bytes() / 4);
      out_.set_index(inner, format("{} + {} * {}", out_.position(inner), word, 4 / size_of(array.element)));
      out_.line("{}[{}] = {};", target, word,
                dialect::reinterpret(dialect::global_input, type::u32, out_.element(source.access_id)));
      return;
    }
    if (array.count > 1 && source.motion.axis == none) out_.assume_stride(source.access_id, inner, 1);
    const std::string start = out_.element(source.access_id);
    if (array.count == 1) {
      array.set(out_, target, 0, start);
    } else if (out_.variant().aligned.contains(source.access_id)) {
      array.load_aligned(out_, target, start);
    } else if (out_.variant().edges == run_edges::shifted && array.in_words() && array.bytes() >= 8) {
      array.load_shifted(out_, target, start);
    } else {
      const counter element = out_.repeat("element", array.count);
      array.set(out_, target, element, format("(&{})[{}]", start, element));
    }
  }

  // From the fetched runs of one line to its operands.
  LAMINA_COLD void evaluate(const counter& line) const {
    bool all_fetched = true;
    for (const held_runs& each : held_) {
      all_fetched = all_fetched && is_fetched(each);
      if (each.source.scale == none) continue;
      give_loads(line, 0);
      out_.assign(each.scales.at(line), out_.expression(each.source.scale));
    }
    if (all_fetched) return;
    const counter element = out_.repeat_if_several("element", run());
    if (run() > 1) {
      const int inner = out_.variant().run_index();
      out_.set_index(inner, format("{} + {}", out_.position(inner), element));
      give_loads(line, element);
      for (const int id : needed_) give_bit_field(id, line, element);
    }
    for (const held_runs& each : held_) {
      if (!is_fetched(each)) assign(each, line, element, "");
    }
  }

  LAMINA_COLD void give_loads(const counter& line, const piece& element) const {
    for (const run_load& each : loads_) {
      const std::string position = each.array.count == 1 ? "0" : each.position_of(element);
      const std::string bits = each.array.get(out_.file(), each.fetched.at(line), position);
      out_.set_value(each.id, out_.from_storage(each.array.element, bits));
    }
  }

  LAMINA_COLD void give_bit_field(int id, const counter& line, const counter& element) const {
    const bit_field field = bit_field_of(out_.code(), id);
    const run_load* source = load_of(field.load);
    if (source == nullptr || source->array.bytes() < 4) return;
    const std::string shift = field.shift == none ? "0" : out_.value(field.shift);
    const std::string start =
        format("{} * {}", source->position_of(element), 8 * size_of(source->array.element));
    const std::string value =
        format("{}({},\n    {} % 32 + {}, {}, {})", bit_field_function(out_.file()),
               source->fetched.at(line, start + " / 32"), start, shift, field.mask, field.addend);
    out_.set_value(id, out_.constant(type::f32, out_.names().fresh("field"), value));
  }

  // A CPU's compiler would divide two factors in a vector of four, whose spare lanes hold zeros and can trap.
  [[nodiscard]] LAMINA_COLD std::string value_of(const operand& source) const {
    std::string value = out_.value(source.id);
    if (!out_.file().target().is_cpu || !may_divide(out_.code(), source.id)) return value;
    std::string apart = out_.names().fresh("kept_scalar");
    out_.line("const volatile {} {} = {};", c_type(out_.code().nodes[source.id].result), apart, value);
    return apart;
  }

  // An operand's value as its run holds it. With `is_alone`, no run was fetched for it.
  [[nodiscard]] LAMINA_COLD std::string stored_bits(const operand& source, bool is_alone) const {
    for (const int id : needed_) {
      const node& read = out_.code().nodes[id];
      if (read.code != op::load || !out_.variant().inside.contains(read.symbol)) continue;
      out_.set_value(id, out_.from_storage(element_of(out_.code(), read.symbol), out_.element(read.symbol)));
    }
    return is_copy(out_.code(), source) && is_alone ? out_.element(out_.code().nodes[source.id].symbol)
                                                    : out_.to_storage(source.storage, value_of(source));
  }

  LAMINA_COLD void assign(const held_runs& target, const counter& line, const counter& element,
                          std::string_view condition) const {
    const operand& source = target.source;
    std::string bits = stored_bits(source, !condition.empty());
    if (!condition.empty()) bits = format("{} ? {} : 0", condition, bits);
    if (run() == 1) return out_.assign(target.runs.at(line), bits);
    run_array{source.storage, run()}.set(out_, target.runs.at(line), element, bits);
  }

  product_printer& out_;
  const product_slice& slice_;
  int side_;
  int lines_;
  position_map line_of_;
  std::vector<held_runs> held_;
  node_set needed_{};
  std::vector<run_load> loads_;
};

// Loads the runs that start at depth `first`, with whatever care the ends of a line need. Unless `exists`,
// that may lie past the end.
LAMINA_COLD inline void load_runs(product_printer& out, const product_slice& slice, const piece& first,
                                  std::initializer_list<const run_tile*> tiles, bool exists = false) {
  const contraction_variant& variant = out.variant();
  const variable& end = slice.depth_end;
  const std::string starts_inside = exists ? "" : format("{} < {}", first, end);
  std::string condition = starts_inside;
  if (variant.edges == run_edges::shifted)
    condition = format("{0} > 0 && {0} + {1} <= {2}", first, 2 * variant.run, end);
  if (variant.edges == run_edges::ragged) condition = format("{} + {} <= {}", first, variant.run, end);

  const scope guard = out.when(condition);
  if (variant.edges != run_edges::masked) {
    place_indices(out, variant.depth, first, variant.run);
    for (const run_tile* each : tiles) each->load();
    if (variant.edges == run_edges::none) return;
    guard.otherwise(starts_inside);
    // This loop has no fixed length, so no compiler unrolls it and spends a register on each of its loads.
    if (limits_registers(out.file().target())) {
      const counter position =
          out.loop_over("position", "{1} {0} = min(({1})({2} + {3}), {4}) - 1; {0} >= {2}; --{0}",
                        c_type(out.position_type()), first, variant.run, end);
      place_indices(out, variant.depth, position);
      for (const run_tile* each : tiles) each->prepend_element();
      return;
    }
  }
  const counter element = out.repeat_on_gpu("element", variant.run);
  const variable inside = out.constant(type::boolean, "inside", "{} + {} < {}", first, element, end);
  place_indices(out, variant.depth, out.define("position", "min({} + {}, {} - 1)", first, element, end));
  for (const run_tile* each : tiles) each->load_element(element, inside);
}

}  // namespace lamina::opencl::detail

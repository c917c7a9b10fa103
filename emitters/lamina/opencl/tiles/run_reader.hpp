#pragma once

// Evaluates factors, a run of each of a work-item's lines at a time, into private arrays.

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/tiles/bit_fields.hpp>
#include <lamina/opencl/tiles/product_printer.hpp>
#include <lamina/opencl/tiles/run_array.hpp>

namespace lamina::opencl::detail {

// Word or value `position` of an operand's run.
inline std::string word_of(const product_printer& out, const operand& source, std::string_view line,
                           std::string_view position) {
  if (out.variant().run == 1) return format("{}[{}]", source.name, line);
  return format("{}[{}][{}]", source.name, line, position);
}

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

// One side's runs. In the source, the run starts at depth `first`.
class run_reader {
 public:
  // `position` gives each of the work-item's `lines` from the counter `line`.
  LAMINA_COLD run_reader(product_printer& out, int side, std::vector<operand> operands, int lines,
                         std::string position)
      : out_(out),
        side_(side),
        operands_(std::move(operands)),
        lines_(lines),
        position_(std::move(position)) {
    node_set roots{};
    for (const operand& each : operands_) {
      roots.insert(each.id);
      if (each.scale != none) roots.insert(each.scale);
    }
    needed_ = reachable(out.code(), roots);
    for (const int id : needed_) {
      if (run() > 1 && out.code().nodes[id].code == op::load) add_load(id);
    }
  }

  [[nodiscard]] bool has_loads() const { return !loads_.empty(); }

  // Runs past the end of the depth stay 0.
  LAMINA_COLD void declare() {
    for (const operand& each : operands_) {
      if (run() == 1) {
        out_.line("{} {}[{}] = {};", c_type(each.storage), each.name, lines_, "{0}");
      } else {
        out_.line("{} = {};", run_array{each.storage, run()}.declaration(each.name, lines_), "{{0}}");
      }
      if (each.scale != none) out_.line("{} {}_scale[{}];", c_type(each.storage), each.name, lines_);
    }
  }

  LAMINA_COLD void declare_next() {
    for (const run_load& load : loads_) out_.line("{};", load.array.declaration(load.next, lines_));
  }

  // Starts the loads of a later run, for `read_whole` to take. The depth must be placed at that run.
  LAMINA_COLD void fetch_next() {
    open_lines();
    for (const run_load& load : loads_) fetch(load, format("{}[line]", load.next));
    out_.close();
  }

  LAMINA_COLD void take_next() {
    declare_loads();
    out_.repeat("line", lines_);
    for (const run_load& load : loads_) {
      out_.repeat("word", load.array.units());
      out_.line("{}[line][word] = {}[line][word];", load.name, load.next);
      out_.close();
    }
    out_.close();
  }

  // The depth must be placed at the run's start.
  LAMINA_COLD void read_whole(bool taken = false) {
    if (!taken) declare_loads();
    open_lines();
    for (const run_load& load : loads_) {
      if (!taken) fetch(load, format("{}[line]", load.name));
    }
    for (const operand& each : operands_) {
      if (each.scale == none) continue;
      give_loads("0");
      const std::string scale = out_.expression(each.scale).text;
      out_.line("{}_scale[line] = {};", each.name, scale);
    }
    if (run() == 1) {
      for (const operand& each : operands_) assign(each, "");
    } else if (!std::ranges::all_of(operands_, [&](const operand& each) { return is_fetched(each); })) {
      evaluate_run();
    }
    out_.close();
  }

  // One value of each run. The depth must be placed at it, and `inside` say whether it counts.
  LAMINA_COLD void read_masked() {
    open_lines();
    for (const operand& each : operands_) assign(each, "inside");
    out_.close();
  }

 private:
  struct run_load {
    int id;
    int access_id;
    run_motion motion;
    run_array array;
    std::string name;
    std::string next;
    // Whether `name` is an operand's own array.
    bool is_operand;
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
    const auto same = std::ranges::find(operands_, id, &operand::id);
    const bool is_operand = same != operands_.end() && is_copy(out_.code(), *same) && motion.divisor == 1;
    const std::string tensor = out_.access_name(access_id);
    loads_.push_back({id,
                      access_id,
                      motion,
                      {element_of(out_.code(), access_id), motion.elements(run())},
                      is_operand ? same->name : out_.names().fresh(tensor + "_run"),
                      out_.names().fresh(tensor + "_next"),
                      is_operand});
  }

  [[nodiscard]] bool is_fetched(const operand& source) const {
    return std::ranges::any_of(loads_,
                               [&](const run_load& load) { return load.is_operand && load.id == source.id; });
  }

  LAMINA_COLD void declare_loads() {
    for (const run_load& load : loads_) {
      if (!load.is_operand) out_.line("{};", load.array.declaration(load.name, lines_));
    }
  }

  void open_lines() {
    out_.repeat("line", lines_);
    out_.place_clamped_line(side_, position_);
  }

  LAMINA_COLD void fetch(const run_load& load, const std::string& target) {
    const int inner = out_.variant().run_index();
    const run_array& array = load.array;
    if (load.motion.in_words) {
      out_.repeat("word", array.bytes() / 4);
      out_.set_index(inner, format("{} + word * {}", out_.position(inner), 4 / size_of(array.element)));
      const std::string start = out_.element(load.access_id);
      out_.line("{}[word] = *(global const uint*)&{};", target, start);
      out_.close();
      return;
    }
    if (array.count > 1 && load.motion.axis == none) out_.assume_stride(load.access_id, inner, 1);
    const std::string start = out_.element(load.access_id);
    if (array.count == 1) {
      array.set(out_, target, "0", start);
    } else if (out_.variant().aligned.contains(load.access_id)) {
      array.load_aligned(out_, target, start);
    } else if (out_.variant().edges == run_edges::shifted && array.in_words() && array.bytes() >= 8) {
      array.load_shifted(out_, target, start);
    } else {
      out_.repeat("element", array.count);
      array.set(out_, target, "element", format("(&{})[element]", start));
      out_.close();
    }
  }

  static std::string element_position(const run_load& load, std::string_view element) {
    return load.motion.divisor == 1 || element == "0" ? std::string(element)
                                                      : format("{} / {}", element, load.motion.divisor);
  }

  LAMINA_COLD void give_loads(std::string_view element) {
    for (const run_load& load : loads_) {
      const std::string bits = load.array.get(out_.file(), format("{}[line]", load.name),
                                              element_position(load, load.array.count == 1 ? "0" : element));
      out_.set_value(load.id, out_.from_storage(load.array.element, bits));
    }
  }

  LAMINA_COLD void give_bit_field(int id, const bit_field& field) {
    const auto load = std::ranges::find(loads_, field.load, &run_load::id);
    if (load == loads_.end() || load->array.bytes() < 4) return;
    const int bits = 8 * size_of(load->array.element);
    const std::string shift = field.shift == none ? "0" : out_.value(field.shift);
    const std::string start = format("{} * {}", element_position(*load, "element"), bits);
    const std::string name = out_.names().fresh("field");
    out_.line("const float {} = {}({}[line][{} / 32],\n    {} % 32 + {}, {}, {});", name,
              bit_field_function(out_.file()), load->name, start, start, shift, field.mask, field.addend);
    out_.set_value(id, name);
  }

  LAMINA_COLD void evaluate_run() {
    const int inner = out_.variant().run_index();
    out_.repeat("element", run());
    out_.set_index(inner, format("{} + element", out_.position(inner)));
    give_loads("element");
    for (const int id : needed_) {
      if (const bit_field field = bit_field_of(out_.code(), id); field.found()) give_bit_field(id, field);
    }
    for (const operand& each : operands_) {
      if (!is_fetched(each)) assign(each, "");
    }
    out_.close();
  }

  // A CPU's compiler would divide two factors in a vector of four, whose spare lanes hold zeros and can trap.
  LAMINA_COLD std::string value_of(const operand& source) {
    std::string value = out_.value(source.id);
    if (!out_.file().target().is_cpu || !may_divide(out_.code(), source.id)) return value;
    std::string apart = out_.names().fresh("kept_scalar");
    out_.line("const volatile {} {} = {};", c_type(out_.code().nodes[source.id].result), apart, value);
    return apart;
  }

  LAMINA_COLD void assign(const operand& target, std::string_view condition) {
    for (const int id : needed_) {
      const node& load = out_.code().nodes[id];
      if (load.code != op::load || !out_.variant().inside.contains(load.symbol)) continue;
      out_.set_value(id, out_.from_storage(element_of(out_.code(), load.symbol), out_.element(load.symbol)));
    }
    std::string bits;
    if (is_copy(out_.code(), target) && !condition.empty()) {
      bits = out_.element(out_.code().nodes[target.id].symbol);
    } else {
      bits = out_.to_storage(target.storage, value_of(target));
    }
    if (!condition.empty()) bits = format("{} ? {} : 0", condition, bits);
    if (run() == 1) {
      out_.line("{}[line] = {};", target.name, bits);
    } else {
      run_array{target.storage, run()}.set(out_, target.name + "[line]", "element", bits);
    }
  }

  product_printer& out_;
  int side_;
  std::vector<operand> operands_;
  int lines_;
  std::string position_;
  node_set needed_{};
  std::vector<run_load> loads_;
};

// Reads the runs that start at `first`, which may lie past the end unless `exists`.
LAMINA_COLD inline void read_runs(product_printer& out, std::initializer_list<run_reader*> readers,
                                  bool exists = false) {
  const contraction_variant& variant = out.variant();
  const bool guarded = !exists || (variant.edges != run_edges::none && variant.edges != run_edges::masked);
  if (variant.edges == run_edges::shifted) {
    out.open("if (first > 0 && first + {} <= depth_end)", 2 * variant.run);
  } else if (variant.edges == run_edges::ragged) {
    out.open("if (first + {} <= depth_end)", variant.run);
  } else if (guarded) {
    out.open("if (first < depth_end)");
  }
  if (variant.edges != run_edges::masked) {
    out.place(variant.depth, "first", variant.run);
    for (run_reader* reader : readers) reader->read_whole();
  }
  if (variant.edges != run_edges::none) {
    if (variant.edges != run_edges::masked) out.close(exists ? "else" : "else if (first < depth_end)");
    out.repeat_on_gpu("element", variant.run);
    out.line("const bool inside = first + element < depth_end;");
    out.define("position", "min(first + element, depth_end - 1)");
    out.place(variant.depth, "position");
    for (run_reader* reader : readers) reader->read_masked();
    out.close();
  }
  if (guarded) out.close();
}

}  // namespace lamina::opencl::detail

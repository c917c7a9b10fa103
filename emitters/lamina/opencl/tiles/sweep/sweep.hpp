#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/opencl/print/private_vectors.hpp>
#include <lamina/opencl/tiles/sweep/layout.hpp>

namespace lamina::opencl::detail {

using store_list = fixed_vector<store, max_outputs>;

LAMINA_COLD inline std::string loop_extent(kernel_printer& out, const nest_shape& nest, int level) {
  const int index = nest.index(level);
  if (has(nest.fixed, index)) return out.extent(index);
  return out.number(index, format("{}_count", out.index_stem(index)));
}

// How many chunks of `lanes` the innermost loop has.
LAMINA_COLD inline std::string inner_chunks(kernel_printer& out, const nest_shape& nest, int lanes) {
  const std::string extent = loop_extent(out, nest, nest.count - 1);
  return lanes == 1 ? extent : format("(({} + {}) / {})", extent, lanes - 1, lanes);
}

// How many chunks of `lanes` the whole nest has.
LAMINA_COLD inline std::string nest_chunks(kernel_printer& out, const nest_shape& nest, int lanes) {
  if (nest.count == 0) return "1";
  if (nest.count == 1 && lanes > 1)
    return format("({} + {}) / {}", loop_extent(out, nest, 0), lanes - 1, lanes);
  std::string product;
  for (int level = 0; level + 1 < nest.count; ++level)
    append_item(product, " * ", loop_extent(out, nest, level));
  append_item(product, " * ", inner_chunks(out, nest, lanes));
  return product;
}

// Declares and sets `indices` for chunk number `flat` of the nest.
LAMINA_COLD inline void locate(kernel_printer& out, const nest_shape& nest, index_set indices,
                               std::string_view flat, int lanes) {
  for (const int index : members{indices}) out.set_index(index, "0");
  const std::string rest = nest.count > 1 ? out.names().fresh("rest") : std::string(flat);
  // Unsigned division is the cheaper.
  if (nest.count > 1) out.line("u{} {} = {};", out.address_type(), rest, flat);
  for (int level = nest.count - 1; level >= 0; --level) {
    const bool innermost = level == nest.count - 1;
    const std::string name = out.index_name(nest.index(level));
    const std::string scale = innermost && lanes > 1 ? format(" * {}", lanes) : "";
    if (level == 0) {
      out.line("const {} {} = {}{};", out.address_type(), name, rest, scale);
    } else {
      const std::string count = innermost ? inner_chunks(out, nest, lanes) : loop_extent(out, nest, level);
      out.line("const {0} {1} = {2} % {3}{4};\n{2} /= {3};", out.address_type(), name, rest, count, scale);
    }
    out.set_index(nest.index(level), name);
  }
}

// Writes the loops over one work-item's chunks, and keeps values in registers from one loop to the next.
// Loading every chunk before using any is what keeps enough reads in flight to fill the memory bus.
class sweep {
 public:
  // The item's chunks are `first`, `first + spacing` and so on, as far as they are below `end`.
  struct span {
    std::string first;
    int spacing = 1;
    std::string end;
  };

  // Sweeps the stage's row if it has one, and otherwise its outer indices.
  sweep(kernel_printer& out, const stage& step, const nest_shape& nest, const item_share& share, span chunks)
      : out_(out),
        nest_(nest),
        indices_(step.row.indices != 0 ? step.row.indices : step.outer),
        all_indices_(step.outer | step.row.indices),
        share_(share),
        span_(std::move(chunks)) {
    for (const int each : share_.vector_accesses) out_.assume_stride(each, share_.lane_index, 1);
  }

  // Starts reading the loads that `roots` need and that are not held yet.
  // `condition` may leave chunks out, which then must not use held values.
  LAMINA_COLD void load(const node_set& roots, std::string_view condition = "") {
    if (share_.lanes * share_.chunks == 1) return;
    const program& code = out_.code();
    const index_set varying = share_.lanes > 1 ? only(share_.lane_index) : indices_;
    const std::size_t first_new = held_.size();
    for (const int id : reachable(
             code, roots, [&](int each) { return is_held(each) || is_reduction(code.nodes[each].code); })) {
      const node& step = code.nodes[id];
      if (step.code != op::load || is_held(id) || (step.indices & varying) == 0) continue;
      // What many points share is in the cache, and would only take up registers.
      const bool streams = includes(step.indices, all_indices_) && !needs_reduction(id);
      if (streams || is_vector_load(id)) declare(id, out_.access_name(step.symbol));
    }
    if (held_.size() == first_new) return;
    open_chunks(condition);
    bool any_scalar = false;
    for (std::size_t each = first_new; each < held_.size(); ++each) {
      if (is_vector_load(held_[each].id)) {
        read_vector(held_[each]);
      } else {
        any_scalar = true;
      }
    }
    if (any_scalar) {
      open_lanes();
      fill_declared();
      close_lanes();
    }
    close_chunks();
  }

  // Makes room for a node, which the next loop over lanes computes and later ones reuse.
  LAMINA_COLD void keep(int id) {
    if (!is_held(id)) declare(id, "kept");
  }

  // In a loop over lanes: computes the nodes that have room and no value yet.
  LAMINA_COLD void fill_declared() {
    for (held_value& each : held_) {
      if (each.filled) continue;
      const std::string text = out_.expression(each.id).text;
      out_.line("{}[{}] = {};", each.array, slot(), text);
      out_.set_value(each.id, format("{}[{}]", each.array, slot()));
      each.filled = true;
    }
  }

  // For when the block that declared the arrays closes.
  void forget() { held_.clear(); }

  LAMINA_COLD void open_chunks(std::string_view condition = "") {
    if (share_.chunks > 1) {
      out_.line("#pragma unroll");
      out_.open("for (int chunk = 0; chunk < {}; ++chunk)", share_.chunks);
      out_.line("const {} place = {}chunk{};", out_.address_type(),
                span_.first == "0" ? "" : span_.first + " + ",
                span_.spacing > 1 ? format(" * {}", span_.spacing) : "");
    }
    const std::string place = share_.chunks > 1 ? "place" : span_.first;
    if (is_guarded()) {
      out_.open("if ({}{} < {})",
                share_.certain_chunks > 0 ? format("chunk < {} || ", share_.certain_chunks) : "", place,
                span_.end);
    } else if (share_.chunks == 1) {
      out_.open();
    }
    locate(out_, nest_, indices_, place, has(indices_, share_.lane_index) ? share_.lanes : 1);
    conditional_ = !condition.empty();
    if (conditional_) out_.open("if ({})", condition);
  }

  LAMINA_COLD void close_chunks() {
    if (conditional_) out_.close();
    if (share_.chunks > 1 && is_guarded()) out_.close();
    out_.close();
  }

  LAMINA_COLD void open_lanes() {
    if (share_.lanes > 1) {
      out_.line("#pragma unroll");
      out_.open("for (int lane = 0; lane < {}; ++lane)", share_.lanes);
      out_.set_index(share_.lane_index, format("{} + lane", out_.index_name(share_.lane_index)));
    }
    for (const held_value& each : held_) {
      if (each.filled) out_.set_value(each.id, held_element(each));
    }
  }

  void close_lanes() {
    if (share_.lanes > 1) out_.close();
  }

  // In a loop over chunks: computes and writes all lanes. `stored_value(store)` gives the text of each.
  template <class StoredValue>
  void write(const store_list& stores, StoredValue stored_value) {
    std::vector<std::string> arrays;
    for (const store& each : stores) arrays.push_back(declare_results(each.target));
    open_lanes();
    for (const store& each : stores) {
      if (stores.size() > 1) out_.value(each.value);
    }
    for (int each = 0; each < stores.size(); ++each) {
      write_lane(stores[each], arrays[static_cast<std::size_t>(each)], stored_value(stores[each]));
    }
    close_lanes();
    for (int each = 0; each < stores.size(); ++each)
      write_vector(stores[each].target, arrays[static_cast<std::size_t>(each)]);
  }

  LAMINA_COLD void write(const store_list& stores) {
    write(stores, [&](const store& each) { return out_.stored_value(each); });
  }

 private:
  struct held_value {
    int id;
    std::string array;
    bool filled;
  };

  [[nodiscard]] bool is_guarded() const { return share_.certain_chunks < share_.chunks; }

  // NVIDIA's compiler is known to keep a private array in registers through vloadN and vstoreN.
  [[nodiscard]] bool trusts_vector_functions() const { return out_.file().target().nvidia_architecture > 0; }

  [[nodiscard]] bool is_held(int id) const {
    return std::ranges::any_of(held_, [&](const held_value& each) { return each.id == id; });
  }

  [[nodiscard]] bool is_vector_load(int id) const {
    const node& step = out_.code().nodes[id];
    return step.code == op::load && share_.vector_accesses.contains(step.symbol);
  }

  // A subscript may come from a reduction, which a load that goes ahead would compute again.
  [[nodiscard]] bool needs_reduction(int id) const {
    for (const int input : scope_of(out_.code(), just(id))) {
      if (is_reduction(out_.code().nodes[input].code)) return true;
    }
    return false;
  }

  [[nodiscard]] std::string slot() const {
    if (share_.chunks == 1) return share_.lanes == 1 ? "0" : "lane";
    return share_.lanes == 1 ? "chunk" : format("chunk * {} + lane", share_.lanes);
  }

  // Elements narrower than a word travel packed into words: compilers split vectors of them into bytes.
  struct register_form {
    const char* type;
    int per_word;
    int words;
  };

  [[nodiscard]] register_form form_of(int access_id) const {
    const type element = element_of(out_.code(), access_id);
    const int per_word = std::max(1, 4 / size_of(element));
    return {per_word > 1 ? "uint" : c_type(element), per_word, share_.lanes / per_word};
  }

  LAMINA_COLD void declare(int id, std::string_view stem) {
    const node& step = out_.code().nodes[id];
    const register_form form =
        is_vector_load(id) ? form_of(step.symbol) : register_form{c_type(step.result), 1, share_.lanes};
    held_.push_back(
        {id, out_.names().fresh(format("{}_{}", stem, form.per_word > 1 ? "words" : "values")), false});
    out_.line("{} {}[{}];", form.type, held_.back().array, form.words * share_.chunks);
  }

  LAMINA_COLD std::string vector_at(int access_id, const char* qualifier) {
    const register_form form = form_of(access_id);
    return format("*(global {}{}{}*)&{}", qualifier, form.type,
                  form.words > 1 ? format("{}", form.words) : "", out_.element(access_id));
  }

  LAMINA_COLD void read_vector(held_value& target) {
    const int access_id = out_.code().nodes[target.id].symbol;
    const register_form form = form_of(access_id);
    const std::string vector = vector_at(access_id, "const ");
    const char* chunk = share_.chunks > 1 ? "chunk" : "0";
    if (form.words == 1) {
      out_.line("{}[{}] = {};", target.array, chunk, vector);
    } else if (trusts_vector_functions()) {
      out_.line("vstore{}({}, {}, {});", form.words, vector, chunk, target.array);
    } else {
      out_.line("{}({}{}, {});", spread_function(out_.file(), form.type, form.words), target.array,
                share_.chunks > 1 ? format(" + chunk * {}", form.words) : "", vector);
    }
    target.filled = true;
  }

  [[nodiscard]] LAMINA_COLD std::string held_element(const held_value& source) const {
    const int access_id = out_.code().nodes[source.id].symbol;
    if (!is_vector_load(source.id) || form_of(access_id).per_word == 1)
      return format("{}[{}]", source.array, slot());
    const register_form form = form_of(access_id);
    const type element = element_of(out_.code(), access_id);
    const std::string first_word = share_.chunks > 1 ? format("chunk * {} + ", form.words) : "";
    return out_.from_storage(element, format("({0})({1}[{2}lane / {3}] >> lane % {3} * {4})", c_type(element),
                                             source.array, first_word, form.per_word, 8 * size_of(element)));
  }

  // Empty unless the access is written as a vector.
  LAMINA_COLD std::string declare_results(int access_id) {
    if (!share_.vector_accesses.contains(access_id)) return {};
    const register_form form = form_of(access_id);
    std::string array = out_.names().fresh(
        format("{}_{}", out_.access_name(access_id), form.per_word > 1 ? "words" : "values"));
    out_.line("{} {}[{}]{};", form.type, array, form.words, form.per_word > 1 ? " = {0}" : "");
    return array;
  }

  LAMINA_COLD void write_lane(const store& assignment, const std::string& array, const std::string& result) {
    const int per_word = form_of(assignment.target).per_word;
    if (array.empty()) {
      out_.line("{} = {};", out_.element(assignment.target), result);
    } else if (per_word == 1) {
      out_.line("{}[lane] = {};", array, result);
    } else {
      const type element = element_of(out_.code(), assignment.target);
      const char* unsign = element == type::i8 ? "(uchar)" : (element == type::i16 ? "(ushort)" : "");
      out_.line("{0}[lane / {1}] |= (uint){2}{3} << lane % {1} * {4};", array, per_word, unsign, result,
                32 / per_word);
    }
  }

  LAMINA_COLD void write_vector(int access_id, const std::string& array) {
    if (array.empty()) return;
    const register_form form = form_of(access_id);
    std::string vector = array + "[0]";
    if (form.words > 1) {
      vector = trusts_vector_functions() ? format("vload{}(0, {})", form.words, array)
                                         : vector_from(array, form.type, form.words);
    }
    out_.line("{} = {};", vector_at(access_id, ""), vector);
  }

  kernel_printer& out_;
  nest_shape nest_;
  index_set indices_;
  index_set all_indices_;
  item_share share_;
  span span_;
  std::vector<held_value> held_;
  bool conditional_ = false;
};

}  // namespace lamina::opencl::detail

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/print/accumulator.hpp>
#include <lamina/opencl/print/kernel_writer.hpp>
#include <lamina/plan/moving.hpp>
#include <lamina/support/error.hpp>

namespace lamina::opencl::detail {

// Writes a layer's expressions, one scalar at a time, at the point that the indices are set to.
// Whatever is set or computed in a block is forgotten when that block closes.
class kernel_printer : public kernel_writer {
 public:
  LAMINA_COLD kernel_printer(program_printer& file, std::string_view suffix, int group_size,
                             bool wide_addresses)
      : kernel_writer(file, suffix, group_size, wide_addresses),
        uses_(static_cast<std::size_t>(code().nodes.size())) {
    for (int id = 0; id < code().nodes.size(); ++id) {
      for_each_input(code(), id, [&](int input) { ++uses_[static_cast<std::size_t>(input)]; });
    }
  }

  // `position` is any integer expression; "0" drops the index from addresses.
  LAMINA_COLD void set_index(int index, const piece& position) {
    remember(fact_kind::position, index, enclosed(position.str()));
  }

  // A loop over the whole of an index, under the user's name for it.
  LAMINA_COLD counter each_position(int index) {
    const std::string name = index_name(index);
    counter along = count(position_type(), name, extent(index));
    set_index(index, along);
    return along;
  }

  // From here on, the node is `text`, whatever the indices.
  LAMINA_COLD void set_value(int id, const piece& text) {
    node_set stale = just(id);
    for (int user = id + 1; user < code().nodes.size(); ++user) {
      bool affected = false;
      for_each_input(code(), user, [&](int input) { affected = affected || stale.contains(input); });
      const fact* known = affected ? known_value(user) : nullptr;
      if (!affected || (known != nullptr && known->kind == fact_kind::given)) continue;
      stale.insert(user);
      if (known != nullptr) remember(fact_kind::stale, user, "");
    }
    remember(fact_kind::given, id, enclosed(text.str()));
  }

  // From here on, the access reads or writes `place`, such as a copy in local memory.
  void redirect(int access_id, std::string_view place) {
    remember(fact_kind::redirection, access_id, std::string(place));
  }

  // A name or literal for the node, after the lines that compute it.
  LAMINA_COLD std::string value(int id) {
    const term found = expression(id);
    if (known_value(id) != nullptr || is_leaf(id)) return found.within(tightness::primary);
    return name_value(id, format("t{}", ++temporaries_), found.text);
  }

  // As `value`, but short work that nothing else needs stays in the expression.
  LAMINA_COLD term expression(int id) {
    constexpr std::size_t longest_inline = 48;
    if (const fact* known = known_value(id)) return {known->text};
    const node& step = code().nodes[id];
    if (is_leaf(id)) return leaf(step);
    if (step.code == op::load) {
      const std::string text = load(step.symbol);
      return {name_value(id, names().fresh(format("{}_value", access_name(step.symbol))), text)};
    }
    if (is_reduction(step.code)) return {serial_reduction(id)};
    std::array<term, 3> operands;
    for (int place = 0; place < arity(step.code); ++place) {
      operands[static_cast<std::size_t>(place)] = expression(step.operands[place]);
    }
    term result = operation(file(), step, operands);
    if (uses_[static_cast<std::size_t>(id)] <= 1 && result.text.size() <= longest_inline) return result;
    return {name_value(id, format("t{}", ++temporaries_), result.text)};
  }

  // Computes every part of the node that needs only the indices set so far, and no reduction still to come.
  LAMINA_COLD void hoist(int id) {
    const node_set needed =
        reachable(code(), just(id), [&](int each) { return known_value(each) != nullptr; });
    node_set ready{};
    node_set frontier = just(id);
    for (const int each : needed) {
      const node& step = code().nodes[each];
      bool can_compute = !is_reduction(step.code) && includes(placed_indices(), step.indices);
      for_each_input(code(), each, [&](int input) { can_compute = can_compute && ready.contains(input); });
      if (can_compute || known_value(each) != nullptr) {
        ready.insert(each);
      } else {
        for_each_input(code(), each, [&](int input) { frontier.insert(input); });
      }
    }
    for (const int each : frontier) {
      if (ready.contains(each) && !is_leaf(each)) value(each);
    }
  }

  // The nearest subscript that the axis has.
  LAMINA_COLD std::string clamped(int tensor, int axis, std::string_view subscript) {
    return format(wide() ? "clamp((long){}, 0L, {} - 1)" : "clamp({}, 0, {} - 1)", subscript,
                  axis_extent(tensor, axis));
  }

  // The element's offset in its buffer. In a padded access it counts only where every subscript is inside.
  LAMINA_COLD std::string address(int access_id) {
    const access& place = code().accesses[access_id];
    std::string sum = offset(access_id);
    for (const int index : members{strided_indices(code(), place)}) {
      const std::string at = position(index);
      const std::string step = at == "0" ? "0" : stride(access_id, index);
      if (step != "0") sum += step == "1" ? format(" + {}", at) : format(" + {} * {}", at, step);
    }
    for (int axis = 0; axis < place.rank; ++axis) {
      if (place.axes[axis].kind != subscript_kind::computed) continue;
      std::string at = value(place.axes[axis].value);
      if (!place.padded()) at = clamped(place.tensor, axis, at);
      sum += format(" + {} * {}", at, axis_stride(place.tensor, axis));
    }
    return sum;
  }

  // The element itself, as it is in memory.
  LAMINA_COLD std::string element(int access_id) {
    if (const fact* moved = latest(fact_kind::redirection, access_id)) return moved->text;
    const std::string pointer = buffer(code().accesses[access_id].tensor);
    return format("{}[{}]", pointer, address(access_id));
  }

  // What `assignment` writes, as it is in memory.
  LAMINA_COLD std::string stored_value(const detail::store& assignment) {
    const type stored = element_of(code(), assignment.target);
    const term result = expression(assignment.value);
    return to_storage(
        stored, is_float(stored) || size_of(stored) >= 4 ? result.text : result.within(tightness::unary));
  }

  LAMINA_COLD void store(const detail::store& assignment) {
    const std::string result = stored_value(assignment);
    assign(element(assignment.target), result);
  }

  // An output may be the same memory as an input, so every value is computed before any is written.
  LAMINA_COLD void compute_before_storing(const store_list& assignments) {
    if (assignments.size() == 1) return;
    for (const detail::store& each : assignments) value(each.value);
  }

  LAMINA_COLD void store_all(const store_list& assignments) {
    compute_before_storing(assignments);
    for (const detail::store& each : assignments) store(each);
  }

  // Takes in the term at this point of the reduction that feeds one value of an accumulator.
  LAMINA_COLD void accumulate(const accumulator& gathered, int which = 0, const piece& lane = 0) {
    const node& step = code().nodes[gathered.reduction(which)];
    const term operand = expression(step.operands[0]);
    gathered.add(which, operand, arity(step.code) > 1 ? expression(step.operands[1]).text : "", lane);
  }

  // A primary expression for where the index is.
  [[nodiscard]] LAMINA_COLD std::string position(int index) const {
    const fact* placed = latest(fact_kind::position, index);
    if (placed == nullptr) raise_bug("a bug in the OpenCL emitter left an index unset");
    return placed->text;
  }

 private:
  enum class fact_kind : std::uint8_t { position, redirection, given, computed, stale };

  struct fact {
    fact_kind kind;
    int id;
    std::size_t block;
    std::string text;
  };

  static std::string enclosed(std::string_view text) {
    int depth = 0;
    for (const char letter : text) {
      if (letter == '[') ++depth;
      if (letter == ']') --depth;
      const bool simple =
          is_word_letter(letter) || letter == user_name_mark || letter == ']' || letter == '.';
      if (depth == 0 && !simple) return is_one_call(text) ? std::string(text) : format("({})", text);
    }
    return std::string(text);
  }

  // Whether the text is `(...)` or `name(...)`.
  static bool is_one_call(std::string_view text) {
    while (!text.empty() && is_word_letter(text.front())) text.remove_prefix(1);
    int depth = 0;
    for (std::size_t place = 0; place < text.size(); ++place) {
      if (text[place] == '(') ++depth;
      if (text[place] == ')') --depth;
      if (depth == 0) return place > 0 && place + 1 == text.size();
    }
    return false;
  }

  void remember(fact_kind kind, int id, std::string text) {
    facts_.push_back({kind, id, current_block(), std::move(text)});
  }

  [[nodiscard]] const fact* latest(fact_kind kind, int id) const {
    for (auto each = facts_.rbegin(); each != facts_.rend(); ++each) {
      if (each->kind == kind && each->id == id && is_open(each->block)) return &*each;
    }
    return nullptr;
  }

  // A computed value lapses when one of its indices moves, or one of its inputs is given anew.
  [[nodiscard]] const fact* known_value(int id) const {
    index_set moved = 0;
    for (auto each = facts_.rbegin(); each != facts_.rend(); ++each) {
      if (each->kind == fact_kind::position && is_open(each->block)) moved |= only(each->id);
      const bool is_about_node = each->kind != fact_kind::position && each->kind != fact_kind::redirection;
      if (!is_about_node || each->id != id || !is_open(each->block)) continue;
      if (each->kind == fact_kind::given) return &*each;
      return each->kind == fact_kind::computed && (moved & code().nodes[id].indices) == 0 ? &*each : nullptr;
    }
    return nullptr;
  }

  [[nodiscard]] index_set placed_indices() const {
    index_set placed = 0;
    for (const fact& each : facts_) {
      if (each.kind == fact_kind::position && is_open(each.block)) placed |= only(each.id);
    }
    return placed;
  }

  [[nodiscard]] bool is_leaf(int id) const { return lamina::detail::is_leaf(code().nodes[id].code); }

  LAMINA_COLD std::string name_value(int id, const std::string& name, std::string_view text) {
    constant(code().nodes[id].result, name, text);
    remember(fact_kind::computed, id, name);
    return name;
  }

  LAMINA_COLD term leaf(const node& step) {
    if (step.code == op::scalar) return {scalar(step.symbol)};
    std::string text;
    if (step.code == op::constant) {
      text = literal(step.result, step.constant);
      return {text, text.front() == '-' || text.front() == '(' ? tightness::unary : tightness::primary};
    }
    if (step.code == op::index) text = position(step.symbol);
    if (step.code == op::extent) text = extent(step.symbol);
    if (step.code == op::axis_extent)
      text = axis_extent(step.symbol, static_cast<int>(step.constant.integer));
    if (!wide() && step.result == type::i32) return {text};
    return {format("({}){}", c_type(step.result), text), tightness::unary};
  }

  LAMINA_COLD std::string load(int access_id) {
    const access& place = code().accesses[access_id];
    std::string inside;
    for (int axis = 0; place.padded() && axis < place.rank; ++axis) {
      const std::string at = value(place.axes[axis].value);
      append_item(inside, " && ", format("{0} >= 0 && {0} < {1}", at, axis_extent(place.tensor, axis)));
    }
    std::string read = from_storage(element_of(code(), access_id), element(access_id));
    if (inside.empty()) return read;
    const std::string fill = value(place.fill);
    return format("{}\n    ? {}\n    : {}", inside, read, fill);
  }

  LAMINA_COLD std::string serial_reduction(int id) {
    const index_set bound = code().nodes[id].bound;
    for (const int root : body_of(code(), id)) hoist(root);
    const accumulator gathered(*this, reducer::of(code(), id), true);
    const variable steps =
        gathered.sums_in_blocks() ? declare(type::u32, names().fresh("steps"), 0) : variable{};
    {
      scope loops;
      for (const int index : members{bound}) loops.nest(each_position(index));
      accumulate(gathered);
      gathered.carry(format("++{}", steps));
    }
    gathered.finish();
    remember(fact_kind::computed, id, gathered.result(0));
    return gathered.result(0);
  }

  std::vector<fact> facts_;
  std::vector<int> uses_;
  int temporaries_ = 0;
};

}  // namespace lamina::opencl::detail

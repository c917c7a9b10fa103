#pragma once

// Combines the partial results of a team's members, so that each of them ends with the whole.
// Every work-item of the group must get here. Where a group has several teams, the last barrier also fences
// global memory: idle work-items read the last row, which its own team may then overwrite.

#include <algorithm>
#include <deque>
#include <string>
#include <string_view>

#include <lamina/opencl/print/kernel_printer.hpp>

namespace lamina::opencl::detail {

// The work-items that share a row.
struct row_team {
  int size;
  int group_size;
  // Whether neighbouring work-items belong to neighbouring teams.
  bool across;
  // How many rows it takes at once, as the lanes of vectors.
  int rows;
  // This work-item's place in it. A team of one has no such variable.
  variable member;
  // If not null, exchanges take their arrays from here in turn, as a loop cannot declare local memory.
  std::deque<array_variable>* arrays = nullptr;

  [[nodiscard]] int teams_per_group() const { return group_size / size; }
  [[nodiscard]] bool can_shuffle(const device& target) const {
    return rows == 1 && (!across || teams_per_group() == 1) && target.nvidia_architecture >= 70 &&
           group_size >= warp_size;
  }
  // Of the local array through which its group merges one value; 0 if that takes none.
  [[nodiscard]] int exchange_length(const device& target) const {
    if (can_shuffle(target)) return size <= warp_size ? 0 : group_size / warp_size;
    return size == 1 ? 0 : group_size * rows;
  }
};

LAMINA_COLD inline array_variable declare_exchange(kernel_printer& out, const row_team& team, type operand) {
  return out.declare_local(
      {operand, out.names().fresh("exchange"), {team.exchange_length(out.file().target())}});
}

LAMINA_COLD inline std::string shuffle_function(program_printer& file, type operand) {
  file.helper("shuffle_word", R"(
static uint shuffle_word(uint word, int distance) {
  uint other;
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(other) : "r"(word), "r"(distance));
  return other;
})");
  return typed_helper(file, "shuffle", operand,
                      size_of(operand) == 4 ? R"(
static {1} {0}({1} value, int distance) { return as_{1}(shuffle_word(as_uint(value), distance)); })"
                                            : R"(
static {1} {0}({1} value, int distance) {
  const uint2 words = as_uint2(value);
  return as_{1}((uint2)(shuffle_word(words.x, distance), shuffle_word(words.y, distance)));
})");
}

// Merges one variable across a team: it defines the function that does so, and writes its call.
class team_exchange {
 public:
  // `rule` is one for a single value.
  team_exchange(kernel_printer& out, const row_team& team, merge_rule rule, const array_variable& value)
      : out_(out), file_(out.file()), team_(team), rule_(rule), value_(value), operand_(value.held.element) {}

  LAMINA_COLD void write() {
    const device& target = file_.target();
    if (team_.rows > 1) {
      by_tree_of_lanes();
    } else if (team_.can_shuffle(target)) {
      by_shuffles();
    } else if (team_.teams_per_group() == 1 && target.sub_groups != sub_group_extension::none &&
               rule_ != merge_rule::multiply) {
      by_sub_groups();
    } else {
      by_tree();
    }
  }

 private:
  [[nodiscard]] std::string combined(const char* left, const char* right) const {
    return merged(file_, rule_, operand_, {left}, {right});
  }

  // In `definition`, {0} is the function's name, {1} its type, and {2} and {3} the further texts.
  [[nodiscard]] std::string define(const char* reach, std::string_view definition, std::string_view first,
                                   std::string_view second = "") const {
    const std::string name = format("{}_{}_{}", reach, value_of_state(rule_, 0).name, c_type(operand_));
    return file_.helper(name, format(definition, name, c_type(operand_), first, second));
  }

  // An array for each exchange saves a barrier after it.
  array_variable local_array() {
    if (team_.arrays == nullptr) return declare_exchange(out_, team_, operand_);
    array_variable next = team_.arrays->front();
    team_.arrays->pop_front();
    return next;
  }

  void by_shuffles() {
    const std::string shuffle = shuffle_function(file_, operand_);
    const std::string in_warp = define("warp", R"(
static {1} {0}({1} value, int width) {
  #pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    if (distance >= width) continue;
    const {1} other = {3}(value, distance);
    value = {2};
  }
  return value;
})",
                                       combined("value", "other"), shuffle);
    out_.line("{0} = {1}({0}, {2});", value_, in_warp, std::min(team_.size, warp_size));
    if (team_.size <= warp_size) return;
    const std::string function = define("warps", R"(
// Combines the results of `warps` neighbouring warps.
static {1} {0}({1} value, $local {1}* exchange, uint warps) {
  const uint warp = $item / 32, lane = $item % 32;
  if (lane == 0) exchange[warp] = value;
  $barrier;
  return {2}(exchange[warp / warps * warps + lane % warps], warps);
})",
                                        in_warp);
    const array_variable exchange = local_array();
    out_.line("{0} = {1}({0}, {2}, {3});", value_, function, exchange, team_.size / warp_size);
  }

  void by_sub_groups() {
    const bool is_intel = file_.target().sub_groups == sub_group_extension::intel;
    file_.enable(is_intel ? "cl_intel_subgroups" : "cl_khr_subgroups");
    if (!is_intel) file_.use_device_language();
    std::string partial =
        rule_ == merge_rule::greatest ? "sub_group_reduce_max(value)" : "sub_group_reduce_min(value)";
    if (rule_ == merge_rule::add && is_float(operand_)) {
      partial = "sub_group_reduce_add(value)";
    } else if (rule_ == merge_rule::add) {
      partial = format("sub_group_reduce_add(({})value)", c_type(wrapping(operand_)));
    } else if (is_float(operand_)) {
      partial = format("sub_group_any(isnan(value)) ? NAN : {}", partial);
    }
    const std::string function = define("group", R"(
static {1} {0}({1} value, $local {1}* exchange) {
  value = {3};
  if (get_sub_group_local_id() == 0) exchange[get_sub_group_id()] = value;
  $barrier;
  value = exchange[0];
  for (uint other = 1; other < get_num_sub_groups(); ++other) value = {2};
  return value;
})",
                                        combined("value", "exchange[other]"), partial);
    const array_variable exchange = local_array();
    out_.line("{0} = {1}({0}, {2});", value_, function, exchange);
  }

  void by_tree() {
    const std::string function = define("team", R"(
// A team's members are `spacing` work-items apart.
static {1} {0}({1} value, $local {1}* exchange, int member, int team_size, int spacing) {
  const int item = $item;
  exchange[item] = value;
  for (int distance = team_size / 2; distance > 0; distance /= 2) {
    $barrier;
    if (member < distance) exchange[item] = {2};
  }
  $full_barrier;
  return exchange[item - member * spacing];
})",
                                        combined("exchange[item]", "exchange[item + distance * spacing]"));
    const array_variable exchange = local_array();
    out_.line("{0} = {1}({0}, {2}, {3}, {4}, {5});", value_, function, exchange, team_.member, team_.size,
              team_.across ? team_.teams_per_group() : 1);
  }

  // The value is an array, with a value for each of the team's rows.
  void by_tree_of_lanes() {
    const std::string function =
        define("lanes", R"(
// Each lane is a row of its own, and a team's members are `spacing` work-items apart.
static void {0}({1}* values, int lanes, $local {1}* exchange, int member, int team_size, int spacing) {
  const int size = team_size * spacing;
  $local {1}* own = exchange + $item;
  for (int lane = 0; lane < lanes; ++lane) own[lane * size] = values[lane];
  for (int distance = team_size / 2; distance > 0; distance /= 2) {
    $barrier;
    for (int lane = 0; lane < lanes; ++lane) {
      if (member < distance) own[lane * size] = {2};
    }
  }
  $full_barrier;
  for (int lane = 0; lane < lanes; ++lane) values[lane] = own[lane * size - member * spacing];
})",
               combined("own[lane * size]", "own[lane * size + distance * spacing]"));
    const array_variable exchange = local_array();
    out_.line("{}({}, {}, {}, {}, {}, {});", function, value_, team_.rows, exchange, team_.member, team_.size,
              team_.teams_per_group());
  }

  kernel_printer& out_;
  program_printer& file_;
  const row_team& team_;
  merge_rule rule_;
  const array_variable& value_;
  type operand_;
};

// `is_part` says that the team has only a part of the row.
LAMINA_COLD inline void merge_across_team(kernel_printer& out, const row_team& team,
                                          const accumulator& gathered, bool is_part) {
  if (team.size == 1) return;
  const variable own_first = gathered.size() > 1 ? gathered.keep_own_first() : variable{};
  for (int value = 0; value < gathered.size(); ++value) {
    if (value > 0) gathered.rebase(own_first, is_part);
    team_exchange(out, team, gathered.rule_of(value), gathered[value]).write();
  }
}

}  // namespace lamina::opencl::detail

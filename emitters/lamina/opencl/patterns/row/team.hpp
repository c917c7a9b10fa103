#pragma once

// Combines the partial results of a team's members, so that each of them ends with the whole.
// Every work-item of the group must get here. Where a group has several teams, the last barrier also fences
// global memory: idle work-items read the last row, which its own team may then overwrite.

#include <algorithm>
#include <string>
#include <string_view>

#include <lamina/opencl/patterns/row/variant.hpp>
#include <lamina/opencl/print/kernel_printer.hpp>

namespace lamina::opencl::detail {

inline constexpr int warp_size = 32;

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

// Defines the function that combines a team, and writes its call.
class team_reducer {
 public:
  team_reducer(kernel_printer& out, const row_variant& variant, op code, type operand)
      : out_(out), file_(out.file()), variant_(variant), code_(code), operand_(operand) {}

  LAMINA_COLD void reduce(const std::string& variable) {
    const device& target = file_.target();
    const bool neighbours = !variant_.across || variant_.teams_per_group() == 1;
    if (variant_.rows_per_team() > 1) {
      by_tree_of_lanes(variable);
    } else if (neighbours && target.nvidia_architecture >= 70 && variant_.group_size >= warp_size) {
      by_shuffles(variable);
    } else if (variant_.teams_per_group() == 1 && target.sub_groups != sub_group_extension::none &&
               code_ != op::prod) {
      by_sub_groups(variable);
    } else {
      by_tree(variable);
    }
  }

 private:
  [[nodiscard]] std::string combined(const char* left, const char* right) const {
    return combine(file_, code_, operand_, {left}, {right});
  }

  // In `definition`, {0} is the function's name, {1} its type, and {2} and {3} the further texts.
  [[nodiscard]] std::string define(const char* scope, std::string_view definition, std::string_view first,
                                   std::string_view second = "") const {
    const std::string name = format("{}_{}_{}", scope, name_of(code_), c_type(operand_));
    return file_.helper(name, format(definition, name, c_type(operand_), first, second));
  }

  // An array for each exchange saves a barrier after it.
  std::string local_array(int length) {
    std::string name = out_.names().fresh("exchange");
    out_.line("local {} {}[{}];", c_type(operand_), name, length);
    return name;
  }

  void by_shuffles(const std::string& variable) {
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
    out_.line("{0} = {1}({0}, {2});", variable, in_warp, std::min(variant_.team_size, warp_size));
    if (variant_.team_size <= warp_size) return;
    const std::string function = define("warps", R"(
// Combines the results of `warps` neighbouring warps.
static {1} {0}({1} value, local {1}* exchange, uint warps) {
  const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
  if (lane == 0) exchange[warp] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  return {2}(exchange[warp / warps * warps + lane % warps], warps);
})",
                                        in_warp);
    const std::string exchange = local_array(variant_.group_size / warp_size);
    out_.line("{0} = {1}({0}, {2}, {3});", variable, function, exchange, variant_.team_size / warp_size);
  }

  void by_sub_groups(const std::string& variable) {
    const bool is_intel = file_.target().sub_groups == sub_group_extension::intel;
    file_.enable(is_intel ? "cl_intel_subgroups" : "cl_khr_subgroups");
    if (!is_intel) file_.use_device_language();
    std::string partial =
        code_ == op::maximum ? "sub_group_reduce_max(value)" : "sub_group_reduce_min(value)";
    if (code_ == op::sum && is_float(operand_)) {
      partial = "sub_group_reduce_add(value)";
    } else if (code_ == op::sum) {
      partial = format("sub_group_reduce_add(({})value)", operand_ == type::i64 ? "ulong" : "uint");
    } else if (is_float(operand_)) {
      partial = format("sub_group_any(isnan(value)) ? NAN : {}", partial);
    }
    const std::string function = define("group", R"(
static {1} {0}({1} value, local {1}* exchange) {
  value = {3};
  if (get_sub_group_local_id() == 0) exchange[get_sub_group_id()] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  value = exchange[0];
  for (uint other = 1; other < get_num_sub_groups(); ++other) value = {2};
  return value;
})",
                                        combined("value", "exchange[other]"), partial);
    const std::string exchange = local_array(variant_.group_size);
    out_.line("{0} = {1}({0}, {2});", variable, function, exchange);
  }

  void by_tree(const std::string& variable) {
    const std::string function = define("team", R"(
// A team's members are `spacing` work-items apart.
static {1} {0}({1} value, local {1}* exchange, int member, int team_size, int spacing) {
  const int item = get_local_id(0);
  exchange[item] = value;
  for (int distance = team_size / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member < distance) exchange[item] = {2};
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return exchange[item - member * spacing];
})",
                                        combined("exchange[item]", "exchange[item + distance * spacing]"));
    const std::string exchange = local_array(variant_.group_size);
    out_.line("{0} = {1}({0}, {2}, member, {3}, {4});", variable, function, exchange, variant_.team_size,
              variant_.across ? variant_.teams_per_group() : 1);
  }

  // `variable` is an array, with a value for each of the team's rows.
  void by_tree_of_lanes(const std::string& variable) {
    const std::string function =
        define("lanes", R"(
// Each lane is a row of its own, and a team's members are `spacing` work-items apart.
static void {0}({1}* values, int lanes, local {1}* exchange, int member, int team_size, int spacing) {
  const int size = team_size * spacing;
  local {1}* own = exchange + get_local_id(0);
  for (int lane = 0; lane < lanes; ++lane) own[lane * size] = values[lane];
  for (int distance = team_size / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int lane = 0; lane < lanes; ++lane) {
      if (member < distance) own[lane * size] = {2};
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  for (int lane = 0; lane < lanes; ++lane) values[lane] = own[lane * size - member * spacing];
})",
               combined("own[lane * size]", "own[lane * size + distance * spacing]"));
    const std::string exchange = local_array(variant_.group_size * variant_.rows_per_team());
    out_.line("{}({}, {}, {}, member, {}, {});", function, variable, variant_.rows_per_team(), exchange,
              variant_.team_size, variant_.teams_per_group());
  }

  kernel_printer& out_;
  program_printer& file_;
  const row_variant& variant_;
  op code_;
  type operand_;
};

LAMINA_COLD inline void reduce_over_team(kernel_printer& out, const row_variant& variant,
                                         const accumulator& gathered) {
  if (variant.team_size == 1) return;
  if (gathered.code != op::argmax) {
    team_reducer(out, variant, gathered.code, gathered.operand).reduce(gathered.variable);
    return;
  }
  // The least position among the members that hold the greatest value, or a NaN.
  const std::string own = out.names().fresh("own_best");
  out.line("const {} {} = {};", c_type(gathered.operand), own, gathered.total);
  team_reducer(out, variant, op::maximum, gathered.operand).reduce(gathered.total);
  out.line("if ({0} < {1} || ({1} != {1} && {0} == {0})) {2} = INT_MAX;", own, gathered.total,
           gathered.position);
  team_reducer(out, variant, op::minimum, type::i32).reduce(gathered.position);
}

}  // namespace lamina::opencl::detail

// The stages of the values that a gradient keeps.
#pragma once

#include <utility>

#include <lamina/plan/outputs.hpp>
#include <lamina/support/integers.hpp>

namespace lamina::detail {

struct kept_group {
  match found;
  store_list stores;
};

using kept_groups = fixed_vector<kept_group, max_stores>;

// Values that need only the inputs and earlier rounds are grouped as the outputs of one layer would be.
constexpr kept_groups group_kept_values(const program& code, pattern_matcher& matcher) {
  int round_of[max_tensors] = {};
  fixed_vector<store_list, max_stores> rounds{};
  for (const store& each : code.stores) {
    if (!is_kept(code, each.target)) continue;
    int round = 0;
    for (const int read : footprint_of(code, just(each.value), [](int) { return false; }).accesses) {
      if (is_kept(code, read))
        round = static_cast<int>(greatest(round, round_of[code.accesses[read].tensor] + 1));
    }
    while (rounds[round].size() == max_outputs) ++round;
    round_of[code.accesses[each.target].tensor] = round;
    rounds[round].push_back(each);
  }
  kept_groups groups{};
  for (int round = 0; round < max_stores && !rounds[round].empty(); ++round) {
    for (const output_group& group : output_grouper(code, matcher, rounds[round]).group())
      groups.push_back({group.found, group.stores});
  }
  return groups;
}

// A staged reduction may read a kept value. Stages that do not need each other stay in their order.
constexpr void put_writers_before_readers(plan& whole) {
  using tensor_set = bit_set<max_tensors>;
  const program& code = whole.code;
  tensor_set reads[max_stages] = {}, writes[max_stages] = {};
  for (int number = 0; number < whole.stages.size(); ++number) {
    for (const store& each : whole.stages[number].stores)
      writes[number].insert(code.accesses[each.target].tensor);
    for (const int each : whole.stages[number].accesses) {
      const int tensor = code.accesses[each].tensor;
      if (!code.tensors[tensor].is_argument() && !writes[number].contains(tensor))
        reads[number].insert(tensor);
    }
  }
  const auto waits = [&](int number, int first) {
    for (const int tensor : reads[number]) {
      for (int other = first; other < whole.stages.size(); ++other) {
        if (writes[other].contains(tensor)) return true;
      }
    }
    return false;
  };
  for (int place = 0; place < whole.stages.size(); ++place) {
    int next = place;
    while (waits(next, place)) ++next;
    for (; next > place; --next) {
      std::swap(whole.stages[next], whole.stages[next - 1]);
      std::swap(reads[next], reads[next - 1]);
      std::swap(writes[next], writes[next - 1]);
    }
  }
}

}  // namespace lamina::detail

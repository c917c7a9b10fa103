#pragma once

#include <cstdint>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

inline constexpr int max_written_operands = max_indices + 1;

// An operation as the user wrote it, before it has a type.
//   constant     element is its type, with f64 for any float literal
//   scalar       name, element (type::none if it is weak), and rank = 1 if `constant` is its default
//   index        name, and its extent as an operand if that is given
//   extent       the index as its operand
//   axis_extent  name, element and rank of the tensor; `constant` is the axis
//   load         name, element and rank of the tensor; the subscripts, and then the fill if it is padded
//   convert      cast to `element`; to whichever float the context has if that is type::none
//   saturate     to `element`
//   bit_cast     likewise
//   reductions   the body, and then the indices
struct written_node {
  op code;
  type element;
  int rank;
  const char* name;
  number constant;
  int operand_count;
  std::int16_t operands[max_written_operands];
  std::int16_t next_in_bucket;  // its position + 1, or 0
  std::uint64_t hash;           // of the whole subtree: this is the node's identity

  // Under UBSan, g++ cannot compare an address with null at compile time.
  constexpr bool is_named() const {
    return code == op::scalar || code == op::index || code == op::axis_extent || code == op::load;
  }
};

// Distinct nodes, each after its operands.
struct written_table {
  static constexpr int bucket_count = 64;

  fixed_vector<written_node, max_written_nodes> nodes;
  std::int16_t buckets[bucket_count];
  bool overflowed;  // if so, positions are valid but the contents are not

  constexpr int find(std::uint64_t hash) const {
    int link = buckets[hash % bucket_count];
    while (link != 0 && nodes.items[link - 1].hash != hash) link = nodes.items[link - 1].next_in_bucket;
    return link - 1;
  }

  // Precondition: the operands are positions in this table, and the node itself is not in it.
  constexpr int add(written_node fresh) {
    std::uint64_t hash = hash_mix(hash_mix(0, static_cast<int>(fresh.code)), static_cast<int>(fresh.element));
    hash = hash_mix(hash_mix(hash, fresh.rank), fresh.constant.integer);
    hash = hash_mix(hash, __builtin_bit_cast(std::uint64_t, fresh.constant.real));
    for (const char* letter = fresh.is_named() ? fresh.name : ""; *letter != 0; ++letter)
      hash = hash_mix(hash, *letter);
    for (int k = 0; k < fresh.operand_count; ++k) hash = hash_mix(hash, nodes.items[fresh.operands[k]].hash);
    fresh.hash = hash;
    return link(fresh);
  }

  // Copies in the last node of `other` with all that it lacks of its subtree, and returns its position.
  // Costs one step for each new node, so sharing never blows up.
  constexpr int merge(const written_table& other) {
    overflowed = overflowed || other.overflowed;
    if (overflowed) return 0;
    int position = find(other.nodes.items[other.nodes.count - 1].hash);
    if (position != none) return position;
    fixed_vector<int, max_written_nodes> path{};
    path.push_back(other.nodes.count - 1);
    while (!path.empty() && !overflowed) {
      written_node copy = other.nodes.items[path.items[path.count - 1]];
      int known = 0;
      for (; known < copy.operand_count; ++known) {
        const int here = find(other.nodes.items[copy.operands[known]].hash);
        if (here == none) break;
        copy.operands[known] = static_cast<std::int16_t>(here);
      }
      if (known < copy.operand_count) {
        path.push_back(copy.operands[known]);
      } else {
        position = link(copy);
        path.pop_back();
      }
    }
    return position;
  }

 private:
  constexpr int link(written_node& fresh) {
    overflowed = overflowed || nodes.full();
    if (overflowed) return 0;
    std::int16_t& bucket = buckets[fresh.hash % bucket_count];
    fresh.next_in_bucket = bucket;
    bucket = static_cast<std::int16_t>(nodes.count + 1);
    return nodes.push_back(fresh);
  }
};

struct written_assignment {
  int target;
  int value;
  store_mode mode;
};

struct written_layer {
  const char* name;
  written_table table;
  fixed_vector<written_assignment, max_outputs> assignments;
  fixed_vector<requirement, max_requirements> requirements;
};

}  // namespace lamina::detail

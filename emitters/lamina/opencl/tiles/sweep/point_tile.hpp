#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/tiles/sweep/byte_table.hpp>
#include <lamina/opencl/tiles/sweep/lane_array.hpp>
#include <lamina/opencl/tiles/sweep/nest.hpp>

namespace lamina::opencl::detail {

// A work-item's chunks are `first`, `first + spacing` and so on, as far as they are below `end`.
struct chunk_span {
  std::string first;
  int spacing;
  variable end;
  // Whether the last chunk of the innermost loop may have fewer lanes than the others.
  bool ragged = false;
};

// The points of a sweep that one work-item takes at once, and the values that it holds for them in registers.
// Loading every chunk before using any is what keeps enough reads in flight to fill the memory bus.
class point_tile {
 public:
  // The nest runs over `indices`, which are the stage's outer ones or those of its row.
  LAMINA_COLD point_tile(kernel_printer& out, const stage& step, index_set indices, const nest_shape& nest,
                         const item_share& share, chunk_span chunks)
      : out_(out),
        nest_(nest),
        indices_(indices),
        all_indices_(step.outer | indices),
        share_(share),
        span_(std::move(chunks)) {
    for (const int each : share_.vector_accesses) out_.assume_stride(each, share_.lane_index, 1);
  }

  // From here on, it covers the chunks from `first`, and holds no value for them.
  void move_to(const piece& first) {
    span_.first = first.str();
    held_.clear();
  }

  // From here on, the access's element for chunk number c is `copy[start + c]`. Chunks must have one lane.
  LAMINA_COLD void redirect(int access_id, const array_variable& copy, const variable& start) {
    copies_.push_back({access_id, {copy.at(format("{} + {}", start, position_map::argument))}});
  }

  // From here on, the node is `values[l]` in lane l of every chunk.
  LAMINA_COLD void give_lanes(int id, const array_variable& values) {
    lane_values_.push_back({id, {values.at(position_map::argument)}});
  }

  // Starts reading the loads that `roots` need and that are not held yet.
  LAMINA_COLD void load(const node_set& roots) {
    const std::size_t first_new = held_.size();
    make_room_for_loads(roots);
    if (held_.size() == first_new) return;
    const counter chunk = each_chunk();
    const scope whole = if_whole();
    bool any_scalar = false;
    for (std::size_t place = first_new; place < held_.size(); ++place) {
      held_value& each = held_[place];
      each.filled = is_vector_load(each.id);
      if (each.filled) each.array.load(chunk, out_.code().nodes[each.id].symbol);
      any_scalar = any_scalar || !each.filled;
    }
    if (!any_scalar) return;
    const counter lane = each_lane(chunk);
    fill(chunk, lane);
  }

  // Holds the node's value at each point. It is computed along with the next reduction, and then reused.
  LAMINA_COLD void map(int id) {
    if (!is_held(id)) make_room(id, "kept");
  }

  // Holds a load from one row to the next, starting as the constant `first`. Until `release`, a store to its
  // access changes only that.
  LAMINA_COLD void carry(int load_id, int first) {
    make_room(load_id, "column");
    held_value& carried = held_.back();
    const counter chunk = out_.repeat_if_several("chunk", share_.chunks);
    const counter lane = out_.repeat_if_several("lane", share_.lanes);
    carried.array.set(chunk, lane, out_.value(first));
    carried.filled = true;
    ++carried_;
  }

  // Forgets all values but those carried, which stores now write to memory.
  LAMINA_COLD void release() {
    while (held_.size() > carried_) held_.pop_back();
    carried_ = 0;
  }

  // Has `write()` write the statements for one point.
  template <class Write>
  LAMINA_COLD void at_each_point(const Write& write) {
    const counter chunk = each_chunk();
    const counter lane = each_lane(chunk);
    write();
  }

  // Takes the terms at all points into the accumulators. It leaves merging with other work-items to the
  // caller.
  LAMINA_COLD void reduce_rows(const std::vector<accumulator>& gathered) {
    const accumulator& last = gathered.back();
    const variable old_peak =
        last.takes_terms_twice() ? out_.constant(last.type_of(0), "old_peak", last[0]) : variable{};
    {
      const counter chunk = each_chunk();
      const counter lane = each_lane(chunk);
      fill(chunk, lane);
      for (const accumulator& each : gathered) out_.accumulate(each, 0, lane);
    }
    if (!last.takes_terms_twice()) return;
    out_.set_value(last.reduction(0), last.rescale(old_peak));
    const counter chunk = each_chunk();
    const counter lane = each_lane(chunk);
    out_.accumulate(last, 1, lane);
  }

  // Computes and writes the stores at all points. A `table` has the results of the only one.
  LAMINA_COLD void store(const store_list& stores, const byte_table* table = nullptr) {
    const counter chunk = each_chunk();
    const scope whole = if_whole();
    store_chunk(chunk, stores, table);
    if (!span_.ragged) return;
    whole.otherwise();
    const int inner = nest_.innermost();
    const counter last = out_.loop_over("last", "{1} {0} = {2}; {0} < {3}; ++{0}",
                                        c_type(out_.position_type()), out_.position(inner), inner_extent());
    out_.set_index(inner, last);
    out_.store_all(stores);
  }

 private:
  struct held_value {
    int id;
    lane_array array;
    bool filled;
  };

  // Where a node or an access is, by chunk or by lane.
  struct placed {
    int id;
    position_map where;
  };

  // Sets the indices to the first lane of each chunk that exists.
  LAMINA_COLD counter each_chunk() {
    counter chunk = out_.repeat_if_several("chunk", share_.chunks);
    std::string place = span_.first;
    if (share_.chunks > 1) {
      const std::string distance = format(span_.spacing > 1 ? "{} * {}" : "{}", chunk, span_.spacing);
      place = out_.define("place", place == "0" ? distance : format("{} + {}", place, distance)).text;
    }
    if (share_.certain_chunks < share_.chunks) {
      const int certain = share_.certain_chunks;
      chunk.nest(
          out_.when(certain > 0 ? "{2} < {3} || {0} < {1}" : "{0} < {1}", place, span_.end, chunk, certain));
    } else if (share_.chunks == 1) {
      chunk.nest(out_.block());
    }
    locate(out_, nest_, indices_, place, has(indices_, share_.lane_index) ? share_.lanes : 1);
    for (const placed& each : copies_) out_.redirect(each.id, each.where(place));
    return chunk;
  }

  // Only chunks that have all their lanes may use held values.
  LAMINA_COLD scope if_whole() {
    if (!span_.ragged) return {};
    return out_.when("{} + {} <= {}", out_.position(nest_.innermost()), share_.lanes, inner_extent());
  }

  LAMINA_COLD counter each_lane(const counter& chunk) {
    counter lane = out_.repeat_if_several("lane", share_.lanes);
    if (share_.lanes > 1)
      out_.set_index(share_.lane_index, format("{} + {}", out_.position(share_.lane_index), lane));
    for (const placed& each : lane_values_) out_.set_value(each.id, each.where(lane));
    for (const held_value& each : held_) {
      if (each.filled) out_.set_value(each.id, each.array.get(chunk, lane));
    }
    return lane;
  }

  std::string inner_extent() { return loop_extent(out_, nest_, nest_.count - 1); }

  [[nodiscard]] bool is_held(int id) const {
    return std::ranges::any_of(held_, [&](const held_value& each) { return each.id == id; });
  }

  [[nodiscard]] const lane_array* carrier_of(int access_id) const {
    for (std::size_t place = 0; place < carried_; ++place) {
      if (out_.code().nodes[held_[place].id].symbol == access_id) return &held_[place].array;
    }
    return nullptr;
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

  LAMINA_COLD void make_room_for_loads(const node_set& roots) {
    if (share_.lanes * share_.chunks == 1) return;
    const program& code = out_.code();
    const index_set varying = share_.lanes > 1 ? only(share_.lane_index) : indices_;
    const auto is_known = [&](int id) { return is_held(id) || is_reduction(code.nodes[id].code); };
    for (const int id : reachable(code, roots, is_known)) {
      const node& step = code.nodes[id];
      if (step.code != op::load || is_held(id) || (step.indices & varying) == 0) continue;
      // What many points share is in the cache, and would only take up registers.
      const bool streams = includes(step.indices, all_indices_) && !needs_reduction(id);
      if (streams || is_vector_load(id)) make_room(id, out_.access_name(step.symbol));
    }
  }

  LAMINA_COLD void make_room(int id, std::string_view stem) {
    const node& step = out_.code().nodes[id];
    const type element = is_vector_load(id) ? element_of(out_.code(), step.symbol) : step.result;
    held_.push_back({id, {out_, stem, element, is_vector_load(id), share_.chunks, share_.lanes}, false});
    held_.back().array.declare();
  }

  // Computes the nodes that have room and no value yet.
  LAMINA_COLD void fill(const counter& chunk, const counter& lane) {
    for (held_value& each : held_) {
      if (each.filled) continue;
      each.array.set(chunk, lane, out_.expression(each.id));
      out_.set_value(each.id, each.array.get(chunk, lane));
      each.filled = true;
    }
  }

  LAMINA_COLD void store_chunk(const counter& chunk, const store_list& stores, const byte_table* table) {
    // For each store that is written as a vector, with its target as the `id`.
    std::vector<held_value> vectors;
    for (const auto& each : stores) {
      if (!share_.vector_accesses.contains(each.target) || carrier_of(each.target) != nullptr) continue;
      const type element = element_of(out_.code(), each.target);
      vectors.push_back(
          {each.target, {out_, out_.access_name(each.target), element, true, 1, share_.lanes}, false});
      vectors.back().array.declare_for_setting();
    }
    {
      const counter lane = each_lane(chunk);
      out_.compute_before_storing(stores);
      const held_value* vector = vectors.data();
      for (const auto& each : stores) {
        const std::string result = table != nullptr ? table->look_up() : out_.stored_value(each);
        if (const lane_array* carrier = carrier_of(each.target)) {
          carrier->set(chunk, lane, result);
        } else if (share_.vector_accesses.contains(each.target)) {
          (vector++)->array.set(0, lane, result);
        } else {
          out_.assign(out_.element(each.target), result);
        }
      }
    }
    for (const held_value& each : vectors) each.array.store(each.id);
  }

  kernel_printer& out_;
  nest_shape nest_;
  index_set indices_;
  index_set all_indices_;
  item_share share_;
  chunk_span span_;
  std::vector<held_value> held_;
  std::size_t carried_ = 0;  // so many of the first
  std::vector<placed> copies_;
  std::vector<placed> lane_values_;
};

}  // namespace lamina::opencl::detail

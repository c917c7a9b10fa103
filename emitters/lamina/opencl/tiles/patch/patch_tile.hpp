#pragma once

#include <string>
#include <vector>

#include <lamina/opencl/tiles/patch/box_tile.hpp>
#include <lamina/opencl/tiles/patch/place.hpp>

namespace lamina::opencl::detail {

// The outputs that one work-item computes, and the values of the reductions at each of them.
class patch_tile {
 public:
  // Sets the indices to the patch's first point. Work-items that have no patch return.
  LAMINA_COLD patch_tile(kernel_printer& out, const stage& step, const patch_variant& variant)
      : out_(out), code_(out.code()), step_(step), variant_(variant) {
    const std::string outside = locate_patch(out, step, variant, dialect::item_in_grid);
    out.line("if ({}) return;", outside);
  }

  // Computes a reduction at every point. It may use those before it.
  LAMINA_COLD void reduce(int id) {
    const index_set bound = code_.nodes[id].bound;
    const int points = variant_.points(step_.outer);
    out_.blank();
    const accumulator gathered(out_, reducer::of(code_, id), false, points);
    {
      scope loops = (bound & ~variant_.whole) == 0 ? out_.block() : scope();
      for (const int index : members{bound & ~variant_.whole}) {
        if ((bound & ~variant_.whole) >> index == 1) out_.unroll_on_gpu(variant_.turns_in_flight);
        loops.nest(out_.each_position(index));
      }
      for (const int index : members{bound & variant_.whole}) out_.set_index(index, 0);
      patch_motions motions(out_, variant_, variant_.moving(step_.outer | bound));
      const node_set needed = scope_of(code_, body_of(code_, id));
      const std::vector<box_tile> inputs = load(motions, needed);
      for (const int index : members{variant_.moving(bound)}) loops.nest(each_step(index));
      loops.nest(each_point(inputs, needed));
      out_.accumulate(gathered, 0, point_number());
    }
    results_.push_back({id, points > 1 ? gathered[0].at(point_number()) : gathered[0].text});
  }

  // Computes and writes the stores at every point.
  LAMINA_COLD void store() {
    patch_motions motions(out_, variant_, variant_.moving(step_.outer));
    const node_set needed = scope_of(code_, values_of(step_.stores));
    out_.blank();
    const std::vector<box_tile> inputs = load(motions, needed);
    std::vector<box_tile> outputs;
    for (const detail::store& each : step_.stores) {
      box_tile& box = outputs.emplace_back(out_, variant_, motions, each.target);
      if (box.exists()) box.declare();
    }
    {
      const std::string exists = point_exists();
      const scope loops = each_point(inputs, needed);
      out_.compute_before_storing(step_.stores);
      const box_tile* box = outputs.data();
      for (const detail::store& each : step_.stores) {
        if (box->exists()) {
          const term result = out_.expression(each.value);
          out_.assign(box->at(each.target), result);
        } else {
          const scope inside = out_.when(exists);
          out_.store(each);
        }
        ++box;
      }
    }
    for (box_tile& box : outputs) {
      if (box.exists()) box.store();
    }
  }

 private:
  struct reduced {
    int id;
    // At the point that the counters name.
    std::string text;
  };

  // Reads a box for each of the loads that allows one. The others are left to the points.
  LAMINA_COLD std::vector<box_tile> load(patch_motions& motions, const node_set& needed) {
    std::vector<box_tile> boxes;
    node_set from_reductions{};
    for (const int id : needed) {
      bool waits = is_reduction(code_.nodes[id].code);
      for_each_input(code_, id, [&](int input) { waits = waits || from_reductions.contains(input); });
      if (waits) from_reductions.insert(id);
      if (waits || code_.nodes[id].code != op::load || (code_.nodes[id].indices & motions.moving()) == 0)
        continue;
      bool placed = false;
      for (box_tile& box : boxes) placed = placed || box.admit(motions, code_.nodes[id].symbol);
      if (placed) continue;
      if (!boxes.emplace_back(out_, variant_, motions, code_.nodes[id].symbol).exists()) boxes.pop_back();
    }
    for (box_tile& box : boxes) box.load();
    // What all points share is read before their loops.
    for (const int id : needed) {
      const node& each = code_.nodes[id];
      if (each.code == op::load && (each.indices & motions.moving()) == 0 && !from_reductions.contains(id))
        out_.value(id);
    }
    return boxes;
  }

  // Points past the end of an index stand on its last position, so that what they read on their own exists.
  LAMINA_COLD counter each_step(int index) {
    const std::string origin = out_.position(index);
    counter step = out_.repeat(step_name(out_, variant_, index), variant_.sizes[index]);
    std::string position = has(variant_.whole, index) ? step.text : format("{} + {}", origin, step);
    if (has(variant_.ragged, index)) position = within_loop(out_, variant_, index, position);
    out_.set_index(index, position);
    return step;
  }

  LAMINA_COLD scope each_point(const std::vector<box_tile>& inputs, const node_set& needed) {
    scope loops = variant_.moving(step_.outer) == 0 ? out_.block() : scope();
    for (int level = 0; level < variant_.nest.count; ++level) {
      if (variant_.sizes[variant_.nest.index(level)] > 1) loops.nest(each_step(variant_.nest.index(level)));
    }
    for (const reduced& each : results_) out_.set_value(each.id, each.text);
    for (const int id : needed) {
      for (const box_tile& box : inputs) {
        const node& each = code_.nodes[id];
        if (each.code == op::load && box.holds(each.symbol)) out_.set_value(id, box.at(each.symbol));
      }
    }
    return loops;
  }

  // The test of the point that the counters will name. The indices must be at the first point.
  LAMINA_COLD std::string point_exists() {
    std::string condition;
    for (const int index : members{variant_.ragged}) {
      const std::string step = step_name(out_, variant_, index);
      append_item(
          condition, " && ",
          format("{} + {} < {}", out_.position(index), step, patch_loop_extent(out_, variant_, index)));
    }
    return condition;
  }

  LAMINA_COLD std::string point_number() {
    std::string number;
    index_set inner = step_.outer;
    for (int level = 0; level < variant_.nest.count; ++level) {
      const int index = variant_.nest.index(level);
      inner &= ~only(index);
      if (variant_.sizes[index] == 1) continue;
      const int period = variant_.points(inner);
      append_item(number, " + ",
                  format(period > 1 ? "{} * {}" : "{}", step_name(out_, variant_, index), period));
    }
    return number;
  }

  kernel_printer& out_;
  const program& code_;
  const stage& step_;
  const patch_variant& variant_;
  std::vector<reduced> results_;
};

}  // namespace lamina::opencl::detail

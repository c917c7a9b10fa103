#pragma once

#include <string>
#include <vector>

#include <lamina/opencl/tiles/patch/place.hpp>

namespace lamina::opencl::detail {

// A group's patch of two indices in local memory. Neighbouring work-items fill it along the input and empty
// it along the output, so both sides coalesce whatever their alignment. The group must divide its points.
class turned_tile {
 public:
  LAMINA_COLD turned_tile(kernel_printer& out, const stage& step, const patch_variant& variant)
      : out_(out),
        step_(step),
        variant_(variant),
        inner_(variant.nest.innermost()),
        across_(variant.turned_index) {
    locate_patch(out, step, variant, dialect::group_across);
  }

  LAMINA_COLD void load() {
    const program& code = out_.code();
    for (const int id : reachable(code, values_of(step_.stores))) {
      const node& each = code.nodes[id];
      if (each.code != op::load || !variant_.turned.contains(each.symbol)) continue;
      // The odd length of a row keeps a column in different banks.
      const std::string name = out_.names().fresh(format("{}_tile", out_.access_name(each.symbol)));
      tiles_.push_back({id, out_.declare_local(
                                {each.result, name, {variant_.sizes[inner_], variant_.sizes[across_] + 1}})});
    }
    {
      const scope turns = each_turn(across_, inner_);
      for (const int index : {inner_, across_})
        out_.set_index(index, within_loop(out_, variant_, index, position(index)));
      for (const copy& each : tiles_) {
        const term value = out_.expression(each.id);
        out_.assign(each.array.at(step(inner_), step(across_)), value);
      }
    }
    out_.barrier();
    out_.blank();
  }

  LAMINA_COLD void store() {
    const scope turns = each_turn(inner_, across_);
    std::string exists;
    for (const int index : {inner_, across_}) {
      const std::string at = position(index);
      if (has(variant_.ragged, index))
        append_item(exists, " && ", format("{} < {}", at, patch_loop_extent(out_, variant_, index)));
      out_.set_index(index, at);
    }
    const scope inside = out_.when(exists);
    for (const copy& each : tiles_) out_.set_value(each.id, each.array.at(step(inner_), step(across_)));
    out_.store_all(step_.stores);
  }

 private:
  struct copy {
    int id;
    array_variable array;
  };

  [[nodiscard]] const char* step(int index) const { return index == inner_ ? "column" : "row"; }

  // The indices must be at the patch's first point.
  LAMINA_COLD std::string position(int index) {
    return has(variant_.whole, index) ? step(index) : format("{} + {}", out_.position(index), step(index));
  }

  // Deals the points to the work-items, with neighbours along `near`.
  LAMINA_COLD scope each_turn(int near, int far) {
    counter turn = out_.repeat("turn", variant_.points(step_.outer) / variant_.group_size);
    const variable point =
        out_.constant(type::u32, "point", "{} * {} + {}", turn, variant_.group_size, dialect::item_in_group);
    out_.coordinates(step(near), format("{} % {}", point, variant_.sizes[near]), step(far),
                     format("{} / {}", point, variant_.sizes[near]));
    return turn;
  }

  kernel_printer& out_;
  const stage& step_;
  const patch_variant& variant_;
  int inner_;
  int across_;
  std::vector<copy> tiles_;
};

}  // namespace lamina::opencl::detail

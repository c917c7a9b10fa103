#pragma once

#include <lamina/opencl/tiles/sweep/row_tile.hpp>

namespace lamina::opencl::detail {

// The partial results of a stage's columns, over the rows that one team takes. They stay in registers if the
// row does, and are otherwise updated in memory. Either way, each is one work-item's alone.
class column_tile {
 public:
  // Starts them empty.
  LAMINA_COLD column_tile(const row_pattern& pattern, row_tile& row) : pattern_(pattern), row_(row) {
    if (row.is_held()) {
      for (const column& each : pattern.columns) row.points().carry(each.so_far, each.empty);
    } else {
      row.store_in_any_row(stores_of(&column::empty));
    }
  }

  // Adds what takes in one row's terms to the stores along that row.
  [[nodiscard]] LAMINA_COLD store_list with_updates(store_list stores) const {
    for (const auto& each : stores_of(&column::updated)) stores.push_back(each);
    return stores;
  }

  // After the last row.
  LAMINA_COLD void store() {
    if (!row_.is_held()) return;
    row_.points().release();
    row_.store_in_any_row(stores_of(&column::so_far));
  }

 private:
  [[nodiscard]] store_list stores_of(int column::* value) const {
    store_list stores{};
    for (const column& each : pattern_.columns)
      stores.push_back({each.partial, each.*value, store_mode::write});
    return stores;
  }

  const row_pattern& pattern_;
  row_tile& row_;
};

}  // namespace lamina::opencl::detail

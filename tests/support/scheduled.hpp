// Schedules a layer for one work-item at run time, and follows the steps, so that random layers can try the
// scheduler without being compiled.
#pragma once

#include <lamina/ir/arguments.hpp>

namespace lamina::testing {

struct schedule_tally {
  int followed = 0;
  int with_tables = 0;
  int left_out = 0;  // too slow, too large, or in place of an input that they need
};

inline schedule_tally schedules;

// The extents of some axes are taken as fixed, by turns all, none and a random choice. The interpreter stands
// in for a call that is left out.
void follow_schedule(const detail::program& code, const detail::arguments& call);

// Whether a work-item without fixed extents can make the call, and quickly.
bool suits_a_work_item(const detail::program& code, const detail::arguments& call);

}  // namespace lamina::testing

// The patterns in which the order along a line matters: scan, top and scatter. Each reads only plain loads,
// which earlier stages have evaluated if need be, so no emitter compiles anything of the layer for them.
#pragma once

#include <lamina/ir/scatter.hpp>
#include <lamina/plan/outline.hpp>

namespace lamina::detail {

constexpr bool is_ordered(pattern kind) {
  return kind == pattern::scan || kind == pattern::top || kind == pattern::scatter;
}

// The stage has one store, whose value is a load. Its `outer` has every index of that store's target.
struct ordered_pattern {
  int index = none;  // along which a scan adds, or a top compares
  int rank = none;   // the index of a top's results
  scatter_shape places;
  // Accesses of temporaries with an int32 for each point along a scatter, in which an emitter may sort those.
  int sorted[2] = {none, none};
  bool adds_to_zeros = false;  // then a scatter need not read its output
};

}  // namespace lamina::detail

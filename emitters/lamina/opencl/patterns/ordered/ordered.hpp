#pragma once

// The two halves of scans, tops and scatters. A file compiles them only for a layer that has one.

#include <string>

#include <lamina/opencl/patterns/ordered/scan.hpp>
#include <lamina/opencl/patterns/ordered/scatter.hpp>
#include <lamina/opencl/patterns/ordered/top.hpp>

namespace lamina::opencl::detail {

struct ordered_halves {
  void (*choose)(const stage_call&, stage_launch&);
  void (*print)(program_printer&, const stage&, const variant_key&);
};

inline void choose_ordered(const stage_call& call, stage_launch& launch) {
  const pattern kind = call.step.kind;
  (kind == pattern::scan ? choose_scan : (kind == pattern::top ? choose_top : choose_scatter))(call, launch);
}

LAMINA_COLD inline void print_ordered(program_printer& file, const stage& step, const variant_key& key) {
  (step.kind == pattern::scan ? print_scan : (step.kind == pattern::top ? print_top : print_scatter))(
      file, step, key);
}

inline constexpr ordered_halves ordered_kernels{choose_ordered, print_ordered};

LAMINA_COLD inline std::string method_of_ordered(pattern kind, const stage_launch& launch) {
  if (kind == pattern::top) return "sorted runs, merged";
  if (kind == pattern::scatter)
    return launch.variant.load<scatter_variant>().merges == none ? "each point looks through the others"
                                                                 : "sorted by place";
  return format("teams of {}", launch.variant.load<scan_variant>().team_size);
}

}  // namespace lamina::opencl::detail

#pragma once

// Hopper's tensor copy engine finds a tensor through a *map* in global memory. Every group writes its own
// maps from the kernel's arguments when it starts, so none can outlive or miss a buffer.

#include <cstddef>
#include <string>
#include <vector>

#include <lamina/opencl/tiles/product/hopper.hpp>

namespace lamina::opencl::detail {

struct map_axis {
  std::string extent, stride;  // in elements
  int box = 1;                 // the elements that one copy spans, those that it skips included
  int step = 1;
};

LAMINA_COLD inline std::string map_function(program_printer& file, int rank, int element_bytes) {
  file.helper("SET_MAP", format(R"(
#define SET_MAP(field, width, operands, value) __asm__ volatile( \
    "{}tensormap.replace.tile." field ".shared::cta.b1024.b" #width " [%0], " operands ";" \
    :: "r"((uint)(size_t)draft), value : "memory"))",
                                hopper_only));
  std::string axes;
  for (int axis = 0; axis < rank; ++axis) {
    axes += format(R"(    SET_MAP("global_dim", 32, "{0}, %1", "r"(extents[{0}]));
    SET_MAP("box_dim", 32, "{0}, %1", "r"(box[{0}]));
    SET_MAP("element_stride", 32, "{0}, %1", "r"(skips[{0}]));
)",
                   axis);
    if (axis == 0) continue;
    axes += format(
        R"(    SET_MAP("global_stride", 64, "{1}, %1", "l"(extents[{0}] > 1 ? {2}L * strides[{0}] : 0L));
)",
        axis, axis - 1, element_bytes);
  }
  const std::string name = format("write_map_{}d_b{}", rank, 8 * element_bytes);
  return file.helper(name, format(R"(
// For a whole warp. Copies will be swizzled in lines of 128 bytes, and have zeros outside the tensor.
static __attribute__((always_inline)) void {0}(
    $global uchar* map, $local uchar* draft, $global const void* start,
    const int* extents, const int* strides, const int* box, const int* skips) {
  (($local uint*)draft)[$item % 32] = 0;
  __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
  if ($item % 32 == 0) {
    SET_MAP("global_address", 64, "%1", "l"(start));
    SET_MAP("rank", 32, "%1", "n"({1}));
    SET_MAP("elemtype", 32, "%1", "n"({2}));
    SET_MAP("swizzle_mode", 32, "%1", "n"(3));
{3}  }
  __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
  __asm__ volatile("{4}tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
                   ".sync.aligned [%0], [%1], 128;" :: "l"(map), "r"((uint)(size_t)draft) : "memory");
})",
                                  name, rank - 1, element_bytes - 1, axes, hopper_only));
}

// For a whole warp, by way of `draft` in local memory. The first axis is contiguous.
LAMINA_COLD inline void write_map(kernel_writer& out, const piece& map, const piece& draft,
                                  const piece& start, const std::vector<map_axis>& axes, int element_bytes) {
  const auto declare_list = [&](const char* name, auto field) {
    std::string entries;
    for (const map_axis& each : axes) append_item(entries, ", ", piece(each.*field).str());
    out.line("const int {}[] = {{}};", name, entries);
  };
  declare_list("extents", &map_axis::extent);
  declare_list("strides", &map_axis::stride);
  declare_list("box", &map_axis::box);
  declare_list("skips", &map_axis::step);
  out.line("{}({}, {}, {}, extents, strides, box, skips);",
           map_function(out.file(), static_cast<int>(axes.size()), element_bytes), map, draft, start);
}

// The work-item that starts the copies has to do this first.
LAMINA_COLD inline void acquire_map(kernel_writer& out, const piece& map) {
  const std::string function = out.file().helper("acquire_map", format(R"(
// The wait keeps NVIDIA's assembler from starting a copy before the fence is through.
static void acquire_map($global const uchar* map) {
  __asm__ volatile("{}fence.proxy.tensormap::generic.acquire.gpu [%0], 128; "
                   "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" :: "l"(map) : "memory");
})",
                                                                       hopper_only));
  out.line("{}({});", function, map);
}

// `at` is where the box starts along each axis.
LAMINA_COLD inline void start_box_copy(kernel_writer& out, const piece& target, const piece& map,
                                       const piece& signal, const std::vector<std::string>& at) {
  const auto rank = static_cast<int>(at.size());
  std::string coordinates;
  std::string parameters;
  std::string registers;
  std::string operands;
  for (int position = 0; position < rank; ++position) {
    append_item(coordinates, ", ", at[static_cast<std::size_t>(position)]);
    append_item(parameters, ", ", format("int at{}", position));
    append_item(registers, ", ", format("%{}", 3 + position));
    append_item(operands, ", ", format(R"("r"(at{}))", position));
  }
  const std::string name = format("start_copy_{}d", rank);
  out.file().helper(name, format(R"(
// Copies a box in the background, and reports its bytes to the signal.
static void {}($local uchar* target, $global const uchar* map, $local long* signal,
                          {}) {
  __asm__ volatile("{}cp.async.bulk.tensor.{}d.shared::cluster.global.mbarrier::complete_tx::bytes "
                   "[%0], [%1, {{}}], [%2];"
                   :: "r"((uint)(size_t)target), "l"(map), "r"((uint)(size_t)signal),
                      {} : "memory");
})",
                                 name, parameters, hopper_only, rank, registers, operands));
  out.line("{}({}, {}, {}, {});", name, target, map, signal, coordinates);
}

}  // namespace lamina::opencl::detail

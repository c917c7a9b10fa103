#pragma once

// How a stage is run, in two halves. Each pattern has a `choose_` function that fills a `stage_launch` on
// every call, without text or allocation, and a `print_` function that sees only the variant that was chosen.
// So source cannot depend on anything that is missing from the key under which its build is kept.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>
#include <vector>

namespace lamina::opencl::detail {

inline constexpr int max_stage_kernels = 12;
inline constexpr int max_stage_numbers = 64;
inline constexpr int max_workspaces = 10;

// The bytes of a pattern's own variant struct.
class variant_key {
 public:
  template <class Variant>
  void store(const Variant& variant) {
    static_assert(std::has_unique_object_representations_v<Variant>, "padding would spoil comparisons");
    static_assert(sizeof(Variant) <= capacity);
    std::memcpy(bytes_.data(), &variant, sizeof(Variant));
    size_ = sizeof(Variant);
  }

  template <class Variant>
  [[nodiscard]] Variant load() const {
    Variant variant;
    std::memcpy(static_cast<void*>(&variant), bytes_.data(), sizeof(Variant));
    return variant;
  }

  [[nodiscard]] bool empty() const { return size_ == 0; }
  // Among variants whose sizes differ.
  template <class Variant>
  [[nodiscard]] bool holds() const {
    return size_ == sizeof(Variant);
  }

  bool operator==(const variant_key& other) const {
    return size_ == other.size_ && std::memcmp(bytes_.data(), other.bytes_.data(), size_) == 0;
  }

 private:
  static constexpr std::size_t capacity = 512;
  std::array<unsigned char, capacity> bytes_{};
  std::size_t size_ = 0;
};

// What one call needs of one stage.
struct stage_launch {
  // Left empty when the stage has nothing to write.
  variant_key variant;
  // Work-groups along each dimension, for each kernel in the order printed. With none, it is skipped.
  std::array<std::array<std::int64_t, 3>, max_stage_kernels> groups{};
  // Values of the kernels' `number` parameters.
  std::array<std::int64_t, max_stage_numbers> numbers{};
  // Buffers that carry data between this stage's kernels. They start with arbitrary contents.
  std::array<std::int64_t, max_workspaces> workspace_bytes{};
  // If so, the call is refused, and the rest means nothing.
  bool exceeds_loop_limit = false;
};

// Where the value of a kernel's parameter comes from.
enum class parameter_kind : std::uint8_t {
  buffer,         // of tensor `id`
  workspace,      // `id` of the stage's workspaces
  scalar,         // `id` of the layer's scalars
  index_extent,   // of index `id`
  axis_extent,    // of tensor `id` along axis `part`
  axis_stride,    // of tensor `id` along axis `part`
  tensor_offset,  // of the element of argument `id` at subscripts 0
  access_offset,  // of access `id`
  access_stride,  // of access `id` along index `part`
  number,         // `id` of the stage's numbers
  size_table,     // scratch memory of `part` bytes, for the sizes that do not fit among the arguments
};

struct parameter {
  parameter_kind kind;
  int id;
  int part;
  // The size of the value that is passed; unused for buffers.
  int bytes;
  std::string type;
  std::string name;
};

struct kernel_signature {
  std::string name;
  int stage = 0;
  // Which entry of the stage's `groups` gives the grid.
  int position = 0;
  // Groups are one-dimensional, whatever the grid.
  int group_size = 1;
  std::vector<parameter> parameters;
  // Whether it is a single work-item that prepares for the kernel at `position`, and is skipped with that.
  bool prepares = false;
};

// The source of all stages for one choice of variants.
struct program_source {
  std::string text;
  std::string build_options;
  std::vector<kernel_signature> kernels;
  // If set, the PTX built from `text` is passed through this and loaded in its place. Should that fail, or
  // the result be empty, variants are chosen again with the device's `ptx_retargeting` off.
  std::string (*retarget_ptx)(const std::string& ptx) = nullptr;
};

}  // namespace lamina::opencl::detail

#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/print/operations.hpp>
#include <lamina/opencl/print/parameter_limit.hpp>
#include <lamina/opencl/print/program_printer.hpp>
#include <lamina/opencl/print/statement_writer.hpp>

namespace lamina::opencl::detail {

// The body of one kernel. Asking for a run-time value makes it a parameter, and gives its name.
class kernel_writer : public statement_writer {
 public:
  kernel_writer(program_printer& file, std::string_view suffix, int group_size, bool wide_addresses)
      : file_(file), wide_(wide_addresses) {
    signature_.name = file.kernel_name(suffix);
    signature_.group_size = group_size;
  }

  [[nodiscard]] program_printer& file() const { return file_; }
  [[nodiscard]] const program& code() const { return file_.code(); }
  name_table& names() { return names_; }

  // The type of positions, extents, offsets and strides.
  [[nodiscard]] type position_type() const { return wide_ ? type::i64 : type::i32; }
  [[nodiscard]] bool wide() const { return wide_; }

  // A constant of that type.
  template <class... Pieces>
  variable define(const piece& name, const piece& value, const Pieces&... pieces) {
    return constant(position_type(), name, value, pieces...);
  }

  // Hints for the loop that follows. A CPU gains nothing from them, and its compiler is slow.
  LAMINA_COLD void unroll_on_gpu(int turns) {
    if (!file_.target().is_cpu) line("{} {}", dialect::unroll, turns);
  }

  // For a long body, or one that is seldom run.
  LAMINA_COLD counter repeat_on_gpu(std::string_view name, int turns) {
    return file_.target().is_cpu ? count(type::i32, name, turns) : repeat(name, turns);
  }

  // Of floats, fused even in a file that forbids that for the layer's own expressions.
  LAMINA_COLD void add_product(const piece& sum, const piece& left, const piece& right) {
    if (file_.target().nvidia_architecture > 0) return line("{2} = fma({0}, {1}, {2});", left, right, sum);
    // Where there is no such instruction, fma is emulated, and mad may be less accurate.
    const scope fused = block();
    line(dialect::allow_fused_products);
    line("{2} += {0} * {1};", left, right, sum);
  }

  // A line of comment above the kernel.
  void describe(std::string_view sentence) { description_ += format("// {}\n", sentence); }

  // The user's own name for an index. Of the two halves of a split one, the block has a suffix.
  [[nodiscard]] std::string index_stem(int index) const {
    return format("{}{}", code().indices[index].name, code().indices[index].counts_blocks ? "_block" : "");
  }

  std::string index_name(int index) { return names_.get(format("index {}", index), index_stem(index)); }

  LAMINA_COLD std::string buffer(int tensor) {
    const tensor_symbol& symbol = code().tensors[tensor];
    const char* space = symbol.use == role::input ? dialect::global_input : dialect::global;
    const std::string pointer = may_be_shared(tensor) ? dialect::pointer(space, symbol.element)
                                                      : dialect::unaliased_pointer(space, symbol.element);
    return add({parameter_kind::buffer, tensor, 0, 0, pointer, tensor_name(tensor)});
  }

  LAMINA_COLD array_variable workspace(int slot, std::string_view name, data_type element) {
    const std::string pointer = dialect::unaliased_pointer(dialect::global, element);
    return {element, add({parameter_kind::workspace, slot, 0, 0, pointer, std::string(name)}), {}};
  }

  LAMINA_COLD std::string scalar(int symbol) {
    const type held = compute_type(code().scalars[symbol].declared);
    return add({parameter_kind::scalar, symbol, 0, size_of(held), c_type(held), code().scalars[symbol].name});
  }

  // A literal if the layer fixes it.
  LAMINA_COLD std::string extent(int index) {
    const int given = code().indices[index].extent;
    if (given != none && code().nodes[given].code == op::constant)
      return format("{}", code().nodes[given].constant.integer);
    return add_size(parameter_kind::index_extent, index, 0, format("{}_extent", index_stem(index)));
  }

  LAMINA_COLD std::string axis_extent(int tensor, int axis) {
    return add_size(parameter_kind::axis_extent, tensor, axis,
                    format("{}_extent{}", tensor_name(tensor), axis));
  }

  LAMINA_COLD std::string axis_stride(int tensor, int axis) {
    return add_size(parameter_kind::axis_stride, tensor, axis,
                    format("{}_stride{}", tensor_name(tensor), axis));
  }

  LAMINA_COLD std::string tensor_offset(int tensor) {
    return add_size(parameter_kind::tensor_offset, tensor, 0, format("{}_origin", tensor_name(tensor)));
  }

  LAMINA_COLD std::string offset(int access_id) {
    return add_size(parameter_kind::access_offset, access_id, 0, format("{}_offset", access_name(access_id)));
  }

  LAMINA_COLD std::string stride(int access_id, int index) {
    for (const known_stride& known : known_strides_) {
      if (known.access_id == access_id && known.index == index) return format("{}", known.stride);
    }
    if (file_.shares_strides()) access_id = first_moving_alike(code(), access_id);
    return add_size(parameter_kind::access_stride, access_id, index,
                    format("{}_stride_{}", access_name(access_id), index_stem(index)));
  }

  // The variant vouches for this stride, which is then written as a literal.
  void assume_stride(int access_id, int index, int stride) {
    known_strides_.push_back({access_id, index, stride});
  }

  // Entry `slot` of the launch's numbers.
  LAMINA_COLD std::string number(int slot, std::string_view name) {
    return add_size(parameter_kind::number, slot, 0, std::string(name));
  }

  [[nodiscard]] std::string tensor_name(int tensor) const {
    const tensor_symbol& symbol = code().tensors[tensor];
    return symbol.use == role::temporary ? "staged" : symbol.name;
  }
  [[nodiscard]] std::string access_name(int access_id) const {
    return tensor_name(code().accesses[access_id].tensor);
  }

  std::string from_storage(type element, std::string_view bits) {
    return detail::from_storage(file_, element, bits);
  }
  std::string to_storage(type element, std::string_view value) {
    return detail::to_storage(file_, element, value);
  }

  // Writes the signature, and hands the kernel to the file.
  LAMINA_COLD void finish() {
    const std::string preamble = fits_device(signature_.parameters, file_.target()) ? "" : read_size_table();
    define_kernel(signature_, description_, preamble + text());
  }

 private:
  struct known_stride {
    int access_id;
    int index;
    int stride;
  };

  LAMINA_COLD void define_kernel(kernel_signature kernel, std::string_view description,
                                 std::string_view body) {
    const std::string list = parameter_list(kernel.parameters);
    const std::string head =
        format(dialect::kernel_head, kernel.name, list.empty() ? "void" : list, kernel.group_size);
    const std::string definition = format("{}{} {\n{}}\n", description, head, body);
    const name_resolver resolver(definition);
    for (parameter& each : kernel.parameters) each.name = resolver.resolve(each.name);
    file_.add_kernel(std::move(kernel), resolver.resolve(definition));
  }

  // Defines the kernels that fill the table, and returns the lines that read it.
  LAMINA_COLD std::string read_size_table() {
    const std::string table = names_.fresh("sizes");
    const std::vector<parameter> sizes = move_sizes_to_table(file_, signature_, position_type(), table);
    source_writer reads;
    int entry = 0;
    for (const kernel_signature& filler : table_fillers(file_.target(), signature_, position_type(), sizes)) {
      source_writer writes;
      for (auto each = filler.parameters.begin() + 1; each != filler.parameters.end(); ++each, ++entry) {
        writes.line("{}[{}] = {};", table, entry, each->name);
        reads.line("const {} {} = {}[{}];", each->type, each->name, table, entry);
      }
      define_kernel(
          filler, format("// Passes on sizes that do not fit among the arguments of {}.\n", signature_.name),
          writes.text());
    }
    reads.blank();
    return reads.text();
  }

  [[nodiscard]] bool may_be_shared(int tensor) const {
    if (!code().tensors[tensor].is_argument()) return false;
    if (code().tensors[tensor].use == role::output) return code().tensors[tensor].may_reuse != 0;
    return std::ranges::any_of(code().tensors, [&](const tensor_symbol& other) {
      return other.use == role::output && has(other.may_reuse, tensor);
    });
  }

  LAMINA_COLD std::string add_size(parameter_kind kind, int id, int part, std::string name) {
    return add({kind, id, part, size_of(position_type()), c_type(position_type()), std::move(name)});
  }

  LAMINA_COLD std::string add(parameter wanted) {
    auto place = signature_.parameters.begin();
    for (; place != signature_.parameters.end() && sort_key(*place) <= sort_key(wanted); ++place) {
      if (place->kind == wanted.kind && place->id == wanted.id && place->part == wanted.part)
        return place->name;
    }
    wanted.name = names_.fresh(wanted.name);
    return signature_.parameters.insert(place, std::move(wanted))->name;
  }

  // A tensor's parameters share a line; workspaces, scalars and sizes follow.
  [[nodiscard]] int line_of(const parameter& each) const {
    switch (each.kind) {
      case parameter_kind::buffer:
      case parameter_kind::axis_extent:
      case parameter_kind::axis_stride:
      case parameter_kind::tensor_offset: return each.id;
      case parameter_kind::access_offset:
      case parameter_kind::access_stride: return code().accesses[each.id].tensor;
      default: return max_tensors + static_cast<int>(each.kind);
    }
  }

  [[nodiscard]] long sort_key(const parameter& each) const {
    return ((line_of(each) * 16L + static_cast<int>(each.kind)) * max_accesses + each.id) * max_indices +
           each.part;
  }

  [[nodiscard]] LAMINA_COLD std::string parameter_list(const std::vector<parameter>& parameters) const {
    constexpr std::size_t line_length = 104;
    std::string list;
    int line_number = none;
    for (const parameter& each : parameters) {
      const std::string declaration = format("{} {}", each.type, each.name);
      const bool fits =
          line_of(each) == line_number && list.size() - list.rfind('\n') + declaration.size() < line_length;
      list += format("{}{}{}", list.empty() ? "" : ",", fits ? " " : "\n    ", declaration);
      line_number = line_of(each);
    }
    return list;
  }

  program_printer& file_;
  bool wide_;
  kernel_signature signature_;
  name_table names_;
  std::vector<known_stride> known_strides_;
  std::string description_;
};

}  // namespace lamina::opencl::detail

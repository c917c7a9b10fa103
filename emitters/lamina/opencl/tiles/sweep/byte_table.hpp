#pragma once

#include <string>

#include <lamina/opencl/print/kernel_printer.hpp>

namespace lamina::opencl::detail {

// A tile in local memory with a map's result for each value of the one byte that it depends on.
class byte_table {
 public:
  // Every work-item of the group must get here.
  LAMINA_COLD byte_table(kernel_printer& out, const stage& step, int group_size)
      : out_(out), input_(step.map.table_input) {
    const program& code = out.code();
    out.line("// The result depends on one byte, so it is looked up.");
    results_ = out.declare_local({element_of(code, step.stores[0].target), "results", {entries}});
    {
      const counter byte = out.count(type::i32, "code", dialect::item_in_group, entries, group_size);
      const bool is_signed = element_of(code, code.nodes[input_].symbol) == type::i8;
      out.set_value(input_, format(is_signed ? "(int)(char){}" : "{}", byte));
      out.assign(results_.at(byte), out.stored_value(step.stores[0]));
    }
    out.barrier();
    out.blank();
  }

  // The result at the current point, as it is in memory.
  [[nodiscard]] LAMINA_COLD std::string look_up() const {
    return results_.at(format("{} & {}", out_.value(input_), entries - 1));
  }

 private:
  static constexpr int entries = 256;

  kernel_printer& out_;
  int input_;
  array_variable results_;
};

}  // namespace lamina::opencl::detail

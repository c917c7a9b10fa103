#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lamina/opencl/print/dialect.hpp>
#include <lamina/opencl/print/names.hpp>
#include <lamina/opencl/target/device.hpp>
#include <lamina/opencl/target/launch.hpp>
#include <lamina/opencl/target/stage_call.hpp>
#include <lamina/opencl/target/text.hpp>
#include <lamina/support/error.hpp>

namespace lamina::opencl::detail {

// One OpenCL C file: the helpers and extensions that its kernels ask for, and the kernels.
class program_printer {
 public:
  // With `shares_strides`, accesses that are known to move alike take their strides from the same parameters.
  program_printer(const plan& layer_plan, const device& target, bool shares_strides)
      : plan_(layer_plan), target_(target), shares_strides_(shares_strides) {}

  [[nodiscard]] const plan& layer_plan() const { return plan_; }
  [[nodiscard]] const program& code() const { return plan_.code; }
  [[nodiscard]] const device& target() const { return target_; }
  [[nodiscard]] bool shares_strides() const { return shares_strides_; }

  // Puts `definition` before the kernels, unless `name` is there already. Returns the name.
  // The definition may use the words of `dialect::expand`.
  LAMINA_COLD std::string helper(std::string_view name, std::string_view definition) {
    if (!contains(helper_names_, name)) {
      helper_names_.emplace_back(name);
      if (definition.starts_with('\n')) definition.remove_prefix(1);
      helpers_ += format("\n{}{}", dialect::expand(definition), definition.ends_with('\n') ? "" : "\n");
    }
    return std::string(name);
  }

  void enable(std::string_view extension) { directive(format(dialect::enable_extension, extension)); }

  LAMINA_COLD void directive(const std::string& line) {
    if (directives_.find(line) == std::string::npos) directives_ += line;
  }

  LAMINA_COLD void build_option(std::string_view option) {
    if (source_.build_options.find(option) == std::string::npos)
      append_item(source_.build_options, " ", option);
  }

  // For extensions whose functions OpenCL C 1.2 does not declare.
  void use_device_language() {
    if (target_.language_version >= 200)
      build_option(format("-cl-std=CL{}.0", target_.language_version / 100));
  }

  void retarget_ptx(std::string (*edit)(const std::string&)) { source_.retarget_ptx = edit; }

  // The kernels that follow belong to this stage.
  void begin_stage(int stage_position) {
    stage_ = stage_position;
    stage_kernels_ = 0;
  }

  // The prefix keeps a layer called `normalize` apart from the built-in.
  [[nodiscard]] LAMINA_COLD std::string kernel_name(std::string_view suffix) const {
    std::string name = format("lamina_{}", identifier_from(code().name));
    if (plan_.stages.size() > 1) name += format("_stage{}", stage_ + 1);
    if (!suffix.empty()) append_item(name, "_", suffix);
    return name;
  }

  LAMINA_COLD void add_kernel(kernel_signature signature, std::string_view definition) {
    signature.stage = stage_;
    signature.position = signature.prepares ? stage_kernels_ : stage_kernels_++;
    source_.kernels.push_back(std::move(signature));
    kernels_ += '\n';
    kernels_ += definition;
  }

  // Printing goes on, and `finish` gives the first such failure.
  LAMINA_COLD void refuse(const std::string& message) { keep_first_failure(outcome_, failure(message)); }

  // `heading` is comment lines.
  LAMINA_COLD status_or<program_source> finish(std::string_view heading) {
    LAMINA_TRY(outcome_);
    source_.text = heading;
    if (!source_.build_options.empty()) source_.text += format("// Build with {}\n", source_.build_options);
    source_.text += format("{}{}{}{}", directives_.empty() ? "" : "\n", directives_, helpers_, kernels_);
    return std::move(source_);
  }

 private:
  const plan& plan_;
  const device& target_;
  bool shares_strides_;
  status outcome_;
  program_source source_;
  std::vector<std::string> helper_names_;
  std::string directives_;
  std::string helpers_;
  std::string kernels_;
  int stage_ = 0;
  int stage_kernels_ = 0;
};

// Defines `stem_T`. In `definition`, {0} is that name, {1} is T and {2} is the unsigned form of T.
LAMINA_COLD inline std::string typed_helper(program_printer& file, std::string_view stem, type operand,
                                            std::string_view definition) {
  const std::string name = format("{}_{}", stem, c_type(operand));
  return file.helper(name, format(definition, name, c_type(operand), c_type(wrapping(operand))));
}

}  // namespace lamina::opencl::detail

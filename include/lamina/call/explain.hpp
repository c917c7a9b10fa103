#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include <lamina/expr/layer.hpp>
#include <lamina/ir/formula.hpp>

namespace lamina {

using pattern = detail::pattern;

// How a layer will run. It streams and converts as its `text`.
struct explanation {
  lamina::pattern pattern;
  int kernels;      // an emitter may still split a very long row or sum into two
  int passes;       // over the data, in all kernels
  int temporaries;  // tensors in scratch memory
  std::string formula;
  std::string reason;  // why the pattern is the general one; otherwise empty
  std::string text;    // all of the above, for reading

  operator std::string() const { return text; }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream,
                                                      const explanation& self) {
    return stream << self.text;
  }
};

namespace detail {

constexpr const char* name_of(pattern kind) {
  constexpr const char* names[] = {"map", "row", "contraction", "general"};
  return names[static_cast<int>(kind)];
}

constexpr const char* in_words(staging_cause cause) {
  switch (cause) {
    case staging_cause::feeds_contraction: return "it feeds a contraction of another shape";
    case staging_cause::nested_contraction: return "it is a contraction inside another pattern";
    case staging_cause::other_indices: return "its indices are not those of the loops around it";
    default: return "the outputs have different indices";
  }
}

constexpr int passes_of(const program& code, const stage& step) {
  bool stores_along_row = false;
  for (const store& each : step.stores)
    stores_along_row = stores_along_row || code.accesses[each.target].indices != step.outer;
  return step.kind == pattern::row ? step.passes + (stores_along_row ? 1 : 0) : 1;
}

[[gnu::cold]] inline std::string why_general(const plan& whole) {
  std::string reason;
  for (const staged_reduction& each : whole.staged) {
    reason.append("the ").append(name_of(each.code)).append(" over ");
    append_indices(reason, whole.code, each.bound);
    reason.append(" goes through scratch memory, as ").append(in_words(each.cause)).append("\n");
  }
  if (whole.stages.size() > whole.staged.size() + 1)
    reason += "the outputs have different indices, so each shape has a kernel\n";
  for (const stage& step : whole.stages) {
    if (step.nested) reason += "a reduction inside a row runs as a serial loop at each point\n";
  }
  return reason;
}

// The reduction whose indices, as the user wrote them, name a stage's loops; or none for a map.
constexpr int naming_reduction(const stage& step) {
  if (step.kind == pattern::contraction) return step.products[0].sum;
  return step.kind == pattern::row ? step.reductions[step.reductions.size() - 1].id : none;
}

[[gnu::cold]] inline void append_stage(std::string& text, const program& code, const stage& step) {
  const int reduction = naming_reduction(step);
  const index_aliases names = reduction == none ? index_aliases{} : code.nodes[reduction].written_as;
  const auto part = [&](const char* label, index_set indices) {
    if (indices == 0) return;
    text.append("; ").append(label).append(" ");
    append_indices(text, code, names.of(indices));
  };
  text.append("  ").append(name_of(step.kind));
  part("parallel over", step.kind == pattern::contraction ? 0 : step.outer);
  part("along", step.row);
  part("batch", step.batch);
  part("rows", step.rows);
  part("columns", step.columns);
  part("depth", step.depth);
  part("folded over", step.fold == none ? 0 : code.nodes[step.fold].bound);
  text += step.table_input == none ? "\n" : "; may use a table of 256 entries\n";
}

[[gnu::cold]] inline explanation explain(const program& written, const plan& whole) {
  explanation result{whole.kind,       whole.stages.size(), 0, whole.staged.size(),
                     formula(written), why_general(whole),  {}};
  for (const stage& step : whole.stages) result.passes += passes_of(whole.code, step);
  std::string& text = result.text;
  const auto count = [&](const char* label, int value) {
    text.append(label).append(number_text({value, 0}, type::i32));
  };
  text.append("layer ").append(written.name).append("\n").append(result.formula);
  text.append("pattern: ").append(name_of(whole.kind));
  count(", kernels: ", result.kernels);
  count(", passes: ", result.passes);
  count(", temporaries: ", result.temporaries);
  text += '\n';
  for (const stage& step : whole.stages) append_stage(text, whole.code, step);
  text += result.reason;
  return result;
}

}  // namespace detail

template <const auto& Layer>
explanation explain() {
  return detail::explain(Layer.code, detail::plan_of<Layer>);
}

}  // namespace lamina

#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>

#include <lamina/analysis/binding.hpp>
#include <lamina/call/plan_of.hpp>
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
  switch (kind) {
    case pattern::map: return "map";
    case pattern::row: return "row";
    case pattern::contraction: return "contraction";
    case pattern::window: return "window";
    case pattern::chain: return "chain";
    case pattern::scan: return "scan";
    case pattern::top: return "top";
    case pattern::scatter: return "scatter";
    default: return "general";
  }
}

constexpr const char* in_words(staging_cause cause) {
  switch (cause) {
    case staging_cause::feeds_contraction: return "it feeds a contraction of another shape";
    case staging_cause::nested_contraction: return "it is a contraction inside another pattern";
    case staging_cause::other_indices: return "its indices are not those of the loops around it";
    case staging_cause::ordered: return "a scan, a top and a scatter each have a kernel to themselves";
    default: return "outputs of different shapes may replace each other's inputs";
  }
}

constexpr int passes_of(const program& code, const stage& step, pattern form) {
  if (form != pattern::row) return 1;
  const bool has_own_pass = !step.row.stores_early() && !values_along(code, step, step.row).empty();
  return step.row.passes + (has_own_pass ? 1 : 0);
}

constexpr int count_kept(const program& code) {
  int count = 0;
  for (const tensor_symbol& each : code.tensors) count += each.use == role::kept ? 1 : 0;
  return count;
}

constexpr int count_temporaries(const plan& whole) {
  int count = whole.staged.size() + count_kept(whole.code);
  for (const stage& step : whole.stages) count += step.row.columns.size();
  return count;
}

[[gnu::cold]] inline std::string why_general(const plan& whole) {
  std::string reason;
  for (const staged_reduction& each : whole.staged) {
    reason.append("the ")
        .append(each.code == op::load ? "value" : name_of(each.code))
        .append(each.bound == 0 ? "" : " over ");
    append_indices(reason, whole.code, each.bound);
    reason.append(" goes through scratch memory, as ").append(in_words(each.cause)).append("\n");
  }
  const int kept = count_kept(whole.code);
  if (kept > 0) reason += "the gradient keeps values that it needs again in scratch memory\n";
  const bool has_columns = count_temporaries(whole) > whole.staged.size() + kept;
  if (has_columns) reason += "reductions across the rows leave partial results, which a kernel merges\n";
  if (has_several_shapes(whole.code) && whole.stages.size() > whole.staged.size() + (has_columns ? 2 : 1))
    reason += "the outputs have different indices, so each shape has a kernel\n";
  for (const stage& step : whole.stages) {
    if (step.kind == pattern::row && step.row.nested)
      reason += "a reduction inside a row runs as a serial loop at each point\n";
  }
  return reason;
}

// The reduction whose indices, as the user wrote them, name a stage's loops; or none for a map.
constexpr int naming_reduction(const stage& step) {
  if (step.kind == pattern::contraction || step.kind == pattern::chain) return step.product_at(0).sum;
  return step.kind == pattern::row ? step.row.reductions[step.row.reductions.size() - 1].id : none;
}

// With `sizes`, each set of indices is followed by its count of points.
[[gnu::cold]] inline void append_stage(std::string& text, const program& code, const stage& step,
                                       pattern form, const binding* sizes = nullptr) {
  const int reduction = naming_reduction(step);
  const index_aliases names = reduction == none ? index_aliases{} : code.nodes[reduction].written_as;
  const auto part = [&](const char* label, index_set indices) {
    if (indices == 0) return;
    text.append("; ").append(label).append(" ");
    append_indices(text, code, names.of(indices));
    if (sizes != nullptr)
      text.append(" (").append(number_text({sizes->points(indices), 0}, type::i64)).append(")");
  };
  const contraction_pattern& product = step.contraction;
  text.append("  ").append(name_of(form));
  if (form == pattern::contraction) {
    part("batch", product.batch);
    part("rows", product.rows);
    part("columns", product.columns);
    part("depth", product.depth);
    part("folded over", product.folded);
  } else if (form == pattern::chain) {
    const chain_pattern& chain = step.chain;
    part("batch", chain.batch);
    part("rows", chain.rows);
    part("keys", only(chain.key));
    part("depth", code.nodes[reduction].bound);
    part("features", chain.features);
    if (chain.online.found()) text += "; rescaled as its maximum moves";
    if (chain.has_mask()) text += "; skips what is masked";
  } else if (is_ordered(form)) {
    const ordered_pattern& line = step.ordered;
    const index_set along = form == pattern::scatter ? line.places.along : only(line.index);
    const index_set ranks = form == pattern::top ? only(line.rank) : 0;
    part("parallel over", step.outer & ~along & ~ranks);
    part("along", along);
    part("ranks", ranks);
  } else {
    part("parallel over", step.outer);
    part("along", form == pattern::row ? step.row.indices : 0);
    const index_set reduced = step.kind == pattern::row ? step.row.indices : product.depth | product.folded;
    part("a loop at each point over", form == pattern::map ? reduced : 0);
    part("taps", form == pattern::window ? step.window.taps : 0);
  }
  text += step.map.table_input == none ? "\n" : "; may use a table of 256 entries\n";
}

[[gnu::cold]] inline std::string heading_of(const program& written, const explanation& facts) {
  std::string text;
  const auto count = [&](const char* label, int value) {
    text.append(label).append(number_text({value, 0}, type::i32));
  };
  text.append("layer ").append(written.name).append("\n").append(facts.formula);
  text.append("pattern: ").append(name_of(facts.pattern));
  count(", kernels: ", facts.kernels);
  count(", passes: ", facts.passes);
  count(", temporaries: ", facts.temporaries);
  return text;
}

// Of the plan that most calls run.
[[gnu::cold]] inline explanation explain(const program& written, const plan& as_written) {
  const plan& staged = as_written.has_canonical ? *as_written.canonical : as_written;
  const plan& whole = as_written.has_chained ? *as_written.chained : staged;
  explanation result{whole.kind,       whole.stages.size(), 0, count_temporaries(whole),
                     formula(written), why_general(whole),  {}};
  for (const stage& step : whole.stages) result.passes += passes_of(whole.code, step, step.kind);
  result.text = heading_of(written, result) + '\n';
  for (const stage& step : whole.stages) append_stage(result.text, whole.code, step, step.kind);
  result.text += result.reason;
  if (as_written.has_chained) {
    result.text += "a call whose sizes do not suit a chain runs in stages\n";
  } else if (as_written.has_canonical) {
    result.text += "this is its canonical form; a call that does not fit it runs as written\n";
  }
  return result;
}

}  // namespace detail

template <const auto& Layer>
explanation explain() {
  return detail::explain(Layer.code, detail::plan_of<Layer>);
}

}  // namespace lamina

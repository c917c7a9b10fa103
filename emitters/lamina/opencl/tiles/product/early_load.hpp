#pragma once

// The loads of a pipelined epilogue that do not wait for the sums, such as a bias or a residual. A warp makes
// them for all its passes over a strip before the first.

#include <string>

#include <lamina/opencl/tiles/product/run_array.hpp>

namespace lamina::opencl::detail {

inline bool varies_along(const product_printer& out, int id, int side) {
  const index_set lines = out.step().contraction.lines(out.variant().swapped ? 1 - side : side);
  return (out.code().nodes[id].indices & lines) != 0;
}

// The first few, so that they leave the sums their registers.
LAMINA_COLD inline fixed_vector<int, 4> early_loads(const product_printer& out) {
  fixed_vector<int, 4> found{};
  if (out.variant().split) return found;
  for (const int id : scope_of(out.code(), values_of(out.step().stores))) {
    if (!found.full() && out.code().nodes[id].code == op::load &&
        reductions_in_scope(out.code(), just(id)).empty())
      found.push_back(id);
  }
  return found;
}

// A loop over so many neighbouring columns, from the one that the indices are set to.
LAMINA_COLD inline counter each_neighbour(product_printer& out, int count) {
  counter neighbour = out.repeat_if_several("neighbour", count);
  const int inner = out.variant().innermost_line(1);
  if (count > 1) out.set_index(inner, format("{} + {}", out.position(inner), neighbour));
  return neighbour;
}

class early_load {
 public:
  // Declares its registers.
  LAMINA_COLD early_load(product_printer& out, int id, int passes)
      : out_(&out),
        id_(id),
        access_id_(out.code().nodes[id].symbol),
        in_runs_(out.variant().aligned.contains(access_id_)),
        run_{in_runs_ ? element_of(out.code(), access_id_) : out.code().nodes[id].result,
             has(out.code().nodes[id].indices, out.variant().innermost_line(1))
                 ? out.variant().pipeline.store_width
                 : 1},
        values_(out.declare(run_.for_lines(out.names().fresh(out.access_name(access_id_) + "_early"),
                                           varies_along(out, id, 0) ? passes : 1))) {}

  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] int passes() const { return values_.extents[0]; }

  // The indices that it has must be set to the start of the pass's run.
  LAMINA_COLD void load(const counter& pass) const {
    if (in_runs_) {
      out_->assume_stride(access_id_, out_->variant().innermost_line(1), 1);
      return run_.load_aligned(*out_, values_.at(pass), out_->element(access_id_));
    }
    const counter neighbour = each_neighbour(*out_, run_.count);
    out_->assign(values_.at(pass, neighbour), out_->value(id_));
  }

  // From here on, the load has its value at one output.
  LAMINA_COLD void give(const counter& pass, const counter& neighbour) const {
    const std::string held = run_.get(out_->file(), values_.at(passes() > 1 ? pass.text : "0"),
                                      run_.count > 1 ? neighbour.text : "0");
    out_->set_value(id_, in_runs_ ? out_->from_storage(run_.element, held) : held);
  }

 private:
  product_printer* out_;
  int id_;
  int access_id_;
  // Whether it is held as it is in memory, from one aligned load.
  bool in_runs_;
  run_array run_;
  array_variable values_;
};

}  // namespace lamina::opencl::detail

#pragma once

#include <map>

#include "conformance/fixture.hpp"

namespace lamina::testing {

// Folds x over the axes from `first` up to `last` in a plain loop; the result is looked up by any point.
class folded_rows {
 public:
  folded_rows(const array& x, int first, int last, double start,
              const std::function<double(double, const point&)>& step)
      : first_(first), last_(last) {
    x.for_each([&](const point& at) {
      double& total = totals_.try_emplace(row_of(at), start).first->second;
      total = step(total, at);
    });
  }

  double operator[](const point& at) const { return totals_.at(row_of(at)); }

 private:
  point row_of(point at) const {
    for (int axis = first_; axis <= last_; ++axis) at[axis] = 0;
    return at;
  }

  int first_;
  int last_;
  std::map<point, double> totals_;
};

}  // namespace lamina::testing

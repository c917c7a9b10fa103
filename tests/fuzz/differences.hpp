#pragma once

#include <string>
#include <vector>

#include "support/emitters.hpp"

namespace lamina::fuzz {

// The slope of the sum of y times "y.grad", over all float outputs y, as one input moves in one direction.
struct measured_slope {
  double value;
  double doubt;  // how far the true slope may be from it
  double size;   // the sum of its terms' magnitudes

  // False next to a kink or a jump, where rounding drowns the step, and where an output is not finite.
  bool is_decided() const { return doubt <= 1e-4 * size + 1e-6; }
};

// Takes differences of the interpreter's results around one call of a layer in double.
class finite_differences {
 public:
  // `backward` holds "y.grad" for each float output y. The outputs of `forward` are overwritten.
  finite_differences(const testing::erased_layer& layer, std::vector<testing::argument> forward,
                     const std::vector<testing::argument>& backward);

  // `direction` has the input's extents, or none for a scalar.
  measured_slope along(const std::string& input, const testing::array& direction) const;

 private:
  std::vector<double> outputs_of(const std::vector<testing::argument>& call) const;
  std::vector<double> outputs_after(const std::string& input, const testing::array& direction,
                                    double step) const;

  testing::erased_layer layer_;
  std::vector<testing::argument> call_;
  std::vector<testing::array> outputs_;
  std::vector<double> weights_;  // this and the next: for each element of each output
  std::vector<double> centre_;
};

// Whether every float output is finite, and keeps nearly all its digits: nothing huge absorbs an input, and
// nothing is compared or rounded at its very edge. The layer must have no temporaries.
bool is_well_conditioned(const detail::program& code, const std::vector<testing::argument>& call);

// Whether a product, a quotient or an empty reduction inside the layer is not finite at some point. Its
// outputs may still be, but its gradient may then hold NaN. The -inf of a mask alone is no such excuse.
bool has_non_finite_factor(const detail::program& code, const std::vector<testing::argument>& call);

}  // namespace lamina::fuzz

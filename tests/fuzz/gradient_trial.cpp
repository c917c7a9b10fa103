#include "fuzz/gradient_trial.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <set>
#include <string_view>

#include <lamina/call/bind.hpp>
#include <lamina/ir/formula.hpp>

#include "fuzz/calls.hpp"
#include "fuzz/differences.hpp"
#include "support/built_gradient.hpp"

namespace lamina::fuzz {
namespace {

using testing::argument;
using testing::array;
using testing::emitter;
using argument_list = std::vector<argument>;

constexpr std::size_t calls_per_layer = 3;
constexpr std::size_t spare_calls = 5;  // for a layer that those leave undecided
constexpr int most_draws = 40;

std::string text_of(double value) { return detail::number_text({0, value}, type::f64); }

// `points` does not count the indices whose extents are given.
argument_list random_forward_call(const recipe& source, const detail::program& code, std::uint64_t seed,
                                  std::int64_t points) {
  dice roll(seed);
  for (const int given : source.given_extents) points *= std::max(given, 1);
  const std::vector<std::int64_t> extents =
      random_extents(source, roll, std::min<std::int64_t>(points, 40000));
  const auto own_number = [&](const char* name) {
    const int symbol = std::stoi(name + 1);
    testing::seed_arrays(detail::hash_mix(seed, name[0] * 100 + symbol));
    return symbol;
  };
  argument_list given;
  for (const detail::tensor_symbol& tensor : code.tensors) {
    const tensor_recipe& wanted = source.tensors[own_number(tensor.name)];
    const array elements = random_tensor(wanted, extents, testing::layout::dense, roll);
    // Large integers would drown the floats that they meet.
    if (!detail::is_float(wanted.element) && detail::size_of(wanted.element) > 1 && !wanted.holds_ids)
      elements.randomised(detail::range_of(wanted.element).low < 0 ? -12 : 0, 12);
    given.emplace_back(tensor.name, elements);
  }
  for (const detail::scalar_symbol& scalar : code.scalars) {
    const scalar_recipe& wanted = source.scalars[own_number(scalar.name)];
    given.emplace_back(scalar.name, array(wanted.declared, {}).randomised(wanted.low, wanted.high)());
  }
  return given;
}

// Shrinking can make a subscript bare, which then no longer fits its tensor.
bool is_accepted(const detail::program& code, const argument_list& given) {
  try {
    detail::bind(code, testing::arguments_for(code, given)).raise_if_failed();
    return true;
  } catch (const error&) {
    return false;
  }
}

// A gradient refuses a stride or a dilation of 0, which the layer itself takes.
std::string unless_a_stride_is_zero(const std::function<std::string()>& attempt) {
  try {
    return attempt();
  } catch (const error& refused) {
    if (std::string_view(refused.what()).find("multiplied by 0") == std::string_view::npos) throw;
    return "";
  }
}

struct trial_call {
  argument_list given;
  bool may_give_nan;
};

// There may be fewer than `count`, or none.
std::vector<trial_call> well_conditioned_calls(const recipe& source, const detail::program& code, int seed,
                                               std::int64_t points, std::size_t count) {
  std::vector<trial_call> calls;
  for (int draw = 0; draw < most_draws && calls.size() < count; ++draw) {
    const argument_list given = random_forward_call(source, code, detail::hash_mix(seed, draw), points);
    if (is_accepted(code, given) && is_well_conditioned(code, given))
      calls.push_back({given, has_non_finite_factor(code, given)});
  }
  return calls;
}

// The inputs of `forward`, a random "y.grad" for each float output, and NaN in all that `gradient` writes.
argument_list backward_call(const detail::program& code, const argument_list& forward,
                            const detail::program& gradient) {
  argument_list backward;
  for (const argument& each : forward) {
    const std::string name = each.name + ".grad";
    const testing::shape extents = each.tensor ? each.tensor->extents() : testing::shape{};
    const auto writes = [](const detail::program& layer, const std::string& tensor) {
      const int found = detail::find_symbol(layer.tensors, tensor.c_str());
      return found != detail::none && layer.tensors[found].use == detail::role::output;
    };
    if (!writes(code, each.name)) {
      backward.push_back(each);
      if (writes(gradient, name))
        backward.emplace_back(name.c_str(), testing::blank<double>(extents).filled_with(NAN));
    } else if (detail::is_float(each.tensor->element())) {
      backward.emplace_back(name.c_str(), testing::random<double>(extents));
    }
  }
  return backward;
}

// The gradient by all float inputs, in as many layers as the limits call for.
struct gradient_parts {
  struct part {
    std::vector<const char*> inputs;
    testing::built_gradient gradient;
  };

  explicit gradient_parts(const detail::program& code) { add(code, testing::float_inputs(code)); }

  void add(const detail::program& code, const std::vector<const char*>& inputs) {
    if (inputs.size() <= detail::max_outputs) {
      testing::built_gradient gradient(code, inputs);
      if (gradient.is_within_limits()) return parts.push_back({inputs, std::move(gradient)});
    }
    if (inputs.size() == 1) {
      is_whole = false;
      return;
    }
    const auto middle = inputs.begin() + std::ssize(inputs) / 2;
    add(code, {inputs.begin(), middle});
    add(code, {middle, inputs.end()});
  }

  std::vector<part> parts;
  bool is_whole = true;
};

// Checks one layer's gradient at one call after another.
class slope_trial {
 public:
  explicit slope_trial(const testing::erased_layer& layer) : layer_(layer), gradients_(*layer.code) {
    for (const char* input : testing::float_inputs(*layer.code)) undecided_.insert(input);
  }

  std::string try_at(const trial_call& forward) {
    for (const auto& [inputs, gradient] : gradients_.parts) {
      const argument_list backward = backward_call(*layer_.code, forward.given, *gradient.erased().code);
      testing::run_on(emitter::reference, gradient.erased(), backward);
      const finite_differences differences(layer_, forward.given, backward);
      for (const std::string input : inputs) {
        const std::string mismatch =
            compare(differences, input, testing::tensor_in(backward, input + ".grad"), forward.may_give_nan);
        if (!mismatch.empty()) return mismatch + ", with" + call_text(backward);
      }
    }
    return "";
  }

  bool is_too_large() const { return !gradients_.is_whole; }
  bool is_decided() const { return undecided_.empty(); }
  int slopes() const { return slopes_; }

 private:
  std::string compare(const finite_differences& differences, const std::string& input, const array& gradient,
                      bool may_be_nan) {
    const array direction = testing::random<double>(gradient.extents());
    const measured_slope expected = differences.along(input, direction);
    if (!expected.is_decided()) return "";
    double found = 0;
    gradient.for_each([&](const testing::point& at) { found += gradient[at] * direction[at]; });
    if (may_be_nan && std::isnan(found)) return "";
    if (!(std::fabs(found - expected.value) <= expected.doubt + 1e-6 * expected.size + 1e-7))
      return "the slope by " + input + " is " + text_of(found) + ", not " + text_of(expected.value);
    undecided_.erase(input);
    slopes_ += found != 0 ? 1 : 0;
    return "";
  }

  testing::erased_layer layer_;
  gradient_parts gradients_;
  std::set<std::string> undecided_;
  int slopes_ = 0;
};

// Checks the gradient of `layer`, and counts its outcome unless that is a mismatch.
std::string try_slopes(const testing::erased_layer& layer, const std::vector<trial_call>& calls,
                       gradient_tally& counts) {
  slope_trial trial(layer);
  for (std::size_t k = 0; k < calls.size() && (k < calls_per_layer || !trial.is_decided()); ++k) {
    std::string mismatch = unless_a_stride_is_zero([&] { return trial.try_at(calls[k]); });
    if (!mismatch.empty()) return mismatch;
  }
  ++(trial.is_too_large() ? counts.too_large : trial.is_decided() ? counts.matched : counts.undecided);
  counts.slopes += trial.slopes();
  return "";
}

// Of the gradient by the first two float inputs, since that by all is seldom small enough.
std::string try_second_slopes(const detail::program& code, std::vector<trial_call> calls,
                              gradient_tally& counts) {
  std::vector<const char*> inputs = testing::float_inputs(code);
  inputs.resize(std::min<std::size_t>(inputs.size(), 2));
  const testing::built_gradient first(code, inputs);
  if (!first.is_within_limits()) return ++counts.too_large, "";
  for (trial_call& each : calls) each.given = backward_call(code, each.given, *first.erased().code);
  const std::string mismatch = try_slopes(first.erased(), calls, counts);
  return mismatch.empty() ? "" : "in the second derivative, " + mismatch;
}

std::string compare_with_interpreter(emitter which, const testing::erased_layer& gradient,
                                     const argument_list& backward) {
  testing::run_on(emitter::reference, gradient, backward);
  std::vector<std::pair<const char*, array>> expected;
  double largest = 1;
  for (const detail::tensor_symbol& tensor : gradient.code->tensors) {
    if (tensor.use != detail::role::output) continue;
    const array output = testing::tensor_in(backward, tensor.name);
    expected.emplace_back(tensor.name, output.copied());
    for (const double value : output.values())
      largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
    output.filled_with(NAN);
  }
  testing::run_on(which, gradient, backward);
  for (const auto& [name, wanted] : expected) {
    const std::vector<double> right = wanted.values(), found = testing::tensor_in(backward, name).values();
    for (std::size_t k = 0; k < right.size(); ++k) {
      if (!std::isfinite(right[k]) || std::fabs(found[k] - right[k]) <= 1e-7 * largest) continue;
      return "element " + std::to_string(k) + " of " + name + " is " + text_of(found[k]) + ", not " +
             text_of(right[k]) + " on " + testing::name_of(which) + ", with" + call_text(backward);
    }
  }
  return "";
}

std::string failure_text(int seed, const recipe& source, const std::string& mismatch) {
  return "WRONG GRADIENT " + std::to_string(seed) + ": " + mismatch + "\n" + as_cpp(source, "failing") + "\n";
}

// An exception or a crash is a mismatch too.
std::string guarded(int seed, const recipe& source, const std::function<std::string()>& attempt) {
  say_on_a_crash(failure_text(seed, source, "a crash"));
  try {
    return attempt();
  } catch (const std::exception& refused) {
    return refused.what();
  }
}

}  // namespace

std::string try_derivative(derivative order, int seed, const recipe& source, gradient_tally& counts) {
  std::string mismatch = guarded(seed, source, [&] {
    const testing::built_layer layer(*build(source));
    const detail::program& code = *layer.erased().code;
    const std::vector<trial_call> calls =
        well_conditioned_calls(source, code, seed, 100, calls_per_layer + spare_calls);
    return order == derivative::first ? try_slopes(layer.erased(), calls, counts)
                                      : try_second_slopes(code, calls, counts);
  });
  counts.wrong += mismatch.empty() ? 0 : 1;
  return mismatch;
}

std::string try_gradient_on(const std::vector<emitter>& emitters, int seed, const recipe& source,
                            const testing::erased_layer& gradient) {
  return guarded(seed, source, [&]() -> std::string {
    const auto code = build(source);
    for (const std::int64_t points : {100, 5000}) {
      for (const trial_call& forward : well_conditioned_calls(source, *code, seed, points, calls_per_layer)) {
        const argument_list backward = backward_call(*code, forward.given, *gradient.code);
        for (const emitter which : emitters) {
          std::string mismatch =
              unless_a_stride_is_zero([&] { return compare_with_interpreter(which, gradient, backward); });
          if (!mismatch.empty()) return mismatch;
        }
      }
    }
    return "";
  });
}

std::string try_gradients_on(emitter which, int seed, const recipe& source) {
  return guarded(seed, source, [&]() -> std::string {
    for (const gradient_parts::part& each : gradient_parts(*build(source)).parts) {
      if (!testing::has_types_of(which, each.gradient.erased())) continue;
      std::string mismatch = try_gradient_on({which}, seed, source, each.gradient.erased());
      if (!mismatch.empty()) return mismatch;
    }
    return "";
  });
}

void print_wrong_gradient(int seed, const recipe& source, const std::string& mismatch) {
  std::fputs(failure_text(seed, source, mismatch).c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace lamina::fuzz

// A layer of every pattern for every type, against the interpreter and on a small stack. It needs neither
// Kokkos nor GoogleTest, so that .ci/steps/compilers can build it for every instruction set and level.
#include <sys/resource.h>
#include <sys/wait.h>

#include <cmath>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include <lamina/kokkos/runtime/execute.hpp>
#include <lamina/layers.hpp>
#include <lamina/reference.hpp>

#include "support/array.hpp"
#include "support/block_formats.hpp"
#include "support/small_stack.hpp"

namespace {

namespace lm = lamina;
namespace detail = lamina::detail;
namespace block_layers = lm::testing::block_layers;
using lm::testing::array;
using lm::testing::shape;
using lm::testing::small_stack;

constexpr lm::index<"b"> b;
constexpr lm::index<"i"> i;
constexpr lm::index<"o"> o;

// Converts to and from every type that values are computed in.
template <class T>
constexpr auto map_of = [] {
  const lm::expr x = lm::tensor<"x", T, 2>{}(b, i);
  const auto through = [&]<class Other>(Other) { return lm::cast<T>(lm::cast<Other>(x) * i / 64); };
  const lm::expr total = through(0.0F) + through(0.0) + through(0) + through(0U) + through(std::int64_t{});
  return lm::layer("map", lm::tensor<"y", T, 2>{}(b, i) = lm::cast<T>(total));
}();

// A contraction, and then a row over its results.
template <class T>
constexpr auto general_of = [] {
  const lm::expr product = dot(i, lm::tensor<"x", T, 2>{}(b, i), lm::tensor<"weights", T, 2>{}(o, i));
  return lm::layer("general", lm::tensor<"y", T, 2>{}(b, o) =
                                  lm::cast<T>(maximum(o, product) - product + argmax(o, product)));
}();

template <class T>
constexpr auto functions_of = [] {
  const lm::expr x = lm::tensor<"x", T, 2>{}(b, i);
  const lm::expr total =
      lm::gelu(x) + lm::softplus(x) + tanh(x) * erf(x) + pow(x, 1.5) + sin(x) + round(x / 3);
  return lm::layer("functions", lm::tensor<"y", T, 2>{}(b, i) = total);
}();

// Sums and multipliers of either sign and any size, with every shift.
constexpr auto requantizing = [] {
  const lm::expr value = (lm::tensor<"x", int, 2>{}(b, i) + i * b) * 0x1E3779B1;
  const lm::expr multiplier = (i + b) * 0x65EBCA6B, shift = (i + b) % 62 - 31;
  return lm::layer("requantizing",
                   lm::tensor<"y", int, 2>{}(b, i) = requantize(value, multiplier, shift, lm::round_once) +
                                                     requantize(value, multiplier, shift, lm::round_twice));
}();

constexpr lm::index<"n"> n;
constexpr lm::expr left_value = lm::tensor<"x", float, 3>{}(n, b, i);
constexpr lm::expr right_value = lm::tensor<"weights", float, 3>{}(n, i, o);
constexpr auto batched =
    lm::layer("batched", lm::tensor<"y", float, 3>{}(n, b, o) = dot(i, left_value, right_value));
constexpr auto pairs =
    lm::layer("pairs", lm::tensor<"y", float, 3>{}(n, b, o) = maximum(i, abs(left_value - right_value)));

constexpr auto attention = [] {
  const lm::expr score =
      select(o % 4 != b, dot(i, left_value, lm::tensor<"weights", float, 3>{}(n, o, i)), -INFINITY);
  const lm::expr weight = exp(score - maximum(o, score));
  return lm::layer("attention",
                   lm::tensor<"y", float, 3>{}(n, b, i) =
                       dot(o, weight, lm::tensor<"weights", float, 3>{}(n, o, i) + 1) / sum(o, weight));
}();

// The stock layers with the most in their frames.
constexpr auto softmax = lm::layers::softmax<float, 2>;
constexpr auto normalize = lm::layers::normalize<float, 2>;
constexpr auto convolution =
    lm::layers::conv2d<lm::half, lm::gelu, lm::layers::conv2d_options{.bias = false}>;
constexpr auto padded_convolution =
    lm::layers::conv2d<float, lm::gelu, lm::layers::conv2d_options{.bias = false}>;
constexpr auto pooling = lm::layers::max_pool2d<float>;

struct trial {
  const detail::program& code;
  const detail::cpu::compiled_plan& compiled;
  std::map<std::string, shape> shapes;
  std::int64_t padding = 0;
};

template <const auto& Layer>
trial trial_of(std::map<std::string, shape> shapes, std::int64_t padding = 0) {
  return {Layer.code, detail::cpu::compiled_of<detail::plan_of<Layer>>, std::move(shapes), padding};
}

template <class... T>
std::vector<trial> all_trials() {
  const std::map<std::string, shape> same{{"x", {5, 70}}, {"y", {5, 70}}};
  const std::map<std::string, shape> product{{"x", {11, 37}}, {"weights", {21, 37}}, {"y", {11, 21}}};
  const std::map<std::string, shape> tiled{{"x", {35, 70}}, {"weights", {21, 70}}, {"y", {35, 21}}};
  const std::map<std::string, shape> image{
      {"x", {1, 4, 9, 9}}, {"weights", {16, 4, 3, 3}}, {"y", {1, 16, 9, 9}}};
  const auto batch = [](std::int64_t count, std::int64_t rows, std::int64_t size) {
    return std::map<std::string, shape>{
        {"x", {count, rows, size}}, {"weights", {count, size, size}}, {"y", {count, rows, size}}};
  };
  const auto blocks = [](std::int64_t rows) {
    return std::map<std::string, shape>{
        {"x", {rows, 256}}, {"steps", {rows, 8}}, {"w", {20, 272}}, {"y", {rows, 20}}};
  };
  return {trial_of<map_of<T>>(same)...,
          trial_of<general_of<T>>(product)...,
          trial_of<functions_of<float>>(same),
          trial_of<functions_of<double>>(same),
          trial_of<requantizing>(same),
          trial_of<general_of<float>>({{"x", {80, 3}}, {"weights", {64, 3}}, {"y", {80, 64}}}),
          trial_of<general_of<lm::half>>({{"x", {3, 37}}, {"weights", {21, 37}}, {"y", {3, 21}}}),
          trial_of<general_of<lm::bfloat16>>(tiled),
          trial_of<general_of<std::int8_t>>(tiled),
          trial_of<batched>(batch(900, 2, 2)),
          trial_of<batched>(batch(30, 11, 11)),
          trial_of<batched>(batch(1, 2, 70)),
          trial_of<pairs>(batch(1, 100, 70)),
          trial_of<attention>(batch(1, 70, 20)),
          trial_of<attention>(batch(1, 2, 70)),
          trial_of<block_layers::q4_0_by_floats>({{"x", {1, 256}}, {"w", {20, 144}}, {"y", {1, 20}}}),
          trial_of<block_layers::q4_0_by_floats>({{"x", {7, 256}}, {"w", {20, 144}}, {"y", {7, 20}}}),
          trial_of<block_layers::q8_0_by_bytes>(blocks(1)),
          trial_of<block_layers::q8_0_by_bytes>(blocks(7)),
          trial_of<softmax>({{"x", {2, 2}}, {"y", {2, 2}}}),
          trial_of<softmax>({{"x", {900, 10}}, {"y", {900, 10}}}),
          trial_of<softmax>({{"x", {1, 8192}}, {"y", {1, 8192}}}),
          trial_of<normalize>({{"x", {50, 301}}, {"scale", {7}}, {"y", {50, 301}}}),
          trial_of<convolution>(image, 1),
          trial_of<padded_convolution>(image, 1),
          trial_of<pooling>({{"x", {2, 3, 40, 40}}, {"y", {2, 3, 21, 21}}}, 1)};
}

class prepared_trial {
 public:
  explicit prepared_trial(const trial& what) : what_(what) {
    for (int tensor = 0; tensor < what.code.tensors.size(); ++tensor) {
      const detail::tensor_symbol& symbol = what.code.tensors[tensor];
      const array values(symbol.element, what.shapes.at(symbol.name));
      values.filled(
          [next = tensor](const lm::testing::point&) mutable { return (next = (next * 7 + 3) % 11) % 4; });
      call_.tensors[tensor] = tensors_.emplace(symbol.name, values).first->second.describe();
    }
    for (int scalar = 0; scalar < what.code.scalars.size(); ++scalar) {
      const detail::scalar_symbol& symbol = what.code.scalars[scalar];
      call_.scalars[scalar] = symbol.default_value;
      if (std::string(symbol.name).starts_with("padding")) call_.scalars[scalar].integer = what.padding;
    }
    scratch_.resize(detail::cpu::scratch_bytes(what.compiled, call_).value());
  }

  // With a copy of the arguments in its frame, as `evaluate` has.
  void run_on(small_stack& stack) {
    stack.run([this] {
      detail::cpu::execute(what_.compiled, detail::arguments(call_), {}, scratch_).raise_if_failed();
    });
  }

  bool is_right() {
    small_stack stack;
    run_on(stack);
    used_bytes_ = stack.used_bytes();
    const std::vector<double> found = tensors_.at("y").values();
    lm::reference::detail::interpret(what_.code, call_).raise_if_failed();
    const double tolerance = detail::size_of(tensors_.at("y").element()) == 2 ? 1e-2 : 1e-5;
    const double allowed = detail::is_float(tensors_.at("y").element()) ? tolerance : 0;
    return std::ranges::equal(found, tensors_.at("y").values(),
                              [&](double x, double y) { return std::abs(x - y) <= allowed * std::abs(y); });
  }

  // Each smaller stack has to be enough, or else to fault with nothing written below it.
  bool faults_cleanly() {
    int faults = 0;
    for (std::size_t bytes = 2048; bytes < used_bytes_; bytes += 1024) {
      small_stack stack(bytes);
      if (fork() == 0) {
        run_on(stack);
        _exit(0);
      }
      int status = 0;
      wait(&status);
      faults += WIFSIGNALED(status) ? 1 : 0;
      if (stack.was_overrun()) return false;
    }
    return faults > 0;
  }

  std::size_t used_bytes() const { return used_bytes_; }

 private:
  const trial& what_;
  std::map<std::string, array> tensors_;
  detail::arguments call_{};
  std::vector<std::byte> scratch_;
  std::size_t used_bytes_ = 0;
};

}  // namespace

// With any argument, it leaves out the stacks that are too small.
int main(int count, char** /*words*/) {
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  std::size_t most_bytes = 0;
  int failures = 0;
  for (const trial& each :
       all_trials<float, double, lm::half, lm::bfloat16, std::int8_t, std::uint8_t, std::int16_t,
                  std::uint16_t, std::int32_t, std::uint32_t, std::int64_t>()) {
    prepared_trial prepared(each);
    const char* const fault = !prepared.is_right()                       ? "is wrong"
                              : count == 1 && !prepared.faults_cleanly() ? "overruns a small stack"
                                                                         : nullptr;
    most_bytes = std::max(most_bytes, prepared.used_bytes());
    if (fault == nullptr) continue;
    std::printf("%s of %s %s\n", each.code.name, detail::name_of(each.code.tensors[0].element), fault);
    ++failures;
  }
  std::printf("%s: %d failures, and at most %zu bytes of stack\n", detail::simd::instruction_set_name,
              failures, most_bytes);
  return failures == 0 ? 0 : 1;
}

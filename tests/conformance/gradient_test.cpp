// Gradients from lm::grad, against answers that were worked out by hand and against plain loops.
#include <algorithm>
#include <map>

#include "conformance/fixture.hpp"
#include "conformance/sliding.hpp"

namespace lamina::testing {
namespace {
namespace backward {

class gradient : public conformance {
 protected:
  // What the layer writes, by the names of the inputs. Each starts as NaN, since all of it has to be written.
  static std::map<std::string, array> by_input(const erased_layer& layer, std::vector<argument> given) {
    std::map<std::string, array> results;
    for (const argument& input : std::vector(given)) {
      const std::string name = input.name + ".grad";
      const int output = detail::find_symbol(layer.code->tensors, name.c_str());
      if (output == detail::none || layer.code->tensors[output].use != detail::role::output) continue;
      const array result = blank(input.tensor ? input.tensor->extents() : shape{}).filled_with(nan);
      results.emplace(input.name, result);
      given.emplace_back(name.c_str(), result);
    }
    run(layer, given);
    return results;
  }

  // Of a layer whose inputs all have one extent. Those that are not given hold ones, and so does "y.grad".
  static std::map<std::string, array> slopes(const erased_layer& layer,
                                             const std::map<std::string, std::vector<double>>& inputs) {
    const i64 length = std::ssize(inputs.begin()->second);
    std::vector<argument> given;
    for (const detail::tensor_symbol& each : layer.code->tensors) {
      if (each.use != detail::role::input) continue;
      const array ones = blank(shape(each.rank, length)).filled_with(1);
      given.emplace_back(each.name, inputs.contains(each.name) ? ones.filled(inputs.at(each.name)) : ones);
    }
    return by_input(layer, given);
  }

  static array slope(const erased_layer& layer, const std::string& input, const std::vector<double>& values) {
    return slopes(layer, {{input, values}}).at(input);
  }
};

INSTANTIATE_TEST_SUITE_P(on, gradient,
                         ::testing::Values(emitter::reference, emitter::kokkos_serial, emitter::kokkos_openmp,
                                           emitter::opencl),
                         [](const auto& each) { return name_of(each.param); });

constexpr lm::index<"i"> i;
constexpr lm::index<"k"> k;
constexpr lm::index<"f"> f;
constexpr lm::tensor<"y", float, 1> y;
constexpr lm::tensor<"y", float, 0> total;

// Several cases share a layer, each as a term with an input of its own, which saves compile time.
template <detail::name Name>
constexpr expr input() {
  return lm::tensor<Name, float, 1>{}(i);
}

constexpr auto kinks = [] {
  const expr x = input<"branch">();
  return lm::layer("kinks", y(i) = select(x > 0, sqrt(x), 2 * x) + relu(input<"relu">()) +
                                   abs(input<"abs">()) + max(input<"left">(), input<"right">()) +
                                   clamp(input<"clamp">(), 0, 6) + softplus(input<"softplus">()) +
                                   logistic(input<"logistic">()));
}();
constexpr const erased_layer& by_kinks =
    erased<lm::grad<kinks, "branch", "relu", "abs", "left", "right", "clamp", "softplus", "logistic">>;

TEST_P(gradient, takes_nothing_from_the_branch_not_taken) {
  EXPECT_TRUE(matches(slope(by_kinks, "branch", {-4, 0, 9}), {2, 2, 0.1666667}, {1e-7}));
}

TEST_P(gradient, of_relu_and_abs_is_zero_at_zero) {
  EXPECT_TRUE(matches(slope(by_kinks, "relu", {-1, 0, 1}), {0, 0, 1}));
  EXPECT_TRUE(matches(slope(by_kinks, "abs", {-1, 0, 1}), {-1, 0, 1}));
}

TEST_P(gradient, is_halved_at_a_tie) {
  const auto by = slopes(by_kinks, {{"left", {1, 2, 3}}, {"right", {2, 2, 2}}});
  EXPECT_TRUE(matches(by.at("left"), {0, 0.5, 1}));
  EXPECT_TRUE(matches(by.at("right"), {1, 0.5, 0}));
  EXPECT_TRUE(matches(slope(by_kinks, "clamp", {-1, 0, 3, 6, 7}), {0, 0.5, 1, 0.5, 0}));
}

TEST_P(gradient, of_softplus_has_no_kink) {
  EXPECT_TRUE(matches(slope(by_kinks, "softplus", {-1, 0, 1}), {0.2689414, 0.5, 0.7310586}, {1e-6}));
}

TEST_P(gradient, of_logistic_survives_an_overflow_inside) {
  EXPECT_TRUE(matches(slope(by_kinks, "logistic", {-95, 0, 95}), {5.5e-42, 0.25, 5.5e-42}, {1e-41, 1e-6}));
}

constexpr auto powers = [] {
  const expr x = input<"rounded">();
  return lm::layer("powers", y(i) = pow(input<"zeroth">(), 0) + pow(input<"first">(), 1) +
                                    pow(input<"second">(), 2) + pow(input<"base">(), input<"exponent">()) +
                                    lm::cast<lm::half>(input<"narrowed">()) + floor(x) + round(x) +
                                    lm::cast<i32>(x) + lm::quantize<i8>(x, 0.5, 0));
}();
constexpr const erased_layer& by_powers =
    erased<lm::grad<powers, "zeroth", "first", "second", "base", "exponent", "narrowed", "rounded">>;

TEST_P(gradient, of_a_power_is_finite_at_zero) {
  EXPECT_TRUE(matches(slope(by_powers, "zeroth", {0, 3}), {0, 0}));
  EXPECT_TRUE(matches(slope(by_powers, "first", {0, 3}), {1, 1}));
  EXPECT_TRUE(matches(slope(by_powers, "second", {0, 3}), {0, 6}));
  const auto by = slopes(by_powers, {{"base", {0, 0, 0, 2}}, {"exponent", {0, 1, 2, 3}}});
  EXPECT_TRUE(matches(by.at("base"), {0, 1, 0, 12}, {0, 1e-5}));
  EXPECT_TRUE(matches(by.at("exponent"), {0, 0, 0, 8 * std::log(2.0)}, {0, 1e-5}));
}

TEST_P(gradient, passes_a_cast_between_floats_but_no_rounding_to_integers) {
  EXPECT_TRUE(matches(slope(by_powers, "narrowed", {0.1, -3}), {1, 1}));
  EXPECT_TRUE(matches(slope(by_powers, "rounded", {0.1, -3, 2.5}), {0, 0, 0}));
}

constexpr auto reductions = [] {
  const expr peak = maximum(i, input<"log_sum_exp">());
  return lm::layer("reductions", total() = maximum(i, input<"maximum">()) + prod(i, input<"prod">()) + peak +
                                           log(sum(i, exp(input<"log_sum_exp">() - peak))));
}();
constexpr const erased_layer& by_reductions = erased<lm::grad<reductions, "maximum", "log_sum_exp", "prod">>;

TEST_P(gradient, is_shared_by_tied_maxima) {
  EXPECT_TRUE(matches(slope(by_reductions, "maximum", {7, 2, 7}), {0.5, 0, 0.5}));
  EXPECT_TRUE(
      matches(slope(by_reductions, "log_sum_exp", {7, 2, 7}), {0.4983212, 0.0033577, 0.4983212}, {1e-6}));
}

TEST_P(gradient, of_a_product_allows_for_zeros) {
  EXPECT_TRUE(matches(slope(by_reductions, "prod", {3, 2, 5}), {10, 15, 6}, {0, 1e-6}));
  EXPECT_TRUE(matches(slope(by_reductions, "prod", {3, 0, 5}), {0, 15, 0}));
  EXPECT_TRUE(matches(slope(by_reductions, "prod", {3, 0, 0}), {0, 0, 0}));
}

TEST_P(gradient, of_normalize_is_zero_at_the_zero_vector) {
  const auto by = by_input(erased<lm::grad<layers::normalize<float, 2>, "x">>,
                           {{"x", holding({2, 2}, {0, 0, 3, 4})},
                            {"scale", holding({1}, {2})},
                            {"y.grad", holding({2, 2}, {1, 2, 1, 0})}});
  EXPECT_TRUE(matches(by.at("x"), {0, 0, 0.256, -0.192}, {0, 1e-5}));
}

constexpr auto strided = lm::layer(
    "strided", y(i) = sum(k, lm::tensor<"x", float, 1>{}(2 * i + k) * lm::tensor<"w", float, 1>{}(k)));

TEST_P(gradient, is_zero_in_the_remainder_of_a_stride) {
  const auto by = by_input(erased<lm::grad<strided, "x", "w">>, {{"x", holding({6}, {1, 2, 3, 4, 5, 6})},
                                                                 {"w", holding({3}, {1, 2, 3})},
                                                                 {"y.grad", holding({2}, {1, 10})}});
  EXPECT_TRUE(matches(by.at("x"), {1, 2, 13, 20, 30, 0}));
  EXPECT_TRUE(matches(by.at("w"), {31, 42, 53}));
}

constexpr auto cubic = [] {
  const expr x = input<"x">();
  return lm::layer("cubic", total() = sum(i, x * x * x) + square(sum(i, x)));
}();

TEST_P(gradient, nests) {
  // The Hessian is 2 everywhere, plus 6 x on its diagonal.
  const auto by = by_input(erased<lm::grad<lm::grad<cubic, "x">, "x", "y.grad">>,
                           {{"x", holding({3}, {1, 2, -1})},
                            {"y.grad", holding({}, {0.5})},
                            {"x.grad.grad", holding({3}, {1, 10, 100})}});
  EXPECT_TRUE(matches(by.at("x"), {114, 171, -189}));
  EXPECT_TRUE(matches(by.at("y.grad"), std::vector<double>{7 + 160 + 700}));
}

constexpr auto paired_rows = [] {
  const lm::tensor<"table", float, 2> table;
  const lm::tensor<"left", i32, 1> left;
  const lm::tensor<"right", i32, 1> right;
  return lm::layer("paired_rows", lm::tensor<"y", float, 2>{}(i, f) = table(left(i), f) * table(right(i), f));
}();
constexpr const erased_layer& by_table = erased<lm::grad<paired_rows, "table">>;

TEST_P(gradient, of_a_clamped_read_goes_where_it_read) {
  const auto by = by_input(by_table, {{"table", holding({4, 1}, {2, 3, 5, 7})},
                                      {"left", holding<i32>({2}, {-5, 9})},
                                      {"right", holding<i32>({2}, {1, 1})},
                                      {"y.grad", holding({2, 1}, {1, 10})}});
  EXPECT_TRUE(matches(by.at("table"), {3, 72, 0, 30}));
}

TEST_P(gradient, adds_up_two_loaded_reads_of_one_tensor) {
  for (const auto& [reads, width] : {std::pair<i64, i64>{0, 3}, {5, 0}, {7, 3}, {300, 33}}) {
    const array table = random({20, width}), pull = random({reads, width}, layout::padded);
    const array left = blank<i32>({reads}).randomised(0, 19), right = blank<i32>({reads}).randomised(0, 19);
    const auto expected = [&](const point& at) {
      double all = 0;
      for (i64 read = 0; read < pull.extents()[0]; ++read) {
        if (static_cast<i64>(left(read)) == at[0]) all += pull(read, at[1]) * table(right(read), at[1]);
        if (static_cast<i64>(right(read)) == at[0]) all += pull(read, at[1]) * table(left(read), at[1]);
      }
      return all;
    };
    const auto by =
        by_input(by_table, {{"table", table}, {"left", left}, {"right", right}, {"y.grad", pull}});
    EXPECT_TRUE(matches(by.at("table"), expected, {1e-5})) << reads << " reads";
  }
}

constexpr auto placed =
    lm::layer("placed", y(lm::tensor<"slots", i32, 1>{}(i)) = lm::scalar<"gain", float>{} * input<"x">(),
              lm::tensor<"best", i32, 0>{}() = argmax(i, input<"x">()));

TEST_P(gradient, reaches_only_the_last_write_to_an_element) {
  const auto by = by_input(erased<lm::grad<placed, "x", "gain">>, {{"x", holding({4}, {1, 2, 3, 4})},
                                                                   {"slots", holding<i32>({4}, {2, 0, 2, 9})},
                                                                   {"gain", 2},
                                                                   {"y.grad", holding({3}, {1, 10, 100})}});
  EXPECT_TRUE(matches(by.at("x"), {0, 2, 200, 0}));
  EXPECT_TRUE(matches(by.at("gain"), std::vector<double>{302}));
}

void add_to(const array& sums, const point& at, double term) { sums.set(at, sums[at] + term); }
array zeros_like(const array& other) { return blank<double>(other.extents()).filled_with(0); }

struct convolution {
  i64 images, channels, filters, height, width;
  window down, across;
};

TEST_P(gradient, of_conv2d_with_relu) {
  for (const convolution& each :
       {convolution{2, 5, 18, 9, 19, {3, 1, 1}, {3, 1, 1}},
        convolution{3, 17, 4, 11, 14, {3, 2, 3, 2}, {2, 3, 0, 2}}, convolution{0, 3, 2, 4, 4, {3}, {3}}}) {
    const window down = each.down, across = each.across;
    // Whole numbers keep every sum exact, and put some of them on the kink.
    const auto whole = [](const shape& extents) {
      return blank(extents).filled(blank<i8>(extents).randomised(-2, 2).values());
    };
    const array x = whole({each.images, each.channels, each.height, each.width});
    const array weights = whole({each.filters, each.channels, down.size, across.size}),
                bias = whole({each.filters});
    const array pull =
        whole({each.images, each.filters, down.outputs(each.height), across.outputs(each.width)});
    const array by_x = zeros_like(x), by_weights = zeros_like(weights), by_bias = zeros_like(bias);
    const array taps = blank({each.channels, down.size, across.size});
    pull.for_each([&](const point& out) {
      const auto for_each_tap = [&](const std::function<void(const point&, const point&)>& visit) {
        taps.for_each([&](const point& tap) {
          const point pixel{out[0], tap[0], down.input(out[2], tap[1]), across.input(out[3], tap[2])};
          if (!std::isnan(pixel_or(x, pixel, nan))) visit(pixel, {out[1], tap[0], tap[1], tap[2]});
        });
      };
      double before_relu = bias(out[1]);
      for_each_tap(
          [&](const point& pixel, const point& weight) { before_relu += x[pixel] * weights[weight]; });
      if (before_relu <= 0) return;
      add_to(by_bias, {out[1]}, pull[out]);
      for_each_tap([&](const point& pixel, const point& weight) {
        add_to(by_x, pixel, pull[out] * weights[weight]);
        add_to(by_weights, weight, pull[out] * x[pixel]);
      });
    });
    const auto by = by_input(erased<lm::grad<layers::conv2d<float, relu>, "x", "weights", "bias">>,
                             {{"x", x},
                              {"weights", weights},
                              {"bias", bias},
                              {"y.grad", pull},
                              {"stride_y", down.stride},
                              {"padding_y", down.padding},
                              {"dilation_y", down.dilation},
                              {"stride_x", across.stride},
                              {"padding_x", across.padding},
                              {"dilation_x", across.dilation}});
    SCOPED_TRACE(text_of(x.extents()));
    EXPECT_TRUE(matches(by.at("x"), by_x.values()));
    EXPECT_TRUE(matches(by.at("weights"), by_weights.values()));
    EXPECT_TRUE(matches(by.at("bias"), by_bias.values()));
  }
}

struct attention_gradients {
  array queries, keys, values, pull;
  array by_queries = zeros_like(queries), by_keys = zeros_like(keys), by_values = zeros_like(values);

  void add_row(i64 b, i64 h, i64 t) const {
    const i64 seen = std::max<i64>(t + 1 + keys.extents()[2] - queries.extents()[2], 0),
              depth = keys.extents()[3];
    const double scale = 1 / std::sqrt(static_cast<double>(depth));
    std::vector<double> odds(seen), by_weight(seen);
    double all_odds = 0, weighted = 0;
    for (i64 u = 0; u < seen; ++u) {
      double score = 0;
      for (i64 d = 0; d < depth; ++d) score += queries(b, h, t, d) * keys(b, h, u, d);
      for (i64 e = 0; e < values.extents()[3]; ++e) by_weight[u] += pull(b, h, t, e) * values(b, h, u, e);
      odds[u] = std::exp(score * scale);
      all_odds += odds[u];
      weighted += odds[u] * by_weight[u];
    }
    for (i64 u = 0; u < seen; ++u) {
      const double weight = odds[u] / all_odds,
                   by_score = weight * (by_weight[u] - weighted / all_odds) * scale;
      for (i64 e = 0; e < values.extents()[3]; ++e)
        add_to(by_values, {b, h, u, e}, weight * pull(b, h, t, e));
      for (i64 d = 0; d < depth; ++d) {
        add_to(by_queries, {b, h, t, d}, by_score * keys(b, h, u, d));
        add_to(by_keys, {b, h, u, d}, by_score * queries(b, h, t, d));
      }
    }
  }
};

TEST_P(gradient, of_causal_attention) {
  // With more queries than keys, the first ones see nothing.
  for (const auto& [queries, keys] : {std::pair<i64, i64>{37, 70}, {70, 37}, {3, 0}}) {
    const attention_gradients expected{random({2, 2, queries, 8}), random({2, 2, keys, 8}),
                                       random({2, 2, keys, 5}), random({2, 2, queries, 5})};
    blank({2, 2, queries}).for_each([&](const point& at) { expected.add_row(at[0], at[1], at[2]); });
    const auto by =
        by_input(erased<lm::grad<layers::attention<float, {.causal = true}>, "queries", "keys", "values">>,
                 {{"queries", expected.queries},
                  {"keys", expected.keys},
                  {"values", expected.values},
                  {"y.grad", expected.pull}});
    SCOPED_TRACE(text_of({queries, keys}));
    EXPECT_TRUE(matches(by.at("queries"), expected.by_queries.values(), {1e-5}));
    EXPECT_TRUE(matches(by.at("keys"), expected.by_keys.values(), {1e-5}));
    EXPECT_TRUE(matches(by.at("values"), expected.by_values.values(), {1e-5}));
  }
}

}  // namespace backward
}  // namespace
}  // namespace lamina::testing

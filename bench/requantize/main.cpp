// usage: bench_requantize cpu|gpu [OPTION OF GOOGLE BENCHMARK...]
// Times quantised layers that scale in fixed point beside the same layers that scale in float.
#include <lamina/layers.hpp>
#include <memory>
#include <numeric>

#include "../common/route_pairs.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using bench::mirrored;
using lm::layers::requantization;
using std::int8_t;
using std::size_t;

// As in TFLite, the weights have no zero point, and the channels are last.
template <bool PerOutput>
struct dense {
  static constexpr bool per_output = PerOutput;
  template <requantization Rule>
  static constexpr auto layer =
      lm::layers::quantized_dense<int8_t, int8_t, int8_t, lm::identity,
                                  lm::layers::quantized_dense_options{.per_output = PerOutput,
                                                                      .weights_zero_point = false,
                                                                      .requantize = Rule}>;
};

template <bool Grouped>
struct convolution {
  static constexpr bool per_output = true;
  template <requantization Rule>
  static constexpr auto layer =
      lm::layers::quantized_conv2d<int8_t, int8_t, int8_t, lm::identity,
                                   lm::layers::quantized_conv2d_options{.channels_last = true,
                                                                        .grouped = Grouped,
                                                                        .per_output = true,
                                                                        .weights_zero_point = false,
                                                                        .requantize = Rule}>;
};

template <size_t Rank>
struct shapes {
  size_t x[Rank], weights[Rank], y[Rank];
};

size_t size_of(const auto& extents) {
  return std::accumulate(std::begin(extents), std::end(extents), size_t{1}, std::multiplies());
}

template <class Backend, size_t Rank>
struct operands {
  shapes<Rank> sizes;
  Backend& on;
  size_t outputs = sizes.weights[0];
  // It spreads the sums over the range of the output.
  float scale = 0.007F / std::sqrt(static_cast<float>(size_of(sizes.weights)) / static_cast<float>(outputs));
  mirrored<Backend, int8_t> x{on, size_of(sizes.x), std::uniform_int_distribution(-128, 127)};
  mirrored<Backend, int8_t> weights{on, size_of(sizes.weights), std::uniform_int_distribution(-127, 127)};
  mirrored<Backend, int> bias{on, outputs, std::uniform_int_distribution(-9000, 9000)};
  mirrored<Backend, float> scales{on, outputs, std::uniform_real_distribution(scale / 4, scale * 2)};
  mirrored<Backend, int> multipliers = each_scale(&lm::fixed_point::multiplier);
  mirrored<Backend, int> shifts = each_scale(&lm::fixed_point::shift);
  examples::buffer<Backend, int8_t> y{on, size_of(sizes.y)};

  mirrored<Backend, int> each_scale(std::int32_t lm::fixed_point::* part) const {
    return {on, outputs,
            [&, next = scales.host.begin()](auto&) mutable { return lm::to_fixed_point(*next++).*part; }};
  }

  template <bool PerOutput, bool IsFixedPoint>
  auto scaling() const {
    if constexpr (PerOutput && IsFixedPoint) {
      return lm::bundle("multiplier"_a = multipliers.memory.view({outputs}),
                        "shift"_a = shifts.memory.view({outputs}));
    } else if constexpr (IsFixedPoint) {
      const auto [multiplier, shift] = lm::to_fixed_point(scale);
      return lm::bundle("multiplier"_a = multiplier, "shift"_a = shift);
    } else if constexpr (PerOutput) {
      return lm::bundle("x_scale"_a = 1, "weights_scale"_a = scales.memory.view({outputs}), "y_scale"_a = 1);
    } else {
      return lm::bundle("x_scale"_a = 1, "weights_scale"_a = scale, "y_scale"_a = 1);
    }
  }

  // The CPU's weights are packed, unless they are those of a depthwise convolution.
  template <class Kind, requantization Rule, const auto& Layer = Kind::template layer<Rule>>
  std::function<void()> route(const auto& geometry) {
    const auto with = [&](const auto& kept) -> std::function<void()> {
      const auto rest =
          lm::bundle("x"_a = x.memory.view(sizes.x), "x_zero_point"_a = -3,
                     "bias"_a = bias.memory.view({outputs}), "y"_a = y.view(sizes.y), "y_zero_point"_a = 5,
                     scaling<Kind::per_output, Rule.is_fixed_point>(), geometry);
      return [this, rest, kept] { launch<Layer>(on, "", rest, "weights"_a = *kept); };
    };
    const auto view = weights.memory.view(sizes.weights);
    if constexpr (bench::is_gpu<Backend> || std::is_same_v<Kind, convolution<true>>) {
      return with(std::make_shared<decltype(view)>(view));
    } else {
      return with(std::make_shared<lm::kokkos::packed<int8_t, Rank>>(pack<Layer>(on, "weights"_a = view)));
    }
  }

  std::vector<int8_t> result_of(const std::function<void()>& launch) {
    y.write(std::vector<int8_t>(size_of(sizes.y)));
    launch();
    return examples::download<int8_t>(y, size_of(sizes.y));
  }
};

template <class Kind, lm::rounding Rule, size_t Rank, class Backend>
void add_row(Backend& on, const std::string& name, const shapes<Rank>& sizes, const auto& geometry) {
  bench::add_row(name, [&on, sizes, geometry](benchmark::State& state) {
    operands<Backend, Rank> given{sizes, on};
    const auto in_float = given.template route<Kind, requantization{}>(geometry);
    const auto in_fixed_point = given.template route<Kind, requantization{Rule}>(geometry);
    const auto are_near = [](int a, int b) { return std::abs(a - b) <= 1; };
    const std::vector<int8_t> expected = given.result_of(in_float);
    if (std::ranges::min(expected) == std::ranges::max(expected))
      return state.SkipWithError("all outputs are equal");
    if (!std::ranges::equal(expected, given.result_of(in_fixed_point), are_near))
      return state.SkipWithError("the two scalings disagree");
    bench::time_pair(state, on, in_float, in_fixed_point, {"scaled in float", 0.9});
  });
}

template <class Kind, size_t Rank>
void add_both_roundings(auto& on, const std::string& name, const shapes<Rank>& sizes, const auto& geometry) {
  add_row<Kind, lm::round_once>(on, name + ", once", sizes, geometry);
  add_row<Kind, lm::round_twice>(on, name + ", twice", sizes, geometry);
}

// A GPU gets `scale` times the work, so that its launches do not hide it.
void add_rows(auto& on, size_t scale) {
  const size_t rows = 2048 * scale, images = 2 * scale;
  for (const size_t depth : {64, 128, 1024}) {
    const shapes<2> sizes{{rows, depth}, {512, depth}, {rows, 512}};
    const std::string name = "dense " + std::to_string(depth) + " to 512";
    add_both_roundings<dense<false>>(on, name + ", one scale", sizes, lm::bundle());
    add_both_roundings<dense<true>>(on, name + ", a scale for each output", sizes, lm::bundle());
  }
  const auto border = [](int width) { return lm::bundle("padding_y"_a = width, "padding_x"_a = width); };
  add_both_roundings<convolution<false>>(
      on, "1×1 convolution, 64 to 128 channels",
      shapes<4>{{images, 56, 56, 64}, {128, 1, 1, 64}, {images, 56, 56, 128}}, border(0));
  add_both_roundings<convolution<false>>(
      on, "3×3 convolution, 64 channels",
      shapes<4>{{images, 56, 56, 64}, {64, 3, 3, 64}, {images, 56, 56, 64}}, border(1));
  add_both_roundings<convolution<true>>(
      on, "3×3 depthwise, 128 channels",
      shapes<4>{{images, 56, 56, 128}, {128, 3, 3, 1}, {images, 56, 56, 128}},
      lm::bundle(border(1), "groups"_a = 128));
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_pairs(argc, argv, []<class Backend>(Backend& on) {
#if defined(BENCH_ONLY_CHECKED)
    add_row<dense<true>, lm::round_twice>(on, "one product", shapes<2>{{8, 8}, {8, 8}, {8, 8}}, lm::bundle());
#else
    add_rows(on, bench::is_gpu<Backend> ? 32 : 1);
#endif
  });
}

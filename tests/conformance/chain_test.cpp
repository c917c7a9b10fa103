// Chains of every kind against the interpreter, at sizes around those of their tiles.
#include <algorithm>

#include "fixture.hpp"
#include "kokkos/pattern_check.hpp"
#include "support/chains.hpp"

namespace lamina::testing {
namespace {

struct chain_sizes {
  i64 heads, rows, keys, depth, features;
  layout order;
};

// One has few rows, and so its keys in parts.
constexpr chain_sizes awkward_chains[] = {{2, 83, 157, 9, 21, layout::dense},
                                          {1, 3, 1100, 33, 19, layout::padded},
                                          {2, 35, 31, 5, 3, layout::transposed}};

std::vector<argument> attention_arguments(const chain_sizes& sizes) {
  return {{"q", random({sizes.heads, sizes.rows, sizes.depth}, sizes.order)},
          {"k", random({sizes.heads, sizes.keys, sizes.depth}, sizes.order)},
          {"v", random({sizes.heads, sizes.keys, sizes.features}, sizes.order)},
          {"y", blank({sizes.heads, sizes.rows, sizes.features}, sizes.order)}};
}

const array& tensor_called(const std::vector<argument>& given, const std::string& name) {
  return *std::ranges::find(given, name, &argument::name)->tensor;
}

class fused_chains : public conformance {
 protected:
  static void expect_as_interpreted(const erased_layer& layer, const std::vector<argument>& given,
                                    tolerance allowed = {1e-5, 1e-5}) {
    std::vector<argument> copies = given;
    for (argument& each : copies) {
      if (each.tensor) each.tensor = each.tensor->copied();
    }
    run_on(emitter::reference, layer, copies);
    run(layer, given);
    for (const detail::tensor_symbol& each : layer.code->tensors) {
      if (each.use != detail::role::output) continue;
      const array& actual = tensor_called(given, each.name);
      EXPECT_TRUE(matches(actual, tensor_called(copies, each.name).values(), allowed))
          << layer.code->name << ": " << each.name << ' ' << text_of(actual.extents());
    }
  }
};

INSTANTIATE_TEST_SUITE_P(on, fused_chains,
                         ::testing::Values(emitter::kokkos_serial, emitter::kokkos_openmp, emitter::opencl,
                                           emitter::opencl_as_gpu),
                         [](const auto& each) { return name_of(each.param); });

TEST_P(fused_chains, of_every_spelling) {
  for (const chain_sizes& sizes : awkward_chains)
    expect_as_interpreted(erased<chains::causal>, attention_arguments(sizes));
  for (const erased_layer& layer :
       {erased<chains::added_mask>, erased<chains::guarded>, erased<chains::sigmoid>})
    expect_as_interpreted(layer, attention_arguments(awkward_chains[0]));
}

TEST_P(fused_chains, take_heads_of_any_size) {
  for (const layout order : {layout::reversed, layout::strided})
    expect_as_interpreted(erased<chains::causal>,
                          attention_arguments({1, 18, 20, order == layout::reversed ? 256 : 1,
                                               order == layout::reversed ? 251 : 1, order}));
}

TEST_P(fused_chains, bound_a_mask_of_indices_scalars_and_loads) {
  for (const i64 length : {170, 530}) {
    std::vector<argument> given = attention_arguments({1, length, length, 2, 3, layout::dense});
    const array document = blank<i32>({length}).filled(
        [](const point& at) { return static_cast<double>((at[0] + 40) / 190 % 3); });
    given.insert(given.end(), {{"document", document},
                               {"slope", holding({1}, {0.02})},
                               {"total", blank({1, length})},
                               {"temperature", 0.6},
                               {"reach", 150},
                               {"lead", 3}});
    expect_as_interpreted(erased<chains::documents>, given);
    if (length > 200) continue;
    // The distances wrap; and then the scale makes nonsense of the mask, as the formula says.
    given.back() = {"lead", INT32_MAX - 20};
    given[given.size() - 2] = {"reach", INT32_MAX - 30};
    expect_as_interpreted(erased<chains::documents>, given);
    given[given.size() - 3] = {"temperature", 0};
    expect_as_interpreted(erased<chains::documents>, given);
  }
}

TEST_P(fused_chains, take_tensors_as_masks_and_biases) {
  for (const chain_sizes& sizes : {awkward_chains[0], awkward_chains[1]}) {
    std::vector<argument> given = attention_arguments(sizes);
    // Row 1 has no key, and so is NaN.
    const array mask = blank<u8>({sizes.rows, sizes.keys}, sizes.order).filled([](const point& at) {
      return at[0] != 1 && (at[0] / 20 + at[1] / 150) % 2 == 0 && at[1] % 7 != 0 ? 9 : 0;
    });
    given.insert(given.end(), {{"mask", mask}, {"bias", random({sizes.heads, sizes.rows, sizes.keys})}});
    expect_as_interpreted(erased<chains::with_tensors>, given);
  }
}

TEST_P(fused_chains, read_pages_of_narrow_keys_and_values) {
  for (const i64 rows : {1, 21}) {
    expect_as_interpreted(erased<chains::paged>, {{"q", random({4, rows, 24})},
                                                  {"k", random<i8>({9, 2, 16, 24})},
                                                  {"step", blank({9, 16}).randomised(0.001, 0.01)},
                                                  {"v", random<half>({9, 2, 16, 10})},
                                                  {"table", blank<i32>({70}).randomised(0, 8)},
                                                  {"capacity", 1120},
                                                  {"length", holding<i32>({}, {rows == 1 ? 1003.0 : 77.0})},
                                                  {"y", blank({4, rows, 10})}});
  }
}

TEST_P(fused_chains, end_in_reductions) {
  for (const chain_sizes& sizes : {awkward_chains[0], chain_sizes{1, 33, 1100, 3, 1, layout::transposed}}) {
    // Whole numbers, whose products tie exactly.
    const auto whole = [&](i64 lines) {
      return blank({lines, sizes.depth}, sizes.order)
          .filled(blank<i8>({lines, sizes.depth}).randomised(-2, 2).values());
    };
    const array x = whole(sizes.rows), w = whole(sizes.keys);
    expect_as_interpreted(erased<chains::cross_entropy>,
                          {{"x", x},
                           {"w", w},
                           {"label", blank<i32>({sizes.rows}).randomised(0, 150)},
                           {"loss", blank({sizes.rows})}});
    const std::vector<argument> given{
        {"x", x}, {"w", w}, {"code", blank<i32>({sizes.rows})}, {"best", blank({sizes.rows})}};
    expect_as_interpreted(erased<chains::nearest_code>, given, {});
    for (const i64 key : {100, 149}) w.set({key, 1}, nan);
    expect_as_interpreted(erased<chains::nearest_code>, given, {});
  }
}

TEST_P(fused_chains, of_pairs_and_of_two_layers) {
  for (const chain_sizes& sizes : {awkward_chains[0], awkward_chains[2]}) {
    const auto [heads, rows, keys, depth, features, order] = sizes;
    expect_as_interpreted(erased<chains::kernel_sums>, {{"x", random({rows, depth}, order)},
                                                        {"w", random({keys, depth})},
                                                        {"v", random({keys, features})},
                                                        {"y", blank({rows, features}, order)}});
    expect_as_interpreted(erased<chains::gated_network>,
                          {{"x", random<double>({rows, depth}, order)},
                           {"gate", random<double>({keys, depth})},
                           {"up", random<double>({depth, keys})},
                           {"down", random<double>({features, keys}, order)},
                           {"y", blank<double>({rows, features})}},
                          {1e-12});
  }
}

TEST_P(fused_chains, keep_a_masked_value_from_the_rows_without_it) {
  if (!takes_small_chains(GetParam())) GTEST_SKIP() << "this device runs the layer in stages";
  const std::vector<argument> given = attention_arguments({1, 70, 70, 4, 3, layout::dense});
  const array& y = tensor_called(given, "y");
  run(erased<chains::causal>, given);
  const array clean = y.copied();
  tensor_called(given, "v").set({0, 41, 1}, inf);
  tensor_called(given, "k").set({0, 50, 2}, nan);
  run(erased<chains::causal>, given);
  EXPECT_TRUE(matches(y, [&](const point& at) {
    return at[1] >= 50 ? nan : at[1] >= 41 && at[2] == 1 ? inf : clean[at];
  }));
}

TEST_P(fused_chains, keep_long_sums_accurate) {
  // So many rows that the keys are not split. One sum of all the terms would be off by 2e-4.
  constexpr i64 rows = 2100, keys = 20000;
  const array x = holding({1}, {0}).viewed({rows, 1}, {0, 0}),
              w = holding({1}, {0}).viewed({keys, 1}, {0, 0});
  const array sums = blank({rows, 1});
  run(erased<chains::kernel_sums>,
      {{"x", x}, {"w", w}, {"v", holding({1}, {0.1}).viewed({keys, 1}, {0, 0})}, {"y", sums}});
  EXPECT_TRUE(matches(sums, [](const point&) { return keys * 0.1; }, {0, 2e-5}));
}

// These are here because the layers are compiled already.

template <const auto& Layer>
constexpr const detail::cpu::compiled_plan& on_the_cpu = detail::cpu::compiled_of<detail::plan_of<Layer>>;

TEST(chains_on_the_cpu, give_the_same_bits_on_any_number_of_threads) {
  for (const chain_sizes& sizes : {chain_sizes{3, 500, 500, 8, 8, layout::dense}, awkward_chains[1]}) {
    const std::vector<argument> given = attention_arguments(sizes);
    const auto bits_on = [&](int workers) {
      detail::cpu::execute(on_the_cpu<chains::added_mask>, arguments_for(chains::added_mask.code, given),
                           patterns::pretended_threads(workers))
          .raise_if_failed();
      return patterns::bytes_of(tensor_called(given, "y"));
    };
    const std::string alone = bits_on(1);
    for (const int workers : {2, 7, 64}) EXPECT_TRUE(bits_on(workers) == alone) << workers << " workers";
  }
}

TEST(chains_on_the_cpu, need_no_more_scratch_for_longer_sequences) {
  const auto explained = [](i64 length) {
    const array line = holding({1}, {0}).viewed({1, length, 128}, {0, 0, 0});
    const std::vector<argument> given{{"q", line}, {"k", line}, {"v", line}, {"y", blank({1, length, 128})}};
    return detail::cpu::explain(chains::causal.code, on_the_cpu<chains::causal>,
                                arguments_for(chains::causal.code, given), {})
        .value();
  };
  const call_explanation longest = explained(131072);
  EXPECT_EQ(longest.pattern, pattern::chain);
  EXPECT_EQ(longest.kernels, 1);
  EXPECT_LT(longest.scratch_bytes, 512 << 10);
  EXPECT_EQ(longest.scratch_bytes, explained(16384).scratch_bytes);
}

TEST(chains_on_the_cpu, report_their_own_need_of_scratch) {
  const std::vector<argument> given = attention_arguments({1, 1024, 1024, 64, 64, layout::dense});
  const detail::arguments call = arguments_for(chains::causal.code, given);
  const std::string needed =
      std::to_string(detail::cpu::scratch_bytes(on_the_cpu<chains::causal>, call).value());
  EXPECT_THAT([&] { detail::cpu::execute(on_the_cpu<chains::causal>, call, {}).raise_if_failed(); },
              ::testing::ThrowsMessage<error>(::testing::HasSubstr("needs " + needed + " bytes")));
}

TEST(chains_on_the_cpu, leave_packed_weights_to_their_panels) {
  using namespace literals;
  std::vector<double> x(64 * 8UL, 0.5), weights(64 * 8UL, 0.25), y(64 * 8UL);
  const auto views = bundle("x"_a = view(x, {64, 8}), "gate"_a = view(weights, {64, 8}),
                            "up"_a = view(weights, {8, 64}), "y"_a = view(y, {64, 8}));
  const auto down = view(weights, {8, 64});
  const auto packed = kokkos::pack<chains::gated_network>("down"_a = down);
  EXPECT_EQ(kokkos::explain<chains::gated_network>(views, "down"_a = down).pattern, pattern::chain);
  EXPECT_THAT(kokkos::explain<chains::gated_network>(views, "down"_a = packed).text,
              ::testing::HasSubstr("on packed panels"));
  kokkos::run<chains::gated_network>(views, "down"_a = packed);
  EXPECT_THAT(y, ::testing::Each(::testing::DoubleNear(16 * std::tanh(1.0), 1e-12)));
}

}  // namespace
}  // namespace lamina::testing

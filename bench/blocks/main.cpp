// usage: bench_blocks cpu|gpu [OPTION OF GOOGLE BENCHMARK...]
// Times what a language model needs besides dense layers and attention. Results are checked before they are
// timed.
#include <boost/hana/length.hpp>
#include <lamina/reference.hpp>
#include <memory>
#include <numeric>
#include <random>

#include "../common/route_pairs.hpp"
#include "support/block_formats.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;
using namespace lamina::testing::block_layers;
using bench::is_gpu;
using bench::mirrored;
using std::size_t;

const std::uniform_real_distribution<float> unit_range(-1, 1);
// With bits 5 and 6 so, a 16-bit float at any place is neither huge nor tiny.
constexpr auto tame_byte = [](std::minstd_rand& engine) { return (engine() >> 8 & 0x9F) | 0x20; };

constexpr auto copy = lm::layer("copy", lm::tensor<"y", float, 1>{}(k) = lm::tensor<"x", float, 1>{}(k));

struct route {
  std::function<void()> launch;
  double bytes;
  bool is_right = true;
};

template <class Backend>
route copying(Backend& on) {
  static constexpr size_t size = is_gpu<Backend> ? 1 << 27 : 1 << 25;
  const auto both = std::make_shared<mirrored<Backend, float>>(on, 2 * size, [](auto&) { return 1; });
  return {[&on, both] {
            launch<copy>(on, "", "x"_a = both->memory.view({size}), "y"_a = both->memory.view({size}, size));
          },
          8.0 * static_cast<double>(size)};
}

// One row times weights that take so many bytes for 256. The CPU's are packed.
template <const auto& Layer, class Backend>
route one_row(Backend& on, size_t bytes_for_256) {
  constexpr bool has_bytes = decltype(boost::hana::length(lm::signature<Layer>))::value == 4;
  using activation = std::conditional_t<has_bytes, std::int8_t, float>;
  static constexpr size_t depth = is_gpu<Backend> ? 16384 : 4096, columns = is_gpu<Backend> ? 16384 : 32768,
                          checked = 16;
  const size_t line = depth / 256 * bytes_for_256;
  const auto weights = std::make_shared<mirrored<Backend, std::uint8_t>>(on, columns * line, tame_byte);
  const auto x = std::make_shared<mirrored<Backend, activation>>(
      on, depth, std::uniform_real_distribution<float>(-100, 100));
  const auto steps = std::make_shared<mirrored<Backend, float>>(on, depth / 32, unit_range);
  const auto result = std::make_shared<examples::buffer<Backend, float>>(on, columns);
  const auto with_steps = [](const auto& view) {
    if constexpr (has_bytes) {
      return lm::bundle("steps"_a = view);
    } else {
      return lm::bundle();
    }
  };
  const auto kept = [&] {
    const auto view = weights->memory.view({columns, line});
    if constexpr (is_gpu<Backend>) {
      return std::make_shared<decltype(view)>(view);
    } else {
      return std::make_shared<lm::kokkos::packed<std::uint8_t, 2>>(pack<Layer>(on, "w"_a = view));
    }
  }();
  route made{[&on, weights, x, steps, result, kept, with_steps] {
               launch<Layer>(on, "", "x"_a = x->memory.view({1, depth}),
                             with_steps(steps->memory.view({1, depth / 32})), "w"_a = *kept,
                             "y"_a = result->view({1, columns}));
             },
             static_cast<double>(columns * line)};
  made.launch();
  std::vector<float> expected(checked);
  lm::reference::run<Layer>("x"_a = lm::view(x->host, {size_t{1}, depth}),
                            with_steps(lm::view(steps->host, {size_t{1}, depth / 32})),
                            "w"_a = lm::view(weights->host.data(), {checked, line}),
                            "y"_a = lm::view(expected, {size_t{1}, checked}));
  made.is_right = bench::agree(expected, examples::download<float>(*result, checked));
  return made;
}

// The ratio is that of bytes a second.
void add_row(examples::backend& on, const std::string& name, const std::function<route()>& make_own,
             const std::string& peer_name, const std::function<route()>& make_peer, double target) {
  bench::add_row(name, [=, &on](benchmark::State& state) {
    const route own = make_own(), peer = make_peer();
    if (!own.is_right || !peer.is_right) return state.SkipWithError("the result is wrong");
    peer.launch();
    bench::time_pair(state, on, peer.launch, own.launch, {peer_name, target, own.bytes / peer.bytes});
  });
}

template <auto Weight>
struct layers_of {
  static constexpr auto by_floats = product(floats(), Weight());
  static constexpr auto by_bytes = product(bytes(), Weight());
};

template <class Layers, class Baseline = void, class Backend>
void add_format(Backend& on, const std::string& name, size_t bytes_for_256) {
  const std::function<route()> own[] = {[=, &on] { return one_row<Layers::by_floats>(on, bytes_for_256); },
                                        [=, &on] { return one_row<Layers::by_bytes>(on, bytes_for_256); }};
  if constexpr (std::is_void_v<Baseline>) {
    const auto peer = [&on] { return copying(on); };
    add_row(on, name + " times a row of floats", own[0], "copy", peer, is_gpu<Backend> ? 0.75 : 0);
    add_row(on, name + " times a row of bytes", own[1], "copy", peer, is_gpu<Backend> ? 0.75 : 0);
  } else {
    add_row(
        on, name + " times a row of floats", own[0], "Q4_0",
        [&on] { return one_row<Baseline::by_floats>(on, 144); }, 0.7);
    add_row(
        on, name + " times a row of bytes", own[1], "Q4_0",
        [&on] { return one_row<Baseline::by_bytes>(on, 144); }, 0.7);
  }
}

template <class T>
constexpr auto picked = product(lm::tensor<"x", T, 2>{}(t, k),
                                lm::tensor<"w", T, 3>{}(lm::tensor<"ids", std::int32_t, 1>{}(t), o, k));
template <class T>
constexpr auto dense = product(lm::tensor<"x", T, 2>{}(t, k), lm::tensor<"w", T, 2>{}(o, k));

// The peer's tokens are sorted beforehand, and stay so.
template <class T, class Backend>
void add_experts(Backend& on, const char* type, size_t tokens, size_t width) {
  bench::add_row(std::to_string(tokens) + (tokens == 1 ? " token" : " tokens") + " among 8 experts of " +
                     std::to_string(width) + "², " + type,
                 [=, &on](benchmark::State& state) {
                   constexpr size_t count = 8;
                   const mirrored<Backend, T> x(on, tokens * width, unit_range),
                       matrices(on, count * width * width, unit_range);
                   const mirrored<Backend, std::int32_t> ids(
                       on, tokens, std::uniform_int_distribution<int>(0, count - 1));
                   std::vector<size_t> order(tokens);
                   std::iota(order.begin(), order.end(), 0);
                   std::ranges::sort(order, {}, [&](size_t token) { return ids.host[token]; });
                   const auto sorted = [&](const auto& rows) {
                     auto moved = rows;
                     for (size_t place = 0; place < tokens; ++place)
                       std::copy_n(&rows[order[place] * width], width, &moved[place * width]);
                     return moved;
                   };
                   examples::buffer<Backend, T> sorted_x(on, tokens * width);
                   sorted_x.write(sorted(x.host));
                   const examples::buffer<Backend, float> results(on, tokens * width),
                       sorted_results(on, tokens * width);
                   size_t starts[count + 1] = {};
                   for (const std::int32_t id : ids.host)
                     std::for_each(starts + id + 1, std::end(starts), [](size_t& start) { ++start; });
                   const auto own = [&] {
                     launch<picked<T>>(on, "", "x"_a = x.memory.view({tokens, width}),
                                       "w"_a = matrices.memory.view({count, width, width}),
                                       "ids"_a = ids.memory.view({tokens}),
                                       "y"_a = results.view({tokens, width}));
                   };
                   const auto peer = [&] {
                     for (size_t expert = 0; expert < count; ++expert) {
                       const size_t rows = starts[expert + 1] - starts[expert],
                                    first = rows == 0 ? 0 : starts[expert] * width;
                       launch<dense<T>>(on, "", "x"_a = sorted_x.view({rows, width}, first),
                                        "w"_a = matrices.memory.view({width, width}, expert * width * width),
                                        "y"_a = sorted_results.view({rows, width}, first));
                     }
                   };
                   own();
                   peer();
                   if (!bench::agree(examples::download<float>(sorted_results, tokens * width),
                                     sorted(examples::download<float>(results, tokens * width))))
                     return state.SkipWithError("the result is wrong");
                   bench::time_pair(state, on, peer, own, {"a loop of dense calls", 0.8});
                 });
}

constexpr lm::tensor<"x", float, 1> line;
constexpr auto top = lm::layer("top", lm::tensor<"y", float, 1>{}(o) = line(argtop(o, k, line(k))));
constexpr auto scan = lm::layer("scan", lm::tensor<"y", float, 1>{}(k) = cumsum(k, line(k)));
constexpr auto scatter = lm::layer("scatter", y(lm::tensor<"ids", std::int32_t, 1>{}(t), k) += floats());

// The peer is plain C++ on one of the host's threads, also where the layer runs on a GPU.
template <class Backend, class Launch, class Peer>
void add_ordered(Backend& on, const char* name, size_t inputs, size_t outputs, const bench::peer_terms& terms,
                 Launch own, Peer peer) {
  bench::add_row(name, [=, &on](benchmark::State& state) {
    mirrored<Backend, float> x(on, inputs, std::uniform_real_distribution<float>(0, 1)),
        result(on, outputs, [](auto&) { return 0; });
    const mirrored<Backend, std::int32_t> ids(on, inputs, std::uniform_int_distribution<int>(0, 32767));
    own(x, ids, result);
    peer(x.host, ids.host, result.host);
    if (!bench::agree(result.host, examples::download<float>(result.memory, outputs)))
      return state.SkipWithError("the result is wrong");
    bench::time_pair(
        state, on, [&] { peer(x.host, ids.host, result.host); }, [&] { own(x, ids, result); }, terms);
  });
}

template <class Backend>
void add_ordered_rows(Backend& on) {
  static constexpr size_t logits = 49152, best = 40, values = 1 << 22, rows = 8192, width = 256,
                          table = 32768;
  add_ordered(
      on, "top 40 of 49,152", logits, best, {"std::partial_sort", is_gpu<Backend> ? 0 : 1},
      [&on](auto& x, auto&, auto& out) {
        launch<top>(on, "", "x"_a = x.memory.view({logits}), "y"_a = out.memory.view({best}));
      },
      [](const std::vector<float>& x, auto&, std::vector<float>& out) {
        static std::vector<std::int32_t> places(logits);
        std::iota(places.begin(), places.end(), 0);
        std::partial_sort(places.begin(), places.begin() + best, places.end(),
                          [&](size_t a, size_t b) { return x[a] > x[b]; });
        for (size_t each = 0; each < best; ++each) out[each] = x[places[each]];
      });
  add_ordered(
      on, "running sum of 2²² floats", values, values, {"std::inclusive_scan"},
      [&on](auto& x, auto&, auto& out) {
        launch<scan>(on, "", "x"_a = x.memory.view({values}), "y"_a = out.memory.view({values}));
      },
      [](auto& x, auto&, auto& out) {
        std::inclusive_scan(x.begin(), x.end(), out.begin(), std::plus(), 0.0);
      });
  add_ordered(
      on, "8192 rows of 256 added into a table", rows * width, table * width, {"a plain loop"},
      [&on](auto& x, auto& ids, auto& out) {
        launch<scatter>(on, "", "x"_a = x.memory.view({rows, width}), "ids"_a = ids.memory.view({rows}),
                        "y"_a = out.memory.view({table, width}));
      },
      [](auto& x, auto& ids, auto& out) {
        for (size_t row = 0; row < rows; ++row) {
          float* const target = &out[static_cast<size_t>(ids[row]) * width];
          std::transform(target, target + width, &x[row * width], target, std::plus());
        }
      });
}

constexpr lm::expr q8_0() { return lm::formats::q8_0(w, o, k); }
constexpr lm::expr q4_0() { return lm::formats::q4_0(w, o, k); }
constexpr lm::expr q5_0() { return lm::formats::q5_0(w, o, k); }
constexpr lm::expr q4_k() { return lm::formats::q4_k(w, o, k); }
constexpr lm::expr q6_k() { return lm::formats::q6_k(w, o, k); }
constexpr lm::expr q5_1() { return five_bits(w, o, k); }
constexpr lm::expr three_bit() { return three_bits(w, o, k); }

template <class Backend>
void add_rows(Backend& on) {
  add_format<layers_of<q8_0>>(on, "Q8_0", 272);
  add_format<layers_of<q4_0>>(on, "Q4_0", 144);
  add_format<layers_of<q5_0>>(on, "Q5_0", 176);
  add_format<layers_of<q4_k>>(on, "Q4_K", 144);
  add_format<layers_of<q6_k>>(on, "Q6_K", 210);
  add_format<layers_of<q5_1>, layers_of<q4_0>>(on, "five bits and a minimum", 192);
  add_format<layers_of<three_bit>, layers_of<q4_0>>(on, "three bits and a minimum", 112);
  const size_t scale = is_gpu<Backend> ? 4 : 1;
  for (const size_t tokens : {size_t{1}, size_t{16}, 512 * scale})
    add_experts<float>(on, "float", tokens, 1024 * scale);
  if constexpr (is_gpu<Backend>) add_experts<lm::half>(on, "half", 2048, 4096);
  add_ordered_rows(on);
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_pairs(argc, argv, [](auto& on) { add_rows(on); });
}

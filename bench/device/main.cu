// A 16-64-4 tanh network and its gradient by its input, one cell to a thread: lm::device::evaluate in a
// Kokkos kernel beside loops in CUDA. Both are checked against the host's interpreter before they are timed.

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <limits>
#include <random>
#include <vector>

#include <lamina/device.hpp>
#include <lamina/reference.hpp>

#include "../common/median.hpp"

namespace lm = lamina;
using namespace lamina::literals;
using bench::median;

constexpr int inputs = 16, hidden = 64, outputs = 4, cells = 1 << 21, rounds = 21;
constexpr int checked_step = 997;  // between the cells that the interpreter computes

// `Cells` is 0 for one cell, and 1 for all of them.
template <class T, int Cells>
constexpr auto make_network() {
  lm::indices<"c", Cells> c;
  lm::index<"k"> k;
  lm::index<"h"> h;
  lm::index<"o"> o;
  lm::tensor<"x", T, Cells + 1> x;
  lm::tensor<"w1", T, 2> w1;
  lm::tensor<"b1", T, 1> b1;
  lm::tensor<"w2", T, 2> w2;
  lm::tensor<"y", T, Cells + 1> y;
  return lm::layer("network", y(c, o) = dot(h, w2(o, h), tanh(b1(h) + dot(k, w1(h, k), x(c, k)))));
}

template <class T, int Cells = 0>
inline constexpr auto network = make_network<T, Cells>();

template <class T>
struct arrays {
  T w1[hidden][inputs], b1[hidden], w2[outputs][hidden];
};

template <class T>
struct fixed_views {
  Kokkos::View<const T[hidden][inputs], Kokkos::LayoutRight> w1;
  Kokkos::View<const T[hidden]> b1;
  Kokkos::View<const T[outputs][hidden], Kokkos::LayoutRight> w2;
};

template <class T>
struct open_views {
  Kokkos::View<const T**, Kokkos::LayoutRight> w1;
  Kokkos::View<const T*> b1;
  Kokkos::View<const T**, Kokkos::LayoutRight> w2;
};

template <class T, int Width>
using per_cell = Kokkos::View<T* [Width], Kokkos::LayoutLeft>;

template <class T>
struct fields {
  per_cell<T, inputs> x{"x", cells}, slopes{"slopes", cells};
  per_cell<T, outputs> y{"y", cells}, seeds{"seeds", cells};
};

// `x` and `seeds` give a cell's values, and `results` takes them.
template <bool Backward, class T, class Weights, class Inputs, class Seeds, class Results>
KOKKOS_FORCEINLINE_FUNCTION void with_lamina(const Weights& model, int cell, const Inputs& x,
                                             const Seeds& seeds, const Results& results) {
  constexpr int width = Backward ? inputs : outputs;
  T state[inputs], totals[width];
  for (int k = 0; k < inputs; ++k) state[k] = x(cell, k);
  if constexpr (Backward) {
    T seed[outputs];
    for (int o = 0; o < outputs; ++o) seed[o] = seeds(cell, o);
    lm::device::evaluate<lm::grad<network<T>, "x">>("x"_a = state, "w1"_a = model.w1, "b1"_a = model.b1,
                                                    "w2"_a = model.w2, "y.grad"_a = seed,
                                                    "x.grad"_a = totals);
  } else {
    lm::device::evaluate<network<T>>("x"_a = state, "w1"_a = model.w1, "b1"_a = model.b1, "w2"_a = model.w2,
                                     "y"_a = totals);
  }
  for (int k = 0; k < width; ++k) results(cell, k) = totals[k];
}

template <bool Backward, class T, class Weights>
void through_kokkos(const Weights& model, const fields<T>& all) {
  Kokkos::parallel_for(
      Kokkos::RangePolicy<Kokkos::IndexType<int>>(0, cells), KOKKOS_LAMBDA(int cell) {
        if (Backward) {
          with_lamina<true, T>(model, cell, all.x, all.seeds, all.slopes);
        } else {
          with_lamina<false, T>(model, cell, all.x, all.seeds, all.y);
        }
      });
}

template <bool Backward, class T>
__global__ void through_cuda(const __grid_constant__ arrays<T> model, const T* x, const T* seeds,
                             T* results) {
  with_lamina<Backward, T>(
      model, blockIdx.x * blockDim.x + threadIdx.x, lm::view(x, {cells, inputs}, {1, cells}),
      lm::view(seeds, {cells, outputs}, {1, cells}), lm::view(results, {cells, inputs}, {1, cells}));
}

template <bool Backward, class T>
__device__ __forceinline__ void by_hand(const T* __restrict__ w1, const T* __restrict__ b1,
                                        const T* __restrict__ w2, int units, const T* __restrict__ x,
                                        const T* __restrict__ seeds, T* __restrict__ results) {
  const int cell = blockIdx.x * blockDim.x + threadIdx.x;
  constexpr int width = Backward ? inputs : outputs;
  T state[inputs], seed[outputs], totals[width] = {};
  for (int k = 0; k < inputs; ++k) state[k] = x[k * cells + cell];
  for (int o = 0; o < outputs && Backward; ++o) seed[o] = seeds[o * cells + cell];
  for (int h = 0; h < units; ++h) {
    T sum = b1[h];
    for (int k = 0; k < inputs; ++k) sum += w1[h * inputs + k] * state[k];
    const T unit = std::tanh(sum);
    if constexpr (Backward) {
      T pull = 0;
      for (int o = 0; o < outputs; ++o) pull += w2[o * units + h] * seed[o];
      pull *= 1 - unit * unit;
      for (int k = 0; k < inputs; ++k) totals[k] += w1[h * inputs + k] * pull;
    } else {
      for (int o = 0; o < outputs; ++o) totals[o] += w2[o * units + h] * unit;
    }
  }
  for (int k = 0; k < width; ++k) results[k * cells + cell] = totals[k];
}

// `Units` is 0 where only the call tells.
template <bool Backward, int Units, class T>
__global__ void from_memory(const T* __restrict__ w1, const T* __restrict__ b1, const T* __restrict__ w2,
                            int units, const T* x, const T* seeds, T* results) {
  by_hand<Backward>(w1, b1, w2, Units != 0 ? Units : units, x, seeds, results);
}

template <bool Backward, class T>
__global__ void from_parameters(const __grid_constant__ arrays<T> model, const T* x, const T* seeds,
                                T* results) {
  by_hand<Backward>(model.w1[0], model.b1, model.w2[0], hidden, x, seeds, results);
}

double microseconds_of(const std::function<void()>& launch) {
  constexpr int launches = 10;
  const Kokkos::Timer timer;
  for (int turn = 0; turn < launches; ++turn) launch();
  Kokkos::fence();
  return timer.seconds() * 1e6 / launches;
}

template <class Results, class Expected>
double largest_error(const std::function<void()>& launch, const Results& results, const Expected& expected) {
  Kokkos::deep_copy(results, NAN);
  launch();
  const auto found = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace{}, results);
  double largest = 0;
  for (int cell = 0; cell < cells; cell += checked_step) {
    for (std::size_t k = 0; k < found.extent(1); ++k) {
      const double error = std::abs(found(cell, k) - expected(cell, k));
      largest = error <= largest ? largest : (std::isnan(error) ? INFINITY : error);
    }
  }
  return largest;
}

template <class T>
void randomise(T* values, std::size_t count) {
  static std::minstd_rand bits;
  std::generate_n(values, count, [] { return std::uniform_real_distribution<T>(-0.5, 0.5)(bits); });
}

template <class Data, class T>
auto on_device(const T* values) {
  const Kokkos::View<Data, Kokkos::LayoutRight> copy("weights");
  Kokkos::deep_copy(copy, Kokkos::View<const Data, Kokkos::LayoutRight, Kokkos::HostSpace>(values));
  return copy;
}

// Returns whether every result was right.
template <bool Backward, class T>
bool measure() {
  arrays<T> model;
  randomise(model.w1[0], hidden * inputs), randomise(model.b1, hidden),
      randomise(model.w2[0], outputs * hidden);
  const fixed_views<T> fixed{on_device<T[hidden][inputs]>(model.w1[0]), on_device<T[hidden]>(model.b1),
                             on_device<T[outputs][hidden]>(model.w2[0])};
  const open_views<T> open{fixed.w1, fixed.b1, fixed.w2};
  const fields<T> all;
  const auto x = Kokkos::create_mirror_view(all.x), slopes = Kokkos::create_mirror_view(all.slopes);
  const auto seeds = Kokkos::create_mirror_view(all.seeds), y = Kokkos::create_mirror_view(all.y);
  randomise(x.data(), x.span()), randomise(seeds.data(), seeds.span());
  Kokkos::deep_copy(all.x, x), Kokkos::deep_copy(all.seeds, seeds);

  const auto some = [](const auto& view) { return lm::view(view).slice(0, 0, cells, checked_step); };
  const auto given =
      lm::bundle("x"_a = some(x), "w1"_a = lm::view(model.w1[0], {hidden, inputs}),
                 "b1"_a = lm::view(model.b1, {hidden}), "w2"_a = lm::view(model.w2[0], {outputs, hidden}));
  if constexpr (Backward) {
    lm::reference::run<lm::grad<network<T, 1>, "x">>(given, "y.grad"_a = some(seeds),
                                                     "x.grad"_a = some(slopes));
  } else {
    lm::reference::run<network<T, 1>>(given, "y"_a = some(y));
  }

  bool right = true;
  const auto compare = [&](const char* weights, const std::function<void()>& ours,
                           const std::function<void()>& theirs) {
    const auto error_of = [&](const auto& launch) {
      return Backward ? largest_error(launch, all.slopes, slopes) : largest_error(launch, all.y, y);
    };
    const double error = error_of(ours), allowed = 64 * std::numeric_limits<T>::epsilon();
    right = right && error <= allowed && error_of(theirs) <= allowed;
    std::vector<double> our_times, their_times, ratios;
    for (int round = 0; round < rounds; ++round) {
      our_times.push_back(microseconds_of(ours));
      their_times.push_back(microseconds_of(theirs));
      ratios.push_back(their_times.back() / our_times.back());
    }
    std::printf("%-8s %-6s %-24s %9.0f %9.0f %6.2f %9.1e\n", Backward ? "gradient" : "forward",
                sizeof(T) == 4 ? "float" : "double", weights, median(our_times), median(their_times),
                median(ratios), error);
  };
  constexpr int threads = 128, blocks = cells / threads;
  const T *w1 = fixed.w1.data(), *b1 = fixed.b1.data(), *w2 = fixed.w2.data(), *in = all.x.data(),
          *pulls = all.seeds.data();
  T* const out = Backward ? all.slopes.data() : all.y.data();
  compare(
      "Views, fixed extents", [&] { through_kokkos<Backward>(fixed, all); },
      [&] { from_memory<Backward, hidden><<<blocks, threads>>>(w1, b1, w2, hidden, in, pulls, out); });
  compare(
      "Views, run-time extents", [&] { through_kokkos<Backward>(open, all); },
      [&] { from_memory<Backward, 0><<<blocks, threads>>>(w1, b1, w2, hidden, in, pulls, out); });
  compare(
      "captured arrays", [&] { through_kokkos<Backward>(model, all); },
      [&] { from_parameters<Backward><<<blocks, threads>>>(model, in, pulls, out); });
  compare(
      "arrays, without Kokkos", [&] { through_cuda<Backward><<<blocks, threads>>>(model, in, pulls, out); },
      [&] { from_parameters<Backward><<<blocks, threads>>>(model, in, pulls, out); });
  return right;
}

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard runtime(argc, argv);
  std::printf("%-40s %9s %9s %6s %9s\n", "", "Lamina us", "CUDA us", "ratio", "error");
  const bool right =
      measure<false, float>() & measure<true, float>() & measure<false, double>() & measure<true, double>();
  if (!right) std::puts("A result differs from the host's.");
  return right ? 0 : 1;
}

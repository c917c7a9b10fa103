#pragma once

// Times two routes in alternating turns. An iteration of Google Benchmark is one round, and route_pairs.py
// reads the results.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iostream>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "common/backends.hpp"
#include "median.hpp"

namespace bench {

// Values on the host, and a copy in a backend's memory.
template <class Backend, class T>
struct mirrored {
  std::vector<T> host;
  examples::buffer<Backend, T> memory;

  template <class Draw>
  mirrored(Backend& owner, std::size_t size, Draw draw) : host(size), memory(owner, size) {
    std::minstd_rand engine(static_cast<unsigned>(size));
    std::ranges::generate(host, [&] { return static_cast<T>(draw(engine)); });
    memory.write(host);
  }
};

struct peer_terms {
  std::string name;
  double target = 0;  // of the ratio; 0 if there is none
  double work = 1;    // how many times the peer's work the route under test has
};

inline bool agree(const std::vector<float>& first, const std::vector<float>& second) {
  const float largest = std::abs(std::ranges::max(first, {}, [](float value) { return std::abs(value); }));
  return largest > 0 && std::ranges::equal(first, second, [&](float a, float b) {
           return std::abs(a - b) <= 1e-4F * largest;
         });
}

// Both have run once.
inline void time_pair(benchmark::State& state, examples::backend& backend, const std::function<void()>& peer,
                      const std::function<void()>& own, const peer_terms& terms) {
  const auto seconds_each = [&](const std::function<void()>& launch, int calls) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) launch();
    backend.wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  };
  constexpr double turn_seconds = 0.01;
  const int calls = 1 + static_cast<int>(turn_seconds / seconds_each(own, 1));
  std::vector<double> seconds[2], ratios;
  for ([[maybe_unused]] auto round : state) {
    for (const std::size_t turn : {ratios.size() % 2, 1 - ratios.size() % 2})
      seconds[turn].push_back(turn == 0 ? terms.work * seconds_each(peer, calls) : seconds_each(own, calls));
    ratios.push_back(seconds[0].back() / seconds[1].back());
    state.SetIterationTime(seconds[1].back());
  }
  state.SetLabel(terms.name);
  state.counters["peer_us"] = 1e6 * median(seconds[0]);
  state.counters["own_us"] = 1e6 * median(seconds[1]);
  state.counters["ratio"] = median(ratios);
  state.counters["target"] = terms.target;
}

inline void add_row(const std::string& name, const std::function<void(benchmark::State&)>& measure) {
  benchmark::RegisterBenchmark(name.c_str(), measure)
      ->Iterations(15)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

// The arguments are cpu or gpu, and then Google Benchmark's. `add_rows` is called with the backend.
template <class AddRows>
int run_pairs(int argc, char** argv, const AddRows& add_rows) try {
  benchmark::Initialize(&argc, argv);
  const bool on_gpu = argc == 2 && std::string_view(argv[1]) == "gpu";
  const auto backends = examples::open_backends(
      {.emitter = on_gpu ? "opencl" : "kokkos", .device = on_gpu ? "gpu" : "", .cache = {}});
  benchmark::AddCustomContext("device", backends.front()->device());
  if (on_gpu) {
    add_rows(dynamic_cast<examples::opencl_backend&>(*backends.front()));
  } else {
    add_rows(dynamic_cast<examples::kokkos_backend&>(*backends.front()));
  }
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return 0;
} catch (const std::exception& error) {
  std::cerr << argv[0] << ": " << error.what() << '\n';
  return 1;
}

template <class Backend>
inline constexpr bool is_gpu = std::is_same_v<Backend, examples::opencl_backend>;

}  // namespace bench

// Times each row on Google Benchmark. An iteration is one round, in which Lamina, each peer and the
// machine's limit take a turn; the counters hold the medians over the rounds.
#include <benchmark/benchmark.h>
#include <omp.h>

#include <Kokkos_Core.hpp>
#include <chrono>
#include <cstdlib>
#include <lamina/kokkos.hpp>
#include <map>

#include "../common/median.hpp"
#include "workload.hpp"

namespace bench {
namespace {

constexpr double least_turn_seconds = 2e-3;
// A call this long has no cold start worth hiding.
constexpr double long_call_seconds = 0.05;

int64_t round_count() {
  const char* text = std::getenv("BENCH_ROUNDS");
  return text == nullptr ? 31 : std::max(1, std::atoi(text));
}

double seconds_per_call(const route& timed, int64_t calls) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t call = 0; call < calls; ++call) timed.run();
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return elapsed.count() / static_cast<double>(calls);
}

class contender {
 public:
  // `first_call` is how long the route took when it was checked, cold.
  contender(route chosen, double first_call) : route_(std::move(chosen)), estimate_(first_call) {
    if (estimate_ < 10 * long_call_seconds) estimate_ = seconds_per_call(route_, 1);
    for (int trial = 0; trial < 5 && estimate_ < long_call_seconds; ++trial) {
      estimate_ = std::min(estimate_, time_turn());
    }
  }

  void take_turn() { seconds_.push_back(time_turn()); }
  const route& taken() const { return route_; }
  double estimate() const { return estimate_; }
  const std::vector<double>& seconds() const { return seconds_; }

 private:
  double time_turn() const {
    // The turn before this one filled the caches with its own weights.
    if (estimate_ < long_call_seconds) route_.run();
    return seconds_per_call(route_, 1 + static_cast<int64_t>(least_turn_seconds / estimate_));
  }

  route route_;
  double estimate_;
  std::vector<double> seconds_;
};

class field_of_contenders {
 public:
  void enter(const route& candidate, double first_call = 0) {
    const contender tried(candidate, first_call);
    const auto [entry, first] = fastest_.try_emplace(candidate.library, tried);
    if (!first && tried.estimate() < entry->second.estimate()) entry->second = tried;
  }

  std::vector<contender> fastest_of_each_library() const {
    std::vector<contender> chosen;
    for (const auto& [library, winner] : fastest_) chosen.push_back(winner);
    return chosen;
  }

 private:
  std::map<std::string, contender> fastest_;
};

void record(benchmark::State& state, const contender& lamina, const contender& other) {
  std::vector<double> ratios = other.seconds();
  for (std::size_t round = 0; round < ratios.size(); ++round) ratios[round] /= lamina.seconds()[round];
  state.counters["us:" + other.taken().library] = 1e6 * median(other.seconds());
  state.counters["ratio:" + other.taken().library] = median(ratios);
}

void measure(benchmark::State& state, const goal& target, const workload& work) {
  if (!work.gives_right_answer(work.lamina)) return state.SkipWithError("Lamina's result is wrong");
  field_of_contenders field;
  for (const route& bound : limit_routes(work.needs)) field.enter(bound);
  for (const route& peer : work.peers) {
    bool is_right = false;
    const double first_call =
        seconds_per_call({"", "", [&] { is_right = work.gives_right_answer(peer); }}, 1);
    if (!is_right && !target.accept_inexact_peers) {
      return state.SkipWithError((peer.library + "'s result is wrong: " + peer.method).c_str());
    }
    if (!is_right) state.counters["inexact:" + peer.library] = 1;
    field.enter(peer, first_call);
  }
  std::vector<contender> contenders = field.fastest_of_each_library();
  const contender& lamina = contenders.emplace_back(work.lamina, 0);

  std::size_t round = 0;
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      contenders[round % 2 == 0 ? turn : contenders.size() - 1 - turn].take_turn();
    }
    state.SetIterationTime(lamina.seconds()[round++]);
  }

  std::string methods;
  for (const contender& other : contenders) {
    record(state, lamina, other);
    if (!other.taken().method.empty()) methods += other.taken().library + ": " + other.taken().method + "; ";
  }
  state.SetLabel(methods);
  const allocation_totals before = allocations();
  work.lamina.run();
  const allocation_totals after = allocations();
  state.counters["allocations"] = static_cast<double>(after.calls - before.calls);
  state.counters["allocated_bytes"] = static_cast<double>(after.bytes - before.bytes);
  state.counters["work"] = static_cast<double>(work.needs.amount);
  state.counters["target"] = target.ratio;
}

void describe_machine() {
  benchmark::AddCustomContext("instruction_set", std::string(lamina::kokkos::instruction_set()));
  benchmark::AddCustomContext("threads", std::to_string(omp_get_max_threads()));
  benchmark::AddCustomContext("compiler", BENCH_COMPILER);
  std::string peers = "Eigen " + eigen::version();
#ifdef BENCH_ONEDNN
  peers += ", oneDNN " + onednn::version();
#endif
  benchmark::AddCustomContext("peers", peers);
}

}  // namespace

void add_row(const std::string& name, const goal& target, std::function<workload()> prepare) {
  benchmark::RegisterBenchmark(
      (target.group + "/" + name).c_str(),
      [target, prepare = std::move(prepare)](benchmark::State& state) { measure(state, target, prepare()); })
      ->Iterations(target.group == "threads" ? std::min<int64_t>(round_count(), 3) : round_count())
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const Kokkos::ScopeGuard runtime(argc, argv);
  bench::describe_machine();
  bench::add_contraction_rows();
  bench::add_map_and_reduction_rows();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}

// A row of the table: a problem, Lamina's route to it, and what it has to reach.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>

#include "peers.hpp"

namespace bench {

enum class limit { fma, integer_dot, memory };

// What bounds a workload, and how much of it the workload needs: multiply-adds, or bytes read and written.
struct demand {
  limit kind;
  int64_t amount;
  int64_t bytes_written = 0;
};

struct workload {
  std::shared_ptr<void> problem;
  demand needs;
  route lamina;
  routes peers;
  std::function<bool(const route&)> gives_right_answer;
};

struct goal {
  // "table" rows are the main table, and "extra" rows have targets beside it. A "nearby" row is a table row
  // with other sizes, and a "model" row a shape of the examples' networks. A "tenfold" row, named "... from
  // NAME", has ten times the work of row NAME. "launch" rows are tiny, "prepared" rows are those through
  // lm::kokkos::prepare, and "threads" runs on one thread too.
  std::string group;
  double ratio = 0;
  // A peer's wrong result fails the run, unless this is set. Then the peer is timed, and the row says so.
  bool accept_inexact_peers = false;
};

// `prepare` runs only if the row is selected, and its data lives only while the row is measured.
void add_row(const std::string& name, const goal& target, std::function<workload()> prepare);

void add_contraction_rows();
void add_map_and_reduction_rows();

// Routes to a machine's limit, each of which does `amount` of work on all threads.
routes limit_routes(const demand& needs);

// Calls of malloc and its kin since the program started, on any thread.
struct allocation_totals {
  int64_t calls, bytes;
};
allocation_totals allocations();

// Plain loops are slow, so a large output is compared at positions spread evenly over it, the last
// included. No element may keep the NaN that it was filled with.
template <class Problem>
std::function<bool(const route&)> checker(Problem& problem) {
  const auto size = static_cast<int64_t>(problem.y.size());
  const int64_t step = size / std::clamp<int64_t>(20'000'000 / problem.terms(), 500, 100'000) | 1;
  std::vector<double> expected;
  for (int64_t at = size - 1; at >= 0; at -= step) expected.push_back(problem.expected(at));
  return [&y = problem.y, expected, step](const route& candidate) {
    std::memset(y.data(), 0xFF, y.size() * sizeof(y[0]));
    candidate.run();
    candidate.collect();
    auto at = static_cast<int64_t>(y.size()) - 1;
    for (const double value : expected) {
      if (std::abs(y[at] - value) > Problem::tolerance(value)) return false;
      at -= step;
    }
    return std::none_of(y.begin(), y.end(), [](double value) { return std::isnan(value); });
  };
}

// A std::function has to be copyable, and a prepared call is not. `kept` is whatever else the call refers to.
template <class Prepared>
std::function<void()> shared_call(Prepared call, std::shared_ptr<const void> kept = nullptr) {
  return [shared = std::make_shared<Prepared>(std::move(call)), kept = std::move(kept)] { (*shared)(); };
}

template <class Problem>
workload make_workload(const std::shared_ptr<Problem>& problem, demand needs, std::function<void()> run) {
  return {problem, needs, {"Lamina", "", std::move(run)}, peer_routes(*problem), checker(*problem)};
}

}  // namespace bench

// An inference engine with its own threads gains a fused layer. Kokkos is never initialised: evaluate()
// works on the thread that calls it, in scratch memory that the engine owns.

#include <algorithm>
#include <barrier>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <functional>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <lamina/kokkos.hpp>
#include <lamina/lamina.hpp>
#include <lamina/layers.hpp>

namespace lm = lamina;
using namespace lamina::literals;

namespace {

constexpr std::size_t workers = 3;
constexpr std::size_t tokens_each = 17;
constexpr std::size_t tokens = workers * tokens_each;
constexpr std::size_t inputs = 96;
constexpr std::size_t outputs = 200;

// What the engine had before it used Lamina.
class thread_pool {
 public:
  thread_pool() {
    for (std::size_t worker = 0; worker < workers; ++worker)
      threads_.emplace_back([this, worker] { work(worker); });
  }
  ~thread_pool() {
    job_ = nullptr;
    meeting_.arrive_and_wait();
  }

  void on_every_worker(std::function<void(std::size_t)> job) {
    job_ = std::move(job);
    meeting_.arrive_and_wait();
    meeting_.arrive_and_wait();
  }

 private:
  void work(std::size_t worker) {
    for (meeting_.arrive_and_wait(); job_; meeting_.arrive_and_wait()) {
      job_(worker);
      meeting_.arrive_and_wait();
    }
  }

  std::function<void(std::size_t)> job_;
  std::barrier<> meeting_{workers + 1};
  std::vector<std::jthread> threads_;
};

// Two matrix products and their gate, in one pass over x.
constexpr auto gated_projection = [] {
  lm::index<"t"> t;
  lm::index<"o"> o;
  lm::index<"i"> i;
  lm::tensor<"x", float, 2> x;
  lm::tensor<"gate", float, 2> gate;
  lm::tensor<"up", float, 2> up;
  lm::tensor<"y", float, 2> y;
  return lm::layer("gated_projection",
                   y(t, o) = lm::silu(dot(i, x(t, i), gate(o, i))) * dot(i, x(t, i), up(o, i)));
}();

struct operands {
  static std::vector<float> wave(std::size_t size, std::size_t period) {
    std::vector<float> values(size);
    std::ranges::generate(values, [n = std::size_t{0}, period]() mutable {
      return std::cos(static_cast<float>(n++ % period)) / 4;
    });
    return values;
  }

  std::vector<float> x = wave(tokens * inputs, 101);
  std::vector<float> gate = wave(outputs * inputs, 89);
  std::vector<float> up = wave(outputs * inputs, 53);
};

std::vector<float> project(thread_pool& pool, const operands& given) {
  std::vector<float> result(tokens * outputs);
  const auto gate = lm::view(given.gate.data(), {outputs, inputs});
  const auto up = lm::view(given.up.data(), {outputs, inputs});
  const auto x = [&](std::size_t worker) {
    return lm::view(&given.x[worker * tokens_each * inputs], {tokens_each, inputs});
  };
  const auto y = [&](std::size_t worker) {
    return lm::view(&result[worker * tokens_each * outputs], {tokens_each, outputs});
  };

  const std::size_t bytes =
      lm::kokkos::scratch_bytes<gated_projection>("x"_a = x(0), "gate"_a = gate, "up"_a = up, "y"_a = y(0));
  std::vector scratch(workers, std::vector<std::byte>(bytes));
  pool.on_every_worker([&](std::size_t worker) {
    lm::kokkos::evaluate<gated_projection>(std::span(scratch[worker]), "x"_a = x(worker), "gate"_a = gate,
                                           "up"_a = up, "y"_a = y(worker));
  });
  return result;
}

std::vector<double> project_with_plain_loops(const operands& given) {
  std::vector<double> result;
  for (std::size_t t = 0; t < tokens; ++t) {
    for (std::size_t o = 0; o < outputs; ++o) {
      double gate = 0;
      double up = 0;
      for (std::size_t i = 0; i < inputs; ++i) {
        gate += given.x[t * inputs + i] * given.gate[o * inputs + i];
        up += given.x[t * inputs + i] * given.up[o * inputs + i];
      }
      result.push_back(gate / (1 + std::exp(-gate)) * up);
    }
  }
  return result;
}

}  // namespace

int main() {
  thread_pool pool;
  const operands given;
  const bool right =
      std::ranges::equal(project(pool, given), project_with_plain_loops(given),
                         [](double got, double expected) { return std::abs(got - expected) < 1e-4; });
  std::printf("Projected %zu tokens on %zu threads with %s; plain loops %s.\n", tokens, workers,
              std::string(lm::kokkos::instruction_set()).c_str(), right ? "agree" : "DISAGREE");
  return right ? 0 : 1;
}

// A Kokkos simulation with no OpenCL: diffusion on a ring of cells, split over MPI ranks, with a small
// double-precision network as its source term. Any number of ranks gives the same bits.

#include <mpi.h>

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <span>
#include <utility>
#include <vector>

#include <lamina/kokkos.hpp>
#include <lamina/lamina.hpp>

namespace lm = lamina;
using namespace lamina::literals;

namespace {

constexpr int block_cells = 256;
constexpr int total_blocks = 24;
constexpr int total_cells = total_blocks * block_cells;
constexpr int hidden_units = 16;
constexpr int time_steps = 50;
constexpr double time_step = 0.1;

// One explicit step. `u` starts `halo` cells before `next`; the network sees a cell and its two neighbours.
constexpr auto advance = [] {
  lm::index<"c"> c;
  lm::index<"h"> h;
  lm::index<"k"> k;
  lm::tensor<"u", double, 1> u;
  lm::tensor<"w1", double, 2> w1;
  lm::tensor<"b1", double, 1> b1;
  lm::tensor<"w2", double, 1> w2;
  lm::tensor<"next", double, 1> next;
  lm::scalar<"dt", double> dt;
  lm::scalar<"halo", std::int32_t> halo{1};
  auto cell = c + halo;
  auto source = dot(h, w2(h), tanh(b1(h) + dot(k, w1(h, k), u(cell - 1 + k))));
  auto diffusion = u(cell - 1) - 2 * u(cell) + u(cell + 1);
  return lm::layer("advance", next(c) = u(cell) + dt * (diffusion + source));
}();

using host_space = Kokkos::DefaultHostExecutionSpace;
using field = Kokkos::View<double*, host_space>;

struct network {
  network() {
    for (int h = 0; h < hidden_units; ++h) {
      for (int k = 0; k < 3; ++k) w1(h, k) = std::sin(1.0 + h + 5 * k);
      b1(h) = std::cos(h) / 2;
      w2(h) = std::sin(2.0 * h) / hidden_units;
    }
  }

  Kokkos::View<double**, host_space> w1{"w1", hidden_units, 3};
  field b1{"b1", hidden_units};
  field w2{"w2", hidden_units};
};

double initial_value(int cell) { return std::sin(0.05 * cell) + (cell % 7 == 0 ? 0.5 : 0.0); }

// The first and last entry of `u` are copies of the neighbouring ranks' cells.
void exchange_halos(const field& u, int rank, int ranks) {
  const int left = (rank + ranks - 1) % ranks;
  const int right = (rank + 1) % ranks;
  const std::size_t last = u.extent(0) - 1;
  MPI_Sendrecv(&u(1), 1, MPI_DOUBLE, left, 0, &u(last), 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(&u(last - 1), 1, MPI_DOUBLE, right, 1, &u(0), 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

// Rank 0 gets every cell.
std::vector<double> simulate(const network& model, int rank, int ranks) {
  const int blocks = total_blocks / ranks;
  const int cells = blocks * block_cells;
  field u("u", cells + 2);
  field next("next", cells + 2);
  for (int cell = 0; cell < cells; ++cell) u(cell + 1) = initial_value(rank * cells + cell);

  // Equal shapes give equal bits, so the layer always gets one block, however many a rank has.
  const auto with_block = [&](int block, const auto& use) {
    const int first = block * block_cells;
    return use("u"_a = Kokkos::subview(u, std::pair(first, first + block_cells + 2)), "w1"_a = model.w1,
               "b1"_a = model.b1, "w2"_a = model.w2, "dt"_a = time_step,
               "next"_a = Kokkos::subview(next, std::pair(first + 1, first + 1 + block_cells)));
  };
  const std::size_t scratch_size = with_block(
      0, [](const auto&... arguments) { return lm::kokkos::scratch_bytes<advance>(arguments...); });
  std::vector<std::byte> scratch(scratch_size * blocks);

  for (int step = 0; step < time_steps; ++step) {
    exchange_halos(u, rank, ranks);
    Kokkos::parallel_for("advance", Kokkos::RangePolicy<host_space>(0, blocks), [&](int block) {
      const auto mine = std::span(scratch).subspan(block * scratch_size, scratch_size);
      with_block(block, [&](const auto&... arguments) { lm::kokkos::evaluate<advance>(mine, arguments...); });
    });
    Kokkos::fence();
    std::swap(u, next);
  }

  std::vector<double> all(total_cells);
  MPI_Gather(&u(1), cells, MPI_DOUBLE, all.data(), cells, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return all;
}

std::vector<double> simulate_with_plain_loops(const network& model) {
  std::vector<double> u(total_cells);
  for (int cell = 0; cell < total_cells; ++cell) u[cell] = initial_value(cell);
  for (int step = 0; step < time_steps; ++step) {
    const std::vector<double> before = u;
    for (int cell = 0; cell < total_cells; ++cell) {
      const double left = before[(cell + total_cells - 1) % total_cells];
      const double right = before[(cell + 1) % total_cells];
      double rate = left - 2 * before[cell] + right;
      for (int h = 0; h < hidden_units; ++h) {
        rate += model.w2(h) * std::tanh(model.b1(h) + model.w1(h, 0) * left + model.w1(h, 1) * before[cell] +
                                        model.w1(h, 2) * right);
      }
      u[cell] += time_step * rate;
    }
  }
  return u;
}

bool run(int rank, int ranks) {
  if (total_blocks % ranks != 0) {
    if (rank == 0) std::fprintf(stderr, "The number of ranks must divide %d.\n", total_blocks);
    return false;
  }
  const network model;
  const std::vector<double> result = simulate(model, rank, ranks);
  if (rank != 0) return true;

  std::uint64_t checksum = 0;
  for (const double value : result) checksum = checksum * 1'000'003 + std::bit_cast<std::uint64_t>(value);
  const bool right =
      std::ranges::equal(result, simulate_with_plain_loops(model),
                         [](double got, double expected) { return std::abs(got - expected) < 1e-12; });
  std::printf("%d cells after %d steps have the checksum %016" PRIx64 "; plain loops %s.\n", total_cells,
              time_steps, checksum, right ? "agree" : "DISAGREE");
  return right;
}

}  // namespace

int main(int argc, char** argv) {
  int threading = 0;
  int rank = 0;
  int ranks = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Kokkos::initialize(argc, argv);
  const bool right = run(rank, ranks);
  Kokkos::finalize();
  MPI_Finalize();
  return right ? 0 : 1;
}

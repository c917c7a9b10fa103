// A Kokkos simulation with no OpenCL: a ring of unit masses, split over MPI ranks. Its potential energy is a
// small double-precision network, and lm::grad gives the forces. Any number of ranks gives the same bits.

#include <mpi.h>

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <array>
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

constexpr int block_masses = 256;
constexpr int total_blocks = 24;
constexpr int total_masses = total_blocks * block_masses;
// A force depends on the neighbours' energies, and so on their neighbours' displacements.
constexpr int halo = 2;
constexpr int hidden_units = 16;
constexpr int time_steps = 50;
constexpr double time_step = 0.1;

// A spring to the next mass, and a network that sees both neighbours. energy(m) is that of the mass u(m + 1).
constexpr auto potential = [] {
  lm::index<"m"> m;
  lm::index<"h"> h;
  lm::index<"k"> k;
  lm::tensor<"u", double, 1> u;
  lm::tensor<"w1", double, 2> w1;
  lm::tensor<"b1", double, 1> b1;
  lm::tensor<"w2", double, 1> w2;
  lm::tensor<"energy", double, 1> energy;
  auto stretch = u(m + 2) - u(m + 1);
  auto learned = dot(h, w2(h), tanh(b1(h) + dot(k, w1(h, k), u(m + k))));
  return lm::layer("potential", energy(m) = stretch * stretch / 2 + learned);
}();

// With an "energy.grad" of -1, "u.grad" is minus the gradient of the total energy.
constexpr auto forces = lm::grad<potential, "u">;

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

double initial_displacement(int mass) { return std::sin(0.05 * mass) + (mass % 7 == 0 ? 0.5 : 0.0); }

// The first and last `halo` entries of `u` are copies of the neighbouring ranks' displacements.
void exchange_halos(const field& u, int rank, int ranks) {
  const int left = (rank + ranks - 1) % ranks;
  const int right = (rank + 1) % ranks;
  const std::size_t end = u.extent(0) - halo;
  MPI_Sendrecv(&u(halo), halo, MPI_DOUBLE, left, 0, &u(end), halo, MPI_DOUBLE, right, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv(&u(end - halo), halo, MPI_DOUBLE, right, 1, &u(0), halo, MPI_DOUBLE, left, 1, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

// Rank 0 gets every displacement.
std::vector<double> simulate(const network& model, int rank, int ranks) {
  const int blocks = total_blocks / ranks;
  const int masses = blocks * block_masses;
  const field u("u", masses + 2 * halo);
  const field velocity("velocity", masses);
  for (int mass = 0; mass < masses; ++mass) u(halo + mass) = initial_displacement(rank * masses + mass);

  // The forces on a block's halo are incomplete, so each block has a row of its own.
  constexpr int with_halos = block_masses + 2 * halo;
  const Kokkos::View<double**, Kokkos::LayoutRight, host_space> force("force", blocks, with_halos);
  const std::vector<double> minus_one(with_halos - 2, -1.0);

  // Equal shapes give equal bits, so the layer always gets one block, however many a rank has.
  const auto with_block = [&](int block, const auto& use) {
    const int first = block * block_masses;
    return use("u"_a = Kokkos::subview(u, std::pair(first, first + with_halos)), "w1"_a = model.w1,
               "b1"_a = model.b1, "w2"_a = model.w2, "energy.grad"_a = minus_one,
               "u.grad"_a = Kokkos::subview(force, block, Kokkos::ALL));
  };
  const std::size_t scratch_size =
      with_block(0, [](const auto&... arguments) { return lm::kokkos::scratch_bytes<forces>(arguments...); });
  std::vector<std::byte> scratch(scratch_size * blocks);

  for (int step = 0; step < time_steps; ++step) {
    exchange_halos(u, rank, ranks);
    Kokkos::parallel_for("forces", Kokkos::RangePolicy<host_space>(0, blocks), [&](int block) {
      const auto mine = std::span(scratch).subspan(block * scratch_size, scratch_size);
      with_block(block, [&](const auto&... arguments) { lm::kokkos::evaluate<forces>(mine, arguments...); });
    });
    Kokkos::parallel_for("move", Kokkos::RangePolicy<host_space>(0, masses), [&](int mass) {
      velocity(mass) += time_step * force(mass / block_masses, halo + mass % block_masses);
      u(halo + mass) += time_step * velocity(mass);
    });
    Kokkos::fence();
  }

  std::vector<double> all(total_masses);
  MPI_Gather(&u(halo), masses, MPI_DOUBLE, all.data(), masses, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return all;
}

std::vector<double> forces_with_plain_loops(const network& model, const std::vector<double>& u) {
  std::vector<double> force(total_masses);
  for (int mass = 0; mass < total_masses; ++mass) {
    const std::array seen = {(mass + total_masses - 1) % total_masses, mass, (mass + 1) % total_masses};
    force[mass] += u[seen[0]] - 2 * u[mass] + u[seen[2]];
    for (int h = 0; h < hidden_units; ++h) {
      double total = model.b1(h);
      for (int k = 0; k < 3; ++k) total += model.w1(h, k) * u[seen[k]];
      const double slope = model.w2(h) / std::pow(std::cosh(total), 2);
      for (int k = 0; k < 3; ++k) force[seen[k]] -= slope * model.w1(h, k);
    }
  }
  return force;
}

std::vector<double> simulate_with_plain_loops(const network& model) {
  std::vector<double> u(total_masses);
  std::vector<double> velocity(total_masses);
  for (int mass = 0; mass < total_masses; ++mass) u[mass] = initial_displacement(mass);
  for (int step = 0; step < time_steps; ++step) {
    const std::vector<double> force = forces_with_plain_loops(model, u);
    for (int mass = 0; mass < total_masses; ++mass) {
      velocity[mass] += time_step * force[mass];
      u[mass] += time_step * velocity[mass];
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
  std::printf("%d masses after %d steps have the checksum %016" PRIx64 "; plain loops %s.\n", total_masses,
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

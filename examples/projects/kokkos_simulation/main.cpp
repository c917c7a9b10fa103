// A Kokkos simulation, for OpenMP or for CUDA: a ring of unit masses, split over MPI ranks. Its potential
// energy is a small double-precision network, and lm::grad gives the forces. Any number of ranks gives the
// same bits.

#include <mpi.h>

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <array>
#include <bit>
#include <cinttypes>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <utility>
#include <vector>

#include <lamina/device.hpp>

namespace lm = lamina;
using namespace lamina::literals;

namespace {

constexpr int total_masses = 6144;
// A force depends on the neighbours' energies, and so on their neighbours' displacements.
constexpr int halo = 2;
constexpr int hidden_units = 16;
constexpr int time_steps = 50;
constexpr double time_step = 0.1;

// The energy of one mass, from its displacement u(1) and its neighbours': a spring to the next, and a
// network.
constexpr auto potential = [] {
  lm::index<"h"> h;
  lm::index<"k"> k;
  lm::tensor<"u", double, 1> u;
  lm::tensor<"w1", double, 2> w1;
  lm::tensor<"b1", double, 1> b1;
  lm::tensor<"w2", double, 1> w2;
  lm::tensor<"energy", double, 0> energy;
  auto stretch = u(2) - u(1);
  auto learned = dot(h, w2(h), tanh(b1(h) + dot(k, w1(h, k), u(k))));
  return lm::layer("potential", energy() = stretch * stretch / 2 + learned);
}();

// With an "energy.grad" of -1, "u.grad" is the force that this energy puts on each of the three masses.
constexpr auto forces = lm::grad<potential, "u">;

struct network {
  double w1[hidden_units][3];
  double b1[hidden_units];
  double w2[hidden_units];
};

network make_network() {
  network model{};
  for (int h = 0; h < hidden_units; ++h) {
    for (int k = 0; k < 3; ++k) model.w1[h][k] = std::sin(1.0 + h + 5 * k);
    model.b1[h] = std::cos(h) / 2;
    model.w2[h] = std::sin(2.0 * h) / hidden_units;
  }
  return model;
}

double initial_displacement(int mass) { return std::sin(0.05 * mass) + (mass % 7 == 0 ? 0.5 : 0.0); }

using field = Kokkos::View<double*>;

// Fills `halo` entries from `to` on with those that `source` sends. They pass through the host, so any MPI
// will do.
void shift_halo(const field& u, int from, int destination, int to, int source) {
  const Kokkos::View<double*, Kokkos::HostSpace> edge("edge", halo);
  Kokkos::deep_copy(edge, Kokkos::subview(u, std::pair(from, from + halo)));
  MPI_Sendrecv_replace(edge.data(), halo, MPI_DOUBLE, destination, 0, source, 0, MPI_COMM_WORLD,
                       MPI_STATUS_IGNORE);
  Kokkos::deep_copy(Kokkos::subview(u, std::pair(to, to + halo)), edge);
}

// Rank 0 gets every displacement.
std::vector<double> simulate(const network& model, int rank, int ranks) {
  const int masses = total_masses / ranks, left = (rank + ranks - 1) % ranks, right = (rank + 1) % ranks;
  const field u("u", masses + 2 * halo), velocity("velocity", masses);
  const Kokkos::View<double* [3]> pulls("pulls", masses + 2);
  const auto on_host = Kokkos::create_mirror_view(u);
  for (int mass = 0; mass < masses; ++mass) on_host(halo + mass) = initial_displacement(rank * masses + mass);
  Kokkos::deep_copy(u, on_host);

  // Every cell's arguments have these shapes, so the kernel need not check them.
  lm::device::check<forces>("u"_a = Kokkos::subview(u, std::pair(0, 3)), "w1"_a = model.w1, "b1"_a = model.b1,
                            "w2"_a = model.w2, "energy.grad"_a = -1.0,
                            "u.grad"_a = Kokkos::subview(pulls, 0, Kokkos::ALL));

  for (int step = 0; step < time_steps; ++step) {
    shift_halo(u, halo, left, halo + masses, right);
    shift_halo(u, masses, right, 0, left);
    Kokkos::parallel_for(
        "forces", masses + 2, KOKKOS_LAMBDA(int cell) {
          const double near[3] = {u(cell), u(cell + 1), u(cell + 2)};
          lm::device::evaluate<forces>("u"_a = near, "w1"_a = model.w1, "b1"_a = model.b1, "w2"_a = model.w2,
                                       "energy.grad"_a = -1.0,
                                       "u.grad"_a = Kokkos::subview(pulls, cell, Kokkos::ALL));
        });
    Kokkos::parallel_for(
        "move", masses, KOKKOS_LAMBDA(int mass) {
          velocity(mass) += time_step * (pulls(mass, 2) + pulls(mass + 1, 1) + pulls(mass + 2, 0));
          u(halo + mass) += time_step * velocity(mass);
        });
  }

  Kokkos::deep_copy(on_host, u);
  std::vector<double> all(total_masses);
  MPI_Gather(&on_host(halo), masses, MPI_DOUBLE, all.data(), masses, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  return all;
}

std::vector<double> forces_with_plain_loops(const network& model, const std::vector<double>& u) {
  std::vector<double> force(total_masses);
  for (int mass = 0; mass < total_masses; ++mass) {
    const std::array seen = {(mass + total_masses - 1) % total_masses, mass, (mass + 1) % total_masses};
    force[mass] += u[seen[0]] - 2 * u[mass] + u[seen[2]];
    for (int h = 0; h < hidden_units; ++h) {
      double total = model.b1[h];
      for (int k = 0; k < 3; ++k) total += model.w1[h][k] * u[seen[k]];
      const double slope = model.w2[h] / std::pow(std::cosh(total), 2);
      for (int k = 0; k < 3; ++k) force[seen[k]] -= slope * model.w1[h][k];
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
  if (total_masses % ranks != 0) {
    if (rank == 0) std::fprintf(stderr, "The number of ranks must divide %d.\n", total_masses);
    return false;
  }
  const network model = make_network();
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

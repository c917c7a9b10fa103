// usage: bench_spellings cpu|gpu [OPTION OF GOOGLE BENCHMARK...]
// Times two spellings of one computation.
#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <string>

#include "../common/route_pairs.hpp"
#include "support/spellings.hpp"

namespace {

namespace lm = lamina;
using namespace lamina::literals;

using shapes = std::map<std::string_view, std::vector<std::size_t>>;

// A layer on tensors of its own. A name gives the same values whatever the shape.
struct route {
  std::function<void()> launch;
  std::function<std::vector<float>()> read_output;
};

std::size_t size_of(const std::vector<std::size_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

template <const auto& Layer, class Backend>
route route_of(Backend& backend, const shapes& sizes) {
  std::vector<std::shared_ptr<void>> buffers;
  std::function<std::vector<float>()> read_output;
  const auto arguments = lm::bundle_for<Layer>([&]<class Entry>(Entry) {
    if constexpr (Entry::is_tensor) {
      using element = typename Entry::type;
      const std::vector<std::size_t>& shape = sizes.at(Entry::text);
      std::minstd_rand engine(static_cast<unsigned>(Entry::text.front()));
      std::uniform_real_distribution<float> draw(std::is_integral_v<element> ? 0 : -1,
                                                 std::is_integral_v<element> ? 255 : 1);
      std::vector<element> values(size_of(shape));
      std::ranges::generate(values, [&] { return static_cast<element>(draw(engine)); });
      const auto memory = std::make_shared<examples::buffer<Backend, element>>(backend, values.size());
      memory->write(values);
      buffers.push_back(memory);
      if constexpr (Entry::is_output)
        read_output = [memory, size = values.size()] { return examples::download<float>(*memory, size); };
      std::size_t extents[Entry::rank];
      std::ranges::copy(shape, extents);
      return memory->view(extents);
    }
  });
  return {[&backend, arguments, buffers] { launch<Layer>(backend, "", arguments); }, read_output};
}

template <const auto& First, const auto& Second, class Backend>
void add_pair(Backend& backend, const char* name, const shapes& first, const shapes& second) {
  bench::add_row(name, [&backend, first, second](benchmark::State& state) {
    const route routes[] = {route_of<First>(backend, first), route_of<Second>(backend, second)};
    for (const route& each : routes) each.launch();
    if (!bench::agree(routes[0].read_output(), routes[1].read_output()))
      return state.SkipWithError("the spellings disagree");
    bench::time_pair(state, backend, routes[0].launch, routes[1].launch, {"other spelling", 0.8});
  });
}

// A GPU gets `scale` times the work, so that its launches do not hide it.
template <class Backend>
void add_pairs(Backend& on, std::size_t scale) {
  using namespace lamina::spellings;
  const std::size_t images = 2 * scale, keys = 4 * scale, vectors = 200000 * scale,
                    points = 4000 * (scale + 3) / 4;
  add_pair<group_index, group_quotient>(
      on, "groups of channels as o / 16 * 16 + c",
      {{"x", {images, 64, 56, 56}}, {"w", {4, 16, 16, 3, 3}}, {"y", {images, 4, 16, 56, 56}}},
      {{"x", {images, 64, 56, 56}}, {"w", {64, 16, 3, 3}}, {"y", {images, 64, 56, 56}}});
  add_pair<head_pairs, head_quotient>(
      on, "grouped heads as h / 3, 128 queries",
      {{"x", {keys, 3, 128, 64}}, {"w", {keys, 512, 64}}, {"y", {keys, 3, 128, 512}}},
      {{"x", {3 * keys, 128, 64}}, {"w", {keys, 512, 64}}, {"y", {3 * keys, 128, 512}}});
  add_pair<head_pairs, head_quotient>(
      on, "grouped heads as h / 3, one query",
      {{"x", {keys, 3, 1, 64}}, {"w", {keys, 8192, 64}}, {"y", {keys, 3, 1, 8192}}},
      {{"x", {3 * keys, 1, 64}}, {"w", {keys, 8192, 64}}, {"y", {3 * keys, 1, 8192}}});
  const std::size_t outputs = 1024 * (scale + 3);
  add_pair<int4_vector, int4_batch>(
      on, "int4 weights with a batch of 1",
      {{"x", {4096}}, {"codes", {2048, outputs}}, {"w", {128, outputs}}, {"y", {outputs}}},
      {{"x", {1, 4096}}, {"codes", {2048, outputs}}, {"w", {128, outputs}}, {"y", {1, outputs}}});
  const shapes small{{"x", {vectors, 3}}, {"w", {vectors, 3, 3}}, {"y", {vectors, 3}}};
  add_pair<small_plus_zero, small_products>(on, "3×3 matrices by vectors, without + 0", small, small);
  const shapes shared{{"x", {vectors, 3}}, {"w", {3, 3}}, {"y", {vectors, 3}}};
  add_pair<shared_plus_zero, shared_matrix>(on, "one 3×3 matrix by vectors, without + 0", shared, shared);
  const shapes cloud{{"x", {points, 3}}, {"w", {points}}, {"y", {points}}};
  add_pair<pairs_divided, pairs_weighted>(on, "a sum over pairs of points, times a weight", cloud, cloud);
  const shapes dense{{"x", {256 * scale, 768}}, {"w", {768, 768}}, {"y", {256 * scale, 768}}};
  add_pair<scaled_outside, scaled_inside>(on, "dense with a sign and a divisor inside", dense, dense);
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_pairs(argc, argv,
                          []<class Backend>(Backend& on) { add_pairs(on, bench::is_gpu<Backend> ? 32 : 1); });
}

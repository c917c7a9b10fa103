// The 8-bit activations as quantised runtimes compute them: a table of 256 results, made once.
#include <array>

#include "peers.hpp"

namespace bench::table_loop {

routes routes_to(quantized_problem& problem) {
  std::array<std::uint8_t, 256> results{};
  for (int code = 0; code < 256; ++code) results[code] = static_cast<std::uint8_t>(problem.result_for(code));
  return {{"table loop", "", [results, &problem] {
#pragma omp parallel
             {
               // In locals, which a store of a byte cannot alias.
               const auto table = results;
               const std::uint8_t* const x = problem.x.data();
               std::uint8_t* const y = problem.y.data();
               const auto count = static_cast<int64_t>(problem.y.size());
#pragma omp for
               for (int64_t i = 0; i < count; ++i) y[i] = table[x[i]];
             }
           }}};
}

}  // namespace bench::table_loop

// The 8-bit activations as a plain loop over a table of 256 results, which is made once.
#include <array>
#include <cstring>

#include "peers.hpp"

namespace bench::table_loop {
namespace {

using byte_table = std::array<std::uint8_t, 256>;

// Eight results to a store, which is faster than a store for each.
void look_up(const byte_table& table, const std::uint8_t* x, std::uint8_t* y, int64_t count) {
  const int64_t words = count / 8;
#pragma omp parallel for firstprivate(table)
  for (int64_t word = 0; word < words; ++word) {
    std::uint64_t results = 0;
#pragma GCC unroll 8
    for (int byte = 0; byte < 8; ++byte) results |= std::uint64_t{table[x[8 * word + byte]]} << 8 * byte;
    std::memcpy(y + 8 * word, &results, 8);
  }
  for (int64_t rest = 8 * words; rest < count; ++rest) y[rest] = table[x[rest]];
}

}  // namespace

routes routes_to(quantized_problem& problem) {
  byte_table table{};
  for (int code = 0; code < 256; ++code) table[code] = static_cast<std::uint8_t>(problem.result_for(code));
  return {{"table loop", "",
           [table, &problem] { look_up(table, problem.x.data(), problem.y.data(), std::ssize(problem.y)); }}};
}

}  // namespace bench::table_loop

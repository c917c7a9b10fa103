// Every route that a peer has to a problem. The harness times the fastest one of each peer.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "problems.hpp"

namespace bench {

struct route {
  std::string library;
  std::string method;
  std::function<void()> run;
  // Outside the timing: brings the result from a layout of the route's own into the problem's `y`.
  std::function<void()> collect = [] {};
};

using routes = std::vector<route>;

namespace eigen {
std::string version();
routes routes_to(dense_problem& problem);
routes routes_to(softmax_problem& problem);
routes routes_to(normalize_problem& problem);
routes routes_to(rms_norm_problem& problem);
routes routes_to(swiglu_problem& problem);
}  // namespace eigen

namespace table_loop {
routes routes_to(quantized_problem& problem);
}  // namespace table_loop

#ifdef BENCH_ONEDNN
namespace onednn {
std::string version();
routes routes_to(dense_problem& problem);
routes routes_to(imad_problem& problem);
routes routes_to(convolution_problem& problem);
routes routes_to(softmax_problem& problem);
routes routes_to(normalize_problem& problem);
routes routes_to(rms_norm_problem& problem);
routes routes_to(swiglu_problem& problem);
routes routes_to(quantized_problem& problem);
}  // namespace onednn
#endif

template <class Problem>
routes peer_routes(Problem& problem) {
  routes all;
  if constexpr (requires { eigen::routes_to(problem); }) all = eigen::routes_to(problem);
  if constexpr (requires { table_loop::routes_to(problem); }) all = table_loop::routes_to(problem);
#ifdef BENCH_ONEDNN
  for (route& found : onednn::routes_to(problem)) all.push_back(std::move(found));
#endif
  return all;
}

}  // namespace bench

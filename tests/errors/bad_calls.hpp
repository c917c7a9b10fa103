#pragma once

#include <functional>
#include <string>
#include <vector>

#include <lamina/opencl.hpp>

namespace lamina::testing {

// The layers have external linkage, so both builds of bad_calls.cpp instantiate the same templates.
inline constexpr auto stepped = [] {
  index<"i"> i;
  tensor<"x", float, 1> x;
  tensor<"y", float, 1> y;
  scalar<"step", int> step{1};
  return layer("stepped", y(i) = x(i) + step, require(step > 0, "the step must be positive"));
}();

inline constexpr auto projected = [] {
  index<"b"> b;
  index<"o"> o;
  index<"i"> i;
  tensor<"x", float, 2> x;
  tensor<"w", float, 2> w;
  tensor<"y", float, 2> y;
  return layer("projected", y(b, o) = dot(i, x(b, i), w(o, i)));
}();

// Each tensor has `length` elements.
struct call_memory {
  static constexpr int length = 4;

  std::vector<float> x = std::vector<float>(length, 2);
  std::vector<float> y = std::vector<float>(length, -1);
  cl::CommandQueue queue;
  cl::Buffer device_x;
  cl::Buffer device_y;
};

struct bad_call {
  std::string phrase;  // of its message
  std::function<void()> plain;
  std::function<status()> twin;
};

struct call_list {
  std::vector<bad_call> bad;
  // Sets both `y` to `x` + 1, with the prepared call and the kernel that the bad calls use.
  std::function<status()> good;
};

// `memory` has to outlive the result, and Kokkos has to be running.
call_list calls_with_exceptions(call_memory& memory);
call_list calls_without_exceptions(call_memory& memory);

}  // namespace lamina::testing

// Runs a layer without Kokkos at several worker counts, and compares it with the reference interpreter.
#pragma once

#include <cmath>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <lamina/kokkos/runtime/execute.hpp>
#include <lamina/reference.hpp>

#include "support/array.hpp"

namespace lamina::testing::patterns {

namespace cpu = detail::cpu;

using tensors = std::map<std::string, array>;
using scalars = std::map<std::string, double>;

// The last worker goes first and takes every task, in an order that no single worker would.
inline cpu::launcher pretended_threads(int workers) {
  return {workers, true, nullptr, [](const void*, int count, cpu::launcher::job work, const void* closure) {
            while (count-- > 0) work(closure, count);
          }};
}

// Where it is inlined, g++ warns of the names that a program might lack.
[[gnu::noinline]] inline detail::arguments arguments_for(const detail::program& code, const tensors& given,
                                                         const scalars& values = {}) {
  detail::arguments call{};
  for (const auto& [name, tensor] : given)
    call.tensors[detail::find_symbol(code.tensors, name.c_str())] = tensor.describe();
  for (int scalar = 0; scalar < code.scalars.size(); ++scalar)
    call.scalars[scalar] = code.scalars[scalar].default_value;
  for (const auto& [name, value] : values) {
    call.scalars[detail::find_symbol(code.scalars, name.c_str())] = {static_cast<std::int64_t>(value),
                                                                     static_cast<float>(value)};
  }
  return call;
}

// With the gaps between its elements.
inline std::string bytes_of(const array& tensor) {
  return {reinterpret_cast<const char*>(tensor.memory().begin()),
          reinterpret_cast<const char*>(tensor.memory().end())};
}

using run_function = void (*)(const detail::arguments&, const cpu::launcher&);

inline void check(const detail::program& code, run_function run, const tensors& given, double tolerance,
                  const scalars& values) {
  const detail::arguments call = arguments_for(code, given, values);
  std::vector<array> outputs;
  for (const detail::tensor_symbol& each : code.tensors) {
    if (each.use == detail::role::output) outputs.push_back(given.at(each.name));
  }
  SCOPED_TRACE(std::string(code.name) + " of " + text_of(given.at("x").extents()) + ", strides " +
               text_of(given.at("x").strides()));
  const auto bytes_after = [&](const cpu::launcher& threads) {
    for (const array& output : outputs)
      std::memset(output.memory().begin(), 0x5A, output.memory().end() - output.memory().begin());
    run(call, threads);
    std::string bytes;
    for (const array& output : outputs) bytes += bytes_of(output);
    return bytes;
  };
  const std::string alone = bytes_after({});
  for (const int workers : {3, 64})
    EXPECT_TRUE(bytes_after(pretended_threads(workers)) == alone) << workers << " workers";

  std::vector<std::vector<double>> found;
  for (const array& output : outputs) found.push_back(output.values());
  reference::detail::interpret(code, call).raise_if_failed();
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const std::vector<double> expected = outputs[output].values();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      ASSERT_NEAR(found[output][i], expected[i], tolerance * std::abs(expected[i]))
          << "output " << output << " at " << i;
    }
  }
}

template <const auto& Layer>
void check(const tensors& given, double tolerance = 0, const scalars& values = {}) {
  const run_function run = [](const detail::arguments& call, const cpu::launcher& threads) {
    const cpu::compiled_plan& layer = cpu::compiled_of<detail::plan_of<Layer>>;
    std::vector<std::byte> scratch(cpu::scratch_bytes(layer, call).value());
    cpu::execute(layer, call, threads, scratch).raise_if_failed();
  };
  check(Layer.code, run, given, tolerance, values);
}

}  // namespace lamina::testing::patterns

#pragma once

#include <cmath>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include <lamina/ir/formula.hpp>
#include <lamina/reference/interpreter.hpp>

namespace lamina {

// Where an emitter's outputs are furthest from the reference interpreter's.
struct check_report {
  double largest_error = 0;  // absolute; infinite where only one of the two is NaN
  std::string output;        // empty if all outputs are
  std::vector<std::int64_t> position;
  double expected = 0;
  double actual = 0;

  std::string text() const {
    const auto real = [](double value) { return detail::number_text({0, value}, detail::type::f64); };
    if (largest_error == 0) return "no difference";
    std::string place;
    for (const std::int64_t each : position)
      place.append(place.empty() ? "" : ", ").append(std::to_string(each));
    return "largest error " + real(largest_error) + " at " + output + "(" + place + "): " + real(actual) +
           ", expected " + real(expected);
  }

  template <class Traits>
  friend std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& stream,
                                                      const check_report& self) {
    return stream << self.text();
  }
};

namespace reference::detail {
inline namespace LAMINA_ISA {

inline double distance(number a, number b) {
  if (a.integer != b.integer) {
    return static_cast<double>(static_cast<std::uint64_t>(greatest(a.integer, b.integer)) -
                               static_cast<std::uint64_t>(least(a.integer, b.integer)));
  }
  if (a.real == b.real || (std::isnan(a.real) && std::isnan(b.real))) return 0;
  return std::isnan(a.real) || std::isnan(b.real) ? HUGE_VAL : std::fabs(a.real - b.real);
}

// Compares what the outputs now hold with `expected`, the interpreter's results from before they were
// written.
inline check_report compare_outputs(const program& code, const arguments& call, interpreter& points,
                                    const std::vector<number>& expected) {
  check_report report;
  const number* next = expected.data();
  points.for_each_output([&](const store& each) {
    const access& target = code.accesses[each.target];
    const tensor_symbol& output = code.tensors[target.tensor];
    const number wanted = narrowed(*next++, output.element);
    const number found =
        read_element(call.tensors[target.tensor].data, output.element, points.position_of(target));
    const double error = distance(wanted, found);
    if (error <= report.largest_error && !report.output.empty()) return;
    report = {error, output.name, {}, as_real(wanted), as_real(found)};
    for (int axis = 0; axis < target.rank; ++axis)
      report.position.push_back(points.subscript_at(target, axis));
  });
  return report;
}

}  // namespace LAMINA_ISA
}  // namespace reference::detail
}  // namespace lamina

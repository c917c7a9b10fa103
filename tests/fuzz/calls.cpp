#include "fuzz/calls.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <numeric>
#include <utility>

namespace lamina::fuzz {
namespace {

using testing::argument;
using testing::array;
using testing::layout;

std::string last_words;

void say_last_words(int /*signal*/) {
  static_cast<void>(write(STDOUT_FILENO, last_words.data(), last_words.size()) < 0);
  _exit(1);
}

}  // namespace

std::vector<std::int64_t> random_extents(const recipe& source, dice& roll, std::int64_t limit) {
  std::vector<std::int64_t> extents;
  for (const int given : source.given_extents) {
    const int drawn =
        roll.one_of({1,  1,  2,  3,  4,   5,   7,   8,   9,   13,  15,   16,   17,   31,   32,   33,
                     63, 64, 65, 96, 127, 128, 129, 255, 256, 257, 1023, 1024, 1025, 4099, 70001});
    extents.push_back(given >= 0 ? given : (roll.percent(2) ? 0 : drawn));
  }
  const auto points = [&] {
    return std::accumulate(extents.begin(), extents.end(), 1.0, [](double total, std::int64_t each) {
      return total * static_cast<double>(std::max<std::int64_t>(each, 1));
    });
  };
  while (points() > static_cast<double>(limit)) {
    const int index = roll.from_to(0, static_cast<int>(extents.size()) - 1);
    if (source.given_extents[index] < 0 && extents[index] > 1)
      extents[index] = (extents[index] + roll.from_to(0, 1)) / 2;
  }
  if (const auto ranks = source.ranks)
    extents[ranks->first] = std::min(extents[ranks->first], extents[ranks->second]);
  return extents;
}

array random_tensor(const tensor_recipe& tensor, const std::vector<std::int64_t>& extents, layout order,
                    dice& roll) {
  testing::shape sizes;
  for (const axis_rule& axis : tensor.axes) {
    std::int64_t last = axis.plus;
    for (const auto& [index, coefficient] : axis.coefficients)
      last += coefficient * std::max<std::int64_t>(extents[index] - 1, 0);
    sizes.push_back(axis.bare ? extents[axis.coefficients[0].first]
                              : std::max<std::int64_t>(last / axis.divisor + 1, 1));
  }
  array result(tensor.element, sizes, order);
  const detail::range whole = detail::range_of(tensor.element);
  if (detail::is_float(tensor.element)) {
    result.randomised(-2, 2);
    if (result.size() > 0 && !tensor.is_finite && roll.percent(4))
      result.set({}, roll.one_of<double>({NAN, HUGE_VAL, -HUGE_VAL, 0}));
    return result;
  }
  const bool small = tensor.holds_ids || (detail::size_of(tensor.element) > 1 && roll.percent(70));
  const double reach = small ? 12 : 0x1p45;
  return result.randomised(std::max(-reach, static_cast<double>(whole.low)),
                           std::min(reach, static_cast<double>(whole.high)));
}

std::string call_text(const std::vector<argument>& given) {
  std::string text;
  for (const argument& each : given) {
    text += "\n  " + each.name + " = ";
    if (!each.tensor) {
      text += std::to_string(each.scalar);
      continue;
    }
    text += testing::text_of(each.tensor->extents()) + " strides " + testing::text_of(each.tensor->strides());
    for (const argument* earlier = given.data(); earlier != &each; ++earlier) {
      if (&earlier->tensor->memory() == &each.tensor->memory()) text += ", the same view as " + earlier->name;
    }
  }
  return text;
}

void say_on_a_crash(std::string words) {
  last_words = std::move(words);
  std::signal(SIGSEGV, say_last_words);
  std::signal(SIGABRT, say_last_words);
}

}  // namespace lamina::fuzz

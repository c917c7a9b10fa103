#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <lamina/opencl/patterns/contraction/shapes.hpp>
#include <lamina/opencl/target/text.hpp>
#include <lamina/support/error.hpp>

namespace lamina::opencl {
namespace detail {

// Names one of a problem's candidates, so that no text can ask for a kernel that would not work.
struct tuned_choice {
  std::int64_t problem;
  std::int64_t form;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t lanes;
  std::int64_t group_size;
  std::int64_t parts;

  static tuned_choice of(std::int64_t problem_key, const contraction_choice& choice) {
    const tile_shape& shape = choice.shape;
    return {problem_key, static_cast<std::int64_t>(shape.form),
            shape.rows,  shape.columns,
            shape.lanes, shape.group_size,
            choice.parts};
  }

  bool operator==(const tuned_choice&) const = default;
};

struct tuning_access;

}  // namespace detail

// The kernels that `tune` found fastest, each for one layer at one size. A call that it does not cover, or
// whose winner the device cannot run, follows the usual rules.
struct tuning {
  tuning() = default;

  // Reads what `text` wrote, and fails for anything else.
  LAMINA_COLD static status_or<tuning> try_make(std::string_view stored) {
    if (next_word(stored) != title || next_word(stored) != version)
      return detail::failure(
          detail::format("tuning: the text does not start with \"{} {}\"", title, version));
    tuning made;
    std::int64_t remaining = 0;
    LAMINA_TRY(read_number(stored, remaining));
    for (; remaining > 0; --remaining) {
      detail::tuned_choice winner{};
      for (const auto field : fields) LAMINA_TRY(read_number(stored, winner.*field));
      made.keep(winner);
    }
    if (next_word(stored) != ending || !next_word(stored).empty())
      return detail::failure("tuning: the text does not end after its last entry");
    return made;
  }

  LAMINA_RAISES explicit tuning(std::string_view stored) : tuning(try_make(stored).value()) {}

  [[nodiscard]] LAMINA_COLD std::string text() const {
    std::string stored = detail::format("{} {}\n{}\n", title, version, winners_.size());
    for (const detail::tuned_choice& winner : winners_) {
      std::string entry;
      for (const auto field : fields) detail::append_item(entry, " ", detail::format("{}", winner.*field));
      stored += entry + '\n';
    }
    return detail::format("{}{}\n", stored, ending);
  }

  // Adds the other's winners, which replace any for the same layer and size.
  void merge(const tuning& other) {
    for (const detail::tuned_choice& winner : other.winners_) keep(winner);
  }

  [[nodiscard]] bool empty() const { return winners_.empty(); }
  bool operator==(const tuning&) const = default;

 private:
  friend struct detail::tuning_access;
  using entry_type = detail::tuned_choice;

  static constexpr std::string_view title = "lamina-tuning";
  static constexpr std::string_view version = "1";
  static constexpr std::string_view ending = "end";
  static constexpr std::array fields = {&entry_type::problem, &entry_type::form,  &entry_type::rows,
                                        &entry_type::columns, &entry_type::lanes, &entry_type::group_size,
                                        &entry_type::parts};

  static std::string_view next_word(std::string_view& rest) {
    constexpr std::string_view spaces = " \t\r\n";
    rest.remove_prefix(std::min(rest.find_first_not_of(spaces), rest.size()));
    const std::string_view word = rest.substr(0, rest.find_first_of(spaces));
    rest.remove_prefix(word.size());
    return word;
  }

  static status read_number(std::string_view& rest, std::int64_t& number) {
    const std::string_view word = next_word(rest);
    if (word.empty()) return detail::failure("tuning: the text is cut short");
    const auto [end, mistake] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (mistake != std::errc{} || end != word.data() + word.size() || number < 0) {
      return detail::failure(
          detail::format("tuning: \"{}\" stands where a count belongs", word.substr(0, 32)));
    }
    return {};
  }

  void keep(const entry_type& winner) {
    const auto known = std::ranges::find(winners_, winner.problem, &entry_type::problem);
    if (known == winners_.end()) {
      winners_.push_back(winner);
    } else {
      *known = winner;
    }
  }

  std::vector<entry_type> winners_;
};

namespace detail {

struct tuning_access {
  static void keep(tuning& tuned, const tuned_choice& winner) { tuned.keep(winner); }

  static const tuned_choice* find(const tuning& tuned, std::int64_t problem_key) {
    const auto known = std::ranges::find(tuned.winners_, problem_key, &tuned_choice::problem);
    return known == tuned.winners_.end() ? nullptr : &*known;
  }
};

// The same for calls that the same kernel should suit. Stored tunings hold it, so it must not change, and
// nor may `hash_mix` or the numbers of the enumerators that go into it.
inline std::int64_t tuning_key(const stage_call& call, const contraction_problem& problem) {
  std::uint64_t hash = 0;
  for (const char letter : std::string_view(call.layer_plan.code.name))
    hash = hash_mix(hash, static_cast<unsigned char>(letter));
  const auto add = [&](auto... facts) { ((hash = hash_mix(hash, static_cast<std::uint64_t>(facts))), ...); };
  add(problem.batches, problem.depth, problem.folds, problem.products, problem.sum_type, problem.packing);
  for (const problem_side& side : problem.sides)
    add(side.lines, side.along_depth || side.masks_words, side.computed);
  // A winner for the canonical form must not pass for one that keeps the layer as it was written.
  if (call.is_canonical) add(call.is_canonical);
  return static_cast<std::int64_t>(hash >> 1);
}

}  // namespace detail
}  // namespace lamina::opencl

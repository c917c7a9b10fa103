// The names that a gradient adds. A program only points at its names, so their text has to outlive it.
#pragma once

#include <span>

#include <lamina/ir/program.hpp>

namespace lamina::detail {

class gradient_names {
 public:
  fixed_vector<const char*, max_outputs> wanted{};  // the inputs by which to differentiate
  mistake first_mistake{mistake_kind::no_mistake, ""};

  constexpr gradient_names(const program& code, std::span<const char* const> inputs) {
    if (code.first_mistake.kind != mistake_kind::no_mistake) {
      first_mistake = code.first_mistake;
      return;
    }
    add_with_suffix(code.name);
    for (const char* const name : inputs) want(code, name);
    // An input of an earlier gradient may have the name that an output's would get.
    for (int tensor = 0; tensor < count_arguments(code); ++tensor) {
      if (code.tensors[tensor].use != role::output) continue;
      int start = add_with_suffix(code.tensors[tensor].name);
      while (is_taken(code, start) && first_mistake.kind == mistake_kind::no_mistake)
        start = add_with_suffix(at(start));
      seeds_[tensor] = start;
      taken_.push_back(start);
    }
  }

  // All the names, each with its terminator.
  constexpr std::span<const char> text() const { return {text_.begin(), text_.end()}; }

  // The same names, pointing into a copy of `text`.
  constexpr gradient_names within(const char* copy) const {
    gradient_names moved = *this;
    moved.copy_ = copy;
    moved.has_copy_ = true;
    return moved;
  }

  constexpr const char* of_layer() const { return at(0); }
  constexpr const char* of_result(int position) const { return at(taken_[position]); }
  constexpr const char* of_seed(int output) const { return at(seeds_[output]); }

 private:
  constexpr const char* at(int start) const { return has_copy_ ? copy_ + start : &text_.items[start]; }

  constexpr void report(mistake_kind kind, const char* culprit) {
    if (first_mistake.kind == mistake_kind::no_mistake) first_mistake = {kind, culprit};
  }

  constexpr void want(const program& code, const char* name) {
    const int tensor = find_symbol(code.tensors, name), scalar = find_symbol(code.scalars, name);
    if (scalar == none && (tensor == none || code.tensors[tensor].use != role::input))
      return report(mistake_kind::gradient_by_unknown, name);
    if (!is_float(scalar == none ? code.tensors[tensor].element : code.scalars[scalar].declared))
      return report(mistake_kind::gradient_by_integer, name);
    if (wanted.full()) return report(mistake_kind::too_large, "8 outputs");
    const int start = add_with_suffix(name);
    if (is_taken(code, start)) return report(mistake_kind::name_declared_twice, name);
    wanted.push_back(name);
    taken_.push_back(start);
  }

  constexpr bool is_taken(const program& code, int start) const {
    for (const int other : taken_) {
      if (same_name(at(other), at(start))) return true;
    }
    const int tensor = find_symbol(code.tensors, at(start));
    return (tensor != none && code.tensors[tensor].use == role::input) ||
           find_symbol(code.scalars, at(start)) != none;
  }

  constexpr int add_with_suffix(const char* name) {
    const int start = text_.size();
    for (const char* part : {name, ".grad"}) {
      for (; *part != '\0' && !text_.full(); ++part) text_.push_back(*part);
    }
    if (text_.full()) {
      report(mistake_kind::too_large, "1,000 letters in the names that a gradient adds");
      text_.pop_back();
    }
    text_.push_back('\0');
    return start < text_.size() ? start : 0;
  }

  fixed_vector<char, 1001> text_{};
  fixed_vector<int, 2 * max_outputs> taken_{};  // the results first
  int seeds_[max_arguments] = {};
  const char* copy_ = "";
  bool has_copy_ = false;
};

// By their positions.
inline constexpr const char* added_index_names[max_indices] = {
    "j0", "j1", "j2", "j3", "j4", "j5", "j6", "j7", "j8", "j9", "j10", "j11", "j12", "j13", "j14", "j15"};
inline constexpr const char* kept_tensor_names[max_arguments] = {
    "kept.0",  "kept.1",  "kept.2",  "kept.3",  "kept.4",  "kept.5",  "kept.6",  "kept.7",
    "kept.8",  "kept.9",  "kept.10", "kept.11", "kept.12", "kept.13", "kept.14", "kept.15",
    "kept.16", "kept.17", "kept.18", "kept.19", "kept.20", "kept.21", "kept.22", "kept.23"};

}  // namespace lamina::detail

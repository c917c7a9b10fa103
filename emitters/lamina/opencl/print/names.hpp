#pragma once

// The user's names become identifiers that are safe in OpenCL C. While a file is being written they carry a
// mark; once all of it is known, those that the generated code also uses for itself step aside.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <lamina/opencl/target/text.hpp>

namespace lamina::opencl::detail {

inline constexpr char user_name_mark = '`';

// <cctype> would depend on the locale.
constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
constexpr bool is_word_letter(char letter) {
  return is_digit(letter) || is_capital(letter) || (letter >= 'a' && letter <= 'z') || letter == '_';
}

LAMINA_COLD inline bool contains(const std::vector<std::string>& words, std::string_view word) {
  return std::ranges::any_of(words, [&](const std::string& each) { return each == word; });
}

// Keeps letters, digits and single underscores, and starts with a letter.
LAMINA_COLD inline std::string identifier_from(std::string_view name) {
  constexpr std::size_t longest = 48;
  std::string word;
  for (const char letter : name.substr(0, longest)) {
    if (is_word_letter(letter) && letter != '_') {
      word += letter;
    } else if (!word.empty() && word.back() != '_') {
      word += '_';
    }
  }
  if (word.ends_with('_')) word.pop_back();
  return word.empty() || is_digit(word.front()) ? format("n{}", word) : word;
}

// Text that cannot end a `//` comment, continue it by a backslash or trigraph, or pass for a mark.
LAMINA_COLD inline std::string comment_from(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool plain = letter >= ' ' && letter <= '~' && letter != '\\' && letter != user_name_mark;
    safe += plain && !(letter == '?' && safe.ends_with('?')) ? letter : '_';
  }
  return safe;
}

// Keywords, types, and whatever a compiler may have defined as a macro.
LAMINA_COLD inline bool is_reserved(std::string_view word) {
  if (word.size() > 1 && is_capital(word[0]) && (is_capital(word[1]) || word[1] == '_')) return true;
  if (word.starts_with("cl_") || word.starts_with("cles_") || word.ends_with("_t")) return true;
  constexpr std::string_view reserved =
      " asm auto bool break case char complex const constant continue default defined do double else enum"
      " extern false float for generic global goto half if imaginary inline int kernel linux local long"
      " main pipe private quad read_only read_write register restrict return short signed sizeof static"
      " struct switch true typedef typeof uchar uint ulong uniform union unix unsigned ushort vec_step void"
      " volatile while write_only ";
  if (word == "i386") return true;
  while (is_digit(word.back())) word.remove_suffix(1);  // float4 and its kin
  return reserved.find(format(" {} ", word)) != std::string_view::npos;
}

// Gives each thing in a scope a marked identifier of its own.
class name_table {
 public:
  // The same `key` always gets the same answer, which is as close to `wanted` as is free.
  LAMINA_COLD std::string get(const std::string& key, std::string_view wanted) {
    auto position = static_cast<std::size_t>(std::ranges::find(keys_, key) - keys_.begin());
    if (position == keys_.size()) {
      keys_.push_back(key);
      add(wanted);
    }
    return user_name_mark + words_[position];
  }

  // A name that was not given out before.
  std::string fresh(std::string_view wanted) { return get(format("#{}", keys_.size()), wanted); }

 private:
  void add(std::string_view wanted) {
    const std::string stem = identifier_from(wanted);
    std::string word = stem;
    for (int count = 2; contains(words_, word); ++count) word = format("{}_{}", stem, count);
    words_.push_back(word);
  }

  std::vector<std::string> keys_;
  std::vector<std::string> words_;
};

// Calls `visit(word, is_marked)` for each word outside comments, and `copy(text)` for all between them.
template <class Visit, class Copy>
void split_words(std::string_view code, Visit visit, Copy copy) {
  while (!code.empty()) {
    const bool marked = code.front() == user_name_mark;
    if (marked) code.remove_prefix(1);
    std::size_t length = 0;
    while (length < code.size() && is_word_letter(code[length])) ++length;
    if (length > 0) {
      visit(code.substr(0, length), marked);
    } else {
      length = std::min(code.size(), code.starts_with("//") ? code.find('\n') : 1);
      copy(code.substr(0, length));
    }
    code.remove_prefix(length);
  }
}

// Spells out the marked names of one function.
class name_resolver {
 public:
  LAMINA_COLD explicit name_resolver(std::string_view function) {
    split_words(
        function,
        [&](std::string_view word, bool marked) {
          if (!marked && !contains(taken_, word)) taken_.emplace_back(word);
        },
        [](std::string_view) {});
  }

  // No name from `identifier_from` ends in an underscore, so one that steps aside meets no other.
  [[nodiscard]] LAMINA_COLD std::string resolve(std::string_view code) const {
    std::string text;
    split_words(
        code,
        [&](std::string_view word, bool marked) {
          text += word;
          if (marked && (contains(taken_, word) || is_reserved(word))) text += '_';
        },
        [&](std::string_view between) { text += between; });
    return text;
  }

 private:
  std::vector<std::string> taken_;
};

// Tells the names of several things of one kind apart.
LAMINA_COLD inline std::string numbered(std::string_view stem, std::size_t position) {
  return format(position == 0 ? "{}" : "{}{}", stem, position + 1);
}

}  // namespace lamina::opencl::detail

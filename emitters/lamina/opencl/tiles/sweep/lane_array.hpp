#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <lamina/opencl/print/kernel_printer.hpp>
#include <lamina/opencl/print/private_vectors.hpp>

namespace lamina::opencl::detail {

// Registers with one value for each lane of each chunk. Elements narrower than a word travel packed into
// words, because compilers split vectors of them into bytes.
class lane_array {
 public:
  // With `in_vectors`, chunks move between it and memory whole, and `element` is their type there.
  LAMINA_COLD lane_array(kernel_printer& out, std::string_view stem, type element, bool in_vectors,
                         int chunks, int lanes)
      : out_(out),
        element_(element),
        chunks_(chunks),
        lanes_(lanes),
        per_word_(in_vectors ? std::max(1, 4 / size_of(element)) : 1),
        words_(lanes / per_word_),
        array_(is_packed() ? type::u32 : element,
               out.names().fresh(format("{}_{}", stem, is_packed() ? "words" : "values")),
               {words_ * chunks}) {}

  void declare() const { out_.declare(array_); }
  // `set` needs packed words to start as zeros.
  void declare_for_setting() const { is_packed() ? out_.declare_zeros(array_) : out_.declare(array_); }

  // In the compute type.
  [[nodiscard]] LAMINA_COLD std::string get(const piece& chunk, const piece& lane) const {
    if (!is_packed()) return word(chunk, lane);
    return out_.from_storage(element_,
                             format("({})({} >> {})", c_type(element_), word(chunk, lane), shift(lane)));
  }

  // `value` has the type of the elements.
  LAMINA_COLD void set(const piece& chunk, const piece& lane, const piece& value) const {
    if (!is_packed()) return out_.assign(word(chunk, lane), value);
    const char* unsign = element_ == type::i8 ? "(uchar)" : (element_ == type::i16 ? "(ushort)" : "");
    out_.line("{} |= (uint){}{} << {};", word(chunk, lane), unsign, value, shift(lane));
  }

  // The indices must be at the chunk's first lane.
  LAMINA_COLD void load(const piece& chunk, int access_id) const {
    const std::string vector =
        dialect::reinterpret(dialect::global_input, vector_type(), out_.element(access_id));
    if (words_ == 1) {
      out_.assign(array_.at(chunk), vector);
    } else if (trusts_vector_functions()) {
      out_.line("{};", format(dialect::store_vector, words_, vector, chunk, array_));
    } else {
      out_.line("{}({}{}, {});", spread_function(out_.file(), vector_type()), array_,
                chunks_ > 1 ? format(" + {} * {}", chunk, words_) : "", vector);
    }
  }

  // The same holds here, and there must be one chunk.
  LAMINA_COLD void store(int access_id) const {
    std::string vector = array_.at(0);
    if (words_ > 1) {
      vector = trusts_vector_functions() ? format(dialect::load_vector, words_, 0, array_)
                                         : vector_from(array_, vector_type());
    }
    out_.assign(dialect::reinterpret(dialect::global, vector_type(), out_.element(access_id)), vector);
  }

 private:
  [[nodiscard]] bool is_packed() const { return per_word_ > 1; }
  [[nodiscard]] data_type vector_type() const { return {array_.held.element, words_}; }

  // NVIDIA's compiler is known to keep a private array in registers through vloadN and vstoreN.
  [[nodiscard]] bool trusts_vector_functions() const { return out_.file().target().nvidia_architecture > 0; }

  [[nodiscard]] LAMINA_COLD std::string word(const piece& chunk, const piece& lane) const {
    if (lanes_ == 1) return array_.at(chunk);
    const std::string in_chunk = format(is_packed() ? "{} / {}" : "{}", lane, per_word_);
    return array_.at(chunks_ > 1 ? format("{} * {} + {}", chunk, words_, in_chunk) : in_chunk);
  }

  [[nodiscard]] std::string shift(const piece& lane) const {
    return format("{} % {} * {}", lane, per_word_, 8 * size_of(element_));
  }

  kernel_printer& out_;
  type element_;
  int chunks_;
  int lanes_;
  int per_word_;
  // In one chunk.
  int words_;
  array_variable array_;
};

}  // namespace lamina::opencl::detail

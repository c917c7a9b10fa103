// The block formats of GGUF files, in the public language. Each gives weight (row, k) of a uint8_t tensor of
// rows by bytes, in which every row is a whole number of blocks.
#pragma once

#include <cstdint>

#include <lamina/lamina.hpp>

namespace lamina {
namespace detail {

// The block that holds one weight. Places count bytes from its start.
template <class Bytes>
class block_of {
 public:
  expr position;  // of the weight within it

  constexpr block_of(const Bytes& bytes, const expr& row, const expr& k, int values, int size)
      : position(k % values), bytes_(bytes), row_(row), start_(k / values * size) {}

  constexpr expr byte_at(const expr& place) const { return bytes_(row_, start_ + place); }
  constexpr expr signed_byte_at(const expr& place) const {
    return lamina::bit_cast<std::int8_t>(byte_at(place));
  }
  constexpr expr half_at(int place) const {
    return lamina::bit_cast<half>(byte_at(place) | byte_at(place + 1) << 8);
  }
  // Of a block of 32, whose first 16 weights are the low halves of 16 bytes.
  constexpr expr nibble_from(int place) const {
    return byte_at(place + position % 16) >> position / 16 * 4 & 15;
  }

 private:
  Bytes bytes_;
  expr row_;
  expr start_;
};

}  // namespace detail

namespace formats {

// 32 weights in 34 bytes.
constexpr expr q8_0(const auto& bytes, const expr& row, const expr& k) {
  const detail::block_of block(bytes, row, k, 32, 34);
  return block.half_at(0) * block.signed_byte_at(2 + block.position);
}

// 32 weights in 18 bytes.
constexpr expr q4_0(const auto& bytes, const expr& row, const expr& k) {
  const detail::block_of block(bytes, row, k, 32, 18);
  return block.half_at(0) * (block.nibble_from(2) - 8);
}

// 32 weights in 22 bytes.
constexpr expr q5_0(const auto& bytes, const expr& row, const expr& k) {
  const detail::block_of block(bytes, row, k, 32, 22);
  const expr fifth_bit = block.byte_at(2 + block.position / 8) >> block.position % 8 & 1;
  return block.half_at(0) * (block.nibble_from(6) + 16 * fifth_bit - 16);
}

// 256 weights in 144 bytes. Each group of 32 has a scale and a minimum of six bits.
constexpr expr q4_k(const auto& bytes, const expr& row, const expr& k) {
  const detail::block_of block(bytes, row, k, 256, 144);
  const expr group = block.position / 32;
  const expr code = block.byte_at(16 + group / 2 * 32 + block.position % 32) >> group % 2 * 4 & 15;
  const expr scales = block.byte_at(4 + group % 4), minima = block.byte_at(8 + group % 4),
             rest = block.byte_at(12 + group % 4);
  const expr scale = select(group < 4, scales & 63, (rest & 15) | scales >> 6 << 4);
  const expr least = select(group < 4, minima & 63, rest >> 4 | minima >> 6 << 4);
  return block.half_at(0) * scale * code - block.half_at(2) * least;
}

// 256 weights in 210 bytes. Each group of 16 has a scale of eight bits.
constexpr expr q6_k(const auto& bytes, const expr& row, const expr& k) {
  const detail::block_of block(bytes, row, k, 256, 210);
  const expr side = block.position / 128, group = block.position / 32 % 4;
  const expr low = block.byte_at(64 * side + block.position % 64) >> group / 2 * 4 & 15;
  const expr high = block.byte_at(128 + 32 * side + block.position % 32) >> 2 * group & 3;
  return block.half_at(208) * block.signed_byte_at(192 + block.position / 16) * (low + 16 * high - 32);
}

}  // namespace formats
}  // namespace lamina

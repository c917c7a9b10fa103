#pragma once

// Rewrites the inline PTX of the mma.sync forms as plain OpenCL C, after NVIDIA's description of each
// instruction, so that they run on any device. Lanes meet at barriers of the whole group, and copies do not
// run in the background. So this checks where each value goes, but not what a kernel waits for.

#include <regex>
#include <string>
#include <utility>

namespace lamina::testing {

// While it is set, the driver gets all source in that form.
inline bool emulates_ptx = false;

inline constexpr const char* emulated_instructions = R"(
#define ITEM ((int)get_local_id(0))
#define LANE (ITEM % 32)
static float widen_f16(ushort bits) { return vload_half(0, (const half*)&bits); }
static float widen_bf16(ushort bits) { return as_float((uint)bits << 16); }
static ushort narrow_f16(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (half*)&bits);
  return bits;
}
static ushort narrow_bf16(float value) {
  return isnan(value) ? 0x7FFF : (as_uint(value) + 0x7FFF + (as_uint(value) >> 16 & 1)) >> 16;
}
static void publish(local uint* posted, uint4 first, uint2 second) {
  barrier(CLK_LOCAL_MEM_FENCE);
  vstore4(first, 0, posted + 6 * ITEM);
  vstore2(second, 0, posted + 6 * ITEM + 4);
  barrier(CLK_LOCAL_MEM_FENCE);
}
// Of the twelve 16-bit values that a lane of this warp has published.
static ushort published(local uint* posted, int lane, int value) {
  return posted[6 * (ITEM - LANE + lane) + value / 2] >> value % 2 * 16;
}
static uint4 load_matrices(local uint* posted, local const uchar* line, bool turns) {
  publish(posted, *(local const uint4*)line, 0);
  uint words[4] = {0};
  for (int each = 0; each < 8; ++each) {
    const int matrix = each / 2, row = LANE / 4, column = LANE % 4 * 2 + each % 2;
    words[matrix] |= (uint)published(posted, 8 * matrix + (turns ? column : row), turns ? row : column) << each % 2 * 16;
  }
  return vload4(0, words);
}
static float published_product(local uint* posted, int cell, bool is_half) {
  const int row = LANE / 4 + cell / 2 * 8, column = LANE % 4 * 2 + cell % 2;
  float sum = 0;
  for (int k = 0; k < 16; ++k) {
    const ushort left = published(posted, row % 8 * 4 + k % 8 / 2, row / 8 * 2 + k / 8 * 4 + k % 2);
    const ushort right = published(posted, column * 4 + k % 8 / 2, 8 + k / 8 * 2 + k % 2);
    sum += is_half ? widen_f16(left) * widen_f16(right) : widen_bf16(left) * widen_bf16(right);
  }
  return sum;
}
)";

inline std::string with_emulated_ptx(std::string source) {
  // An instruction, and what takes the place of its statement. These use the names of the function around it.
  constexpr std::pair<const char*, const char*> statements[] = {
      {R"(cvt\.f32\.f16)", "value = widen_f16(bits);"},
      {R"(cvt\.rn\.(b?f16)\.f32)", "bits = narrow_$2(value);"},
      {R"(cvt\.rn\.(b?f16)x2\.f32)", "pair = narrow_$2(two[0]) | (uint)narrow_$2(two[1]) << 16;"},
      {R"(cvt\.rzi\.s32\.f32)", "result = isnan(value) ? 0 : convert_int_sat(value);"},
      {R"(mul\.wide\.s32)", "product = (long)left * right;"},
      {R"((max|min)\.NaN)", "result = isnan(left) || isnan(right) ? NAN : f$2(left, right);"},
      {R"(" : "\+r)", ""},
      {R"(fma\.rn\.(b?f16)x2)", "total |= !isfinite(widen_$2(two)) || !isfinite(widen_$2(two >> 16));"},
      {R"(prmt\.b32 %0, %1, 0x64646464)",
       "pair = (low >> 8 * low_byte & 255) | (low >> 8 * high_byte & 255) << 16 | 0x64006400u;"},
      {R"(prmt\.b32 %0, %1, %2, %3)", "pair = (low >> 8 * low_byte & 255) | high >> 8 * low_byte << 16;"},
      {R"(sub\.rn\.f16x2)",
       R"(pair = narrow_f16((widen_f16(pair) - widen_f16(bias)) * widen_f16(scale)) |
                 (uint)narrow_f16((widen_f16(pair >> 16) - widen_f16(bias)) * widen_f16(scale)) << 16;)"},
      {R"(ex2\.approx)", "result = exp2(value);"},
      {R"(rcp\.approx)", "result = 1 / (size + 2.0f);"},
      {R"(redux\.sync\.(min|max))",
       "publish(posted, value, 0); for (int lane = 0; lane < 32; ++lane) value = $2(value, (int)posted[6 * "
       "(ITEM - LANE + lane)]);"},
      {R"(cp\.async\.cg)",
       "for (int at = 0; at < 16; ++at) target[at] = at < bytes ? ((global const uchar*)source)[at] : 0;"},
      {R"(cp\.async\.(commit|wait)_group)", ""},
      {R"(shfl\.sync\.bfly)", "publish(posted, word, 0); other = posted[6 * (ITEM ^ distance)];"},
      {R"(ldmatrix\.sync\.aligned\.m8n8\.x4(\.trans)?)",
       R"(const uint4 all = load_matrices(posted, line, sizeof "$2" > 1);
          first = all.x, second = all.y, third = all.z, fourth = all.w;)"},
      {R"(mma\.sync\.aligned\.m16n8k16\.row\.col\.f32\.(b?)f16)",
       R"(publish(posted, left, right);
          for (int cell = 0; cell < 4; ++cell)
            (cell < 2 ? upper : lower)[cell % 2] += published_product(posted, cell, sizeof "$2" == 1);)"}};
  const auto replace = [&](const std::string& pattern, const char* replacement) {
    source = std::regex_replace(source, std::regex(pattern), replacement);
  };
  for (const auto& [instruction, replacement] : statements)
    replace(R"(__asm__( volatile)?\(")" + std::string(instruction) + R"([\s\S]*?\);)", replacement);
  // Only a kernel can declare local memory, so every function is handed it.
  std::string functions = "no_function";
  const std::regex definition(R"(static \w+ (\w+)\()");
  for (std::sregex_iterator each(source.begin(), source.end(), definition), end; each != end; ++each)
    functions += "|" + each->str(1);
  replace(R"(\b()" + functions + R"()\()", "$1(posted, ");
  replace(R"((static \w+ \w+\()posted, )", "$1local uint* posted, ");
  // The offset is 0. Where a function is always given the same array, PoCL 3.1 shares that among its threads.
  replace(R"(reqd_work_group_size\((\d+)[^{]*\{)",
          "$& local uint posts[6 * $1]; local uint* posted = posts + get_global_offset(0);");
  // A driver for a CPU takes minutes over thousands of barriers.
  replace("#pragma unroll", "#pragma nounroll");
  return emulated_instructions + source;
}

}  // namespace lamina::testing

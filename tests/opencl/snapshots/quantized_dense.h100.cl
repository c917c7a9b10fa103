// quantized_dense
//
//   y(b, o) = saturate<int8>(saturate<int32>(min(max(rint(cast<float>(sum(i, (x(b, i) - x_zero_point) * (weights(o, i) - weights_zero_point)) + bias(o)) * (x_scale * weights_scale / y_scale)), -1073741824), 1073741824)) + y_zero_point)
//   require (0 < x_scale) & (x_scale < inf)
//   require (0 < weights_scale) & (weights_scale < inf)
//   require (0 < y_scale) & (y_scale < inf)
//
// output y: int8, rank 2
// input  x: int8, rank 2
// input  weights: int8, rank 2
// input  bias: int32, rank 1
// scalar x_zero_point: int8, by default 0
// scalar weights_zero_point: int8, by default 0
// scalar x_scale: float
// scalar weights_scale: float
// scalar y_scale: float
// scalar y_zero_point: int8, by default 0
//
// Written by Lamina for the device "h100". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.
// Build with -cl-fp32-correctly-rounded-divide-sqrt

#pragma OPENCL FP_CONTRACT OFF

// The runs of a line are permuted, so that the same run of 8 lines lies in different banks.
static uint run_offset64(uint line, uint run) { return line * 64 + (run ^ line / 2 % 4) * 16; }

// Copies `bytes` in the background, and fills the rest of the 16 with zeros.
static void start_copy(local uchar* target, global const void* source, int bytes) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :: "r"((uint)(size_t)target), "l"(source), "r"(bytes) : "memory");
}

// Four blocks of 8 lines by 16 bytes. Each lane names one line.
static uint4 load_fragments(local const uchar* line) {
  uint first, second, third, fourth;
  __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(first), "=r"(second), "=r"(third), "=r"(fourth)
                   : "r"((uint)(size_t)line) : "memory");
  return (uint4)(first, second, third, fourth);
}

// Adds to 16 x 8 sums. A lane holds two neighbours in an upper row, and the two that are 8 rows lower.
static void warp_product_s8_s8(uint* upper, uint* lower, uint4 left, uint2 right) {
  __asm__ volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
                   "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : "+r"(upper[0]), "+r"(upper[1]), "+r"(lower[0]), "+r"(lower[1])
                   : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
}

static int add_int(int left, int right) { return as_int((uint)left + (uint)right); }

static float max_float(float left, float right) {
  float result;
  __asm__("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(left), "f"(right));
  return result;
}

static float min_float(float left, float right) {
  float result;
  __asm__("min.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(left), "f"(right));
  return result;
}

static int saturate_float_to_int(float value) {
  int result;
  __asm__("cvt.rzi.s32.f32 %0, %1;" : "=r"(result) : "f"(value));
  return result;
}

// Each work-group sums 128 x 128 outputs on the matrix units, and each warp 64 x 64 of them.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_quantized_dense(
    global char* restrict y, int y_offset, int y_stride_b, int y_stride_o,
    global const char* restrict x, int x_offset, int x_stride_b,
    global const char* restrict weights, int weights_offset, int weights_stride_o,
    global const int* restrict bias, int bias_offset, int bias_stride_o,
    int x_zero_point, int weights_zero_point, float x_scale, float weights_scale, float y_scale,
    int y_zero_point,
    int b_extent, int o_extent, int i_extent) {
  local uint4 memory[3072] __attribute__((aligned(128)));
  local uchar* const ring = (local uchar*)memory;
  const int rows = b_extent;
  const int columns = o_extent;
  const int depth = i_extent;
  const int row_tiles = (rows - 1) / 128 + 1;
  const int column_tiles = (columns - 1) / 128 + 1;
  const int group = get_group_id(0);
  const int depth_begin = 0;
  const int depth_end = depth;
  // Groups go down bands of 8 tiles, so that those that run together share lines in the cache.
  const int tile = group % (row_tiles * column_tiles);
  const int band_top = tile / (8 * column_tiles) * 8;
  const int band_height = min(row_tiles - band_top, (int)8);
  const int in_band = tile - band_top * column_tiles;
  const int first_row = (band_top + in_band % band_height) * 128;
  const int first_column = in_band / band_height * 128;
  const uint item = get_local_id(0);
  const int lane = item % 32, warp = item / 32;
  const int warp_row = warp / 2 * 64, warp_column = warp % 2 * 64;
  const int row_run = item % 4, own_row = item / 4;
  const int column_run = item % 4, own_column = item / 4;

  uint sums[8][16] = {{0}};
  uint left_totals[8] = {0};
  uint right_totals[16] = {0};
  const int steps = (depth_end - depth_begin + 63) / 64;
  #pragma unroll 1
  for (int next = 0; next < 2; ++next) {
    if (next < steps) {
      local uchar* const buffer = ring + (uint)next % 3 * 16384;
      local uchar* const left_tile = buffer + 0;
      local uchar* const right_tile = buffer + 8192;
      {
        const int first = depth_begin + next * 64 + row_run * 16;
        const int bytes = clamp(depth_end - first, (int)0, (int)16) * 1;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int row = min(first_row + own_row + line * 32, rows - 1);
          const int b = row;
          start_copy(left_tile + line * 32 * 64 + run_offset64(own_row, row_run),
                     &x[x_offset + b * x_stride_b + i], bytes);
        }
      }
      {
        const int first = depth_begin + next * 64 + column_run * 16;
        const int bytes = clamp(depth_end - first, (int)0, (int)16) * 1;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int column = min(first_column + own_column + line * 32, columns - 1);
          const int o = column;
          start_copy(right_tile + line * 32 * 64 + run_offset64(own_column, column_run),
                     &weights[weights_offset + o * weights_stride_o + i], bytes);
        }
      }
    }
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
  }
  for (int step = 0; step < steps; ++step) {
    const int next = step + 2;
    __asm__ volatile("cp.async.wait_group 1;" ::: "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
    if (next < steps) {
      local uchar* const buffer = ring + (uint)next % 3 * 16384;
      local uchar* const left_tile = buffer + 0;
      local uchar* const right_tile = buffer + 8192;
      {
        const int first = depth_begin + next * 64 + row_run * 16;
        const int bytes = clamp(depth_end - first, (int)0, (int)16) * 1;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int row = min(first_row + own_row + line * 32, rows - 1);
          const int b = row;
          start_copy(left_tile + line * 32 * 64 + run_offset64(own_row, row_run),
                     &x[x_offset + b * x_stride_b + i], bytes);
        }
      }
      {
        const int first = depth_begin + next * 64 + column_run * 16;
        const int bytes = clamp(depth_end - first, (int)0, (int)16) * 1;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int column = min(first_column + own_column + line * 32, columns - 1);
          const int o = column;
          start_copy(right_tile + line * 32 * 64 + run_offset64(own_column, column_run),
                     &weights[weights_offset + o * weights_stride_o + i], bytes);
        }
      }
    }
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
    local uchar* const buffer = ring + (uint)step % 3 * 16384;
    local uchar* const left_tile = buffer + 0;
    local uchar* const right_tile = buffer + 8192;
    #pragma unroll
    for (int slab = 0; slab < 2; ++slab) {
      uint4 left_fragments[4];
      #pragma unroll
      for (int block = 0; block < 4; ++block) {
        left_fragments[block] = load_fragments(
            left_tile + block * 16 * 64 + run_offset64(warp_row + lane % 16, slab * 2 + lane / 16));
      }
      #pragma unroll
      for (int u = 0; u < 4; ++u) {
        uint upper[2] = {left_totals[2 * u]}, lower[2] = {left_totals[2 * u + 1]};
        warp_product_s8_s8(upper, lower, left_fragments[u], (uint2)(0x01010101u));
        left_totals[2 * u] = upper[0];
        left_totals[2 * u + 1] = lower[0];
      }
      uint4 right_fragments[4];
      #pragma unroll
      for (int block = 0; block < 4; ++block) {
        right_fragments[block] = load_fragments(
            right_tile + block * 16 * 64 + run_offset64(warp_column + lane / 16 * 8 + lane % 8, slab * 2 + lane / 8 % 2));
      }
      #pragma unroll
      for (int v = 0; v < 8; ++v) {
        uint lower[2] = {0, 0};
        warp_product_s8_s8(&right_totals[2 * v], lower, (uint4)(0x01010101u),
            v % 2 == 0 ? right_fragments[v / 2].lo : right_fragments[v / 2].hi);
      }
      #pragma unroll
      for (int u = 0; u < 4; ++u) {
        #pragma unroll
        for (int v = 0; v < 8; ++v) {
          warp_product_s8_s8(&sums[2 * u][2 * v], &sums[2 * u + 1][2 * v], left_fragments[u],
              v % 2 == 0 ? right_fragments[v / 2].lo : right_fragments[v / 2].hi);
        }
      }
    }
  }

  // (a - p)(b - q) = ab - qa - pb + pq, where the offsets p and q stay the same along the depth.
  #pragma unroll
  for (int u = 0; u < 8; ++u) {
    const int row = min(first_row + warp_row + u * 8 + lane / 4, rows - 1);
    const int b = row;
    #pragma unroll
    for (int v = 0; v < 16; ++v) {
      const int column = min(first_column + warp_column + v / 2 * 8 + lane % 4 * 2 + v % 2, columns - 1);
      const int o = column;
      sums[u][v] -= (uint)x_zero_point * right_totals[v];
      sums[u][v] -= (uint)weights_zero_point * left_totals[u];
      sums[u][v] += (uint)x_zero_point * (uint)weights_zero_point * (uint)(depth_end - depth_begin);
    }
  }
  local uint* const results = (local uint*)ring;
  #pragma unroll 1
  for (int slice = 0; slice < 2; ++slice) {
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int u = 0; u < 8; ++u) {
      const uint tile_row = warp_row + u * 8 + lane / 4;
      if (tile_row / 64 == slice) {
        #pragma unroll
        for (int v = 0; v < 16; ++v) {
          results[tile_row % 64 * 136 + warp_column + v / 2 * 8 + lane % 4 * 2 + v % 2] = sums[u][v];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int across = item % 128; across < 128; across += 128) {
      const int column = first_column + across;
      if (column < columns) {
        const int o = column;
        const int bias_value = bias[bias_offset + o * bias_stride_o];
        const float t1 = x_scale * weights_scale / y_scale;
        const int top = first_row + slice * 64;
        const int height = min(rows - top, (int)64);
        #pragma unroll 8
        for (int down = item / 128; down < height; down += 1) {
          const int row = top + down;
          const int b = row;
          const int t2 = add_int(as_int(results[down * 136 + across]), bias_value);
          const float t3 = min_float(max_float(rint((float)t2 * t1), -1073741824.0f), 1073741824.0f);
          const int t4 = add_int(saturate_float_to_int(t3), y_zero_point);
          y[y_offset + b * y_stride_b + o * y_stride_o] = (char)(int)convert_char_sat(t4);
        }
      }
    }
  }
}

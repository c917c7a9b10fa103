// dense
//
//   y(b, o) = sum(i, x(b, i) * weights(o, i)) + bias(o)
//
// output y: half, rank 2
// input  x: half, rank 2
// input  weights: half, rank 2
// input  bias: half, rank 1
//
// Written by Lamina for the device "h100". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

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
static void warp_product_f16_f16(float* upper, float* lower, uint4 left, uint2 right) {
  __asm__ volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                   "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                   : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
                   : "r"(left.x), "r"(left.y), "r"(left.z), "r"(left.w), "r"(right.x), "r"(right.y));
}

static float float_from_half(ushort bits) {
  float value;
  __asm__("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

static ushort half_from_float(float value) {
  ushort bits;
  __asm__("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// Each work-group sums 64 x 64 outputs on the matrix units, and each warp 32 x 32 of them.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_dense_parts(
    global const ushort* restrict x, int x_offset, int x_stride_b,
    global const ushort* restrict weights, int weights_offset, int weights_stride_o,
    global float* restrict partial_sums,
    int b_extent, int o_extent, int i_extent,
    int part_depth) {
  local uint4 memory[1536] __attribute__((aligned(128)));
  local uchar* const ring = (local uchar*)memory;
  const int rows = b_extent;
  const int columns = o_extent;
  const int depth = i_extent;
  const int parts = (depth - 1) / part_depth + 1;
  const int row_tiles = (rows - 1) / 64 + 1;
  const int column_tiles = (columns - 1) / 64 + 1;
  const int group = get_group_id(0);
  const int part = group / (row_tiles * column_tiles);
  const int depth_begin = part * part_depth;
  const int depth_end = min(depth_begin + part_depth, depth);
  // Groups go down bands of 8 tiles, so that those that run together share lines in the cache.
  const int tile = group % (row_tiles * column_tiles);
  const int band_top = tile / (8 * column_tiles) * 8;
  const int band_height = min(row_tiles - band_top, (int)8);
  const int in_band = tile - band_top * column_tiles;
  const int first_row = (band_top + in_band % band_height) * 64;
  const int first_column = in_band / band_height * 64;
  const uint item = get_local_id(0);
  const int lane = item % 32, warp = item / 32;
  const int warp_row = warp / 2 * 32, warp_column = warp % 2 * 32;
  const int row_run = item % 4, own_row = item / 4;
  const int column_run = item % 4, own_column = item / 4;

  float sums[4][8] = {{0}};
  const int steps = (depth_end - depth_begin + 31) / 32;
  #pragma unroll 1
  for (int next = 0; next < 2; ++next) {
    if (next < steps) {
      local uchar* const buffer = ring + (uint)next % 3 * 8192;
      local uchar* const left_tile = buffer + 0;
      local uchar* const right_tile = buffer + 4096;
      {
        const int first = depth_begin + next * 32 + row_run * 8;
        const int bytes = clamp(depth_end - first, (int)0, (int)8) * 2;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int row = min(first_row + own_row + line * 32, rows - 1);
          const int b = row;
          start_copy(left_tile + line * 32 * 64 + run_offset64(own_row, row_run),
                     &x[x_offset + b * x_stride_b + i], bytes);
        }
      }
      {
        const int first = depth_begin + next * 32 + column_run * 8;
        const int bytes = clamp(depth_end - first, (int)0, (int)8) * 2;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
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
      local uchar* const buffer = ring + (uint)next % 3 * 8192;
      local uchar* const left_tile = buffer + 0;
      local uchar* const right_tile = buffer + 4096;
      {
        const int first = depth_begin + next * 32 + row_run * 8;
        const int bytes = clamp(depth_end - first, (int)0, (int)8) * 2;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int row = min(first_row + own_row + line * 32, rows - 1);
          const int b = row;
          start_copy(left_tile + line * 32 * 64 + run_offset64(own_row, row_run),
                     &x[x_offset + b * x_stride_b + i], bytes);
        }
      }
      {
        const int first = depth_begin + next * 32 + column_run * 8;
        const int bytes = clamp(depth_end - first, (int)0, (int)8) * 2;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int column = min(first_column + own_column + line * 32, columns - 1);
          const int o = column;
          start_copy(right_tile + line * 32 * 64 + run_offset64(own_column, column_run),
                     &weights[weights_offset + o * weights_stride_o + i], bytes);
        }
      }
    }
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
    local uchar* const buffer = ring + (uint)step % 3 * 8192;
    local uchar* const left_tile = buffer + 0;
    local uchar* const right_tile = buffer + 4096;
    #pragma unroll
    for (int slab = 0; slab < 2; ++slab) {
      uint4 left_fragments[2];
      #pragma unroll
      for (int block = 0; block < 2; ++block) {
        left_fragments[block] = load_fragments(
            left_tile + block * 16 * 64 + run_offset64(warp_row + lane % 16, slab * 2 + lane / 16));
      }
      uint4 right_fragments[2];
      #pragma unroll
      for (int block = 0; block < 2; ++block) {
        right_fragments[block] = load_fragments(
            right_tile + block * 16 * 64 + run_offset64(warp_column + lane / 16 * 8 + lane % 8, slab * 2 + lane / 8 % 2));
      }
      #pragma unroll
      for (int u = 0; u < 2; ++u) {
        #pragma unroll
        for (int v = 0; v < 4; ++v) {
          warp_product_f16_f16(&sums[2 * u][2 * v], &sums[2 * u + 1][2 * v], left_fragments[u],
              v % 2 == 0 ? right_fragments[v / 2].lo : right_fragments[v / 2].hi);
        }
      }
    }
  }

  local float* const results = (local float*)ring;
  #pragma unroll 1
  for (int slice = 0; slice < 1; ++slice) {
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int u = 0; u < 4; ++u) {
      const uint tile_row = warp_row + u * 8 + lane / 4;
      if (tile_row / 64 == slice) {
        #pragma unroll
        for (int v = 0; v < 8; ++v) {
          results[tile_row % 64 * 72 + warp_column + v / 2 * 8 + lane % 4 * 2 + v % 2] = sums[u][v];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int across = item % 64; across < 64; across += 64) {
      const int column = first_column + across;
      if (column < columns) {
        const int top = first_row + slice * 64;
        const int height = min(rows - top, (int)64);
        #pragma unroll 8
        for (int down = item / 64; down < height; down += 2) {
          const int row = top + down;
          partial_sums[(part * rows + row) * columns + column] = results[down * 72 + across];
        }
      }
    }
  }
}

// Adds up the parts of the depth, always in the same order, and stores the outputs.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_dense_total(
    global ushort* restrict y, int y_offset, int y_stride_b, int y_stride_o,
    global const ushort* restrict bias, int bias_offset, int bias_stride_o,
    global float* restrict partial_sums,
    int b_extent, int o_extent, int i_extent,
    int part_depth) {
  const int rows = b_extent;
  const int columns = o_extent;
  const int depth = i_extent;
  const int parts = (depth - 1) / part_depth + 1;
  const int outputs = rows * columns;
  const int output = get_global_id(0);
  if (output >= outputs) return;
  float total = 0;
  #pragma unroll 8
  for (int part = 0; part < parts; ++part) total += partial_sums[part * outputs + output];
  const int row = output / columns % rows;
  const int b = row;
  const int column = output % columns;
  const int o = column;
  const float bias_value = float_from_half(bias[bias_offset + o * bias_stride_o]);
  y[y_offset + b * y_stride_b + o * y_stride_o] = half_from_float(total + bias_value);
}

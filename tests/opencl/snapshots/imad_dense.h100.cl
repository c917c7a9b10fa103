// imad_dense
//
//   y(b, o) = saturate<int8>(round((cast<float>(sum(i, x(b, i) * weights(o, i))) * weight_steps(o) * input_step + bias(o)) * calibration(o)))
//
// output y: int8, rank 2
// input  x: int8, rank 2
// input  weights: int8, rank 2
// input  weight_steps: float, rank 1
// input  bias: float, rank 1
// input  calibration: float, rank 1
// scalar input_step: float
//
// Written by Lamina for the device "h100". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

#pragma OPENCL FP_CONTRACT OFF

// The runs of a line are permuted, so that the same run of 8 lines lies in different banks.
static uint run_offset128(uint line, uint run) { return line * 128 + (run ^ line / 1 % 8) * 16; }

// Copies `bytes` in the background, and fills the rest of the 16 with zeros.
static void start_copy(local uchar* target, global const void* source, int bytes) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                   :: "r"((uint)(size_t)target), "l"(source), "r"(bytes) : "memory");
}

// Lines of 128 bytes, swizzled, in blocks of 8 lines.
static ulong describe_tile(local const uchar* start) {
  return ((uint)(size_t)start & 0x3FFFF) >> 4 | 1UL << 16 | 64UL << 32 | 1UL << 62;
}

// Four warps add to 64 x 128 sums in the background.
static __attribute__((always_inline)) void start_group_product_s8_s8_128(
    uint sums[2][32], local const uchar* left, local const uchar* right) {
  __asm__ volatile(
      "trap; // sm_90a: wgmma.mma_async.sync.aligned.m64n128k32.s32.s8.s8 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, %64, %65, 1;"
      : "+r"(sums[0][0]), "+r"(sums[0][1]), "+r"(sums[1][0]), "+r"(sums[1][1]),
        "+r"(sums[0][2]), "+r"(sums[0][3]), "+r"(sums[1][2]), "+r"(sums[1][3]),
        "+r"(sums[0][4]), "+r"(sums[0][5]), "+r"(sums[1][4]), "+r"(sums[1][5]),
        "+r"(sums[0][6]), "+r"(sums[0][7]), "+r"(sums[1][6]), "+r"(sums[1][7]),
        "+r"(sums[0][8]), "+r"(sums[0][9]), "+r"(sums[1][8]), "+r"(sums[1][9]),
        "+r"(sums[0][10]), "+r"(sums[0][11]), "+r"(sums[1][10]), "+r"(sums[1][11]),
        "+r"(sums[0][12]), "+r"(sums[0][13]), "+r"(sums[1][12]), "+r"(sums[1][13]),
        "+r"(sums[0][14]), "+r"(sums[0][15]), "+r"(sums[1][14]), "+r"(sums[1][15]),
        "+r"(sums[0][16]), "+r"(sums[0][17]), "+r"(sums[1][16]), "+r"(sums[1][17]),
        "+r"(sums[0][18]), "+r"(sums[0][19]), "+r"(sums[1][18]), "+r"(sums[1][19]),
        "+r"(sums[0][20]), "+r"(sums[0][21]), "+r"(sums[1][20]), "+r"(sums[1][21]),
        "+r"(sums[0][22]), "+r"(sums[0][23]), "+r"(sums[1][22]), "+r"(sums[1][23]),
        "+r"(sums[0][24]), "+r"(sums[0][25]), "+r"(sums[1][24]), "+r"(sums[1][25]),
        "+r"(sums[0][26]), "+r"(sums[0][27]), "+r"(sums[1][26]), "+r"(sums[1][27]),
        "+r"(sums[0][28]), "+r"(sums[0][29]), "+r"(sums[1][28]), "+r"(sums[1][29]),
        "+r"(sums[0][30]), "+r"(sums[0][31]), "+r"(sums[1][30]), "+r"(sums[1][31])
      : "l"(describe_tile(left)), "l"(describe_tile(right))
      : "memory");
}

static int saturate_float_to_char(float value) {
  return isnan(value) ? 0 : (int)fmin(fmax(value, -128.0f), 127.0f);
}

// Each work-group sums 256 x 128 outputs on the matrix units, and each four warps 64 x 128 of them.
// To run it, take its PTX, delete each trap with the comment mark behind it, and set the target to sm_90a.
kernel __attribute__((reqd_work_group_size(512, 1, 1)))
void lamina_imad_dense(
    global char* restrict y, int y_offset, int y_stride_b, int y_stride_o,
    global const char* restrict x, int x_offset, int x_stride_b,
    global const char* restrict weights, int weights_offset, int weights_stride_o,
    global const float* restrict weight_steps, int weight_steps_offset, int weight_steps_stride_o,
    global const float* restrict bias, int bias_offset, int bias_stride_o,
    global const float* restrict calibration, int calibration_offset, int calibration_stride_o,
    float input_step,
    int b_extent, int o_extent, int i_extent) {
  uint ring_address;
  __asm__ volatile("trap; // sm_90a: { .shared .align 1024 .b8 ring[196608]; mov.u32 %0, ring; }" : "=r"(ring_address));
  local uchar* const ring = (local uchar*)(size_t)ring_address;
  const int rows = b_extent;
  const int columns = o_extent;
  const int depth = i_extent;
  const int row_tiles = (rows - 1) / 256 + 1;
  const int column_tiles = (columns - 1) / 128 + 1;
  const int group = get_group_id(0);
  const int depth_begin = 0;
  const int depth_end = depth;
  // Groups go down bands of 8 tiles, so that those that run together share lines in the cache.
  const int tile = group % (row_tiles * column_tiles);
  const int band_top = tile / (8 * column_tiles) * 8;
  const int band_height = min(row_tiles - band_top, (int)8);
  const int in_band = tile - band_top * column_tiles;
  const int first_row = (band_top + in_band % band_height) * 256;
  const int first_column = in_band / band_height * 128;
  const uint item = get_local_id(0);
  const int lane = item % 32, warp = item / 32;
  const int warp_row = warp * 16, warp_column = 0;
  const int row_run = item % 8, own_row = item / 8;
  const int column_run = item % 8, own_column = item / 8;

  uint sums[2][32] = {{0}};
  const int steps = (depth_end - depth_begin + 127) / 128;
  #pragma unroll 1
  for (int next = 0; next < 2; ++next) {
    if (next < steps) {
      local uchar* const buffer = ring + (uint)next % 4 * 49152;
      local uchar* const left_tile = buffer + 0;
      local uchar* const right_tile = buffer + 32768;
      {
        const int first = depth_begin + next * 128 + row_run * 16;
        const int bytes = clamp(depth_end - first, (int)0, (int)16) * 1;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int row = min(first_row + own_row + line * 64, rows - 1);
          const int b = row;
          start_copy(left_tile + line * 64 * 128 + run_offset128(own_row, row_run),
                     &x[x_offset + b * x_stride_b + i], bytes);
        }
      }
      {
        const int first = depth_begin + next * 128 + column_run * 16;
        const int bytes = clamp(depth_end - first, (int)0, (int)16) * 1;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int column = min(first_column + own_column + line * 64, columns - 1);
          const int o = column;
          start_copy(right_tile + line * 64 * 128 + run_offset128(own_column, column_run),
                     &weights[weights_offset + o * weights_stride_o + i], bytes);
        }
      }
    }
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
  }
  for (int step = 0; step < steps; ++step) {
    const int next = step + 2;
    __asm__ volatile("cp.async.wait_group 1;" ::: "memory");
    __asm__ volatile("fence.proxy.async.shared::cta;" ::: "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
    if (next < steps) {
      local uchar* const buffer = ring + (uint)next % 4 * 49152;
      local uchar* const left_tile = buffer + 0;
      local uchar* const right_tile = buffer + 32768;
      {
        const int first = depth_begin + next * 128 + row_run * 16;
        const int bytes = clamp(depth_end - first, (int)0, (int)16) * 1;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int row = min(first_row + own_row + line * 64, rows - 1);
          const int b = row;
          start_copy(left_tile + line * 64 * 128 + run_offset128(own_row, row_run),
                     &x[x_offset + b * x_stride_b + i], bytes);
        }
      }
      {
        const int first = depth_begin + next * 128 + column_run * 16;
        const int bytes = clamp(depth_end - first, (int)0, (int)16) * 1;
        const int position = bytes > 0 ? first : 0;
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int column = min(first_column + own_column + line * 64, columns - 1);
          const int o = column;
          start_copy(right_tile + line * 64 * 128 + run_offset128(own_column, column_run),
                     &weights[weights_offset + o * weights_stride_o + i], bytes);
        }
      }
    }
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
    local uchar* const buffer = ring + (uint)step % 4 * 49152;
    local uchar* const left_tile = buffer + 0;
    local uchar* const right_tile = buffer + 32768;
    __asm__ volatile("trap; // sm_90a: wgmma.fence.sync.aligned;" ::: "memory");
    #pragma unroll
    for (int slab = 0; slab < 4; ++slab) {
      start_group_product_s8_s8_128(sums, left_tile + warp / 4 * 8192 + slab * 32, right_tile + slab * 32);
    }
    __asm__ volatile("trap; // sm_90a: wgmma.commit_group.sync.aligned;" ::: "memory");
    __asm__ volatile("trap; // sm_90a: wgmma.wait_group.sync.aligned 1;" ::: "memory");
  }
  __asm__ volatile("trap; // sm_90a: wgmma.wait_group.sync.aligned 0;" ::: "memory");
  // Keeps the compiler from reading a sum before that wait.
  #pragma unroll
  for (int u = 0; u < 2; ++u) {
    #pragma unroll
    for (int v = 0; v < 32; ++v) {
      __asm__ volatile("" : "+r"(sums[u][v]) :: "memory");
    }
  }

  local uint* const results = (local uint*)ring;
  #pragma unroll 1
  for (int slice = 0; slice < 1; ++slice) {
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int u = 0; u < 2; ++u) {
      const uint tile_row = warp_row + u * 8 + lane / 4;
      if (tile_row / 256 == slice) {
        #pragma unroll
        for (int v = 0; v < 32; ++v) {
          results[tile_row % 256 * 136 + warp_column + v / 2 * 8 + lane % 4 * 2 + v % 2] = sums[u][v];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int across = item % 128; across < 128; across += 128) {
      const int column = first_column + across;
      if (column < columns) {
        const int o = column;
        const float weight_steps_value = weight_steps[weight_steps_offset + o * weight_steps_stride_o];
        const float bias_value = bias[bias_offset + o * bias_stride_o];
        const float calibration_value = calibration[calibration_offset + o * calibration_stride_o];
        const int top = first_row + slice * 256;
        const int height = min(rows - top, (int)256);
        #pragma unroll 8
        for (int down = item / 128; down < height; down += 4) {
          const int row = top + down;
          const int b = row;
          const float t1 = (float)as_int(results[down * 136 + across]) * weight_steps_value;
          const float t2 = (t1 * input_step + bias_value) * calibration_value;
          y[y_offset + b * y_stride_b + o * y_stride_o] = (char)saturate_float_to_char(round(t2));
        }
      }
    }
  }
}

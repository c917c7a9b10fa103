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
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

#pragma OPENCL FP_CONTRACT OFF

static void spread_uint4(uint* array, uint4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

static uint dot_char4_char4(uint left, uint right, uint sum) {
  const int4 products = convert_int4(as_char4(left)) * convert_int4(as_char4(right));
  return sum + (uint)(products.x + products.y + products.z + products.w);
}

static int saturate_float_to_char(float value) {
  return isnan(value) ? 0 : (int)fmin(fmax(value, -128.0f), 127.0f);
}

// Each work-group sums 64 x 128 outputs, and each work-item 8 x 8 of them.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_imad_dense(
    global char* restrict y, int y_offset, int y_stride_b, int y_stride_o,
    global const char* restrict x, int x_offset, int x_stride_b,
    global const char* restrict weights, int weights_offset, int weights_stride_o,
    global const float* restrict weight_steps, int weight_steps_offset, int weight_steps_stride_o,
    global const float* restrict bias, int bias_offset, int bias_stride_o,
    global const float* restrict calibration, int calibration_offset, int calibration_stride_o,
    float input_step,
    int b_extent, int o_extent, int i_extent) {
  local struct {
    uint4 left[2][16][18];
    uint4 right[2][16][34];
  } tiles;
  const int rows = b_extent;
  const int columns = o_extent;
  const int depth = i_extent;
  const int row_tiles = (rows - 1) / 64 + 1;
  const int column_tiles = (columns - 1) / 128 + 1;
  const int group = get_group_id(0);
  const int depth_begin = 0;
  const int depth_end = depth;
  // Groups go down bands of 8 tiles, so that those that run together share lines in the cache.
  const int tile = group % (row_tiles * column_tiles);
  const int band_top = tile / (8 * column_tiles) * 8;
  const int band_height = min(row_tiles - band_top, (int)8);
  const int in_band = tile - band_top * column_tiles;
  const int first_row = (band_top + in_band % band_height) * 64;
  const int first_column = in_band / band_height * 128;
  const uint item = get_local_id(0);
  const int item_row = item / 8 % 8, item_column = item / 64 * 8 + item % 8;
  const int row_run = item % 4, own_row = item / 4;
  const int column_run = item % 4, own_column = item / 4;

  uint sums[8][8] = {{0}};
  const int steps = (depth_end - depth_begin + 63) / 64;
  {
    const int next = 0;
    uint left[2][4] = {{0}};
    uint right[4][4] = {{0}};
    const int first = depth_begin + next * 64 + row_run * 16;
    if (first < depth_end) {
      // The mask changes nothing, but tells the compiler that this is a multiple of 16.
      const int i = first & (INT_MAX - 15);
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        const int row = min(first_row + own_row + line * 32, rows - 1);
        const int b = row;
        spread_uint4(left[line], *(global const uint4*)&x[x_offset + b * x_stride_b + i]);
      }
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int column = min(first_column + own_column + line * 32, columns - 1);
        const int o = column;
        spread_uint4(right[line], *(global const uint4*)&weights[weights_offset + o * weights_stride_o + i]);
      }
    }

    #pragma unroll
    for (int word = 0; word < 4; ++word) {
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        ((local uint*)tiles.left[next & 1][word * 4 + row_run])[own_row + line * 32] = left[line][word];
      }
    }
    #pragma unroll
    for (int word = 0; word < 4; ++word) {
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        ((local uint*)tiles.right[next & 1][word * 4 + column_run])[own_column + line * 32] = right[line][word];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int next = 1; next <= steps; ++next) {
    uint left[2][4] = {{0}};
    uint right[4][4] = {{0}};
    const int first = depth_begin + next * 64 + row_run * 16;
    if (first < depth_end) {
      // The mask changes nothing, but tells the compiler that this is a multiple of 16.
      const int i = first & (INT_MAX - 15);
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        const int row = min(first_row + own_row + line * 32, rows - 1);
        const int b = row;
        spread_uint4(left[line], *(global const uint4*)&x[x_offset + b * x_stride_b + i]);
      }
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int column = min(first_column + own_column + line * 32, columns - 1);
        const int o = column;
        spread_uint4(right[line], *(global const uint4*)&weights[weights_offset + o * weights_stride_o + i]);
      }
    }

    #pragma unroll
    for (int word = 0; word < 16; ++word) {
      uint own_left[8];
      #pragma unroll
      for (int quad = 0; quad < 2; ++quad) {
        spread_uint4(own_left + quad * 4, tiles.left[~next & 1][word][item_row + quad * 8]);
      }
      uint own_right[8];
      #pragma unroll
      for (int quad = 0; quad < 2; ++quad) {
        spread_uint4(own_right + quad * 4, tiles.right[~next & 1][word][item_column + quad * 16]);
      }
      #pragma unroll
      for (int u = 0; u < 8; ++u) {
        #pragma unroll
        for (int v = 0; v < 8; ++v) {
          sums[u][v] = dot_char4_char4(own_left[u], own_right[v], sums[u][v]);
        }
      }
    }

    #pragma unroll
    for (int word = 0; word < 4; ++word) {
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        ((local uint*)tiles.left[next & 1][word * 4 + row_run])[own_row + line * 32] = left[line][word];
      }
    }
    #pragma unroll
    for (int word = 0; word < 4; ++word) {
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        ((local uint*)tiles.right[next & 1][word * 4 + column_run])[own_column + line * 32] = right[line][word];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  local uint* const results = (local uint*)&tiles;
  #pragma unroll 1
  for (int slice = 0; slice < 2; ++slice) {
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int u = 0; u < 8; ++u) {
      const uint tile_row = (item_row + u / 4 * 8) * 4 + u % 4;
      if (tile_row / 32 == slice) {
        #pragma unroll
        for (int v = 0; v < 8; ++v) {
          results[tile_row % 32 * 132 + (item_column + v / 4 * 16) * 4 + v % 4] = sums[u][v];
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
        const int top = first_row + slice * 32;
        const int height = min(rows - top, (int)32);
        #pragma unroll 8
        for (int down = item / 128; down < height; down += 1) {
          const int row = top + down;
          const int b = row;
          const float t1 = (float)as_int(results[down * 132 + across]) * weight_steps_value;
          const float t2 = (t1 * input_step + bias_value) * calibration_value;
          y[y_offset + b * y_stride_b + o * y_stride_o] = (char)saturate_float_to_char(round(t2));
        }
      }
    }
  }
}

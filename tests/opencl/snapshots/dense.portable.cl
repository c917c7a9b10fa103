// dense
//
//   y(b, o) = sum(i, x(b, i) * weights(o, i)) + bias(o)
//
// output y: float, rank 2
// input  x: float, rank 2
// input  weights: float, rank 2
// input  bias: float, rank 1
//
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

static void spread_float4(float* array, float4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

// Each work-group sums 64 x 128 outputs, and each work-item 8 x 8 of them.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_dense(
    global float* restrict y, int y_offset, int y_stride_b, int y_stride_o,
    global const float* restrict x, int x_offset, int x_stride_b,
    global const float* restrict weights, int weights_offset, int weights_stride_o,
    global const float* restrict bias, int bias_offset, int bias_stride_o,
    int b_extent, int o_extent, int i_extent) {
  local struct {
    float4 left[2][16][18];
    float4 right[2][16][34];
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

  float sums[8][8] = {{0}};
  const int steps = (depth_end - depth_begin + 15) / 16;
  {
    const int next = 0;
    float left[2][4] = {{0}};
    float right[4][4] = {{0}};
    const int first = depth_begin + next * 16 + row_run * 4;
    if (first < depth_end) {
      // The mask changes nothing, but tells the compiler that this is a multiple of 4.
      const int i = first & (INT_MAX - 3);
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        const int row = min(first_row + own_row + line * 32, rows - 1);
        const int b = row;
        spread_float4(left[line], *(global const float4*)&x[x_offset + b * x_stride_b + i]);
      }
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int column = min(first_column + own_column + line * 32, columns - 1);
        const int o = column;
        spread_float4(right[line], *(global const float4*)&weights[weights_offset + o * weights_stride_o + i]);
      }
    }

    #pragma unroll
    for (int word = 0; word < 4; ++word) {
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        ((local float*)tiles.left[next & 1][word * 4 + row_run])[own_row + line * 32] = left[line][word];
      }
    }
    #pragma unroll
    for (int word = 0; word < 4; ++word) {
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        ((local float*)tiles.right[next & 1][word * 4 + column_run])[own_column + line * 32] = right[line][word];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int next = 1; next <= steps; ++next) {
    float left[2][4] = {{0}};
    float right[4][4] = {{0}};
    const int first = depth_begin + next * 16 + row_run * 4;
    if (first < depth_end) {
      // The mask changes nothing, but tells the compiler that this is a multiple of 4.
      const int i = first & (INT_MAX - 3);
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        const int row = min(first_row + own_row + line * 32, rows - 1);
        const int b = row;
        spread_float4(left[line], *(global const float4*)&x[x_offset + b * x_stride_b + i]);
      }
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int column = min(first_column + own_column + line * 32, columns - 1);
        const int o = column;
        spread_float4(right[line], *(global const float4*)&weights[weights_offset + o * weights_stride_o + i]);
      }
    }

    #pragma unroll
    for (int word = 0; word < 16; ++word) {
      float own_left[8];
      #pragma unroll
      for (int quad = 0; quad < 2; ++quad) {
        spread_float4(own_left + quad * 4, tiles.left[~next & 1][word][item_row + quad * 8]);
      }
      float own_right[8];
      #pragma unroll
      for (int quad = 0; quad < 2; ++quad) {
        spread_float4(own_right + quad * 4, tiles.right[~next & 1][word][item_column + quad * 16]);
      }
      #pragma unroll
      for (int u = 0; u < 8; ++u) {
        #pragma unroll
        for (int v = 0; v < 8; ++v) {
          {
            #pragma OPENCL FP_CONTRACT ON
            sums[u][v] += own_left[u] * own_right[v];
          }
        }
      }
    }

    #pragma unroll
    for (int word = 0; word < 4; ++word) {
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        ((local float*)tiles.left[next & 1][word * 4 + row_run])[own_row + line * 32] = left[line][word];
      }
    }
    #pragma unroll
    for (int word = 0; word < 4; ++word) {
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        ((local float*)tiles.right[next & 1][word * 4 + column_run])[own_column + line * 32] = right[line][word];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  local float* const results = (local float*)&tiles;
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
        const float bias_value = bias[bias_offset + o * bias_stride_o];
        const int top = first_row + slice * 32;
        const int height = min(rows - top, (int)32);
        #pragma unroll 8
        for (int down = item / 128; down < height; down += 1) {
          const int row = top + down;
          const int b = row;
          y[y_offset + b * y_stride_b + o * y_stride_o] = results[down * 132 + across] + bias_value;
        }
      }
    }
  }
}

// quantized_conv2d
//
//   y(n, o, oy, ox) = saturate<int8>(saturate<int32>(min(max(rint(cast<float>(sum(c, ky, kx, (padded(x, x_zero_point)(n, c, stride_y * oy + dilation_y * ky - padding_y, stride_x * ox + dilation_x * kx - padding_x) - x_zero_point) * (weights(o, c, ky, kx) - weights_zero_point)) + bias(o)) * (x_scale * weights_scale / y_scale)), -1073741824), 1073741824)) + y_zero_point)
//   require (0 < x_scale) & (x_scale < inf)
//   require (0 < weights_scale) & (weights_scale < inf)
//   require (0 < y_scale) & (y_scale < inf)
//   require (0 <= extra_padding_y) & (0 <= extra_padding_x)
//   require extent(x, 0) == extent(n)
//   require extent(x, 1) == extent(c)
//   require ((((0 < stride_y) & (0 < dilation_y)) & (0 <= padding_y)) & (0 < extent(ky))) & ((((0 < stride_x) & (0 < dilation_x)) & (0 <= padding_x)) & (0 < extent(kx)))
//   require extent(oy) == max((extent(x, 2) + extra_padding_y + 2 * padding_y - dilation_y * (extent(ky) - 1) - 1) / stride_y + 1, 0)
//   require extent(ox) == max((extent(x, 3) + extra_padding_x + 2 * padding_x - dilation_x * (extent(kx) - 1) - 1) / stride_x + 1, 0)
//
// output y: int8, rank 4
// input  x: int8, rank 4
// input  weights: int8, rank 4
// input  bias: int32, rank 1
// scalar stride_y: int32, by default 1
// scalar dilation_y: int32, by default 1
// scalar padding_y: int32, by default 0
// scalar stride_x: int32, by default 1
// scalar dilation_x: int32, by default 1
// scalar padding_x: int32, by default 0
// scalar x_zero_point: int8, by default 0
// scalar weights_zero_point: int8, by default 0
// scalar x_scale: float
// scalar weights_scale: float
// scalar y_scale: float
// scalar y_zero_point: int8, by default 0
// scalar extra_padding_y: int32, by default 0
// scalar extra_padding_x: int32, by default 0
//
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

#pragma OPENCL FP_CONTRACT OFF

// Division without a divider. The estimate is at most 1 short.
static int quotient(int position, int extent, uint reciprocal) {
  const int estimate = (int)mul_hi((uint)position, reciprocal);
  return estimate + (position - estimate * extent >= extent);
}

static void append_char(uint* words, int position, char value) {
  const uint earlier = position % 4 == 0 ? 0 : words[position / 4];
  words[position / 4] = earlier | ((uint)value & ((1u << 8) - 1)) << position % 4 * 8;
}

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

static int multiply_int(int left, int right) { return as_int((uint)left * (uint)right); }

static int add_int(int left, int right) { return as_int((uint)left + (uint)right); }

static float max_float(float left, float right) { return left > right || isnan(left) ? left : right; }

static float min_float(float left, float right) { return left < right || isnan(left) ? left : right; }

static int saturate_float_to_int(float value) {
  if (value <= -2147483648.0f) return INT_MIN;
  if (value >= 2147483648.0f) return 2147483647;
  return isnan(value) ? 0 : (int)value;
}

// Each work-group sums 64 x 128 outputs, and each work-item 8 x 8 of them.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_quantized_conv2d(
    global char* restrict y, int y_offset, int y_stride_n, int y_stride_o, int y_stride_oy,
    int y_stride_ox,
    global const char* restrict x, int x_offset, int x_stride_n, int x_stride_oy, int x_stride_ox,
    int x_stride_c, int x_stride_ky, int x_stride_kx,
    global const char* restrict weights, int weights_offset, int weights_stride_o,
    int weights_stride_c, int weights_stride_ky, int weights_stride_kx,
    global const int* restrict bias, int bias_offset, int bias_stride_o,
    int stride_y, int stride_x, int x_zero_point, int weights_zero_point, float x_scale,
    float weights_scale, float y_scale, int y_zero_point,
    int n_extent, int o_extent, int oy_extent, int ox_extent, int c_extent, int ky_extent,
    int kx_extent) {
  local struct {
    uint4 left[2][16][18];
    uint4 right[2][16][34];
  } tiles;
  const int rows = o_extent;
  const int columns = n_extent * oy_extent * ox_extent;
  const uint per_oy = UINT_MAX / max(oy_extent, 1);
  const uint per_ox = UINT_MAX / max(ox_extent, 1);
  const int depth = c_extent * ky_extent * kx_extent;
  const uint per_ky = UINT_MAX / max(ky_extent, 1);
  const uint per_kx = UINT_MAX / max(kx_extent, 1);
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
  const int row_run = item / 32, own_row = item % 32;
  const int column_run = item / 32, own_column = item % 32;

  uint sums[8][8] = {{0}};
  uint left_totals[8] = {0};
  uint right_totals[8] = {0};
  const int steps = (depth_end - depth_begin + 63) / 64;
  {
    const int next = 0;
    uint left[2][4] = {{0}};
    uint right[4][4] = {{0}};
    const int first = depth_begin + next * 64 + row_run * 16;
    if (first < depth_end) {
      #pragma unroll
      for (int element = 0; element < 16; ++element) {
        const bool inside = first + element < depth_end;
        const int position = min(first + element, depth_end - 1);
        const int outside_kx = quotient(position, kx_extent, per_kx);
        const int kx = position - outside_kx * kx_extent;
        const int outside_ky = quotient(outside_kx, ky_extent, per_ky);
        const int ky = outside_kx - outside_ky * ky_extent;
        const int c = outside_ky;
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int row = min(first_row + own_row + line * 32, rows - 1);
          const int o = row;
          append_char(left[line], element, inside ? weights[weights_offset + o * weights_stride_o + c * weights_stride_c + ky * weights_stride_ky + kx * weights_stride_kx] : 0);
        }
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int column = min(first_column + own_column + line * 32, columns - 1);
          const int outside_ox = quotient(column, ox_extent, per_ox);
          const int ox = column - outside_ox * ox_extent;
          const int outside_oy = quotient(outside_ox, oy_extent, per_oy);
          const int oy = outside_ox - outside_oy * oy_extent;
          const int n = outside_oy;
          append_char(right[line], element, inside ? (char)((int)x[x_offset + n * x_stride_n + oy * x_stride_oy + ox * x_stride_ox + c * x_stride_c + ky * x_stride_ky + kx * x_stride_kx]) : 0);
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
  for (int next = 1; next <= steps; ++next) {
    uint left[2][4] = {{0}};
    uint right[4][4] = {{0}};
    const int first = depth_begin + next * 64 + row_run * 16;
    if (first < depth_end) {
      #pragma unroll
      for (int element = 0; element < 16; ++element) {
        const bool inside = first + element < depth_end;
        const int position = min(first + element, depth_end - 1);
        const int outside_kx = quotient(position, kx_extent, per_kx);
        const int kx = position - outside_kx * kx_extent;
        const int outside_ky = quotient(outside_kx, ky_extent, per_ky);
        const int ky = outside_kx - outside_ky * ky_extent;
        const int c = outside_ky;
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int row = min(first_row + own_row + line * 32, rows - 1);
          const int o = row;
          append_char(left[line], element, inside ? weights[weights_offset + o * weights_stride_o + c * weights_stride_c + ky * weights_stride_ky + kx * weights_stride_kx] : 0);
        }
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int column = min(first_column + own_column + line * 32, columns - 1);
          const int outside_ox = quotient(column, ox_extent, per_ox);
          const int ox = column - outside_ox * ox_extent;
          const int outside_oy = quotient(outside_ox, oy_extent, per_oy);
          const int oy = outside_ox - outside_oy * oy_extent;
          const int n = outside_oy;
          append_char(right[line], element, inside ? (char)((int)x[x_offset + n * x_stride_n + oy * x_stride_oy + ox * x_stride_ox + c * x_stride_c + ky * x_stride_ky + kx * x_stride_kx]) : 0);
        }
      }
    }

    #pragma unroll
    for (int word = 0; word < 16; ++word) {
      uint own_left[8];
      #pragma unroll
      for (int quad = 0; quad < 2; ++quad) {
        spread_uint4(own_left + quad * 4, tiles.left[~next & 1][word][item_row + quad * 8]);
      }
      #pragma unroll
      for (int line = 0; line < 8; ++line) {
        left_totals[line] = dot_char4_char4(own_left[line], 0x01010101u, left_totals[line]);
      }
      uint own_right[8];
      #pragma unroll
      for (int quad = 0; quad < 2; ++quad) {
        spread_uint4(own_right + quad * 4, tiles.right[~next & 1][word][item_column + quad * 16]);
      }
      #pragma unroll
      for (int line = 0; line < 8; ++line) {
        right_totals[line] = dot_char4_char4(own_right[line], 0x01010101u, right_totals[line]);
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

  // (a - p)(b - q) = ab - qa - pb + pq, where the offsets p and q stay the same along the depth.
  #pragma unroll
  for (int u = 0; u < 8; ++u) {
    const int row = min(first_row + (item_row + u / 4 * 8) * 4 + u % 4, rows - 1);
    const int o = row;
    #pragma unroll
    for (int v = 0; v < 8; ++v) {
      const int column = min(first_column + (item_column + v / 4 * 16) * 4 + v % 4, columns - 1);
      const int outside_ox = quotient(column, ox_extent, per_ox);
      const int ox = column - outside_ox * ox_extent;
      const int outside_oy = quotient(outside_ox, oy_extent, per_oy);
      const int oy = outside_ox - outside_oy * oy_extent;
      const int n = outside_oy;
      sums[u][v] -= (uint)weights_zero_point * right_totals[v];
      sums[u][v] -= (uint)x_zero_point * left_totals[u];
      sums[u][v] += (uint)weights_zero_point * (uint)x_zero_point * (uint)(depth_end - depth_begin);
    }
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
        const int outside_ox = quotient(column, ox_extent, per_ox);
        const int ox = column - outside_ox * ox_extent;
        const int outside_oy = quotient(outside_ox, oy_extent, per_oy);
        const int oy = outside_ox - outside_oy * oy_extent;
        const int n = outside_oy;
        const int t1 = multiply_int(stride_y, oy);
        const int t2 = multiply_int(stride_x, ox);
        const float t3 = x_scale * weights_scale / y_scale;
        const int top = first_row + slice * 32;
        const int height = min(rows - top, (int)32);
        #pragma unroll 8
        for (int down = item / 128; down < height; down += 1) {
          const int row = top + down;
          const int o = row;
          const int bias_value = bias[bias_offset + o * bias_stride_o];
          const int t4 = add_int(as_int(results[down * 132 + across]), bias_value);
          const float t5 = min_float(max_float(rint((float)t4 * t3), -1073741824.0f), 1073741824.0f);
          const int t6 = add_int(saturate_float_to_int(t5), y_zero_point);
          y[y_offset + n * y_stride_n + o * y_stride_o + oy * y_stride_oy + ox * y_stride_ox] = (char)(int)convert_char_sat(t6);
        }
      }
    }
  }
}

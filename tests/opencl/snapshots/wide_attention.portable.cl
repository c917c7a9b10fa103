// attention
//
//   t1(t, u) = sum(d, q(t, d) * k(u, d))
//   t2(t, u) = exp(t1(t, u) - maximum(u, t1(t, u)))
//   y(t, e) = sum(u, t2(t, u) / sum(u, t2(t, u)) * v(u, e))
//
// output y: float, rank 2
// input  q: float, rank 2
// input  k: float, rank 2
// input  v: float, rank 2
//
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

static void spread_float4(float* array, float4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

static float max_float(float left, float right) { return left > right || isnan(left) ? left : right; }

// A team's members are `spacing` work-items apart.
static float team_maximum_float(float value, local float* exchange, int member, int team_size, int spacing) {
  const int item = get_local_id(0);
  exchange[item] = value;
  for (int distance = team_size / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member < distance) exchange[item] = max_float(exchange[item], exchange[item + distance * spacing]);
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return exchange[item - member * spacing];
}

// A team's members are `spacing` work-items apart.
static float team_sum_float(float value, local float* exchange, int member, int team_size, int spacing) {
  const int item = get_local_id(0);
  exchange[item] = value;
  for (int distance = team_size / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member < distance) exchange[item] = exchange[item] + exchange[item + distance * spacing];
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return exchange[item - member * spacing];
}

// Each work-group sums 64 x 128 outputs, and each work-item 8 x 8 of them.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_attention_stage1(
    global const float* restrict q, int q_offset, int q_stride_t_,
    global const float* restrict k, int k_offset, int k_stride_u,
    global float* restrict staged, int staged_offset, int staged_stride_t_, int staged_stride_u,
    int t_extent, int d_extent, int u_extent) {
  local struct {
    float4 left[2][16][18];
    float4 right[2][16][34];
  } tiles;
  const int rows = t_extent;
  const int columns = u_extent;
  const int depth = d_extent;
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
      const int d = first & (INT_MAX - 3);
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        const int row = min(first_row + own_row + line * 32, rows - 1);
        const int t = row;
        spread_float4(left[line], *(global const float4*)&q[q_offset + t * q_stride_t_ + d]);
      }
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int column = min(first_column + own_column + line * 32, columns - 1);
        const int u_ = column;
        spread_float4(right[line], *(global const float4*)&k[k_offset + d + u_ * k_stride_u]);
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
      const int d = first & (INT_MAX - 3);
      #pragma unroll
      for (int line = 0; line < 2; ++line) {
        const int row = min(first_row + own_row + line * 32, rows - 1);
        const int t = row;
        spread_float4(left[line], *(global const float4*)&q[q_offset + t * q_stride_t_ + d]);
      }
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int column = min(first_column + own_column + line * 32, columns - 1);
        const int u_ = column;
        spread_float4(right[line], *(global const float4*)&k[k_offset + d + u_ * k_stride_u]);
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
        const int u_ = column;
        const int top = first_row + slice * 32;
        const int height = min(rows - top, (int)32);
        #pragma unroll 8
        for (int down = item / 128; down < height; down += 1) {
          const int row = top + down;
          const int t = row;
          staged[staged_offset + t * staged_stride_t_ + u_ * staged_stride_u] = results[down * 132 + across];
        }
      }
    }
  }
}

// 32 work-items take a row, and its values stay in registers.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void lamina_attention_stage2(
    global float* restrict staged, int staged_offset, int staged_stride_t_,
    global float* restrict staged_2, int staged_offset_2, int staged_stride_t_2,
    int t_count, int u_count) {
  const int item = get_local_id(0);
  const int member = item % 32;
  const int row_count = t_count;
  // Work-items past the last row repeat it without writing, because all must reach each barrier.
  const bool active = get_group_id(0) * 8 + item / 32 < row_count;
  const int row = active ? get_group_id(0) * 8 + item / 32 : row_count - 1;
  const int end = (u_count + 3) / 4;
  const int t = row;

  float maximum = -INFINITY;
  float staged_values[16];
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 32;
    const int u = place * 4;
    spread_float4(staged_values + chunk * 4, *(global const float4*)&staged[staged_offset + t * staged_stride_t_ + u]);
  }
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 32;
    const int u = place * 4;
    #pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      maximum = max_float(maximum, staged_values[chunk * 4 + lane]);
    }
  }
  local float exchange[256];
  maximum = team_maximum_float(maximum, exchange, member, 32, 1);

  if (member == 0 && active) {
    staged_2[staged_offset_2 + t * staged_stride_t_2] = maximum;
  }
}

// 32 work-items take a row, and its values stay in registers.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void lamina_attention_stage3(
    global float* restrict staged_2, int staged_offset_2, int staged_stride_t_2,
    global float* restrict staged, int staged_offset, int staged_stride_t_,
    global float* restrict staged_3, int staged_offset_3, int staged_stride_t_3,
    int t_count, int u_count) {
  const int item = get_local_id(0);
  const int member = item % 32;
  const int row_count = t_count;
  // Work-items past the last row repeat it without writing, because all must reach each barrier.
  const bool active = get_group_id(0) * 8 + item / 32 < row_count;
  const int row = active ? get_group_id(0) * 8 + item / 32 : row_count - 1;
  const int end = (u_count + 3) / 4;
  const int t = row;

  const float staged_value = staged[staged_offset + t * staged_stride_t_];
  float sum = 0.0f;
  float staged_values[16];
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 32;
    const int u = place * 4;
    spread_float4(staged_values + chunk * 4, *(global const float4*)&staged_2[staged_offset_2 + t * staged_stride_t_2 + u]);
  }
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 32;
    const int u = place * 4;
    #pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      const float t1 = exp(staged_values[chunk * 4 + lane] - staged_value);
      sum = sum + t1;
    }
  }
  local float exchange[256];
  sum = team_sum_float(sum, exchange, member, 32, 1);

  if (member == 0 && active) {
    staged_3[staged_offset_3 + t * staged_stride_t_3] = sum;
  }
}

// Each work-group sums 64 x 64 outputs, and each work-item 8 x 4 of them.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_attention_stage4(
    global float* restrict y, int y_offset, int y_stride_t_, int y_stride_e,
    global const float* restrict v_, int v_offset, int v_stride_e, int v_stride_u,
    global float* restrict staged, int staged_offset, int staged_stride_t_,
    global float* restrict staged_2, int staged_offset_2, int staged_stride_t_2,
    global float* restrict staged_3, int staged_offset_3, int staged_stride_t_3,
    int t_extent, int e_extent, int u_extent) {
  local struct {
    float4 left[2][16][18];
    float4 right[2][16][18];
  } tiles;
  const int rows = t_extent;
  const int columns = e_extent;
  const int depth = u_extent;
  const int row_tiles = (rows - 1) / 64 + 1;
  const int column_tiles = (columns - 1) / 64 + 1;
  const int group = get_group_id(0);
  const int depth_begin = 0;
  const int depth_end = depth;
  // Groups go down bands of 8 tiles, so that those that run together share lines in the cache.
  const int tile = group % (row_tiles * column_tiles);
  const int band_top = tile / (8 * column_tiles) * 8;
  const int band_height = min(row_tiles - band_top, (int)8);
  const int in_band = tile - band_top * column_tiles;
  const int first_row = (band_top + in_band % band_height) * 64;
  const int first_column = in_band / band_height * 64;
  const uint item = get_local_id(0);
  const int item_row = item / 8 % 8, item_column = item / 64 * 8 + item % 8;
  const int row_run = item % 4, own_row = item / 4;
  const int column_run = item / 32, own_column = item % 32;

  float sums[8][4] = {{0}};
  const int steps = (depth_end - depth_begin + 15) / 16;
  {
    const int next = 0;
    float left[2][4] = {{0}};
    float right[2][4] = {{0}};
    {
      const int first = depth_begin + next * 16 + row_run * 4;
      if (first < depth_end) {
        // The mask changes nothing, but tells the compiler that this is a multiple of 4.
        const int u_ = first & (INT_MAX - 3);
        float staged_run[2][4];
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int row = min(first_row + own_row + line * 32, rows - 1);
          const int t = row;
          spread_float4(staged_run[line], *(global const float4*)&staged[staged_offset + t * staged_stride_t_ + u_]);
          #pragma unroll
          for (int element = 0; element < 4; ++element) {
            const float staged_value = staged_2[staged_offset_2 + t * staged_stride_t_2];
            const float t1 = exp(staged_run[line][element] - staged_value);
            left[line][element] = t1;
          }
        }
      }
    }
    {
      const int first = depth_begin + next * 16 + column_run * 4;
      if (first < depth_end) {
        // The mask changes nothing, but tells the compiler that this is a multiple of 4.
        const int u_ = first & (INT_MAX - 3);
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int column = min(first_column + own_column + line * 32, columns - 1);
          const int e = column;
          #pragma unroll
          for (int element = 0; element < 4; ++element) {
            const float v_value = v_[v_offset + e * v_stride_e + (u_ + element) * v_stride_u];
            right[line][element] = v_value;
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
      for (int line = 0; line < 2; ++line) {
        ((local float*)tiles.right[next & 1][word * 4 + column_run])[own_column + line * 32] = right[line][word];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  for (int next = 1; next <= steps; ++next) {
    float left[2][4] = {{0}};
    float right[2][4] = {{0}};
    {
      const int first = depth_begin + next * 16 + row_run * 4;
      if (first < depth_end) {
        // The mask changes nothing, but tells the compiler that this is a multiple of 4.
        const int u_ = first & (INT_MAX - 3);
        float staged_run_2[2][4];
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int row = min(first_row + own_row + line * 32, rows - 1);
          const int t = row;
          spread_float4(staged_run_2[line], *(global const float4*)&staged[staged_offset + t * staged_stride_t_ + u_]);
          #pragma unroll
          for (int element = 0; element < 4; ++element) {
            const float staged_value_2 = staged_2[staged_offset_2 + t * staged_stride_t_2];
            const float t2 = exp(staged_run_2[line][element] - staged_value_2);
            left[line][element] = t2;
          }
        }
      }
    }
    {
      const int first = depth_begin + next * 16 + column_run * 4;
      if (first < depth_end) {
        // The mask changes nothing, but tells the compiler that this is a multiple of 4.
        const int u_ = first & (INT_MAX - 3);
        #pragma unroll
        for (int line = 0; line < 2; ++line) {
          const int column = min(first_column + own_column + line * 32, columns - 1);
          const int e = column;
          #pragma unroll
          for (int element = 0; element < 4; ++element) {
            const float v_value_2 = v_[v_offset + e * v_stride_e + (u_ + element) * v_stride_u];
            right[line][element] = v_value_2;
          }
        }
      }
    }

    #pragma unroll
    for (int word = 0; word < 16; ++word) {
      float own_left[8];
      #pragma unroll
      for (int quad = 0; quad < 2; ++quad) {
        spread_float4(own_left + quad * 4, tiles.left[~next & 1][word][item_row + quad * 8]);
      }
      float own_right[4];
      for (int quad = 0; quad < 1; ++quad) {
        spread_float4(own_right + quad * 4, tiles.right[~next & 1][word][item_column + quad * 16]);
      }
      #pragma unroll
      for (int u = 0; u < 8; ++u) {
        #pragma unroll
        for (int v = 0; v < 4; ++v) {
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
      for (int line = 0; line < 2; ++line) {
        ((local float*)tiles.right[next & 1][word * 4 + column_run])[own_column + line * 32] = right[line][word];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  local float* const results = (local float*)&tiles;
  #pragma unroll 1
  for (int slice = 0; slice < 1; ++slice) {
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int u = 0; u < 8; ++u) {
      const uint tile_row = (item_row + u / 4 * 8) * 4 + u % 4;
      if (tile_row / 64 == slice) {
        #pragma unroll
        for (int v = 0; v < 4; ++v) {
          results[tile_row % 64 * 68 + (item_column + v / 4 * 16) * 4 + v % 4] = sums[u][v];
        }
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int across = item % 64; across < 64; across += 64) {
      const int column = first_column + across;
      if (column < columns) {
        const int e = column;
        const int top = first_row + slice * 64;
        const int height = min(rows - top, (int)64);
        #pragma unroll 8
        for (int down = item / 64; down < height; down += 2) {
          const int row = top + down;
          const int t = row;
          const float staged_value_3 = staged_3[staged_offset_3 + t * staged_stride_t_3];
          y[y_offset + t * y_stride_t_ + e * y_stride_e] = results[down * 68 + across] / staged_value_3;
        }
      }
    }
  }
}

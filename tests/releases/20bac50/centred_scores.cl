// centred_scores
//
//   t1(b, o, i) = x(b, i) * weights(o, i)
//   t2(b, o) = sum(i, t1(b, o, i))
//   y(b, o) = min(gain * (t2(b, o) - sum(o, i, t1(b, o, i)) / extent(o)), ceiling)
//   best(b) = first + argmax(o, t2(b, o))
//
// output y: float, rank 2
// output best: int32, rank 1
// input  x: float, rank 2
// input  weights: int8, rank 2
// scalar gain: float, by default 1.0f
// scalar ceiling: float, by default INFINITY
// scalar first: int32, by default 0
//
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

#pragma OPENCL FP_CONTRACT OFF

static void spread_float4(float* array, float4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

// Also reads up to 4 bytes on either side of the run.
static void load_unaligned16(uint* words, global const uchar* start) {
  const uint skew = (uint)(size_t)start % 4;
  global const uint* aligned = (global const uint*)(start - skew);
  for (int word = 0; word < 4; ++word) {
    words[word] = (uint)(upsample(aligned[word + 1], aligned[word]) >> 8 * skew);
  }
}

static char get_char(const uint* words, int position) { return (char)(words[position / 4] >> position % 4 * 8); }

// Division without a divider. The estimate is at most 1 short.
static int quotient(int position, int extent, uint reciprocal) {
  const int estimate = (int)mul_hi((uint)position, reciprocal);
  return estimate + (position - estimate * extent >= extent);
}

// NaN beats every number, and the least position settles a tie.
static void keep_best_float(float* best, int* best_position, float value, int position) {
  const bool tie = value == *best || (value != value && *best != *best);
  if (tie ? position < *best_position : value > *best || value != value) {
    *best = value;
    *best_position = position;
  }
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
static int team_minimum_int(int value, local int* exchange, int member, int team_size, int spacing) {
  const int item = get_local_id(0);
  exchange[item] = value;
  for (int distance = team_size / 2; distance > 0; distance /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member < distance) exchange[item] = min(exchange[item], exchange[item + distance * spacing]);
  }
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  return exchange[item - member * spacing];
}

static int add_int(int left, int right) { return as_int((uint)left + (uint)right); }

static float min_float(float left, float right) { return left < right || isnan(left) ? left : right; }

// Each work-item sums 4 x 4 outputs.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_centred_scores_stage1(
    global const float* restrict x, int x_offset, int x_stride_b,
    global const char* restrict weights, int weights_offset, int weights_stride_o,
    global float* restrict staged, int staged_offset, int staged_stride_b, int staged_stride_o,
    int b_extent, int o_extent, int i_extent) {
  const int rows = b_extent;
  const int columns = o_extent;
  const int depth = i_extent;
  const int row_tiles = (rows - 1) / 4 + 1;
  const int column_tiles = (columns - 1) / 4 + 1;
  const int tiles = row_tiles * column_tiles;
  const int tile = get_global_id(0);
  if (tile >= tiles) return;
  const int column_tile = tile % column_tiles;
  const int row_tile = tile / column_tiles % row_tiles;
  const int depth_begin = 0;
  const int depth_end = depth;

  float sums[4][4] = {{0}};
  #pragma unroll 1
  for (int first = depth_begin; first < depth_end; first += 16) {
    float left[4][16] = {{0}};
    float right[4][16] = {{0}};
    if (first > 0 && first + 32 <= depth_end) {
      // The mask changes nothing, but tells the compiler that this is a multiple of 16.
      const int i = first & (INT_MAX - 15);
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int row = min(row_tile + line * row_tiles, rows - 1);
        const int b = row;
        #pragma unroll
        for (int chunk = 0; chunk < 4; ++chunk) {
          spread_float4(left[line] + chunk * 4, ((global const float4*)&x[x_offset + b * x_stride_b + i])[chunk]);
        }
      }
      uint weights_run[4][4];
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int column = min(column_tile + line * column_tiles, columns - 1);
        const int o = column;
        load_unaligned16(weights_run[line], (global const uchar*)&weights[weights_offset + o * weights_stride_o + i]);
        #pragma unroll
        for (int element = 0; element < 16; ++element) {
          const float t1 = (float)((int)get_char(weights_run[line], element));
          right[line][element] = t1;
        }
      }
    } else {
      #pragma unroll
      for (int element = 0; element < 16; ++element) {
        const bool inside = first + element < depth_end;
        const int position = min(first + element, depth_end - 1);
        const int i = position;
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int row = min(row_tile + line * row_tiles, rows - 1);
          const int b = row;
          left[line][element] = inside ? x[x_offset + b * x_stride_b + i] : 0;
        }
        #pragma unroll
        for (int line = 0; line < 4; ++line) {
          const int column = min(column_tile + line * column_tiles, columns - 1);
          const int o = column;
          const int weights_value = (int)weights[weights_offset + o * weights_stride_o + i];
          const float t2 = (float)weights_value;
          right[line][element] = inside ? t2 : 0;
        }
      }
    }
    #pragma unroll
    for (int v = 0; v < 4; ++v) {
      #pragma unroll
      for (int u = 0; u < 4; ++u) {
        #pragma unroll
        for (int word = 0; word < 16; ++word) {
          {
            #pragma OPENCL FP_CONTRACT ON
            sums[u][v] += left[u][word] * right[v][word];
          }
        }
      }
    }
  }

  #pragma unroll
  for (int v = 0; v < 4; ++v) {
    const int column = column_tile + v * column_tiles;
    if (column < columns) {
      const int o = column;
      #pragma unroll
      for (int u = 0; u < 4; ++u) {
        const int row = row_tile + u * row_tiles;
        if (row < rows) {
          const int b = row;
          staged[staged_offset + b * staged_stride_b + o * staged_stride_o] = sums[u][v];
        }
      }
    }
  }
}

// Each team of 8 work-items sums 1 x 4 outputs.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_centred_scores_stage2(
    global const float* restrict x, int x_offset, int x_stride_b, int x_stride_i,
    global const char* restrict weights, int weights_offset, int weights_stride_o,
    int weights_stride_i,
    global float* restrict staged, int staged_offset, int staged_stride_b,
    int b_extent, int o_extent, int i_extent) {
  const int rows = 1;
  const int columns = b_extent;
  const int depth = o_extent * i_extent;
  const uint per_i = UINT_MAX / max(i_extent, 1);
  const int row_tiles = (rows - 1) / 1 + 1;
  const int column_tiles = (columns - 1) / 4 + 1;
  const int tiles = row_tiles * column_tiles;
  const uint item = get_local_id(0);
  const int lane = item % 8, team = item / 8;
  const int own_tile = get_group_id(0) * 16 + team;
  const int tile = min(own_tile, tiles - 1);
  const int column_tile = tile % column_tiles;
  const int row_tile = tile / column_tiles % row_tiles;
  const int depth_begin = 0;
  const int depth_end = depth;

  float sums[1][4] = {{0}};
  #pragma unroll 1
  for (int first = depth_begin + lane * 16; first < depth_end; first += 128) {
    float left[1][16] = {{0}};
    float right[4][16] = {{0}};
    #pragma unroll
    for (int element = 0; element < 16; ++element) {
      const bool inside = first + element < depth_end;
      const int position = min(first + element, depth_end - 1);
      const int outside_i = quotient(position, i_extent, per_i);
      const int i = position - outside_i * i_extent;
      const int o = outside_i;
      for (int line = 0; line < 1; ++line) {
        const int weights_value = (int)weights[weights_offset + o * weights_stride_o + i * weights_stride_i];
        const float t1 = (float)weights_value;
        left[line][element] = inside ? t1 : 0;
      }
      #pragma unroll
      for (int line = 0; line < 4; ++line) {
        const int column = min(column_tile + line * column_tiles, columns - 1);
        const int b = column;
        right[line][element] = inside ? x[x_offset + b * x_stride_b + i * x_stride_i] : 0;
      }
    }
    #pragma unroll
    for (int v = 0; v < 4; ++v) {
      for (int u = 0; u < 1; ++u) {
        #pragma unroll
        for (int word = 0; word < 16; ++word) {
          {
            #pragma OPENCL FP_CONTRACT ON
            sums[u][v] += left[u][word] * right[v][word];
          }
        }
      }
    }
  }

  local float shared_sums[4][128];
  #pragma unroll
  for (int cell = 0; cell < 4; ++cell) {
    shared_sums[cell][item] = sums[cell / 4][cell % 4];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int reach = 4; reach > 0; reach /= 2) {
    if (lane < reach) {
      #pragma unroll
      for (int cell = 0; cell < 4; ++cell) {
        shared_sums[cell][item] += shared_sums[cell][item + reach];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  for (int cell = lane; cell < 4 && own_tile < tiles; cell += 8) {
    const int row = row_tile + cell / 4 * row_tiles;
    if (row < rows) {
      const int column = column_tile + cell % 4 * column_tiles;
      if (column < columns) {
        const int b = column;
        staged[staged_offset + b * staged_stride_b] = shared_sums[cell][item - lane];
      }
    }
  }
}

// 2 work-items take a row, and its values stay in registers.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void lamina_centred_scores_stage3(
    global float* restrict y, int y_offset, int y_stride_b,
    global int* restrict best_2, int best_offset, int best_stride_b,
    global float* restrict staged, int staged_offset, int staged_stride_b,
    global float* restrict staged_2, int staged_offset_2, int staged_stride_b_2,
    float gain, float ceiling, int first,
    int o_extent,
    int b_count, int o_count) {
  const int item = get_local_id(0);
  const int member = item % 2;
  const int row_count = b_count;
  // Work-items past the last row repeat it without writing, because all must reach each barrier.
  const bool active = get_group_id(0) * 128 + item / 2 < row_count;
  const int row = active ? get_group_id(0) * 128 + item / 2 : row_count - 1;
  const int end = (o_count + 3) / 4;
  const int b = row;

  float best = -INFINITY;
  int best_position = INT_MAX;
  float staged_values[4];
  {
    const int o = member * 4;
    vstore4(*(global const float4*)&staged[staged_offset + b * staged_stride_b + o], 0, staged_values);
  }
  {
    const int o = member * 4;
    #pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      keep_best_float(&best, &best_position, staged_values[lane], (o + lane));
    }
  }
  const float own_best = best;
  local float exchange[256];
  best = team_maximum_float(best, exchange, member, 2, 1);
  if (own_best < best || (best != best && own_best == own_best)) best_position = INT_MAX;
  local int exchange_2[256];
  best_position = team_minimum_int(best_position, exchange_2, member, 2, 1);
  const int t1 = add_int(first, (best_position == INT_MAX ? 0 : best_position));

  const float staged_value = staged_2[staged_offset_2 + b * staged_stride_b_2];
  const float t2 = staged_value / (float)(long)o_extent;
  if (active) {
    {
      const int o = member * 4;
      float y_values[4];
      #pragma unroll
      for (int lane = 0; lane < 4; ++lane) {
        const float t3 = min_float(gain * (staged_values[lane] - t2), ceiling);
        y_values[lane] = t3;
      }
      *(global float4*)&y[y_offset + b * y_stride_b + o] = vload4(0, y_values);
    }
  }

  if (member == 0 && active) {
    best_2[best_offset + b * best_stride_b] = t1;
  }
}

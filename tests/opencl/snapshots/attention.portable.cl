// attention
//
//   t1(b, h, t, u) = select(u <= t + (extent(u) - extent(t)), sum(d, queries(b, h, t, d) * keys(b, h, u, d)) * rsqrt(1 * extent(d)), -inf)
//   t2(b, h, t) = maximum(u, t1(b, h, t, u))
//   t3(b, h, t, u) = exp(t1(b, h, t, u) - t2(b, h, t))
//   y(b, h, t, e) = select(t2(b, h, t) == -inf, 0, sum(u, t3(b, h, t, u) * values(b, h, u, e)) / sum(u, t3(b, h, t, u)))
//
// output y: float, rank 4
// input  queries: float, rank 4
// input  keys: float, rank 4
// input  values: float, rank 4
//
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

static int add_int(int left, int right) { return as_int((uint)left + (uint)right); }

static float max_float(float left, float right) { return left > right || isnan(left) ? left : right; }

// Each group takes 64 rows through the keys, 64 at a time.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void lamina_attention(
    global float* restrict y, int y_offset, int y_stride_h, int y_stride_t_, int y_stride_e,
    global const float* restrict queries, int queries_offset, int queries_stride_h,
    int queries_stride_t_, int queries_stride_d,
    global const float* restrict keys, int keys_offset, int keys_stride_h, int keys_stride_u,
    int keys_stride_d,
    global const float* restrict values, int values_offset, int values_stride_h, int values_stride_e,
    int values_stride_u,
    int t_extent, int u_extent, int d_extent,
    int h_count, int t_count, int e_count, int d_count, int band) {
  const int rows = t_count;
  const int features = e_count;
  const int item = get_local_id(0);
  const int down = item / 16, across = item % 16;
  const int blocks = (rows + 63) / 64;
  const int turn_in_band = get_group_id(0) % (band * blocks);
  const int first_batch = (get_group_id(0) - turn_in_band) / blocks;
  const int batches_in_band = min(band, h_count - first_batch);
  const int group = (first_batch + turn_in_band % batches_in_band) * blocks + turn_in_band / batches_in_band;
  const int first_row = (blocks - 1 - group % blocks) * 64;
  const int end_key = u_extent;
  const int batch = group / blocks;
  const int h = batch;
  local float query_tile[16][65] __attribute__((aligned(16)));
  local float key_tile[16][65] __attribute__((aligned(16)));
  local float weight_tile[64][65] __attribute__((aligned(16)));
  local float value_tile[8][128] __attribute__((aligned(16)));

  float peak[4];
  float shift[4];
  float sum[4];
  float weighted[4][8];
  #pragma unroll
  for (int own_row = 0; own_row < 4; ++own_row) {
    peak[own_row] = -INFINITY;
    sum[own_row] = 0.0f;
    #pragma unroll
    for (int own_feature = 0; own_feature < 8; ++own_feature) {
      weighted[own_row][own_feature] = 0.0f;
    }
  }
  int low = INT_MAX;
  int high = INT_MIN;
  for (int line = 0; line < 64; ++line) {
    const int t = min(first_row + line, rows - 1);
    const int t1 = add_int(t, u_extent - t_extent);
    low = min(low, t1);
    high = max(high, t1);
  }

  for (int first_key = 0; first_key < end_key; first_key += 64) {
    const int least_key = first_key;
    const int last_key = min(first_key + 64, end_key) - 1;
    const bool has_keys = least_key <= high;
    if (!has_keys) continue;
    const bool is_full = last_key <= low;
    bool kept[4][4];
    #pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      #pragma unroll
      for (int own_key = 0; own_key < 4; ++own_key) {
        kept[own_row][own_key] = first_key + own_key * 16 + across < end_key;
      }
    }
    if (!is_full) {
      #pragma unroll
      for (int own_row = 0; own_row < 4; ++own_row) {
        const int t = min(first_row + down * 4 + own_row, rows - 1);
        #pragma unroll
        for (int own_key = 0; own_key < 4; ++own_key) {
          const int u = min(first_key + own_key * 16 + across, end_key - 1);
          const int t2 = add_int(t, u_extent - t_extent);
          kept[own_row][own_key] = kept[own_row][own_key] && (u <= t2);
        }
      }
    }

    float product[4][4];
    #pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      #pragma unroll
      for (int own_key = 0; own_key < 4; ++own_key) {
        product[own_row][own_key] = 0.0f;
      }
    }
    for (int first_step = 0; first_step < d_count; first_step += 16) {
      #pragma unroll 4
      for (int load = 0; load < 4; ++load) {
        const uint element = load * 256 + item;
        const int line = element / 16, position = element % 16;
        const int t = min(first_row + line, rows - 1);
        const int d = min((int)(first_step + position), d_count - 1);
        const float queries_value = queries[queries_offset + h * queries_stride_h + t * queries_stride_t_ + d * queries_stride_d];
        query_tile[position][line] = first_step + position < d_count ? queries_value : 0;
      }
      #pragma unroll 4
      for (int load = 0; load < 4; ++load) {
        const uint element = load * 256 + item;
        const int line = element / 16, position = element % 16;
        const int u = min(first_key + line, end_key - 1);
        const int d = min((int)(first_step + position), d_count - 1);
        const float keys_value = keys[keys_offset + h * keys_stride_h + u * keys_stride_u + d * keys_stride_d];
        key_tile[position][line] = first_step + position < d_count ? keys_value : 0;
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      #pragma unroll
      for (int position = 0; position < 16; ++position) {
        #pragma unroll
        for (int own_row = 0; own_row < 4; ++own_row) {
          const float query = query_tile[position][down * 4 + own_row];
          #pragma unroll
          for (int own_key = 0; own_key < 4; ++own_key) {
            const float key = key_tile[position][own_key * 16 + across];
            {
              #pragma OPENCL FP_CONTRACT ON
              product[own_row][own_key] += query * key;
            }
          }
        }
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }

    float score[4][4];
    #pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      #pragma unroll
      for (int own_key = 0; own_key < 4; ++own_key) {
        const float t3 = product[own_row][own_key] * rsqrt(1.0f * (float)(long)d_extent);
        score[own_row][own_key] = kept[own_row][own_key] ? t3 : -INFINITY;
      }
    }
    float peak_before[4];
    #pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      peak_before[own_row] = peak[own_row];
      #pragma unroll
      for (int own_key = 0; own_key < 4; ++own_key) {
        peak[own_row] = max_float(peak[own_row], score[own_row][own_key]);
      }
    }
    #pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      weight_tile[across][down * 4 + own_row] = peak[own_row];
      peak[own_row] = -INFINITY;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int other = 0; other < 16; ++other) {
      #pragma unroll
      for (int own_row = 0; own_row < 4; ++own_row) {
        peak[own_row] = max_float(peak[own_row], weight_tile[other][down * 4 + own_row]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      shift[own_row] = peak[own_row] == -INFINITY ? 0 : peak[own_row];
      const float start = peak_before[own_row] == -INFINITY ? shift[own_row] : peak_before[own_row];
      const float t4 = exp(start - shift[own_row]);
      sum[own_row] *= t4;
      #pragma unroll
      for (int own_feature = 0; own_feature < 8; ++own_feature) {
        weighted[own_row][own_feature] *= t4;
      }
    }

    #pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      #pragma unroll
      for (int own_key = 0; own_key < 4; ++own_key) {
        const float t5 = exp(score[own_row][own_key] - shift[own_row]);
        weight_tile[own_key * 16 + across][down * 4 + own_row] = kept[own_row][own_key] ? t5 : 0;
        sum[own_row] = sum[own_row] + (kept[own_row][own_key] ? t5 : 0.0f);
      }
    }

    for (int first_value = 0; first_value < 64 && first_key + first_value < end_key; first_value += 8) {
      #pragma unroll 4
      for (int load = 0; load < 4; ++load) {
        const uint element = load * 256 + item;
        const int line = element / 128, position = element % 128;
        const int u = min(first_key + first_value + line, end_key - 1);
        const int e = min((int)(position), e_count - 1);
        const float values_value = values[values_offset + h * values_stride_h + e * values_stride_e + u * values_stride_u];
        value_tile[line][position] = first_key + first_value + line < end_key && position < e_count ? values_value : 0;
      }
      barrier(CLK_LOCAL_MEM_FENCE);
      if (is_full) {
        #pragma unroll 4
        for (int line = 0; line < 8; ++line) {
          #pragma unroll
          for (int own_row = 0; own_row < 4; ++own_row) {
            const float weight = weight_tile[first_value + line][down * 4 + own_row];
            #pragma unroll
            for (int own_feature = 0; own_feature < 8; ++own_feature) {
              {
                #pragma OPENCL FP_CONTRACT ON
                weighted[own_row][own_feature] += weight * value_tile[line][own_feature * 16 + across];
              }
            }
          }
        }
      } else {
        // A value that is masked may be NaN, which a weight of 0 would let through.
        #pragma unroll 1
        for (int line = 0; line < 8; ++line) {
          #pragma unroll
          for (int own_row = 0; own_row < 4; ++own_row) {
            const float weight = weight_tile[first_value + line][down * 4 + own_row];
            if (weight != 0) {
              #pragma unroll
              for (int own_feature = 0; own_feature < 8; ++own_feature) {
                {
                  #pragma OPENCL FP_CONTRACT ON
                  weighted[own_row][own_feature] += weight * value_tile[line][own_feature * 16 + across];
                }
              }
            }
          }
        }
      }
      barrier(CLK_LOCAL_MEM_FENCE);
    }
  }

  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  #pragma unroll
  for (int own_row = 0; own_row < 4; ++own_row) {
    weight_tile[across][down * 4 + own_row] = sum[own_row];
    sum[own_row] = 0.0f;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int other = 0; other < 16; ++other) {
    #pragma unroll
    for (int own_row = 0; own_row < 4; ++own_row) {
      sum[own_row] = sum[own_row] + weight_tile[other][down * 4 + own_row];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  #pragma unroll
  for (int own_row = 0; own_row < 4; ++own_row) {
    if (first_row + down * 4 + own_row < rows) {
      const int t = min(first_row + down * 4 + own_row, rows - 1);
      const bool t6 = peak[own_row] == -INFINITY;
      const float t7 = 1.0f + (peak[own_row] - peak[own_row]);
      const float t8 = sum[own_row] * t7;
      #pragma unroll
      for (int own_feature = 0; own_feature < 8; ++own_feature) {
        if (own_feature * 16 + across < features) {
          const int e = own_feature * 16 + across;
          const float t9 = t6 ? 0.0f : weighted[own_row][own_feature] * t7 / t8;
          y[y_offset + h * y_stride_h + t * y_stride_t_ + e * y_stride_e] = t9;
        }
      }
    }
  }
}

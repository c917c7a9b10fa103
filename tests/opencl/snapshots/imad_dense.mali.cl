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
// Written by Lamina for the device "mali". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable

static void spread_uint4(uint* array, uint4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

static uint dot_char4_char4(uint left, uint right, uint sum) {
  return sum + (uint)arm_dot(as_char4(left), as_char4(right));
}

static int saturate_float_to_char(float value) {
  return isnan(value) ? 0 : (int)fmin(fmax(value, -128.0f), 127.0f);
}

// Each team of 128 work-items sums 1 x 4 outputs.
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
  const int rows = b_extent;
  const int columns = o_extent;
  const int depth = i_extent;
  const int row_tiles = (rows - 1) / 1 + 1;
  const int column_tiles = (columns - 1) / 4 + 1;
  const int tiles = row_tiles * column_tiles;
  const uint item = get_local_id(0);
  const int lane = item % 128, team = item / 128;
  const int own_tile = get_group_id(0) * 1 + team;
  const int tile = min(own_tile, tiles - 1);
  const int column_tile = tile % column_tiles;
  const int row_tile = tile / column_tiles % row_tiles;
  const int depth_begin = 0;
  const int depth_end = depth;

  uint sums[1][4] = {{0}};
  #pragma unroll 4
  for (int first = depth_begin + lane * 16; first < depth_end; first += 2048) {
    uint left[1][4] = {{0}};
    uint right[4][4] = {{0}};
    // The mask changes nothing, but tells the compiler that this is a multiple of 16.
    const int i = first & (INT_MAX - 15);
    for (int line = 0; line < 1; ++line) {
      const int row = min(row_tile + line * row_tiles, rows - 1);
      const int b = row;
      spread_uint4(left[line], *(global const uint4*)&x[x_offset + b * x_stride_b + i]);
    }
    #pragma unroll
    for (int line = 0; line < 4; ++line) {
      const int column = min(column_tile + line * column_tiles, columns - 1);
      const int o = column;
      spread_uint4(right[line], *(global const uint4*)&weights[weights_offset + o * weights_stride_o + i]);
    }
    #pragma unroll
    for (int v = 0; v < 4; ++v) {
      for (int u = 0; u < 1; ++u) {
        #pragma unroll
        for (int word = 0; word < 4; ++word) {
          sums[u][v] = dot_char4_char4(left[u][word], right[v][word], sums[u][v]);
        }
      }
    }
  }

  local uint shared_sums[4][128];
  #pragma unroll
  for (int cell = 0; cell < 4; ++cell) {
    shared_sums[cell][item] = sums[cell / 4][cell % 4];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int reach = 64; reach > 0; reach /= 2) {
    if (lane < reach) {
      #pragma unroll
      for (int cell = 0; cell < 4; ++cell) {
        shared_sums[cell][item] += shared_sums[cell][item + reach];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  for (int cell = lane; cell < 4 && own_tile < tiles; cell += 128) {
    const int row = row_tile + cell / 4 * row_tiles;
    if (row < rows) {
      const int b = row;
      const int column = column_tile + cell % 4 * column_tiles;
      if (column < columns) {
        const int o = column;
        const float weight_steps_value = weight_steps[weight_steps_offset + o * weight_steps_stride_o];
        const float t1 = (float)as_int(shared_sums[cell][item - lane]) * weight_steps_value;
        const float bias_value = bias[bias_offset + o * bias_stride_o];
        const float calibration_value = calibration[calibration_offset + o * calibration_stride_o];
        const float t2 = (t1 * input_step + bias_value) * calibration_value;
        y[y_offset + b * y_stride_b + o * y_stride_o] = (char)saturate_float_to_char(round(t2));
      }
    }
  }
}

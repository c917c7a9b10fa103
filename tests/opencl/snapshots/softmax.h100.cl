// softmax
//
//   t1(outer.0, c.0) = exp(x(outer.0, c.0) - maximum(c.0, x(outer.0, c.0)))
//   y(outer.0, c.0) = t1(outer.0, c.0) * (1 / sum(c.0, t1(outer.0, c.0)))
//
// output y: float, rank 2
// input  x: float, rank 2
//
// Written by Lamina for the device "h100". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

static float max_float(float left, float right) {
  float result;
  __asm__("max.NaN.f32 %0, %1, %2;" : "=f"(result) : "f"(left), "f"(right));
  return result;
}

static uint shuffle_word(uint word, int distance) {
  uint other;
  __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, 0xffffffff;" : "=r"(other) : "r"(word), "r"(distance));
  return other;
}

static float shuffle_float(float value, int distance) { return as_float(shuffle_word(as_uint(value), distance)); }

static float warp_maximum_float(float value, int width) {
  #pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    if (distance >= width) continue;
    const float other = shuffle_float(value, distance);
    value = max_float(value, other);
  }
  return value;
}

// Combines the results of `warps` neighbouring warps.
static float warps_maximum_float(float value, local float* exchange, uint warps) {
  const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
  if (lane == 0) exchange[warp] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  return warp_maximum_float(exchange[warp / warps * warps + lane % warps], warps);
}

static float warp_sum_float(float value, int width) {
  #pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    if (distance >= width) continue;
    const float other = shuffle_float(value, distance);
    value = value + other;
  }
  return value;
}

// Combines the results of `warps` neighbouring warps.
static float warps_sum_float(float value, local float* exchange, uint warps) {
  const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
  if (lane == 0) exchange[warp] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  return warp_sum_float(exchange[warp / warps * warps + lane % warps], warps);
}

// 256 work-items take a row, and its values stay in registers.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void lamina_softmax(
    global float* y, int y_offset, int y_stride_outer_0,
    global const float* x, int x_offset, int x_stride_outer_0,
    int c_0_count) {
  const int item = get_local_id(0);
  const int member = item;
  const int row = get_group_id(0);
  const int end = (c_0_count + 3) / 4;
  const int outer_0 = row;

  float maximum = -INFINITY;
  float x_values[16];
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 256;
    const int c_0 = place * 4;
    vstore4(*(global const float4*)&x[x_offset + outer_0 * x_stride_outer_0 + c_0], chunk, x_values);
  }
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 256;
    const int c_0 = place * 4;
    #pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      maximum = max_float(maximum, x_values[chunk * 4 + lane]);
    }
  }
  maximum = warp_maximum_float(maximum, 32);
  local float exchange[8];
  maximum = warps_maximum_float(maximum, exchange, 8);

  float sum = 0.0f;
  float kept_values[16];
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 256;
    const int c_0 = place * 4;
    #pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      const float t1 = exp(x_values[chunk * 4 + lane] - maximum);
      kept_values[chunk * 4 + lane] = t1;
      sum = sum + kept_values[chunk * 4 + lane];
    }
  }
  sum = warp_sum_float(sum, 32);
  local float exchange_2[8];
  sum = warps_sum_float(sum, exchange_2, 8);

  const float t2 = 1.0f / sum;
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 256;
    const int c_0 = place * 4;
    float y_values[4];
    #pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      y_values[lane] = kept_values[chunk * 4 + lane] * t2;
    }
    *(global float4*)&y[y_offset + outer_0 * y_stride_outer_0 + c_0] = vload4(0, y_values);
  }
}

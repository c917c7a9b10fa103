// normalize
//
//   t1(b.0) = epsilon + sum(f, x(b.0, f) * x(b.0, f))
//   y(b.0, f) = select(t1(b.0) <= threshold, 0, 1 / sqrt(t1(b.0))) * x(b.0, f) * scale(f % extent(scale, 0))
//
// output y: float, rank 2
// input  x: float, rank 2
// input  scale: float, rank 1
// scalar epsilon: float, by default 1e-10f
// scalar threshold: float, by default 1e-04f
//
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

static void spread_float4(float* array, float4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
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

static int natural_remainder_int(uint left, uint right) { return left % max(right, (uint)1); }

// 256 work-items take a row, and its values stay in registers.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void lamina_normalize(
    global float* y, int y_offset, int y_stride_b_0,
    global const float* x, int x_offset, int x_stride_b_0,
    global const float* restrict scale, int scale_extent0, int scale_stride0, int scale_offset,
    float epsilon, float threshold,
    int f_count) {
  const int item = get_local_id(0);
  const int member = item;
  const int row = get_group_id(0);
  const int end = (f_count + 3) / 4;
  const int b_0 = row;

  float sum = 0.0f;
  float x_values[16];
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 256;
    const int f = place * 4;
    spread_float4(x_values + chunk * 4, *(global const float4*)&x[x_offset + b_0 * x_stride_b_0 + f]);
  }
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 256;
    const int f = place * 4;
    #pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      const float t1 = x_values[chunk * 4 + lane] * x_values[chunk * 4 + lane];
      sum = sum + t1;
    }
  }
  local float exchange[256];
  sum = team_sum_float(sum, exchange, member, 256, 1);

  const float t2 = epsilon + sum;
  const float t3 = (t2 <= threshold) ? 0.0f : 1.0f / sqrt(t2);
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = member + chunk * 256;
    const int f = place * 4;
    float y_values[4];
    #pragma unroll
    for (int lane = 0; lane < 4; ++lane) {
      const int t4 = natural_remainder_int((f + lane), scale_extent0);
      const float scale_value = scale[scale_offset + clamp(t4, 0, scale_extent0 - 1) * scale_stride0];
      y_values[lane] = t3 * x_values[chunk * 4 + lane] * scale_value;
    }
    *(global float4*)&y[y_offset + b_0 * y_stride_b_0 + f] = (float4)(y_values[0], y_values[1], y_values[2], y_values[3]);
  }
}

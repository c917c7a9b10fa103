// softmax
//
//   t1(outer.0, c.0) = exp(x(outer.0, c.0) - maximum(c.0, x(outer.0, c.0)))
//   y(outer.0, c.0) = t1(outer.0, c.0) * (1 / sum(c.0, t1(outer.0, c.0)))
//
// output y: float, rank 2
// input  x: float, rank 2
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
    spread_float4(x_values + chunk * 4, *(global const float4*)&x[x_offset + outer_0 * x_stride_outer_0 + c_0]);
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
  local float exchange[256];
  maximum = team_maximum_float(maximum, exchange, member, 256, 1);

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
  local float exchange_2[256];
  sum = team_sum_float(sum, exchange_2, member, 256, 1);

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
    *(global float4*)&y[y_offset + outer_0 * y_stride_outer_0 + c_0] = (float4)(y_values[0], y_values[1], y_values[2], y_values[3]);
  }
}

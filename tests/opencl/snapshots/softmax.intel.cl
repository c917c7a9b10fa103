// softmax
//
//   t1(outer.0, c.0) = exp(x(outer.0, c.0) - maximum(c.0, x(outer.0, c.0)))
//   y(outer.0, c.0) = t1(outer.0, c.0) * (1 / sum(c.0, t1(outer.0, c.0)))
//
// output y: float, rank 2
// input  x: float, rank 2
//
// Written by Lamina for the device "intel". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

#pragma OPENCL EXTENSION cl_intel_subgroups : enable

static void spread_float4(float* array, float4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

static float max_float(float left, float right) { return left > right || isnan(left) ? left : right; }

// Keeps a long sum accurate: what the total cannot hold of a block starts the next one.
static void end_block_float(float* total, float* block) {
  const float next = *total + *block;
  *block = isfinite(next) ? *block - (next - *total) : 0;
  *total = next;
}

static float group_maximum_float(float value, local float* exchange) {
  value = sub_group_any(isnan(value)) ? NAN : sub_group_reduce_max(value);
  if (get_sub_group_local_id() == 0) exchange[get_sub_group_id()] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  value = exchange[0];
  for (uint other = 1; other < get_num_sub_groups(); ++other) value = max_float(value, exchange[other]);
  return value;
}

static float group_sum_float(float value, local float* exchange) {
  value = sub_group_reduce_add(value);
  if (get_sub_group_local_id() == 0) exchange[get_sub_group_id()] = value;
  barrier(CLK_LOCAL_MEM_FENCE);
  value = exchange[0];
  for (uint other = 1; other < get_num_sub_groups(); ++other) value = value + exchange[other];
  return value;
}

// 512 work-items take a part of a row, reading it once in each pass.
kernel __attribute__((reqd_work_group_size(512, 1, 1)))
void lamina_softmax_pass1(
    global const float* x, int x_offset, int x_stride_outer_0,
    global long* restrict partials,
    int c_0_count, int part_length, int part_count) {
  const int item = get_local_id(0);
  const int member = item;
  const int begin = get_group_id(1) * part_length;
  const int row = get_group_id(0);
  const int end = min(begin + part_length, (int)((c_0_count + 3) / 4));
  const int outer_0 = row;

  float maximum = -INFINITY;
  float sum = 0.0f;
  float block_sum = 0.0f;
  for (int start = begin + member, steps = 1; start < end; start += 2048, ++steps) {
    float x_values[16];
    #pragma unroll
    for (int chunk = 0; chunk < 4; ++chunk) {
      const int place = start + chunk * 512;
      if (place < end) {
        const int c_0 = place * 4;
        spread_float4(x_values + chunk * 4, *(global const float4*)&x[x_offset + outer_0 * x_stride_outer_0 + c_0]);
      }
    }
    const float old_peak = maximum;
    #pragma unroll
    for (int chunk = 0; chunk < 4; ++chunk) {
      const int place = start + chunk * 512;
      if (place < end) {
        const int c_0 = place * 4;
        #pragma unroll
        for (int lane = 0; lane < 4; ++lane) {
          maximum = max_float(maximum, x_values[chunk * 4 + lane]);
        }
      }
    }
    // The sum is kept relative to the maximum so far; while that is -inf, it must stay 0.
    const float shift = maximum == -INFINITY ? 0 : maximum;
    const float decay = exp(old_peak - shift);
    sum *= decay;
    block_sum *= decay;
    #pragma unroll
    for (int chunk = 0; chunk < 4; ++chunk) {
      const int place = start + chunk * 512;
      if (place < end) {
        const int c_0 = place * 4;
        #pragma unroll
        for (int lane = 0; lane < 4; ++lane) {
          const float t1 = exp(x_values[chunk * 4 + lane] - shift);
          block_sum = block_sum + t1;
        }
      }
    }
    if (steps % 16 == 0) end_block_float(&sum, &block_sum);
  }
  sum += block_sum;
  const float own_peak = maximum;
  local float exchange[512];
  maximum = group_maximum_float(maximum, exchange);
  if (maximum != -INFINITY) sum *= exp(own_peak - maximum);
  local float exchange_2[512];
  sum = group_sum_float(sum, exchange_2);
  if (member == 0) {
    *(global float*)&partials[(row * part_count + get_group_id(1)) * 4 + 0] = maximum;
    *(global float*)&partials[(row * part_count + get_group_id(1)) * 4 + 1] = sum;
  }
}

// 512 work-items take a part of a row, reading it once in each pass.
kernel __attribute__((reqd_work_group_size(512, 1, 1)))
void lamina_softmax_elements(
    global float* y, int y_offset, int y_stride_outer_0,
    global const float* x, int x_offset, int x_stride_outer_0,
    global long* restrict partials,
    int c_0_count, int part_length, int part_count) {
  const int item = get_local_id(0);
  const int member = item;
  const int begin = get_group_id(1) * part_length;
  const int row = get_group_id(0);
  const int end = min(begin + part_length, (int)((c_0_count + 3) / 4));
  const int outer_0 = row;

  float maximum = -INFINITY;
  float sum = 0.0f;
  if (member < part_count) {
    maximum = *(global float*)&partials[(row * part_count + member) * 4 + 0];
    sum = *(global float*)&partials[(row * part_count + member) * 4 + 1];
  }
  const float own_peak = maximum;
  local float exchange[512];
  maximum = group_maximum_float(maximum, exchange);
  sum *= exp(own_peak - maximum);
  local float exchange_2[512];
  sum = group_sum_float(sum, exchange_2);

  const float t1 = 1.0f / sum;
  // Backwards, because the end of the row is the most likely to be in the cache still.
  for (int start = begin + member + (end - begin - 1) / 2048 * 2048; start >= begin; start -= 2048) {
    float x_values[16];
    #pragma unroll
    for (int chunk = 0; chunk < 4; ++chunk) {
      const int place = start + chunk * 512;
      if (place < end) {
        const int c_0 = place * 4;
        spread_float4(x_values + chunk * 4, *(global const float4*)&x[x_offset + outer_0 * x_stride_outer_0 + c_0]);
      }
    }
    #pragma unroll
    for (int chunk = 0; chunk < 4; ++chunk) {
      const int place = start + chunk * 512;
      if (place < end) {
        const int c_0 = place * 4;
        float y_values[4];
        #pragma unroll
        for (int lane = 0; lane < 4; ++lane) {
          const float t2 = exp(x_values[chunk * 4 + lane] - maximum);
          y_values[lane] = t2 * t1;
        }
        *(global float4*)&y[y_offset + outer_0 * y_stride_outer_0 + c_0] = (float4)(y_values[0], y_values[1], y_values[2], y_values[3]);
      }
    }
  }
}

// quantized_activation
//
//   y(i.0) = saturate<int8>(saturate<int32>(min(max(round(cast<float>(x(i.0) - x_zero_point) * x_scale / y_scale), -1073741824), 1073741824)) + y_zero_point)
//   require (0 < x_scale) & (x_scale < inf)
//   require (0 < y_scale) & (y_scale < inf)
//
// output y: int8, rank 1
// input  x: int8, rank 1
// scalar x_zero_point: int8, by default 0
// scalar x_scale: float
// scalar y_scale: float
// scalar y_zero_point: int8, by default 0
//
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

#pragma OPENCL FP_CONTRACT OFF

static void spread_uint4(uint* array, uint4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

static float max_float(float left, float right) { return left > right || isnan(left) ? left : right; }

static float min_float(float left, float right) { return left < right || isnan(left) ? left : right; }

static int saturate_float_to_int(float value) {
  if (value <= -2147483648.0f) return INT_MIN;
  if (value >= 2147483648.0f) return 2147483647;
  return isnan(value) ? 0 : (int)value;
}

static int add_int(int left, int right) { return as_int((uint)left + (uint)right); }

// Each work-item takes 4 x 16 neighbouring points.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void lamina_quantized_activation(
    global char* y, int y_offset,
    global const char* x, int x_offset,
    int x_zero_point, float x_scale, float y_scale, int y_zero_point,
    int i_0_count) {
  const int first = get_group_id(0) * 1024 + get_local_id(0);
  const int end = (i_0_count + 15) / 16;
  uint x_words[16];
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = first + chunk * 256;
    if (place < end) {
      const int i_0 = place * 16;
      spread_uint4(x_words + chunk * 4, *(global const uint4*)&x[x_offset + i_0]);
    }
  }

  // The result depends on one byte, so it is looked up.
  local char results[256];
  for (int code = get_local_id(0); code < 256; code += 256) {
    const float t1 = (float)(((int)(char)code) - x_zero_point) * x_scale;
    const float t2 = min_float(max_float(round(t1 / y_scale), -1073741824.0f), 1073741824.0f);
    const int t3 = add_int(saturate_float_to_int(t2), y_zero_point);
    results[code] = (char)(int)convert_char_sat(t3);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = first + chunk * 256;
    if (place < end) {
      const int i_0 = place * 16;
      uint y_words[4] = {0};
      #pragma unroll
      for (int lane = 0; lane < 16; ++lane) {
        y_words[lane / 4] |= (uint)(uchar)results[((int)(char)(x_words[chunk * 4 + lane / 4] >> lane % 4 * 8)) & 255] << lane % 4 * 8;
      }
      *(global uint4*)&y[y_offset + i_0] = (uint4)(y_words[0], y_words[1], y_words[2], y_words[3]);
    }
  }
}

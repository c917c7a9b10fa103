// max_pool2d
//
//   t1 = select(stride_y == 0, window_y, stride_y)
//   t2 = select(stride_x == 0, window_x, stride_x)
//   t3 = 0 < 1
//   y(n, c, oy, ox) = maximum(ky, kx, padded(x, -inf)(n, c, t1 * oy + 1 * ky - padding_y, t2 * ox + 1 * kx - padding_x))
//   require (extent(x, 0) == extent(n)) & (extent(x, 1) == extent(c))
//   require ((((0 < t1) & t3) & (0 <= padding_y)) & (0 < window_y)) & ((((0 < t2) & t3) & (0 <= padding_x)) & (0 < window_x))
//   require extent(oy) == max((extent(x, 2) + 2 * padding_y - 1 * (window_y - 1) - 1) / t1 + 1, 0)
//   require extent(ox) == max((extent(x, 3) + 2 * padding_x - 1 * (window_x - 1) - 1) / t2 + 1, 0)
//
// output y: float, rank 4
// input  x: float, rank 4
// scalar stride_y: int32, by default 0
// scalar window_y: int32, by default 2
// scalar padding_y: int32, by default 0
// scalar stride_x: int32, by default 0
// scalar window_x: int32, by default 2
// scalar padding_x: int32, by default 0
//
// Written by Lamina for the device "portable". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

static int multiply_int(int left, int right) { return as_int((uint)left * (uint)right); }

static int add_int(int left, int right) { return as_int((uint)left + (uint)right); }

static int subtract_int(int left, int right) { return as_int((uint)left - (uint)right); }

static void spread_float4(float* array, float4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

static float max_float(float left, float right) { return left > right || isnan(left) ? left : right; }

static float2 pack_floatx2(const float* array) {
  return (float2)(array[0], array[1]);
}

// Each work-item takes a patch of 4 x 2 outputs, and holds what they read in registers.
kernel __attribute__((reqd_work_group_size(128, 1, 1)))
void lamina_max_pool2d(
    global float* restrict y, int y_stride0, int y_stride1, int y_stride2, int y_origin,
    global const float* restrict x, int x_stride0, int x_stride1, int x_stride2, int x_origin,
    int stride_y, int window_y, int padding_y, int stride_x, int window_x, int padding_x,
    int n_count, int c_count, int oy_count, int ox_count) {
  uint rest = get_global_id(0);
  const int ox = rest % ((ox_count + 1) / 2) * 2;
  rest /= ((ox_count + 1) / 2);
  const int oy = rest % ((oy_count + 3) / 4) * 4;
  rest /= ((oy_count + 3) / 4);
  const int c = rest % c_count;
  rest /= c_count;
  const int n = rest;
  if (n >= n_count) return;

  float maximum[8] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY};
  {
    float x_box[8][4];
    const int t1 = (stride_y == 0) ? window_y : stride_y;
    const int t2 = subtract_int(add_int(multiply_int(t1, oy), 1 * 0), padding_y);
    const int t3 = (stride_x == 0) ? window_x : stride_x;
    const int t4 = subtract_int(add_int(multiply_int(t3, ox), 1 * 0), padding_x);
    const int x_start = x_origin + n * x_stride0 + c * x_stride1 + t2 * x_stride2 + t4;
    #pragma unroll
    for (int along2 = 0; along2 < 8; ++along2) {
      spread_float4(x_box[along2], *(global const float4*)&x[x_start + along2 * x_stride2]);
    }
    #pragma unroll
    for (int ky = 0; ky < 2; ++ky) {
      #pragma unroll
      for (int kx = 0; kx < 2; ++kx) {
        #pragma unroll
        for (int oy_step = 0; oy_step < 4; ++oy_step) {
          #pragma unroll
          for (int ox_step = 0; ox_step < 2; ++ox_step) {
            maximum[oy_step * 2 + ox_step] = max_float(maximum[oy_step * 2 + ox_step], x_box[oy_step * 2 + ky][ox_step * 2 + kx]);
          }
        }
      }
    }
  }

  float y_box[4][2];
  #pragma unroll
  for (int oy_step = 0; oy_step < 4; ++oy_step) {
    #pragma unroll
    for (int ox_step = 0; ox_step < 2; ++ox_step) {
      y_box[oy_step][ox_step] = maximum[oy_step * 2 + ox_step];
    }
  }
  const int y_start = y_origin + n * y_stride0 + c * y_stride1 + oy * y_stride2 + ox;
  #pragma unroll
  for (int along2 = 0; along2 < 4; ++along2) {
    *(global float2*)&y[y_start + along2 * y_stride2] = pack_floatx2(y_box[along2]);
  }
}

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

static float max_float(float left, float right) { return left > right || isnan(left) ? left : right; }

// A work-item takes a row, and its values stay in registers.
kernel __attribute__((reqd_work_group_size(256, 1, 1)))
void lamina_max_pool2d(
    global float* restrict y, int y_offset, int y_stride_n, int y_stride_c, int y_stride_oy,
    int y_stride_ox,
    global const float* restrict x, int x_extent0, int x_extent1, int x_extent2, int x_extent3,
    int x_offset, int x_stride_n, int x_stride_c, int x_stride_oy, int x_stride_ox,
    int x_stride_ky, int x_stride_kx,
    int stride_y, int window_y, int padding_y, int stride_x, int window_x, int padding_x,
    int n_count, int c_count, int oy_count, int ox_count, int ky_count, int kx_count) {
  const int item = get_local_id(0);
  const int row_count = n_count * c_count * oy_count * ox_count;
  const int row = get_group_id(0) * 256 + item;
  if (row >= row_count) return;
  const int end = ky_count * kx_count;
  uint rest = row;
  const int ox = rest % ox_count;
  rest /= ox_count;
  const int oy = rest % oy_count;
  rest /= oy_count;
  const int c = rest % c_count;
  rest /= c_count;
  const int n = rest;

  const int t1 = (stride_y == 0) ? window_y : stride_y;
  const int t2 = multiply_int(t1, oy);
  const int t3 = (stride_x == 0) ? window_x : stride_x;
  const int t4 = multiply_int(t3, ox);
  float maximum = -INFINITY;
  float x_values[4];
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = chunk;
    uint rest_2 = place;
    const int kx = rest_2 % kx_count;
    rest_2 /= kx_count;
    const int ky = rest_2;
    const int t5 = subtract_int(add_int(t2, 1 * ky), padding_y);
    const int t6 = subtract_int(add_int(t4, 1 * kx), padding_x);
    const float x_value = n >= 0 && n < x_extent0 && c >= 0 && c < x_extent1 && t5 >= 0 && t5 < x_extent2 && t6 >= 0 && t6 < x_extent3
        ? x[x_offset + n * x_stride_n + c * x_stride_c + oy * x_stride_oy + ox * x_stride_ox + ky * x_stride_ky + kx * x_stride_kx]
        : (-INFINITY);
    x_values[chunk] = x_value;
  }
  #pragma unroll
  for (int chunk = 0; chunk < 4; ++chunk) {
    const int place = chunk;
    uint rest_3 = place;
    const int kx = rest_3 % kx_count;
    rest_3 /= kx_count;
    const int ky = rest_3;
    maximum = max_float(maximum, x_values[chunk]);
  }

  y[y_offset + n * y_stride_n + c * y_stride_c + oy * y_stride_oy + ox * y_stride_ox] = maximum;
}

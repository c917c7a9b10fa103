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
// Written by Lamina for the device "h100". Offsets and strides count elements.
// An index's count includes the indices that continue it in memory.

#pragma OPENCL FP_CONTRACT OFF

// A round of the signal is over when so many have arrived at it.
static void start_signal(local long* signal, uint arrivals) {
  __asm__ volatile("trap; // sm_90a: mbarrier.init.shared::cta.b64 [%0], %1;"
                   :: "r"((uint)(size_t)signal), "r"(arrivals) : "memory");
}

#define SET_MAP(field, width, operands, value) __asm__ volatile( \
    "trap; // sm_90a: tensormap.replace.tile." field ".shared::cta.b1024.b" #width " [%0], " operands ";" \
    :: "r"((uint)(size_t)draft), value : "memory")

// For a whole warp. Copies will be swizzled in lines of 128 bytes, and have zeros outside the tensor.
static __attribute__((always_inline)) void write_map_2d_b8(
    global uchar* map, local uchar* draft, global const void* start,
    const int* extents, const int* strides, const int* box, const int* skips) {
  ((local uint*)draft)[get_local_id(0) % 32] = 0;
  __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
  if (get_local_id(0) % 32 == 0) {
    SET_MAP("global_address", 64, "%1", "l"(start));
    SET_MAP("rank", 32, "%1", "n"(1));
    SET_MAP("elemtype", 32, "%1", "n"(0));
    SET_MAP("swizzle_mode", 32, "%1", "n"(3));
    SET_MAP("global_dim", 32, "0, %1", "r"(extents[0]));
    SET_MAP("box_dim", 32, "0, %1", "r"(box[0]));
    SET_MAP("element_stride", 32, "0, %1", "r"(skips[0]));
    SET_MAP("global_dim", 32, "1, %1", "r"(extents[1]));
    SET_MAP("box_dim", 32, "1, %1", "r"(box[1]));
    SET_MAP("element_stride", 32, "1, %1", "r"(skips[1]));
    SET_MAP("global_stride", 64, "0, %1", "l"(extents[1] > 1 ? 1L * strides[1] : 0L));
  }
  __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
  __asm__ volatile("trap; // sm_90a: tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
                   ".sync.aligned [%0], [%1], 128;" :: "l"(map), "r"((uint)(size_t)draft) : "memory");
}

// The wait keeps NVIDIA's assembler from starting a copy before the fence is through.
static void acquire_map(global const uchar* map) {
  __asm__ volatile("trap; // sm_90a: fence.proxy.tensormap::generic.acquire.gpu [%0], 128; "
                   "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" :: "l"(map) : "memory");
}

// Only the parity of the round counts, so a new signal has just finished round 1.
static void await_round(local long* signal, uint round) {
  __asm__ volatile("trap; // sm_90a: { .reg .pred over; AGAIN: "
                   "mbarrier.try_wait.parity.shared::cta.b64 over, [%0], %1; @!over bra AGAIN; }"
                   :: "r"((uint)(size_t)signal), "r"(round % 2) : "memory");
}

// Arrives, and keeps the round open until the copy engine has reported so many bytes.
static void expect_bytes(local long* signal, uint bytes) {
  __asm__ volatile("trap; // sm_90a: mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                   :: "r"((uint)(size_t)signal), "r"(bytes) : "memory");
}

// Copies a box in the background, and reports its bytes to the signal.
static void start_copy_2d(local uchar* target, global const uchar* map, local long* signal,
                          int at0, int at1) {
  __asm__ volatile("trap; // sm_90a: cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes "
                   "[%0], [%1, {%3, %4}], [%2];"
                   :: "r"((uint)(size_t)target), "l"(map), "r"((uint)(size_t)signal),
                      "r"(at0), "r"(at1) : "memory");
}

// Lines of 128 bytes, swizzled, in blocks of 8 lines.
static ulong describe_tile(local const uchar* start) {
  return ((uint)(size_t)start & 0x3FFFF) >> 4 | 1UL << 16 | 64UL << 32 | 1UL << 62;
}

// Four warps add to 64 x 256 sums in the background.
static __attribute__((always_inline)) void start_group_product_s8_s8_256(
    uint sums[2][64], ulong left, ulong right) {
  __asm__ volatile(
      "trap; // sm_90a: wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "
      "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, "
      "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, "
      "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, 1;"
      : "+r"(sums[0][0]), "+r"(sums[0][1]), "+r"(sums[1][0]), "+r"(sums[1][1]),
        "+r"(sums[0][2]), "+r"(sums[0][3]), "+r"(sums[1][2]), "+r"(sums[1][3]),
        "+r"(sums[0][4]), "+r"(sums[0][5]), "+r"(sums[1][4]), "+r"(sums[1][5]),
        "+r"(sums[0][6]), "+r"(sums[0][7]), "+r"(sums[1][6]), "+r"(sums[1][7]),
        "+r"(sums[0][8]), "+r"(sums[0][9]), "+r"(sums[1][8]), "+r"(sums[1][9]),
        "+r"(sums[0][10]), "+r"(sums[0][11]), "+r"(sums[1][10]), "+r"(sums[1][11]),
        "+r"(sums[0][12]), "+r"(sums[0][13]), "+r"(sums[1][12]), "+r"(sums[1][13]),
        "+r"(sums[0][14]), "+r"(sums[0][15]), "+r"(sums[1][14]), "+r"(sums[1][15]),
        "+r"(sums[0][16]), "+r"(sums[0][17]), "+r"(sums[1][16]), "+r"(sums[1][17]),
        "+r"(sums[0][18]), "+r"(sums[0][19]), "+r"(sums[1][18]), "+r"(sums[1][19]),
        "+r"(sums[0][20]), "+r"(sums[0][21]), "+r"(sums[1][20]), "+r"(sums[1][21]),
        "+r"(sums[0][22]), "+r"(sums[0][23]), "+r"(sums[1][22]), "+r"(sums[1][23]),
        "+r"(sums[0][24]), "+r"(sums[0][25]), "+r"(sums[1][24]), "+r"(sums[1][25]),
        "+r"(sums[0][26]), "+r"(sums[0][27]), "+r"(sums[1][26]), "+r"(sums[1][27]),
        "+r"(sums[0][28]), "+r"(sums[0][29]), "+r"(sums[1][28]), "+r"(sums[1][29]),
        "+r"(sums[0][30]), "+r"(sums[0][31]), "+r"(sums[1][30]), "+r"(sums[1][31]),
        "+r"(sums[0][32]), "+r"(sums[0][33]), "+r"(sums[1][32]), "+r"(sums[1][33]),
        "+r"(sums[0][34]), "+r"(sums[0][35]), "+r"(sums[1][34]), "+r"(sums[1][35]),
        "+r"(sums[0][36]), "+r"(sums[0][37]), "+r"(sums[1][36]), "+r"(sums[1][37]),
        "+r"(sums[0][38]), "+r"(sums[0][39]), "+r"(sums[1][38]), "+r"(sums[1][39]),
        "+r"(sums[0][40]), "+r"(sums[0][41]), "+r"(sums[1][40]), "+r"(sums[1][41]),
        "+r"(sums[0][42]), "+r"(sums[0][43]), "+r"(sums[1][42]), "+r"(sums[1][43]),
        "+r"(sums[0][44]), "+r"(sums[0][45]), "+r"(sums[1][44]), "+r"(sums[1][45]),
        "+r"(sums[0][46]), "+r"(sums[0][47]), "+r"(sums[1][46]), "+r"(sums[1][47]),
        "+r"(sums[0][48]), "+r"(sums[0][49]), "+r"(sums[1][48]), "+r"(sums[1][49]),
        "+r"(sums[0][50]), "+r"(sums[0][51]), "+r"(sums[1][50]), "+r"(sums[1][51]),
        "+r"(sums[0][52]), "+r"(sums[0][53]), "+r"(sums[1][52]), "+r"(sums[1][53]),
        "+r"(sums[0][54]), "+r"(sums[0][55]), "+r"(sums[1][54]), "+r"(sums[1][55]),
        "+r"(sums[0][56]), "+r"(sums[0][57]), "+r"(sums[1][56]), "+r"(sums[1][57]),
        "+r"(sums[0][58]), "+r"(sums[0][59]), "+r"(sums[1][58]), "+r"(sums[1][59]),
        "+r"(sums[0][60]), "+r"(sums[0][61]), "+r"(sums[1][60]), "+r"(sums[1][61]),
        "+r"(sums[0][62]), "+r"(sums[0][63]), "+r"(sums[1][62]), "+r"(sums[1][63])
      : "l"(left), "l"(right)
      : "memory");
}

static void arrive(local long* signal) {
  __asm__ volatile("trap; // sm_90a: mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"((uint)(size_t)signal) : "memory");
}

static void spread_float4(float* array, float4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

// Runs of four sums are permuted, so that a warp meets no bank twice, whether it writes or reads.
static uint exchange_place64(uint row, uint column) {
  return row * 64 + (column ^ 4 * (row % 4 * 2 + row % 2 ^ column / 32));
}

static void spread_uint4(uint* array, uint4 vector) {
  array[0] = vector.s0;
  array[1] = vector.s1;
  array[2] = vector.s2;
  array[3] = vector.s3;
}

static int saturate_float_to_char(float value) {
  return isnan(value) ? 0 : (int)fmin(fmax(value, -128.0f), 127.0f);
}

static void append_char(uint* words, int position, char value) {
  const uint earlier = position % 4 == 0 ? 0 : words[position / 4];
  words[position / 4] = earlier | ((uint)value & ((1u << 8) - 1)) << position % 4 * 8;
}

// Each work-group sums 128 x 256 outputs at a time on the matrix units. Its last four warps only load.
// To run it, take its PTX, delete each trap with the comment mark behind it, and set the target to sm_90a.
// It is faster with the directive .minnctapersm 1 beside its .reqntid.
kernel __attribute__((reqd_work_group_size(384, 1, 1)))
void lamina_imad_dense(
    global char* restrict y, int y_offset, int y_stride_b,
    global const char* restrict x, int x_offset, int x_stride_b,
    global const char* restrict weights, int weights_offset, int weights_stride_o,
    global const float* restrict weight_steps, int weight_steps_offset, int weight_steps_stride_o,
    global const float* restrict bias, int bias_offset, int bias_stride_o,
    global const float* restrict calibration, int calibration_offset, int calibration_stride_o,
    global uchar* restrict tensor_maps,
    float input_step,
    int b_extent, int o_extent, int i_extent) {
  uint ring_address;
  __asm__ volatile("trap; // sm_90a: { .shared .align 1024 .b8 ring[229440]; mov.u32 %0, ring; }" : "=r"(ring_address));
  local uchar* const ring = (local uchar*)(size_t)ring_address;
  local uchar* const exchange = ring + 196608;
  const uint item = get_local_id(0);
  local long* const full = (local long*)(exchange + 32768);
  local long* const vacant = full + 4;
  if (item < 4) {
    start_signal(full + item, 1);
    start_signal(vacant + item, 8);
    __asm__ volatile("trap; // sm_90a: fence.proxy.async;" ::: "memory");
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const int rows = b_extent;
  const int columns = o_extent;
  const int steps = (i_extent - 1) / 128 + 1;
  const int boxes_b = (b_extent - 1) / 128 + 1;
  const int row_tiles = boxes_b;
  const int boxes_o = (o_extent - 1) / 256 + 1;
  const int column_tiles = boxes_o;
  const int tiles = row_tiles * column_tiles;
  uint turn = 0;

  if (item >= 256) {
    __asm__ volatile("trap; // sm_90a: setmaxnreg.dec.sync.aligned.u32 56;" ::: "memory");
    const uint loader = item - 256;
    global uchar* const left_map = tensor_maps + (get_group_id(0) * 2 + 0) * 128;
    if (loader / 32 == 0) {
      const int extents[] = {i_extent, b_extent};
      const int strides[] = {1, x_stride_b};
      const int box[] = {128, 128};
      const int skips[] = {1, 1};
      write_map_2d_b8(left_map, exchange + 0, x + x_offset, extents, strides, box, skips);
    }
    global uchar* const right_map = tensor_maps + (get_group_id(0) * 2 + 1) * 128;
    if (loader / 32 == 1) {
      const int extents[] = {i_extent, o_extent};
      const int strides[] = {1, weights_stride_o};
      const int box[] = {128, 256};
      const int skips[] = {1, 1};
      write_map_2d_b8(right_map, exchange + 128, weights + weights_offset, extents, strides, box, skips);
    }
    __asm__ volatile("bar.sync 1, 128;" ::: "memory");
    if (loader != 0) return;
    acquire_map(left_map);
    acquire_map(right_map);
    for (int number = get_group_id(0); number < tiles; number += get_num_groups(0)) {
      const int depth_begin = 0;
      const int depth_end = steps;
      // Groups go down bands of 16 tiles, so that those that run together share lines in the cache.
      const int tile = number % (row_tiles * column_tiles);
      const int band_top = tile / (16 * column_tiles) * 16;
      const int band_height = min(row_tiles - band_top, (int)16);
      const int in_band = tile - band_top * column_tiles;
      const int first_b = (band_top + in_band % band_height) * 128;
      const int first_o = in_band / band_height * 256;
      for (int step = depth_begin; step < depth_end; ++step, ++turn) {
        const int i = step * 128;
        await_round(vacant + turn % 4, turn / 4 + 1);
        local long* const signal = full + turn % 4;
        expect_bytes(signal, 49152);
        local uchar* const buffer = ring + (uint)turn % 4 * 49152;
        local uchar* const left_tile = buffer + 0;
        local uchar* const right_tile = buffer + 16384;
        start_copy_2d(left_tile, left_map, signal, i, first_b);
        start_copy_2d(right_tile, right_map, signal, i, first_o);
      }
    }
  } else {
    __asm__ volatile("trap; // sm_90a: setmaxnreg.inc.sync.aligned.u32 224;" ::: "memory");
    const int lane = item % 32, warp = item / 32;
    local uint* const own_exchange = (local uint*)exchange + warp * 1024;
    for (int number = get_group_id(0); number < tiles; number += get_num_groups(0)) {
      const int depth_begin = 0;
      const int depth_end = steps;
      uint sums[2][64] = {{0}};
      for (int step = depth_begin; step < depth_end; ++step, ++turn) {
        await_round(full + turn % 4, turn / 4);
        local uchar* const buffer = ring + (uint)turn % 4 * 49152;
        local uchar* const left_tile = buffer + 0;
        local uchar* const right_tile = buffer + 16384;
        __asm__ volatile("trap; // sm_90a: wgmma.fence.sync.aligned;" ::: "memory");
        #pragma unroll
        for (int slab = 0; slab < 4; ++slab) {
          start_group_product_s8_s8_256(sums,
              describe_tile(left_tile + warp / 4 * 8192 + slab * 32),
              describe_tile(right_tile + slab * 32));
        }
        __asm__ volatile("trap; // sm_90a: wgmma.commit_group.sync.aligned;" ::: "memory");
        __asm__ volatile("trap; // sm_90a: wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (lane == 0 && step > depth_begin) arrive(vacant + (turn - 1) % 4);
      }
      // The last products are still running.
      // Groups go down bands of 16 tiles, so that those that run together share lines in the cache.
      const int tile = number % (row_tiles * column_tiles);
      const int band_top = tile / (16 * column_tiles) * 16;
      const int band_height = min(row_tiles - band_top, (int)16);
      const int in_band = tile - band_top * column_tiles;
      const int first_b = (band_top + in_band % band_height) * 128;
      const int first_o = in_band / band_height * 256;
      __asm__ volatile("" :: "r"(first_b), "r"(first_o));
      {
        const int line = lane * 8;
        const int o = min(first_o + line, o_extent - 1);
        __asm__ volatile("prefetch.global.L1 [%0];" :: "l"(&weight_steps[weight_steps_offset + o * weight_steps_stride_o]));
      }
      {
        const int line = lane * 8;
        const int o = min(first_o + line, o_extent - 1);
        __asm__ volatile("prefetch.global.L1 [%0];" :: "l"(&bias[bias_offset + o * bias_stride_o]));
      }
      {
        const int line = lane * 8;
        const int o = min(first_o + line, o_extent - 1);
        __asm__ volatile("prefetch.global.L1 [%0];" :: "l"(&calibration[calibration_offset + o * calibration_stride_o]));
      }
      __asm__ volatile("trap; // sm_90a: wgmma.wait_group.sync.aligned 0;" ::: "memory");
      // Keeps the compiler from reading a sum before that wait.
      #pragma unroll
      for (int u = 0; u < 2; ++u) {
        #pragma unroll
        for (int v = 0; v < 64; ++v) {
          __asm__ volatile("" : "+r"(sums[u][v]) :: "memory");
        }
      }
      if (lane == 0) arrive(vacant + (turn - 1) % 4);

      #pragma unroll 1
      for (int strip = 0; strip < 4; ++strip) {
        const int across = lane % 8 * 8;
        const int tile_column = strip * 64 + across;
        float weight_steps_early[1][8];
        float bias_early[1][8];
        float calibration_early[1][8];
        {
          const int o = min(first_o + tile_column, o_extent - 8);
          #pragma unroll
          for (int chunk = 0; chunk < 2; ++chunk) {
            spread_float4(weight_steps_early[0] + chunk * 4, ((global const float4*)&weight_steps[weight_steps_offset + o])[chunk]);
          }
          #pragma unroll
          for (int chunk = 0; chunk < 2; ++chunk) {
            spread_float4(bias_early[0] + chunk * 4, ((global const float4*)&bias[bias_offset + o])[chunk]);
          }
          #pragma unroll
          for (int chunk = 0; chunk < 2; ++chunk) {
            spread_float4(calibration_early[0] + chunk * 4, ((global const float4*)&calibration[calibration_offset + o])[chunk]);
          }
        }
        __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
        // Registers cannot be picked by a variable, so each strip has a branch of its own.
        #pragma unroll
        for (int v = 0; v < 32; ++v) {
          if (v / 8 == strip) {
            #pragma unroll
            for (int u = 0; u < 2; ++u) {
              *(local uint2*)&own_exchange[exchange_place64(u * 8 + lane / 4, v % 8 * 8 + lane % 4 * 2)] =
                  (uint2)(sums[u][2 * v], sums[u][2 * v + 1]);
            }
          }
        }
        __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
        const int o = first_o + tile_column;
        #pragma unroll
        for (int pass = 0; pass < 4; ++pass) {
          const int down = pass * 4 + lane / 8;
          const int tile_row = warp * 16 + down;
          const int b = first_b + tile_row;
          if (b < b_extent && o < o_extent) {
            uint results[8];
            spread_uint4(results + 0, *(local uint4*)&own_exchange[exchange_place64(down, across)]);
            spread_uint4(results + 4, *(local uint4*)&own_exchange[exchange_place64(down, across + 4)]);
            uint y_run[2];
            #pragma unroll
            for (int neighbour = 0; neighbour < 8; ++neighbour) {
              const float t1 = (float)as_int(results[neighbour]) * weight_steps_early[0][neighbour];
              const float t2 = (t1 * input_step + bias_early[0][neighbour]) * calibration_early[0][neighbour];
              append_char(y_run, neighbour, (char)saturate_float_to_char(round(t2)));
            }
            ((global uint2*)&y[y_offset + b * y_stride_b + o])[0] =
                (uint2)(y_run[0], y_run[1]);
          }
        }
      }
    }
  }
}

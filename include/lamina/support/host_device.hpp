#pragma once

// Marks what a CUDA kernel may call. `constexpr` alone would need nvcc's --expt-relaxed-constexpr.
#if defined(__CUDACC__)
#define LAMINA_HOST_DEVICE __host__ __device__
#else
#define LAMINA_HOST_DEVICE
#endif
